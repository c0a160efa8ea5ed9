"""What the tool found. The fields are those of `txbarrier check --json`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class ContestedWarning(UserWarning):
    """The kernel breaks the letter of the PTX manual, in a way that production kernels do."""


class Finding(Mapping[str, Any]):
    """One fault. Index it for any field of the tool's JSON, such as `finding["sites"]`."""

    def __init__(self, json: Mapping[str, Any]) -> None:
        self._json = json
        self.rule: str = json["rule"]
        self.kind: str = json["kind"]
        self.message: str = json["message"]
        self.file: str = json["file"]
        self.line: int = json["line"]
        self.contested: bool = json["contested"]
        self.counts: bool = json["counts"]
        """Whether it bears on the verdict."""

    def __getitem__(self, field: str) -> Any:
        return self._json[field]

    def __iter__(self) -> Iterator[str]:
        return iter(self._json)

    def __len__(self) -> int:
        return len(self._json)

    def __str__(self) -> str:
        return str(self["rendered"])

    def __repr__(self) -> str:
        return f"<{_brief(self.rule, self)}>"


@dataclass(frozen=True, repr=False)
class Run:
    """The check of one launch."""

    config: str | None
    """The autotuner's configuration, if there is an autotuner."""
    verdict: str
    json: Mapping[str, Any]

    @property
    def findings(self) -> list[Finding]:
        return [Finding(it) for it in self.json["findings"]]

    def __str__(self) -> str:
        """What `txbarrier check` prints: each cause in full, with its consequences beneath."""
        title = f"{self.config}:\n" if self.config else ""
        errors = "".join(f"{error['rendered']}\n\n" for error in self.json["errors"])
        return f"{title}{self.json['rendered']}{errors}{self.json['summary'].rstrip()}"

    def __repr__(self) -> str:
        return f"<Run {self.config or self.json['launch']['kernel']}: {self.verdict}>"


@dataclass(frozen=True, repr=False)
class Report:
    """The check of one call. It is true only if its verdict is `ok`."""

    runs: tuple[Run, ...]
    """One for each configuration of an autotuner, up to the first that has a fault."""
    left_out: tuple[str, ...] = ()
    """Why other configurations were not checked."""

    @property
    def _decisive(self) -> Run:
        return min(self.runs, key=lambda run: (run.verdict == "ok", run.verdict == "unsupported"))

    @property
    def verdict(self) -> str:
        """`ok`, `undefined`, `race`, `deadlock`, `trap`, or `unsupported` if there is none."""
        return self._decisive.verdict

    @property
    def findings(self) -> list[Finding]:
        """Those that count come first."""
        findings = (finding for run in self.runs for finding in run.findings)
        return sorted(findings, key=lambda finding: not finding.counts)

    @property
    def assumptions(self) -> list[str]:
        """What the verdict rests on, and what it leaves out."""
        assumed = (it for run in self.runs for it in run.json["assumptions"])
        return [*dict.fromkeys(assumed), *self.left_out]

    @property
    def exhaustive(self) -> bool:
        """Whether every schedule was explored, which makes `ok` a proof."""
        return all(run.json["exhaustive"] for run in self.runs)

    def assert_ok(self) -> None:
        """Raises an `AssertionError` with the whole report, unless the verdict is `ok`."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(f"the verdict is `{self.verdict}`\n\n{self}")

    def __bool__(self) -> bool:
        return self.verdict == "ok"

    def __str__(self) -> str:
        decisive = self._decisive
        others = [f"{run.config}: {run.verdict}" for run in self.runs if run is not decisive]
        return "\n".join([*self.left_out, *others, str(decisive)])

    def __repr__(self) -> str:
        """pytest shows this, and cuts it in the middle at 240 characters."""
        run = self._decisive
        causes = [_brief(it.rule, it) for it in run.findings if it.counts]
        causes += [_brief("no verdict", it) for it in run.json["errors"]]
        return f"<Report {': '.join([self.verdict, *causes[:1]])}>"


def _brief(what: str, json: Mapping[str, Any]) -> str:
    place = f" at {Path(json['file']).name}:{json['line']}" if json["file"] else ""
    # The message opens with its kind, which `what` has said.
    message = json["message"].removeprefix(f"{json.get('kind', what)}: ")
    return f"{what}{place}: {message}"
