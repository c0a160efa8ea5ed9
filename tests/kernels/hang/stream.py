import numpy as np
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

import txbarrier

# Triton 3.9 knows only the first name, and 3.6 only the second.
async_load = getattr(tma, "async_load", None) or tma.async_copy_global_to_shared


@gluon.jit
def stream(source, tiles):
    tile = gl.allocate_shared_memory(source.dtype, source.block_type.shape, source.layout)
    full = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(full, count=1)
    for index in range(tiles):
        mbarrier.expect(full, source.block_type.nbytes)
        async_load(source, [index * 8, 0], full, tile)
        mbarrier.wait(full, phase=0)
    mbarrier.invalidate(full)


rows = txbarrier.tensor(np.zeros((16, 32), np.float32))
layout = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=32, rank=2)
source = TensorDescriptor.from_tensor(rows, [8, 32], layout)
report = txbarrier.check(stream, (1,), source, 2)  # stream[(1,)](source, 2)
print(f"verdict: {report.verdict}, exhaustive: {report.exhaustive}")
