"""A kernel's text as a function that numba.cuda can compile, for a real GPU or the virtual one."""

import functools
from collections.abc import Callable
from typing import Any

from workbench.backends import lanes
from workbench.backends.source import define, parameter_hints
from workbench.native import signals


@functools.cache
@signals.deferred()
def teach_numba() -> None:
    """Make our vectors known to numba.cuda, whether it is NVIDIA's or numba's own."""
    from numba import cuda

    from workbench.backends.cuda import functions
    from workbench.backends.cuda.instructions import CudaInstructions
    from workbench.backends.llvm import registration

    if cuda.implementation == "NVIDIA":
        from numba.cuda import extending, typing
    else:
        from numba import extending

        from workbench.native.numba_internals import typing

    registration.register("cuda", CudaInstructions, extending, typing)
    functions.register(extending, typing)


def defined(source: str, name: str, filename: str | None = None) -> Any:
    """A helper that is not inlined would ask for a device, even to make PTX."""
    import numba

    function = define(source, name, filename)
    for key, thing in function.__globals__.items():
        if getattr(thing, "is_helper", False):
            function.__globals__[key] = numba.njit(inline="always")(thing)
    return function


def signature(function: Callable[..., None]) -> Any:
    from numba import types

    from workbench.backends.llvm.vector_types import numba_type

    def parameter(hint: Any) -> Any:
        if isinstance(hint, lanes.Layout):
            return types.UniTuple(types.int64, hint.count)
        if isinstance(hint, lanes.Array):  # one of numba's arrays would take seven parameters
            return types.CPointer(numba_type(hint.element))
        return numba_type(hint)

    return types.void(*map(parameter, parameter_hints(function)))
