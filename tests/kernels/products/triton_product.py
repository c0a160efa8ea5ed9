"""A pipelined Triton matrix product on tensor descriptors: C = A * transpose(B).

    python3 triton_product.py save FOLDER   checks its result with no GPU, and saves its twins
    python3 triton_product.py run           checks its result on a Hopper GPU, with PyTorch

A `twin:` comment names faults, on a line that their findings must name.
"""

import json
import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import txbarrier

# The operands are -1, 0 and 1, so that every sum is exact.
ROWS, DEPTH, STEPS = 128, 64, 8

# Triton's compiler places the barriers, so each twin is the edit that a bug in it would make.
FAULTS = {
    "bytes": (r"(mbarrier\.arrive\.expect_tx\S* _, \S+) 32768", r"\1 49152"),
    "parity": (r"(mbarrier\.try_wait\.parity\S* \w+, \S+) %r\d+", r"\1 0"),
    "release": (r"(wgmma\.wait_group\S*) 1", r"\1 2"),
}


@triton.jit
def product(a, b, c, steps, ROWS: tl.constexpr, DEPTH: tl.constexpr):
    row, column = tl.program_id(0) * ROWS, tl.program_id(1) * ROWS
    total = tl.zeros((ROWS, ROWS), tl.float32)
    for step in range(steps):  # twin: bytes parity
        left = a.load([row, step * DEPTH])
        right = b.load([column, step * DEPTH])
        total = tl.dot(left, right.T, total)  # twin: release
    c.store([row, column], total.to(tl.float16))


def multiply(launch, a, b, c) -> None:
    launch(
        TensorDescriptor.from_tensor(a, [ROWS, DEPTH]),
        TensorDescriptor.from_tensor(b, [ROWS, DEPTH]),
        TensorDescriptor.from_tensor(c, [ROWS, ROWS]),
        STEPS,
        ROWS=ROWS,
        DEPTH=DEPTH,
        num_stages=3,
    )


def save(folder: Path) -> None:
    a, b = np.random.default_rng(0).integers(-1, 2, (2, ROWS, STEPS * DEPTH)).astype(np.float16)
    c = np.zeros((ROWS, ROWS), np.float16)
    check = partial(txbarrier.Checker(save=folder).check, product, (1, 1))
    multiply(check, *map(txbarrier.tensor, (a, b, c)))
    np.testing.assert_array_equal(c, a @ b.T)
    launch = json.loads((folder / "product.launch").read_text())
    for name, (pattern, replacement) in FAULTS.items():
        twin, edits = re.subn(pattern, replacement, launch["ptx"])
        if edits == 0:
            sys.exit(f"this Triton's PTX has no place for the fault `{name}`")
        (folder / f"product_{name}.launch").write_text(json.dumps(launch | {"ptx": twin}))


def run() -> None:
    import torch

    a = torch.randint(-1, 2, (4 * ROWS, STEPS * DEPTH), device="cuda").half()
    b = torch.randint(-1, 2, (2 * ROWS, STEPS * DEPTH), device="cuda").half()
    c = torch.zeros(len(a), len(b), device="cuda").half()
    multiply(product[4, 2], a, b, c)
    wrong = int((c.cpu().float() != a.cpu().float() @ b.cpu().float().T).sum())
    print(f"product: {wrong} of {c.numel()} elements wrong")
    sys.exit(wrong != 0)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["save", folder]:
            save(Path(folder))
        case ["run"]:
            run()
        case _:
            sys.exit(__doc__)
