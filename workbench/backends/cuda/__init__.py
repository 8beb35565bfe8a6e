"""The GPU target: numba.cuda kernels, on a device or on the virtual GPU."""

from collections.abc import Callable
from typing import Any


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Mark a kernel. `compiling` makes it ready for numba.cuda."""
    return function


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that a kernel calls. It is inlined."""
    vars(function)["is_helper"] = True
    return function
