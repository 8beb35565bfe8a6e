"""Machine code for a kernel: from memory, from the disk cache, or from numba."""

import json
import os
from collections.abc import Callable
from typing import Any

import llvmlite
import numba
from numba import extending, types
from numba.core import typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from workbench.backends import cache, lane_types, lanes
from workbench.backends.cpu.instructions import CpuInstructions, machine
from workbench.backends.source import define, parameter_hints

lane_types.register("cpu", CpuInstructions, extending, typing)

_addresses: dict[str, int] = {}
_libraries: list[Any] = []  # the code lives as long as these do

if hasattr(os, "register_at_fork"):
    # A child would inherit the lock without the thread that holds it.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def compile_function(function: Callable[..., None], parameters: list[Any]) -> Any:
    # NumPy's error model makes a division by zero a value, not an exception.
    return numba.cfunc(types.void(*parameters), error_model="numpy")(function)


def compile_kernel(function: Callable[..., None]) -> Any:
    return compile_function(function, [_parameter(hint) for hint in parameter_hints(function)])


def _parameter(hint: Any) -> Any:
    if isinstance(hint, lanes.Array):
        return types.CPointer(lane_types.numba_type(hint.element))
    return types.CPointer(types.int64) if isinstance(hint, lanes.Layout) else types.int64


def kernel_address(source: str) -> int:
    return address(source, lambda name: define(source, name))


def assembly(source: str) -> str:
    """The kernel's machine instructions, compiled afresh."""
    with global_compiler_lock:
        return str(define(source, "kernel")._library.get_asm_str())


def address(identity: str, build: Callable[[str], Any]) -> int:
    """Where the C function is that `build` compiles. `identity` must decide its code."""
    if identity not in _addresses:
        with global_compiler_lock:
            if identity not in _addresses:
                versions = numba.__version__, llvmlite.__version__, str(tuple.__basicsize__)
                name = f"cpu_{cache.key(identity, *versions, *machine())}"
                _addresses[identity] = _load(name) or _compile(name, build)
    return _addresses[identity]


def _compile(name: str, build: Callable[[str], Any]) -> int:
    function = build(name)
    _libraries.append(function)
    library, _, (code, bitcode) = function._library.serialize_using_object_code()
    header = json.dumps([library, function.native_name, len(code)])
    # numba's memory runtime is not loaded until it compiles, and a missing symbol is fatal.
    if b"NRT_" not in code:
        cache.write(f"{name}.bin", header.encode() + b"\n" + code + bitcode)
    return int(function.address)


def _load(name: str) -> int | None:
    content = cache.read(f"{name}.bin")
    if content is None:
        return None
    header, _, rest = content.partition(b"\n")
    library_name, symbol, size = json.loads(header)
    state = library_name, "object", (rest[:size], rest[size:])
    _libraries.append(cpu_target.target_context.codegen().unserialize_library(state))
    return int(_libraries[-1].get_pointer_to_function(symbol))
