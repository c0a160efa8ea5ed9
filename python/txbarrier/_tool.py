"""Finds and runs the `txbarrier` command."""

import json
import os
import subprocess
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any


class ToolError(RuntimeError):
    """The tool refused the launch or an option, or could not be run."""


def executable() -> Path:
    """The wheel's own tool, whatever `PATH` holds, unless `TXBARRIER_TOOL` names another."""
    if named := os.environ.get("TXBARRIER_TOOL"):
        return Path(named)
    wheel = distribution("txbarrier")
    # `pip install --target` records a place for scripts, and then moves them beside the package.
    places = ["bin/txbarrier", *(it for it in wheel.files or () if it.name == "txbarrier")]
    for place in places:
        if (path := Path(str(wheel.locate_file(str(place))))).is_file():
            return path
    raise ToolError("the package's `txbarrier` command is missing; install the package again")


def run(arguments: Sequence[str | os.PathLike[str]]) -> tuple[dict[str, Any], int]:
    """The report and the exit status. Progress and diagnostics go to standard error."""
    command = [executable(), "check", "--json", *arguments]
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    if ran.returncode < 0 or not ran.stdout:
        raise ToolError(f"`txbarrier check` ended with status {ran.returncode}, and no report")
    report: dict[str, Any] = json.loads(ran.stdout)
    if "error" in report:
        raise ToolError(report["error"])
    return report, ran.returncode
