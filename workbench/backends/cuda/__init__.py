"""The GPU target: numba.cuda kernels, on a device or on numba's simulator."""

from collections.abc import Callable


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Mark a kernel. `driver` gives it to `cuda.jit` or `compile_ptx`; `simulator` runs it."""
    return function
