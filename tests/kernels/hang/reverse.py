import numpy as np
import triton
import triton.language as tl

import txbarrier


@triton.jit
def reverse(source, target, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + n - 1 - at, tl.load(source + at, at < n), at < n)


def test_reverse():
    x = np.arange(200, dtype=np.float32)
    y = np.zeros_like(x)
    report = txbarrier.check(reverse, (2,), x, y, len(x), BLOCK=128)
    assert report.verdict == "ok", report
    assert (y == x[::-1]).all()


def test_in_place():
    x = np.arange(200, dtype=np.float32)
    assert txbarrier.check(reverse, (2,), x, x, len(x), BLOCK=128)
