"""In NumPy: the functions that it lacks, or defines otherwise than our kernels do."""

from collections.abc import Callable

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import Array


def special(name: str) -> Callable[[Array], Array]:
    """A function of scipy.special, which is slow to import and so is loaded on first use."""

    def call(x: Array) -> Array:
        import scipy.special

        return np.asarray(getattr(scipy.special, name)(x))

    return call


def fma(a: Array, b: Array, c: Array) -> Array:
    # A product of float32 values is exact in float64. For float64 this rounds twice.
    return np.asarray(a.astype(np.float64) * b + c).astype(a.dtype)


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def quotient(a: Array, b: Array) -> Array:
    divisor = np.where(b == 0, np.ones_like(b), b)
    return np.where(b == 0, np.zeros_like(a), (a - np.fmod(a, divisor)) // divisor)


def power(x: Array, y: Array) -> Array:
    if x.dtype in dtypes.FLOATS:
        # NumPy takes a square root for the exponent 0.5, which differs at -0 and -inf.
        edge = (y == 0.5) & ((x == 0) | np.isinf(x))
        return np.asarray(np.power(np.where(edge, np.abs(x), x), y))
    negative = y < 0
    powers = np.power(x, np.where(negative, y & np.ones_like(y), y))
    return np.where(negative & (np.abs(x) != 1), np.zeros_like(x), powers)
