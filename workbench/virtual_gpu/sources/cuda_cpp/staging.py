"""NumPy's arrays go to the device for a launch, and come back after it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.ir.dtypes import Array
from workbench.virtual_gpu import memory
from workbench.virtual_gpu.memory import ALIGNMENT, Pointer
from workbench.virtual_gpu.sources import tensors
from workbench.virtual_gpu.sources.cuda_cpp.arguments import Argument, ArrayArgument


@dataclass
class Buffer:
    """Arrays that overlap on the host share one buffer, and so overlap on the device too."""

    origin: int  # the host's address of its first byte
    end: int
    arrays: dict[int, Array] = field(default_factory=dict)  # by their place among the arguments

    def offset(self, array: Array) -> int:
        return int(array.ctypes.data) - self.origin

    def packed(self) -> Array:
        data = memory.aligned(max(1, self.end - self.origin))
        for array in self.arrays.values():
            data[self.offset(array) :][: array.nbytes] = _bytes(array)
        return data

    def unpack(self, data: Array) -> None:
        for array in self.arrays.values():
            if array.flags.writeable:
                _bytes(array)[:] = data[self.offset(array) :][: array.nbytes]


def _bytes(array: Array) -> Array:
    return np.asarray(array).reshape(-1).view(np.uint8)


def buffers(arguments: Sequence[Argument | None]) -> list[Buffer]:
    arrays = {
        index: each.array
        for index, each in enumerate(arguments)
        if isinstance(each, ArrayArgument) and isinstance(each.array, np.ndarray)
    }
    found: list[Buffer] = []
    for index, array in sorted(arrays.items(), key=lambda item: item[1].ctypes.data):
        start = array.ctypes.data
        if not found or start >= found[-1].end:
            found.append(Buffer(start - _misalignment(array), start))
        found[-1].end = max(found[-1].end, start + array.nbytes)
        found[-1].arrays[index] = array
    return found


def _misalignment(array: Array) -> int:
    """A slice lies as it would in a copy of its whole array, whatever address NumPy gave that."""
    whole = array.base if isinstance(array.base, np.ndarray) else array
    offset = int(array.ctypes.data - whole.ctypes.data)
    # Aligned allocators cut their arrays from bytes, at an offset that means nothing.
    return offset % ALIGNMENT if whole.dtype == array.dtype else 0


@contextlib.contextmanager
def on_virtual_gpu(arguments: Sequence[Argument]) -> Iterator[list[Any]]:
    """The kernel's parameters."""
    parameters: list[Any] = [x if isinstance(x, bytes) else _pointer(x) for x in arguments]
    on_host = [
        None if isinstance(there, Pointer) and memory.allocation_at(there.address) else argument
        for argument, there in zip(arguments, parameters, strict=True)
    ]
    staged = [(buffer, buffer.packed()) for buffer in buffers(on_host)]
    for buffer, data in staged:
        for index, array in buffer.arrays.items():
            address = data.ctypes.data + buffer.offset(array)
            parameters[index] = parameters[index]._replace(address=address)
    yield parameters
    for buffer, data in staged:
        buffer.unpack(data)


def _pointer(argument: ArrayArgument) -> Pointer:
    name, array = argument.name, argument.array
    if isinstance(array, np.ndarray):
        return Pointer.to(name, array)
    if tensors.is_tensor(array):
        return tensors.pointer(name, array)
    from workbench.virtual_gpu.sources.numba import arrays

    return Pointer.to(name, arrays.on_device(array)[0].elements)
