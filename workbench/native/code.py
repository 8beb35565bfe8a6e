"""A Python function as machine code: from the disk cache, or from numba."""

from collections.abc import Callable, Sequence
from typing import Any

import llvmlite
import numba
from llvmlite import binding as llvm

from workbench.native import cache, signals
from workbench.native.numba_internals import (
    compile_c_function,
    compiler_lock,
    inner_symbol,
    machine,
)


class Code:
    """A C function in memory, where it stays for as long as this object lives."""

    def __init__(self, symbol: str, object_file: bytes) -> None:
        target = llvm.Target.from_triple(machine()[0]).create_target_machine()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(symbol)
        self.inner_address: int = self._engine.get_function_address(inner_symbol(symbol))


def code_of(
    function: Callable[..., None],
    parameters: Sequence[Any],
    identity: str,
    folders: tuple[str, ...] = cache.KERNEL_FOLDERS,
) -> Code:
    """The function as machine code, which `identity` and the source in `folders` must decide."""
    with signals.deferred(), compiler_lock:
        versions = numba.__version__, llvmlite.__version__, *machine()
        name = f"cpu_{cache.key(identity, *versions, folders=folders)}.bin"
        content = cache.read(name)
        if content is None:
            compiled = compile_c_function(function, parameters)
            content = compiled.symbol.encode() + b"\n" + compiled.object_file
            cache.write(name, content)
        symbol, _, object_file = content.partition(b"\n")
        return Code(symbol.decode(), object_file)
