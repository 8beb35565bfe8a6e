"""Pieces of Python source that know when they need brackets."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import DType

# Python's precedence, from the loosest.
COMPARE, OR, AND, SHIFT, SUM, PRODUCT, UNARY, ATOM = range(8)


class Text(NamedTuple):
    code: str
    binding: int = ATOM

    def at_least(self, binding: int) -> str:
        return self.code if self.binding >= binding else f"({self.code})"


def call(name: str, *args: Text) -> Text:
    return Text(f"{name}({', '.join(arg.code for arg in args)})")


def infix(symbol: str, binding: int) -> Callable[[Any, Text, Text], Text]:
    # Floating-point sums are not associative, and Python chains comparisons.
    left, right = (SHIFT, SHIFT) if binding == COMPARE else (binding, binding + 1)
    return lambda _, a, b: Text(f"{a.at_least(left)} {symbol} {b.at_least(right)}", binding)


def prefix(symbol: str) -> Callable[[Any, Text], Text]:
    return lambda _, x: Text(symbol + x.at_least(ATOM), UNARY)


def type_name(dtype: DType) -> str:
    return "bool_" if dtype == dtypes.bool_ else dtype.name


def literal(number: float, dtype: DType) -> str:
    """A number in the fewest digits that give it back in its dtype."""
    if dtype == dtypes.float32 and math.isfinite(number):
        with np.errstate(over="ignore"):
            rounded = np.float32(number)
        shortest = float(str(rounded))
        number = shortest if np.float32(shortest) == rounded else float(rounded)
    return repr(number)
