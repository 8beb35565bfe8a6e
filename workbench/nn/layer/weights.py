"""A layer's first weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.ir.dtypes import Array
from workbench.ir.shapes import Shape
from workbench.runtime.parameter import Parameter
from workbench.runtime.tensor import Tensor

# Random ones come from NumPy's global generator, so np.random.seed fixes them.
_NAMED: dict[str, Callable[[Shape], Array]] = {
    "ones": np.ones,
    "zeros": np.zeros,
    "normal": lambda shape: np.random.normal(0, 0.01, shape),
}


def checked_size(size: Any, who: str) -> int:
    if not isinstance(size, int | np.integer) or isinstance(size, bool):
        raise TypeError(f"{who} must be an int, got {size!r}")
    if size < 1:
        raise ValueError(f"{who} must be at least 1, got {size}")
    return int(size)


def weight(name: str, initial: Any, shape: Shape, dtype: Any, who: str) -> Parameter:
    """With no dtype, a Tensor keeps its own, and anything else is float32."""
    if isinstance(initial, str) and initial not in _NAMED:
        choices = ", ".join(f'"{each}"' for each in _NAMED)
        raise ValueError(f"{who} must be {choices}, a number or a Tensor; got {initial!r}")
    if isinstance(initial, str | int | float):
        initial = _NAMED[initial](shape) if isinstance(initial, str) else np.full(shape, initial)
        dtype = "float32" if dtype is None else dtype
    values = Tensor(initial, dtype)
    if values.shape != shape:
        raise ValueError(f"{who} must have shape {shape}, got {values.shape}")
    return Parameter(values, name)
