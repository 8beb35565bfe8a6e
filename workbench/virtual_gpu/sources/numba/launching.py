"""From `kernel[blocks, threads](...)` to a launch: its PTX, and a value for each parameter."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import cuda, types

from workbench.virtual_gpu.device import Device
from workbench.virtual_gpu.memory import Pointer
from workbench.virtual_gpu.program import load
from workbench.virtual_gpu.sources import tensors
from workbench.virtual_gpu.sources.numba import arrays, internals

FOR_ALL_THREADS = 256  # a real driver picks the size of a block by the kernel's registers
LIBRARY_FILES = (*internals.FOLDERS, "<unnamed-cu>")  # the last is numba-cuda's C++ for float16

_NULL = np.uint64(0)


def launch(
    gpu: Device, function: Any, grid: Any, block: Any, shared_bytes: int, given: tuple[Any, ...]
) -> None:
    """Run a `@cuda.jit` function. The host's arrays are copied in and back, as numba does."""
    code = function.py_func.__code__
    names = code.co_varnames[: code.co_argcount]
    if len(given) != len(names):
        raise TypeError(f"{code.co_name} takes {len(names)} arguments, but was given {len(given)}")
    given = tuple(map(_borrowed, names, given))
    compiled = internals.kernel_for(function, given)
    module = _loaded(compiled, gpu.spec.capability)
    arguments = _Arguments(compiled.extensions)
    values = [
        value
        for each in zip(names, compiled.signature.args, given, strict=True)
        for value in arguments.flattened(*each)
    ]
    if compiled.debug:
        _status(module, compiled, "errcode")[...] = 0
    kernel = module.kernel(compiled.entry_name)
    gpu.launch(
        kernel, grid, block, values, shared_bytes, name=code.co_name, library_files=LIBRARY_FILES
    )
    if compiled.debug:
        _raise_what_it_raised(module, compiled)
    arguments.copy_back()


def launch_for_all(
    gpu: Device, function: Any, tasks: int, threads: int, shared_bytes: int, given: tuple[Any, ...]
) -> None:
    if tasks:
        threads = threads or FOR_ALL_THREADS
        launch(gpu, function, -(-tasks // threads), threads, shared_bytes, given)


def _loaded(compiled: Any, capability: internals.Capability) -> Any:
    modules = vars(compiled).setdefault("virtual_modules", {})
    if capability not in modules:
        modules[capability] = load(internals.ptx_of_kernel(compiled, capability))
    return modules[capability]


def _borrowed(name: str, value: Any) -> Any:
    """Another library's device array becomes one of ours, which numba can type with no driver."""
    if isinstance(value, np.ndarray | arrays.DeviceArray | int | float):
        return value
    if type(value) is tuple:
        return tuple(_borrowed(name, item) for item in value)
    if tensors.is_tensor(value) or arrays.is_foreign(value):
        return arrays.as_device_array(value, name=name)
    return value


class _Arguments:
    """Flattens arguments as numba's calling convention does, and keeps the copies that it makes."""

    def __init__(self, extensions: list[Any]) -> None:
        self._extensions = extensions
        self._copies: list[arrays.DeviceArray] = []
        self._afterwards: list[Any] = []

    def flattened(self, name: str, kind: Any, value: Any) -> Iterator[Any]:
        for extension in reversed(self._extensions):
            kind, value = extension.prepare_args(kind, value, stream=0, retr=self._afterwards)
        if isinstance(kind, types.Array):
            array = self._on_device(value)
            yield from (_NULL, _NULL, np.int64(array.size), np.int64(array.itemsize))
            yield Pointer.to(name, array)
            yield from map(np.int64, array.shape + array.strides)
        elif isinstance(kind, types.Record):
            yield Pointer.to(name, self._on_device(value))
        elif isinstance(kind, types.BaseTuple):
            for k, (its_kind, item) in enumerate(zip(kind, value, strict=True)):
                yield from self.flattened(f"{name}[{k}]", its_kind, item)
        elif isinstance(kind, types.EnumMember):
            yield from self.flattened(name, kind.dtype, value.value)
        else:
            yield from _numbers(name, kind, value)

    def _on_device(self, value: Any) -> Any:
        copy_in, copy_out = not isinstance(value, cuda.Out), not isinstance(value, cuda.In)
        copy_in |= isinstance(value, cuda.InOut)
        value = value.value if isinstance(value, internals.ArgHint) else value
        array, is_copy = arrays.on_device(value, copy=copy_in)
        self._copies.append(array)
        if is_copy and copy_out:
            self._afterwards.append(lambda: arrays.copy_back(array, value))
        return array.elements

    def copy_back(self) -> None:
        for action in self._afterwards:
            action()


def _numbers(name: str, kind: Any, value: Any) -> tuple[np.generic, ...]:
    if isinstance(kind, types.Integer):  # one that is too large wraps, as it does in ctypes
        return (np.uint64(int(value) % 2**64).astype(kind.name),)
    if isinstance(kind, types.Float):
        return (np.dtype(kind.name).type(value),)
    if isinstance(kind, types.Boolean):
        return (np.uint8(bool(value)),)
    if isinstance(kind, types.Complex):
        number = np.dtype(kind.name).type(value)
        return number.real, number.imag
    if isinstance(kind, types.NPDatetime | types.NPTimedelta):
        return (value.view(np.int64),)
    if isinstance(kind, types.CPointer):
        return (np.uint64(value),)
    raise TypeError(f"{name} is a {type(value).__name__}, which numba cannot pass to a kernel")


def _status(module: Any, compiled: Any, name: str) -> Any:
    """With debug=True, the first thread that raises leaves a code and its place in variables."""
    return module.variable(f"{compiled.entry_name}__{name}__").view(np.int32)


def _raise_what_it_raised(module: Any, compiled: Any) -> None:
    if code := int(_status(module, compiled, "errcode")[0]):
        kind, arguments, place = internals.exception_of(compiled, code)
        thread, block = (
            [int(_status(module, compiled, index + axis)[0]) for axis in "zyx"]
            for index in ("tid", "ctaid")
        )
        where = f"tid={thread} ctaid={block}"  # numba's own words, which programs may match
        if place is not None:
            name, file, line = place
            where = f"In function {name!r}, file {os.path.abspath(file)}, line {line}, {where}"
        raise kind(f"{where}: {arguments[0]}" if arguments else where, *arguments[1:])
