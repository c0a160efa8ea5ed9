"""From a call to its report."""

import json
import os
import sys
import tempfile
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _tool
from ._launch import Compiled, Grid, launch_file
from ._memory import Buffer, with_tensors
from ._report import ContestedWarning, Report, Run

_Results = list[tuple[Buffer, dict[str, Any]]]


@dataclass(frozen=True, kw_only=True)
class Checker:
    """The options of a check, kept apart from the kernel's own arguments.

    >>> Checker(deny_contested=True, time=60).check(kernel, grid, x, y, BLOCK=128)
    """

    allow: str | Collection[str] = ()
    """Rules whose findings are left out. `contested` stands for every contested rule."""
    deny_contested: bool = False
    """Whether contested findings count, and are not just warnings."""
    baseline: str | os.PathLike[str] | None = None
    """A file of findings that are accepted."""
    sms: int | None = None
    """The card's multiprocessors, which bound the blocks that run at once."""
    only_blocks: Collection[int] | None = None
    """The blocks that run, by their linear index."""
    only_configs: Collection[int] | None = None
    """The autotuner's configurations that are checked, counted from 0 after pruning."""
    time: float | None = None
    """The most seconds for each launch."""
    exhaustive: bool = False
    """Whether there is no verdict unless every schedule is explored."""
    save: str | os.PathLike[str] | None = None
    """A folder for the launch files, which `txbarrier check` reads."""

    def check(
        self, kernel: Any, /, grid: Grid, *args: Any, arch: str = "sm_90", **kwargs: Any
    ) -> Report:
        """Checks `kernel[grid](*args, **kwargs)` on `arch`: sm_80, sm_90, sm_100 or sm_120.

        Arrays are NumPy's, or torch's on the CPU. They receive the kernel's results if it ends.
        """
        from ._compile import Compiler  # Imports Triton, which is optional and slow to load.

        compiler = Compiler(arch, grid, self.only_configs)
        kwargs = {name: with_tensors(value) for name, value in kwargs.items()}
        checked: list[tuple[Run, _Results]] = []
        for compiled in compiler.launches(kernel, with_tensors(args), kwargs):
            run, results = self._run(compiled, arch)
            checked.append((run, [] if checked else results))
            if run.verdict not in ("ok", "unsupported"):
                break

        # Only now, so that every configuration starts from the same arrays.
        first, results = checked[0]
        for buffer, result in results:
            buffer.receive(result)
        sys.stdout.write(first.json["output"])

        report = Report(tuple(run for run, _ in checked), tuple(compiler.left_out))
        warned = {it.rule: it for it in reversed(report.findings) if it.contested and not it.counts}
        for finding in warned.values():
            message = f"{finding.rule}: {finding.message}"
            warnings.warn_explicit(message, ContestedWarning, finding.file, finding.line)
        return report

    def _run(self, compiled: Compiled, arch: str) -> tuple[Run, _Results]:
        file, buffers = launch_file(compiled)
        file["options"] = self._options(arch)
        suffix = "" if compiled.config_number is None else f".{compiled.config_number}"
        with tempfile.TemporaryDirectory(prefix="txbarrier-") as scratch:
            launch = Path(self.save or scratch, f"{file['kernel']}{suffix}.launch").absolute()
            launch.parent.mkdir(parents=True, exist_ok=True)
            launch.write_text(json.dumps(file))
            out = Path(scratch, "memory.json")
            report, status = _tool.run([launch, "--memory-out", out, *self._flags()])
            after = json.loads(out.read_bytes())
        # An `ok` that falls short of `exhaustive` has the status of no verdict.
        verdict = "unsupported" if report["verdict"] == "ok" and status else report["verdict"]
        results = list(zip(buffers, after["memory"], strict=False)) if after["completed"] else []
        return Run(compiled.config, verdict, report), results

    def _options(self, arch: str) -> dict[str, Any]:
        """All that a launch file can hold, so that a saved one repeats the check."""
        blocks = self.only_blocks
        return {
            "arch": arch,
            "allow": [self.allow] if isinstance(self.allow, str) else sorted(self.allow),
            "sms": self.sms,
            "only_blocks": None if blocks is None else ",".join(map(str, blocks)),
            "exhaustive": self.exhaustive,
        }

    def _flags(self) -> Iterator[str]:
        if not self.deny_contested:
            yield "--warn=contested"
        if self.baseline is not None:
            yield f"--baseline={os.fspath(self.baseline)}"
        if self.time is not None:
            yield f"--time={self.time}"


check = Checker().check
