"""Machine code for a kernel: from memory, from the disk cache, or from numba."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite
import numba
from llvmlite import binding as llvm
from numba import extending, types

from workbench.backends import cache, lanes, signals
from workbench.backends.cpu.instructions import CpuInstructions
from workbench.backends.llvm import registration, vector_types
from workbench.backends.llvm.numba_internals import (
    compile_c_function,
    compiler_lock,
    machine,
    typing,
)
from workbench.backends.source import define, parameter_hints

MOST_KERNELS = 512

registration.register("cpu", CpuInstructions, extending, typing)


class Code:
    """A C function in memory, where it stays for as long as this object lives."""

    def __init__(self, symbol: str, object_file: bytes) -> None:
        target = llvm.Target.from_triple(machine()[0]).create_target_machine()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(symbol)


def parameter_types(function: Callable[..., None]) -> list[Any]:
    def numba_type(hint: Any) -> Any:
        if isinstance(hint, lanes.Array):
            return types.CPointer(vector_types.numba_type(hint.element))
        return types.CPointer(types.int64) if isinstance(hint, lanes.Layout) else types.int64

    return [numba_type(hint) for hint in parameter_hints(function)]


@functools.lru_cache(maxsize=MOST_KERNELS)
def kernel_code(source: str) -> Code:
    function = define(source, "kernel")
    return code_of(function, parameter_types(function), identity=source)


def assembly(source: str) -> str:
    """The kernel's machine instructions, compiled afresh."""
    function = define(source, "kernel")
    with signals.deferred():
        return compile_c_function(function, parameter_types(function), with_assembly=True).assembly


def code_of(function: Callable[..., None], parameters: Sequence[Any], identity: str) -> Code:
    """The function as machine code. `identity` must decide that code."""
    with signals.deferred(), compiler_lock:
        name = f"cpu_{cache.key(identity, numba.__version__, llvmlite.__version__, *machine())}.bin"
        content = cache.read(name)
        if content is None:
            compiled = compile_c_function(function, parameters)
            content = compiled.symbol.encode() + b"\n" + compiled.object_file
            cache.write(name, content)
        symbol, _, object_file = content.partition(b"\n")
        return Code(symbol.decode(), object_file)
