"""Records which tensor maps a driver encodes, and which bytes a GPU copies through them.

    python3 record.py [DUMP] > tensors.record

It needs only a Hopper GPU and its driver. Each line is a case in JSON, with the driver's numbers
for the enumerations. A copy's `crc` is of the memory that it wrote, which DUMP receives in full.
"""

import ctypes
import functools
import itertools
import json
import math
import pathlib
import struct
import sys
import zlib
from collections.abc import Iterator
from typing import Any

Case = dict[str, Any]

SHARED_BYTES, GLOBAL_BYTES = 8192, 16384
U8, U16, U32, I32, U64, I64, F16, F32, F64, BF16, F32_FTZ, TF32, TF32_FTZ = range(13)
SIZES = [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4]
# Masks that leave normal numbers near one, in every format.
TAME = [0x87FF87FF, 0x38003800]


def case(element: int, dims: list[int], strides: list[int], box: list[int], **rest: Any) -> Case:
    fields = {"element": element, "address": 0, "dims": dims, "strides": strides, "box": box}
    return fields | {"steps": [1] * len(dims), "interleave": 0, "swizzle": 0, "fill": 0} | rest


def maps() -> Iterator[Case]:
    """Maps on both sides of each of the driver's limits."""
    plain, deep = case(U16, [64, 8], [128], [16, 4]), case(U16, [16, 8, 4], [128, 1024], [16, 4, 2])
    for rank in range(7):
        yield case(U8, [16] * rank, [16 ** (it + 1) for it in range(rank - 1)], [16, *[1] * 5][:rank])
    for name, values in {
        "address": [8, 16, 32],
        "dims": [[0, 8], [64, 0], [1, 1], [65, 8], [2**32, 2**32], [2**32 + 1, 8], [8, 2**32 + 1]],
        "strides": [[0], [16], [136], [2**40 - 16], [2**40]],
        "box": [[0, 4], [16, 0], [4, 4], [8, 4], [12, 4], [256, 256], [264, 1], [16, 257]],
        "steps": [[0, 1], [1, 0], [2, 1], [3, 1], [8, 8], [9, 1], [1, 9]],
        "interleave": [1, 2, 3],
        "swizzle": [7],
        "fill": [2],
        "element": [16],
    }.items():
        yield from (plain | {name: value} for value in values)
    for element in range(13):
        yield plain | {"element": element, "fill": 1}
    for swizzle, width, step in itertools.product([1, 2, 3], [8, 16, 24, 32, 40, 64, 72], [1, 2]):
        yield plain | {"swizzle": swizzle, "box": [width, 4], "steps": [step, 1]}
    for rows, steps in itertools.product([226, 227, 228, 229, 256], [[1, 1], [2, 1], [1, 2]]):
        yield case(U32, [256, 256], [1024], [256, rows], steps=steps)
    for rows in [7, 8, 56, 57, 58]:
        yield case(U8, [16, 256, 256], [16, 4096], [16, 256, rows], swizzle=3)
    for interleave, swizzle in itertools.product([1, 2], range(4)):
        for change in [{}, {"address": 16}, {"strides": [48, 1024]}, {"box": [4, 4, 2]}, {"box": [128, 4, 2]}]:
            yield deep | {"interleave": interleave, "swizzle": swizzle} | change


def copies() -> Iterator[Case]:
    def copy(op: str, corner: list[int], fields: Case, **rest: Any) -> Case:
        return fields | {"op": op, "corner": corner, "offset": 0, "masks": [2**32 - 1, 0]} | rest

    for op, swizzle in itertools.product(["load", "store"], range(4)):
        widest = 8 << swizzle if swizzle else 40
        for width in sorted({8, widest // 16 * 8, widest - 8, widest}):
            tensor = case(U16, [83, 40], [176], [width, 19], swizzle=swizzle, address=48)
            for corner in [[8, 3], [72, 30], [80, 0], [88, 0], [0, 40], [-8, -2]][: 5 + (op == "load")]:
                yield copy(op, corner, tensor)
            for offset in [128, 384, 896]:
                yield copy(op, [72, 1], tensor, offset=offset)
        for steps in [[1, 2, 1], [1, 3, 2], [1, 8, 5]]:
            tensor = case(U32, [20, 11, 6], [96, 1280], [8, 7, 4], swizzle=swizzle, steps=steps)
            yield copy(op, [4, 1, 0], tensor)
            yield copy(op, [16, 7, 3], tensor)
    for op in ["load", "store"]:
        yield copy(op, [96], case(U8, [117], [], [48]))
        yield copy(op, [2, 1, 0, 1], case(U64, [5, 3, 2, 3], [48, 512, 160], [4, 2, 2, 3]))
        yield copy(op, [0, 1, 1, 0, 2], case(U32, [7, 3, 3, 2, 3], [32, 96, 288, 576], [8, 2, 3, 2, 2]))
    yield copy("load", [0, -3], case(U32, [16, 9], [64], [8, 8], steps=[1, 2]))
    for stride in [0, 16]:
        yield copy("load", [0, 0], case(U32, [16, 9], [stride], [16, 4]))
    for element, swizzle in itertools.product(range(F16, 13), [0, 3]):
        tensor = case(element, [13, 5], [112], [16, 4], fill=1, swizzle=swizzle)
        yield copy("load", [-8, 3], tensor, masks=TAME)
        yield copy("load", [8, -1], tensor, masks=TAME)
    # Any numbers, ties, infinities and NaNs, subnormal numbers, and the largest finite ones.
    singles = [[2**32 - 1, 0], [0xFFFFF000, 0], [0x80401001, 0x7F800000], [0x807FFFFF, 0], [0xFF7FFFFF, 0x7F7FE000]]
    for op, element, masks in itertools.product(["load", "store"], [F32, F32_FTZ, TF32, TF32_FTZ], singles):
        yield copy(op, [0, 0], case(element, [32, 8], [128], [32, 8]), masks=masks)
    for ops, elements, masks in [
        (["add", "and", "or", "xor"], [U32, I32, U64], [2**32 - 1, 0]),
        (["min", "max"], [U32, I32, U64, I64], [2**32 - 1, 0]),
        (["inc", "dec"], [U32], [7, 0]),
        (["add", "min", "max"], [F16, BF16], TAME),
        (["add"], [F32, F32_FTZ, TF32, TF32_FTZ], TAME),
    ]:
        for op, element, swizzle in itertools.product(ops, elements, [0, 2]):
            tensor = case(element, [21, 9], [176], [64 // SIZES[element], 6], swizzle=swizzle)
            yield copy(op, [16, 5], tensor, masks=masks)
    for op, step, swizzle in itertools.product(["load", "store"], [2, 4], [0, 3]):
        yield copy(op, [4, 1], case(U32, [30, 9], [128], [32, 4], steps=[step, 1], swizzle=swizzle))


@functools.cache
def pattern(first: int, size: int, keep: int, add: int) -> bytes:
    indices = range(first, first + size // 4)
    return b"".join(struct.pack("<I", zlib.crc32(struct.pack("<I", it)) & keep | add) for it in indices)


def instruction(op: str, rank: int) -> str:
    tensor = f"[%map, {{{', '.join(f'%c{it}' for it in range(rank))}}}]"
    if op == "load":
        spaces = "shared::cluster.global.mbarrier::complete_tx::bytes"
        return f"cp.async.bulk.tensor.{rank}d.{spaces} [%box], {tensor}, [barrier]"
    if op == "store":
        return f"cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group {tensor}, [%box]"
    return f"cp.reduce.async.bulk.tensor.{rank}d.global.shared::cta.{op}.bulk_group {tensor}, [%box]"


def kernel(copy: str) -> str:
    return pathlib.Path(__file__).with_name("copy.ptx").read_text().replace("COPY;", f"{copy};")


class Gpu:
    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, name = ctypes.c_void_p(), ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuDeviceGetName", name, len(name), 0)
        self.name = name.value.decode()
        self.tensor, self.image, self.done = (self.allocate(it) for it in [GLOBAL_BYTES, SHARED_BYTES, 1])
        self.room = ctypes.create_string_buffer(256)
        self.map = ctypes.c_void_p((ctypes.addressof(self.room) + 127) // 128 * 128)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.driver, function)(*arguments):
            raise RuntimeError(f"{function} failed with status {status}")

    def allocate(self, size: int) -> ctypes.c_uint64:
        pointer = ctypes.c_uint64()
        self.call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(size))
        return pointer

    def upload(self, pointer: ctypes.c_uint64, data: bytes) -> None:
        self.call("cuMemcpyHtoD_v2", pointer, data, ctypes.c_size_t(len(data)))

    def download(self, pointer: ctypes.c_uint64, size: int) -> bytes:
        host = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", host, pointer, ctypes.c_size_t(size))
        return host.raw

    def encode(self, it: Case) -> bool:
        wide, narrow = ctypes.c_uint64 * 8, ctypes.c_uint32 * 8
        address = ctypes.c_uint64(self.tensor.value + it["address"])
        extents = wide(*it["dims"]), wide(*it["strides"]), narrow(*it["box"]), narrow(*it["steps"])
        modes = it["interleave"], it["swizzle"], 0, it["fill"]
        encode = self.driver.cuTensorMapEncodeTiled
        return not encode(self.map, it["element"], len(it["dims"]), address, *extents, *modes)

    @functools.cache
    def function(self, copy: str) -> ctypes.c_void_p:
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(module), kernel(copy).encode())
        self.call("cuModuleGetFunction", ctypes.byref(function), module, b"run")
        return function

    def copy(self, it: Case) -> tuple[Case, bytes]:
        is_load = it["op"] == "load"
        moved = [math.ceil(size / step) for size, step in zip(it["box"], it["steps"])]
        expected = is_load * math.prod(moved) * SIZES[it["element"]]
        self.upload(self.tensor, pattern(0, GLOBAL_BYTES, *it["masks"]))
        self.upload(self.image, pattern(GLOBAL_BYTES, SHARED_BYTES, *it["masks"]))
        self.upload(self.done, b"\0")
        numbers = ctypes.c_uint32(it["offset"]), ctypes.c_uint32(expected), (ctypes.c_int32 * 5)(*it["corner"])
        parameters = (ctypes.c_void_p * 6)(self.map, *map(ctypes.addressof, [self.image, self.done, *numbers]))
        function = self.function(instruction(it["op"], len(it["dims"])))
        self.call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)
        self.call("cuCtxSynchronize")
        written = self.download(self.image, SHARED_BYTES) if is_load else self.download(self.tensor, GLOBAL_BYTES)
        done = self.download(self.done, 1) == b"\1"
        return {"bytes": expected, "done": done, "crc": zlib.crc32(written)}, written


def main(dump: str | None = None) -> None:
    gpu, dumped = Gpu(), bytearray()
    print(json.dumps({"version": 1, "card": gpu.name}))
    try:
        for it in itertools.chain(maps(), copies()):
            it = it | {"encodes": gpu.encode(it)}
            if it["encodes"] and "op" in it:
                result, written = gpu.copy(it)
                it, dumped = it | result, dumped + written
            print(json.dumps(it, separators=(",", ":")), flush=True)
    finally:
        if dump:
            pathlib.Path(dump).write_bytes(dumped)


if __name__ == "__main__":
    main(*sys.argv[1:])
