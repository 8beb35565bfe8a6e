"""The arithmetic of a tensor core, in numba.

float64 holds every product and every block's sum exactly, so the only digits lost are the ones
that are cut off on purpose. The innermost loops run along a row of the result, which lets LLVM
vectorise them without changing the order of any sum.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from workbench.ir.dtypes import Array
from workbench.native import signals

_EXPONENT = 0x7FF << 52  # its bits in a float64
_OVERFLOW = 2.0**128  # float32 ends just below this
_SMALLEST_NORMAL = 2.0**-126
_SMALLEST_STEP = 2.0**-149

_inlined: Callable[[Any], Any] = numba.njit(inline="always", error_model="numpy")


@_inlined
def _power_below(x: float, least: float) -> Any:
    """2 to the exponent of x. A subnormal has that of `least`; zero has none, and gives 0."""
    power = np.int64(np.float64(x).view(np.int64) & _EXPONENT).view(np.float64)
    return 0.0 if x == 0 else min(max(power, least), _OVERFLOW)


@_inlined
def _truncated(x: float, eps: float) -> float:
    """Toward zero, to a float32 whose spacing at 1 is `eps`."""
    step = max(_power_below(x, _SMALLEST_NORMAL) * eps, _SMALLEST_STEP)
    cut = np.trunc(x / step) * step + 0.0  # adding 0.0 turns -0.0 into 0.0
    return math.copysign(math.inf, x) if abs(cut) >= _OVERFLOW else cut


def _rows(
    a: Array,
    b: Array,
    result: Array,
    block: int,
    eps: float,
    least: float,
    promote_every: int,
) -> None:
    """Add a @ b to `result`. `eps` is the last bit that a term keeps, beside a largest one of 1."""
    (rows, depth), columns = a.shape, b.shape[1]
    sums = np.zeros((rows, columns)) if promote_every else result.astype(np.float64)
    b_values, b_powers = np.empty((block, columns)), np.empty((block, columns))
    top, per_step = np.empty(columns), np.empty(columns)
    for start in range(0, depth, block):
        count = min(block, depth - start)
        for k in range(count):
            for j in range(columns):
                b_values[k, j] = b[start + k, j]
                b_powers[k, j] = _power_below(b_values[k, j], least)
        for i in range(rows):
            # Find the largest exponent. A product's is the sum of its operands' exponents.
            for j in range(columns):
                top[j] = _power_below(sums[i, j], _SMALLEST_NORMAL)
            for k in range(count):
                power = _power_below(a[i, start + k], least)
                for j in range(columns):
                    top[j] = max(top[j], power * b_powers[k, j])
            # Align every term to it, and add up the whole steps. The rest of each term is lost.
            for j in range(columns):
                per_step[j] = 1 / (top[j] * eps) if top[j] else 1.0
                sums[i, j] = np.trunc(sums[i, j] * per_step[j])
            for k in range(count):
                value = np.float64(a[i, start + k])
                for j in range(columns):
                    sums[i, j] += np.trunc(value * b_values[k, j] * per_step[j])
            for j in range(columns):
                sums[i, j] = _truncated(sums[i, j] * (top[j] * eps), max(eps, 2.0**-23))
        if promote_every and ((start + count) % promote_every == 0 or start + count == depth):
            _move(sums, result, True)
    if not promote_every:
        _move(sums, result, False)


@_inlined
def _move(sums: Array, result: Array, adds: bool) -> None:
    """Empty the tensor core's sums into float32. That addition rounds to nearest, as usual."""
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            result[i, j] = result[i, j] + np.float32(sums[i, j]) if adds else sums[i, j]
            sums[i, j] = 0


@functools.cache
def compiled() -> Callable[..., None]:
    """`_rows` as machine code that holds no GIL. It takes float32 matrices of any strides."""
    operand = types.Array(types.float32, 2, "A", readonly=True)
    matrices = operand, operand, types.float32[:, :]
    signature = types.void(*matrices, types.int64, types.float64, types.float64, types.int64)
    with signals.deferred():
        return numba.njit(signature, nogil=True, error_model="numpy")(_rows)  # type: ignore[no-any-return]
