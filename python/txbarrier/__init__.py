"""Checks a Triton or Gluon kernel for hangs, races and undefined behaviour, with no GPU.

>>> report = txbarrier.check(kernel, grid, x, y, BLOCK=128)  # kernel[grid](x, y, BLOCK=128)
>>> assert report.verdict == "ok", report
"""

from ._checker import Checker, check
from ._memory import tensor
from ._report import ContestedWarning, Finding, Report, Run
from ._tool import ToolError

__all__ = [
    "Checker",
    "ContestedWarning",
    "Finding",
    "Report",
    "Run",
    "ToolError",
    "check",
    "tensor",
]
