"""Small Triton and Gluon kernels, right and wrong."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

async_load = getattr(tma, "async_load", None) or tma.async_copy_global_to_shared
async_store = getattr(tma, "async_store", None) or tma.async_copy_shared_to_global


@triton.jit
def scale(source, target, n, factor=2.0, source_step=1, target_step=1, BLOCK: tl.constexpr = 128):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + at * source_step, at < n)
    tl.store(target + at * target_step, values.to(tl.float32) * factor, at < n)


@triton.jit
def scalars(out, flag, small: tl.int8, large, half: tl.float16, brain: tl.bfloat16, arch, time):
    tl.store(out + 0, flag)
    tl.store(out + 1, small)
    tl.store(out + 2, large)
    tl.store(out + 3, half)
    tl.store(out + 4, brain.to(tl.float32))
    tl.store(out + 5, arch)
    tl.store(out + 6, time)


@triton.jit
def add_pair(pair, out, bias):
    total = tl.load(pair[0]) + tl.load(pair[1][0]) * pair[1][1] * pair[2]
    if bias is not None:
        total += tl.load(bias)
    tl.store(out, total)


@triton.jit
def place(out):
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    at = (z * tl.num_programs(1) + y) * tl.num_programs(0) + x
    tl.store(out + at, 100 * z + 10 * y + x)


@triton.jit
def increment(counts, BLOCK: tl.constexpr, STEP: tl.constexpr):
    """Programs overlap, and so race, if `STEP` is less than `BLOCK`."""
    tl.static_assert(STEP <= BLOCK)
    at = tl.program_id(0) * STEP + tl.arange(0, BLOCK)
    tl.store(counts + at, tl.load(counts + at) + 1)


@triton.jit
def wait_for_last(flag):
    if tl.program_id(0) == tl.num_programs(0) - 1:
        tl.atomic_xchg(flag, 1)
    while tl.atomic_add(flag, 0) == 0:
        pass


@triton.jit
def exotic(out):
    asm: tl.constexpr = "vmad.u32.u32.u32 $0, $1, $1, $1;"
    tl.store(out, tl.inline_asm_elementwise(asm, "=r,r", [tl.load(out)], tl.int32, False, 1))


@triton.jit
def target(out):
    tl.store(out, tl.target_info.cuda_capability_geq(9, 0))


@triton.jit
def copy_tiles(source, target):
    row = tl.program_id(0) * source.block_shape[0]
    target.store([row, 0], source.load([row, 0]) + 1)


@triton.jit
def copy_own_tiles(source, target, rows, COLUMNS: tl.constexpr):
    loads = tl.make_tensor_descriptor(source, [rows, COLUMNS], [COLUMNS, 1], [8, COLUMNS])
    stores = tl.make_tensor_descriptor(target, [rows, COLUMNS], [COLUMNS, 1], [8, COLUMNS])
    row = tl.program_id(0) * 8
    stores.store([row, 0], loads.load([row, 0]) + 1)


@triton.jit
def raise_flag(flag):
    tl.store(flag, 1)


@gluon.jit
def relay(source, target, EXTRA: gl.constexpr):
    """Waits for ever if it announces `EXTRA` bytes."""
    tile = gl.allocate_shared_memory(source.dtype, source.block_type.shape, source.layout)
    full = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(full, count=1)
    mbarrier.expect(full, source.block_type.nbytes + EXTRA)
    async_load(source, [0, 0], full, tile)
    mbarrier.wait(full, phase=0)
    mbarrier.invalidate(full)
    async_store(target, [0, 0], tile)
    tma.store_wait(0)
