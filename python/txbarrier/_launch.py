"""Lays out a compiled kernel's parameters as Triton's launcher does, in a launch file."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._memory import Buffer, buffers

Grid = Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]

_FORMAT_VERSION = 1

# In the order of PTX's `tensormap.replace`, by which Triton numbers them.
_ELEMENTS = (
    *("u8", "u16", "u32", "i32", "u64", "i64"),
    *("f16", "f32", "f32_ftz", "f64", "bf16", "tf32", "tf32_ftz"),
)
_SWIZZLES = (0, 32, 64, 128)


@dataclass(frozen=True)
class Compiled:
    """What Triton hands to its launcher."""

    ptx: str
    metadata: Any
    signature: Mapping[str, Any]
    arguments: Mapping[str, Any]
    grid: Sequence[int]
    config: str | None = None
    config_number: int | None = None


@dataclass(frozen=True)
class _Pointer:
    """A parameter that points into an array, alone or as the base of a tensor map."""

    name: str
    array: Any
    tensor_map: Mapping[str, Any] = field(default_factory=dict)

    def json(self, memory: Sequence[Buffer]) -> dict[str, Any]:
        address = self.array.data_ptr()
        if address == 0:  # An empty tensor.
            return _scalar("u64", 0)
        buffer = next(it for it in memory if any(array is self.array for array in it.arrays))
        place = {"buffer": buffer.name, "offset": buffer.offset(address)}
        return (
            {"tensor_map": place | dict(self.tensor_map)} if self.tensor_map else {"pointer": place}
        )


_Parameter = _Pointer | dict[str, Any]


def launch_file(compiled: Compiled) -> tuple[dict[str, Any], list[Buffer]]:
    """The file without its options, and the host memory behind its first buffers."""
    metadata = compiled.metadata
    maps = iter(getattr(metadata, "tensordesc_meta", None) or ())
    parameters = [
        parameter
        for name, value in compiled.arguments.items()
        for parameter in _parameters(name, compiled.signature[name], value, maps)
    ]
    host = buffers((it.name, it.array) for it in parameters if isinstance(it, _Pointer))
    written = [it.json(host) if isinstance(it, _Pointer) else it for it in parameters]
    memory = [buffer.json() for buffer in host]

    grid = _blocks(compiled.grid, metadata.num_ctas)
    for name, per_block in [
        ("global scratch", metadata.global_scratch_size),
        ("profile scratch", metadata.profile_scratch_size),
    ]:
        if size := per_block * math.prod(grid):
            memory.append({"name": name, "len": size, "unwritten": [[0, size]]})
        written.append({"pointer": {"buffer": name, "offset": 0}} if size else _scalar("u64", 0))

    file = {
        "version": _FORMAT_VERSION,
        "kernel": metadata.name,
        "grid": grid,
        "block": [32 * metadata.num_warps],
        "shared_bytes": metadata.shared,
        "cooperative": metadata.launch_cooperative_grid,
        "parameters": written,
        "memory": memory,
        "ptx": compiled.ptx,
    }
    if metadata.num_ctas > 1:
        file["cluster"] = [metadata.num_ctas]
    return file, host


def _blocks(grid: Sequence[int], num_ctas: int) -> list[int]:
    """Triton's grid counts programs, each of which is a cluster."""
    if not isinstance(grid, Sequence) or not 1 <= len(grid) <= 3:
        raise TypeError(f"the grid is {grid!r}, and not a tuple of one to three numbers")
    x, *rest = map(operator.index, grid)
    if min([x, *rest]) < 1:
        raise ValueError(f"the grid {grid!r} is empty, so there is nothing to check")
    return [x * num_ctas, *rest]


def _parameters(
    name: str, kind: Any, value: Any, maps: Iterator[Mapping[str, Any]]
) -> Iterator[_Parameter]:
    """What one argument becomes. `maps` has the compiler's layout for each descriptor in turn."""
    if isinstance(kind, tuple):
        for index, (inner, item) in enumerate(zip(kind, value, strict=True)):
            yield from _parameters(f"{name}[{index}]", inner, item, maps)
    elif kind.startswith("tensordesc"):
        yield from _descriptor(name, value, next(maps, None))
    elif kind.startswith("*"):
        is_address = value is None or isinstance(value, int)
        yield _scalar("u64", value or 0) if is_address else _Pointer(name, value)
    elif kind != "constexpr":
        yield _scalar(kind, value)


def _descriptor(
    name: str, descriptor: Any, layout: Mapping[str, Any] | None
) -> Iterator[_Parameter]:
    if layout:
        yield _Pointer(name, descriptor.base, _tensor_map(name, descriptor, layout))
    else:
        # A card without TMA gets the descriptor's fields. Triton 3.6 lacks the last.
        yield _Pointer(name, descriptor.base)
        yield from (_scalar("i64", it) for it in (*descriptor.shape, *descriptor.strides))
        yield _scalar("u1", descriptor.padding == "nan")
        if hasattr(descriptor, "round_f32_to_tf32"):
            yield _scalar("u1", descriptor.round_f32_to_tf32)
    yield from (_scalar("i32", extent) for extent in descriptor.shape)
    yield from (_scalar("i64", stride) for stride in descriptor.strides)


def _tensor_map(name: str, descriptor: Any, layout: Mapping[str, Any]) -> dict[str, Any]:
    """The box is the compiler's, and may be smaller than the descriptor's `block_shape`."""
    if layout["fp4_padded"] or layout.get("is_im2col"):
        raise NotImplementedError(f"`{name}`: the machine has no im2col or padded fp4 tensor maps")
    rounds = getattr(descriptor, "round_f32_to_tf32", False)
    return {
        "element": "tf32" if rounds else _ELEMENTS[layout["elem_type"]],
        "dims": [int(extent) for extent in reversed(descriptor.shape)],
        "strides": [int(it) * layout["elem_size"] for it in reversed(descriptor.strides[:-1])],
        "box": list(reversed(layout["block_size"])),
        "swizzle": _SWIZZLES[layout["swizzle"]],
        "fill": descriptor.padding,
    }


def _scalar(kind: str, value: Any) -> dict[str, Any]:
    if kind == "bf16":
        data = np.float32(value).tobytes()[2:]  # Triton truncates.
    elif kind.startswith("fp"):
        data = np.array(value, f"float{kind[2:]}").tobytes()
    else:
        size = math.ceil(int(kind[1:]) / 8)
        data = (operator.index(value) % 256**size).to_bytes(size, "little")
    return {"hex": data.hex()}
