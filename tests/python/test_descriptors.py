"""Tensor descriptors, from the host and from the kernel."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia import hopper
from triton.tools.tensor_descriptor import TensorDescriptor

import kernels
from txbarrier import check, tensor


# sm_80 has no TMA, and a row of 128 floats takes four boxes.
@pytest.mark.parametrize(("arch", "columns"), [("sm_80", 32), ("sm_90", 8), ("sm_90", 128)])
def test_a_window_of_a_larger_array(arch: str, columns: int) -> None:
    whole = np.arange(20 * 256, dtype=np.float32).reshape(20, 256)
    x, y = whole[4:16, 64 : 64 + columns], np.zeros((16, columns), np.float32)
    source, target = (TensorDescriptor.from_tensor(tensor(it), [8, columns]) for it in (x, y))
    assert check(kernels.copy_tiles, (2,), source, target, arch=arch, num_warps=1)
    assert_array_equal(y, np.pad(x, [(0, 4), (0, 0)]) + 1)


def test_descriptors_that_the_kernel_makes() -> None:
    x = np.arange(12 * 32, dtype=np.float32).reshape(12, 32)
    y = np.zeros_like(x)
    assert check(kernels.copy_own_tiles, (2,), x, y, *x.shape)
    assert_array_equal(y, x + 1)


@pytest.mark.parametrize(("extra", "verdict"), [(0, "ok"), (16, "deadlock")])
def test_gluon(extra: int, verdict: str) -> None:
    x = np.arange(8 * 64, dtype=np.float16).reshape(8, 64)
    y = np.zeros_like(x)
    layout = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=2)
    source, target = (
        hopper.TensorDescriptor.from_tensor(tensor(it), [8, 64], layout) for it in (x, y)
    )
    report = check(kernels.relay, (1,), source, target, extra)
    assert report.verdict == verdict, report
    assert_array_equal(y, x if report else 0)
    lines = Path(kernels.__file__).read_text().splitlines()
    waits = {lines[it.line - 1].strip() for it in report.findings if it.rule == "deadlock.bytes"}
    assert waits == (set() if report else {"mbarrier.wait(full, phase=0)"})
