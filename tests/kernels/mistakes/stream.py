"""Adds one to a tensor through a ring of two stages, in Gluon. mistake.cuh explains the comments.

python3 stream.py FOLDER MISTAKE...   writes MISTAKE.ptx for each, where 0 is none
"""

# A mistake and its comment must share a line, however long.
# ruff: noqa: E501
# fmt: off

import sys
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier, tma


@gluon.jit
def fetch(source, tiles, full, index, MISTAKE: gl.constexpr):
    stage = index % 2
    mbarrier.expect(full.index(stage), source.block_type.nbytes * (2 if MISTAKE == 1 else 1))  # mistake 1: expect 2048 bytes, and its copies bring 1024
    tma.async_copy_global_to_shared(source, [index * 8, 0], full.index(stage * (MISTAKE != 2)), tiles.index(stage))  # mistake 2:


@gluon.jit
def drain(pending: gl.constexpr):
    tma.store_wait(pending)


# check: --shared 4096 --arg tensormap:4:32x48:32x8:128 --arg u32:48 --arg u32:32 --arg u64:32 --arg u64:1 --arg tensormap:4:32x48:32x8:128 --arg u32:48 --arg u32:32 --arg u64:32 --arg u64:1 --arg u32:6 --arg u64:0 --arg u64:0
@gluon.jit
def stream(source, target, count, MISTAKE: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([1, 2], [2, 16], [4, 1], [1, 0])
    tiles = gl.allocate_shared_memory(gl.float32, [2, 8, 32], source.layout)
    result = gl.allocate_shared_memory(gl.float32, [8, 32], target.layout)
    full = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    for stage in gl.static_range(2):
        mbarrier.init(full.index(stage), count=128 if MISTAKE == 3 else 1)  # mistake 3: `full[0]` expects 128 arrivals in each phase, and only 1 thread arrives
    fetch(source, tiles, full, count * 0, MISTAKE)
    for index in range(count):
        if index + 1 < count:
            fetch(source, tiles, full, index + 1, MISTAKE)
        mbarrier.wait(full.index(index % 2), phase=index // 2 % 2 * (MISTAKE != 4))  # mistake 4: parity 0 in two laps
        values = tiles.index(index % 2).load(layout) + 1
        drain(1 if MISTAKE == 5 else 0)  # mistake 5: but for the last 1
        gl.thread_barrier()
        result.store(values)
        fence_async_shared()
        gl.thread_barrier()
        tma.async_copy_shared_to_global(target, [index * 8, 0], result)
    tma.store_wait(0)


if __name__ == "__main__":
    swizzled = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=32, rank=2)
    descriptor = f"tensordesc<fp32[8, 32],{swizzled!r}>"
    signature = {"source": descriptor, "target": descriptor, "count": "i32", "MISTAKE": "constexpr"}
    for mistake in sys.argv[2:]:
        program = GluonASTSource(stream, signature, {"MISTAKE": int(mistake)})
        compiled = triton.compile(program, GPUTarget("cuda", 90, 32))
        Path(sys.argv[1], f"{mistake}.ptx").write_text(compiled.asm["ptx"])
