"""Typical arguments for the functions whose inputs are not just arrays of one shape.

`wb.source`, the roofline and the tests call a function on its example.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import Array, DType

Draw = Callable[..., Array]  # from sizes to an array of random floats
Example = Callable[[Draw, int], tuple[Any, ...]]  # its arrays have about n * n elements
F = TypeVar("F", bound=Example)

EXAMPLES: dict[str, Example] = {}


def example(name: str) -> Callable[[F], F]:
    """Decorate `(draw, n)`, which gives the arguments for this function of `ops`."""

    def declare(make: F) -> F:
        EXAMPLES[name] = make
        return make

    return declare


def arguments_for(name: str, dtype: DType, n: int) -> tuple[Any, ...]:
    random = np.random.default_rng(0)
    return EXAMPLES[name](lambda *shape: dtypes.convert(random.standard_normal(shape), dtype), n)
