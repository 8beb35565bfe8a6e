"""The CPU target: numba kernels on SIMD vectors, run by a pool of threads."""

from collections.abc import Callable
from typing import Any


def kernel(function: Callable[..., None]) -> Any:
    """Compile a kernel to a C function, with the types that its parameters are annotated with."""
    from workbench.backends.cpu import native

    return native.compile_kernel(function)
