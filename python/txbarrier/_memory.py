"""The caller's arrays, as the buffers of a launch file."""

import base64
import ctypes
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Triton specialises a kernel on whether each pointer is a multiple of this.
_ALIGNMENT = 16


class Tensor(np.ndarray[Any, Any]):
    """A NumPy array with the methods by which Triton knows a tensor."""

    def data_ptr(self) -> int:
        return self.ctypes.data

    def stride(self, dim: int | None = None) -> int | tuple[int, ...]:
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if dim is None else strides[dim]

    def numel(self) -> int:
        return self.size

    def element_size(self) -> int:
        return self.itemsize


def tensor(array: NDArray[Any]) -> Tensor:
    """A view of `array` that Triton takes for a tensor, as the base of a `TensorDescriptor`."""
    return array.view(Tensor)


def with_tensors(argument: Any) -> Any:
    """`argument`, with each NumPy array in it viewed as a tensor."""
    if isinstance(argument, np.ndarray):
        return tensor(argument)
    if type(argument) is tuple:
        return tuple(map(with_tensors, argument))
    if isinstance(argument, tuple) and hasattr(argument, "_make"):
        return argument._make(map(with_tensors, argument))
    return argument


@dataclass(frozen=True)
class Buffer:
    """The host memory under one array, or under several that overlap."""

    name: str
    start: int
    end: int
    writable: bool
    arrays: tuple[object, ...]  # They keep the memory alive.

    @property
    def _padding(self) -> int:
        """The machine aligns its buffers, so these bytes keep each pointer's misalignment."""
        return self.start % _ALIGNMENT

    def offset(self, address: int) -> int:
        return self._padding + address - self.start

    def _read(self) -> bytes:
        return ctypes.string_at(self.start, self.end - self.start)

    def json(self) -> dict[str, Any]:
        data = bytes(self._padding) + self._read()
        return {"name": self.name, "len": len(data), "data": base64.b64encode(data).decode()}

    def receive(self, result: Mapping[str, Any]) -> None:
        """Stores what the kernel left in this buffer."""
        data = base64.b64decode(result["data"]).ljust(result["len"], b"\0")[self._padding :]
        if data == self._read():
            return
        if not self.writable:
            raise ValueError(f"the kernel writes to `{self.name}`, which is read-only")
        ctypes.memmove(self.start, data, self.end - self.start)


def buffers(arrays: Iterable[tuple[str, Any]]) -> list[Buffer]:
    """The memory under the named arrays. Aliases share a buffer, so that they can race."""
    named = [_storage(name, array) for name, array in arrays]
    merged: list[Buffer] = []
    for buffer in sorted(named, key=lambda it: it.start):
        if merged and buffer.start < merged[-1].end:
            last = merged.pop()
            buffer = replace(
                last,
                end=max(last.end, buffer.end),
                writable=last.writable or buffer.writable,
                arrays=last.arrays + buffer.arrays,
            )
        merged.append(buffer)
    # In the parameters' order, so that a launch file does not depend on the host's addresses.
    names = [buffer.name for buffer in named]
    return sorted(merged, key=lambda it: names.index(it.name))


def _storage(name: str, array: Any) -> Buffer:
    """All that `array` is a view of: on a GPU, too, a kernel can reach beyond the view."""
    if isinstance(array, np.ndarray):
        starts, ends = zip(*map(_bounds, _bases(array)), strict=True)
        return Buffer(name, min(starts), max(ends), array.flags.writeable, (array,))
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        if array.device.type != "cpu":
            raise ValueError(f"`{name}` is on the device `{array.device}`; pass a CPU tensor")
        storage = array.untyped_storage()
        return Buffer(
            name, storage.data_ptr(), storage.data_ptr() + storage.nbytes(), True, (array,)
        )
    if hasattr(array, "base"):  # From `triton.reinterpret`.
        return replace(_storage(name, array.base), arrays=(array,))
    raise TypeError(
        f"`{name}` is a {type(array).__name__}, and not a NumPy array or a torch tensor"
    )


def _bases(array: object) -> Iterable[NDArray[Any]]:
    while array is not None:
        if isinstance(array, np.ndarray):
            yield array
        array = getattr(array, "base", None)


def _bounds(array: NDArray[Any]) -> tuple[int, int]:
    first = array.ctypes.data
    if array.size == 0:
        return first, first
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    below, above = sum(min(it, 0) for it in reaches), sum(max(it, 0) for it in reaches)
    return first + below, first + above + array.itemsize
