"""Verdicts, findings and options."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import kernels
from txbarrier import Checker, ContestedWarning, Report, ToolError, check
from txbarrier._tool import executable


def overlap(checker: Checker) -> Report:
    return checker.check(kernels.increment, (2,), np.zeros(256, np.int32), 128, 64)


def test_a_finding_names_the_kernels_line() -> None:
    report = overlap(Checker())
    assert (report.verdict, bool(report)) == ("race", False)
    finding = report.findings[0]
    assert (finding.rule, finding.counts, finding.file) == (
        "race.unordered",
        True,
        kernels.__file__,
    )
    line = Path(finding.file).read_text().splitlines()[finding.line - 1].strip()
    assert line == "tl.store(counts + at, tl.load(counts + at) + 1)"
    assert len(finding["sites"]) == 2
    assert f"race.unordered at kernels.py:{finding.line}" in repr(report)[:100]
    assert "`counts" in finding.message
    with pytest.raises(AssertionError) as failure:
        report.assert_ok()
    assert line in str(failure.value)
    assert str(failure.value).endswith("verdict: race")


def test_an_access_beyond_an_array() -> None:
    x = np.zeros(200, np.float32)
    assert check(kernels.scale, (2,), x, x, 201).verdict == "undefined"


def test_no_verdict_is_no_pass() -> None:
    report = check(kernels.exotic, (1,), np.zeros(1, np.int32))
    assert (report.verdict, bool(report), report.findings) == ("unsupported", False, [])
    assert "vmad" in repr(report)
    with pytest.raises(AssertionError, match="vmad"):
        report.assert_ok()


def test_a_contested_finding_is_a_warning_unless_denied() -> None:
    def raise_twice(checker: Checker) -> Report:
        return checker.check(kernels.raise_flag, (2,), np.zeros(1, np.int32))

    with pytest.warns(ContestedWarning, match="race.same-value"):
        report = raise_twice(Checker())
    assert report
    assert {(it.contested, it.counts) for it in report.findings} == {(True, False)}
    assert raise_twice(Checker(deny_contested=True)).verdict == "race"
    assert raise_twice(Checker(allow="contested")).findings == []


def test_an_allowed_rule_is_an_assumption() -> None:
    report = overlap(Checker(allow=["race.unordered"]))
    assert report
    assert not report.exhaustive
    assert any("race.unordered" in it for it in report.assumptions)
    with pytest.raises(ToolError, match=r"race\.unheard-of"):
        overlap(Checker(allow=["race.unheard-of"]))


def test_a_saved_launch_gives_the_same_findings_and_a_baseline(tmp_path: Path) -> None:
    report = overlap(Checker(save=tmp_path / "saved"))
    launch, baseline = tmp_path / "saved/increment.launch", tmp_path / "baseline.json"
    command: list[str | Path] = [executable(), "check", launch, "--json"]
    again = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    assert again["findings"] == report.findings

    subprocess.run([*command, "--write-baseline", baseline], stdout=subprocess.DEVNULL)
    assert overlap(Checker(baseline=baseline))


@pytest.mark.parametrize(
    "checker", [Checker(allow=["race.unordered", "contested"]), Checker(only_blocks=[1])]
)
def test_a_saved_launch_leaves_out_what_the_check_did(checker: Checker, tmp_path: Path) -> None:
    report = overlap(replace(checker, save=tmp_path))
    command: list[str | Path] = [executable(), "check", tmp_path / "increment.launch", "--json"]
    again = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert again["assumptions"] == report.assumptions


def test_an_update_of_fewer_elements_than_threads_is_contested() -> None:
    counts = np.zeros(64, np.int32)
    for block in (1, 32):
        with pytest.warns(ContestedWarning, match="race.spare-load"):
            assert check(kernels.increment, (2,), counts, block, block)
    assert list(counts) == [2] * 2 + [1] * 62
    with pytest.warns(ContestedWarning):
        assert check(kernels.increment, (2,), counts, 32, 16).verdict == "race"


def test_only_some_blocks_run() -> None:
    out = np.full(4, -1, np.int32)
    assert Checker(only_blocks=[1, 3]).check(kernels.place, (4,), out, num_warps=1)
    assert list(out) == [-1, 1, -1, 3]


def test_a_small_card_cannot_hold_the_block_that_all_wait_for() -> None:
    def verdict(checker: Checker) -> str:
        return checker.check(
            kernels.wait_for_last, (3,), np.zeros(1, np.int32), num_warps=32
        ).verdict

    assert verdict(Checker(sms=1)) == "deadlock"
    assert verdict(Checker(sms=3)) == "ok"


def test_a_check_that_runs_out_of_time_is_no_pass() -> None:
    counts = np.zeros(1 << 20, np.int32)
    report = Checker(time=0.001).check(kernels.increment, (1 << 13,), counts, 128, 128)
    assert report.verdict == "unsupported", report
