"""The CPU target: numba kernels on SIMD vectors, run by a pool of threads."""

from collections.abc import Callable
from typing import Any

from workbench.native import signals


def kernel(function: Callable[..., None]) -> Any:
    """Compile a kernel to a C function, with the types that its parameters are annotated with."""
    with signals.deferred():
        import numba

        from workbench.backends.cpu import native

        signature = numba.void(*native.parameter_types(function))
        return numba.cfunc(signature, error_model="numpy")(function)


_helpers: dict[Any, Any] = {}  # a few for each dtype


def helper(function: Callable[..., Any]) -> Any:
    """A function that a kernel calls, and that calls no other. Kernels share its compiled code."""
    import numba

    code = function.__code__
    key = code.co_name, code.co_code, repr(code.co_consts), code.co_names
    if key not in _helpers:
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        _helpers[key] = numba.njit(error_model="numpy", **options)(function)
    return _helpers[key]
