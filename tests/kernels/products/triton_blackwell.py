"""Checks a product and an attention kernel for sm_100, and their results.

python3 triton_blackwell.py FOLDER   saves product.launch and attention.launch

A `twin:` comment names faults, on a line that their findings must name.
"""

import sys

import numpy as np
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import txbarrier

ROWS, DEPTH, STEPS = 128, 64, 4


@triton.jit
def product(a, b, c, steps, ROWS: tl.constexpr, DEPTH: tl.constexpr):  # twin: leak
    total = tl.zeros((ROWS, ROWS), tl.float32)
    for step in range(steps):  # twin: bytes
        left, right = a.load([0, step * DEPTH]), b.load([0, step * DEPTH])
        total = tl.dot(left, right.T, total)  # twin: zeros
    c.store([0, 0], total.to(tl.float16))


@triton.jit
def attention(queries, keys, values, out, steps, ROWS: tl.constexpr, DEPTH: tl.constexpr):
    query = queries.load([0, 0])
    peak = tl.full((ROWS,), float("-inf"), tl.float32)
    mass = tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, DEPTH), tl.float32)
    for step in range(steps):
        scores = tl.dot(query, keys.load([step * DEPTH, 0]).T)  # twin: commit
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        peak, mass = new_peak, mass * decay + tl.sum(weights, 1)
        value = values.load([step * DEPTH, 0])
        weights = weights.to(tl.float16)
        total = tl.dot(weights, value, total * decay[:, None])  # twin: stores columns
    out.store([0, 0], (total / mass[:, None]).to(tl.float16))


def check(kernel, *operands) -> None:
    """Each operand is an array and the shape of its box."""
    maps = [TensorDescriptor.from_tensor(txbarrier.tensor(it), box) for it, box in operands]
    checker = txbarrier.Checker(save=sys.argv[1])
    report = checker.check(kernel, (1,), *maps, STEPS, ROWS=ROWS, DEPTH=DEPTH, arch="sm_100")
    assert report.verdict == "ok", report


def main() -> None:
    rng, tall, square = np.random.default_rng(0), [ROWS, DEPTH], [DEPTH, DEPTH]
    a, b = rng.integers(-1, 2, (2, ROWS, STEPS * DEPTH)).astype(np.float16)
    c = np.zeros((ROWS, ROWS), np.float16)
    check(product, (a, tall), (b, tall), (c, [ROWS, ROWS]))
    np.testing.assert_array_equal(c, a @ b.T)

    keys, values = rng.normal(0, 0.5, (2, STEPS * DEPTH, DEPTH)).astype(np.float16)
    queries, out = rng.normal(0, 0.5, tall).astype(np.float16), np.zeros(tall, np.float16)
    check(attention, (queries, tall), (keys, square), (values, square), (out, tall))
    weights = np.exp(queries.astype(float) @ keys.T)
    np.testing.assert_allclose(out, weights / weights.sum(1, keepdims=True) @ values, atol=2e-3)


if __name__ == "__main__":
    main()
