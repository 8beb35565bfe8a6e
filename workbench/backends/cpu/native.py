"""Machine code for a CPU kernel, from its text."""

import functools
from collections.abc import Callable
from typing import Any

from numba import extending, types

from workbench.backends import lanes
from workbench.backends.cpu.instructions import CpuInstructions
from workbench.backends.llvm import registration, vector_types
from workbench.backends.source import define, parameter_hints
from workbench.native import signals
from workbench.native.code import Code, code_of
from workbench.native.numba_internals import (
    compile_c_function,
    typing,
)

MOST_KERNELS = 512

registration.register("cpu", CpuInstructions, extending, typing)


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
