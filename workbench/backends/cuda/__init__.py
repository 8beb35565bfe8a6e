"""The GPU target: numba.cuda kernels, on a device or on numba's simulator."""

from collections.abc import Callable
from typing import Any


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Mark a kernel. `driver` gives it to `cuda.jit` or `compile_ptx`; `simulator` runs it."""
    return function


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that a kernel calls. `driver` inlines it; the simulator just calls it."""
    vars(function)["is_helper"] = True
    return function
