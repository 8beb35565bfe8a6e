"""Sine and cosine, right for huge arguments too.

They need x / π without its even part. For x near 1e38 that lies in the bits of 1 / π from the 100th
on, so 1 / π is kept in pieces (the idea of Payne and Hanek). A piece has 28 bits and a float32 has
24, so their product is exact in float64. Leading pieces give only even numbers, and are skipped.
"""

from collections.abc import Sequence

from workbench.backends.mathlib import coefficients as fitted
from workbench.backends.mathlib.elementary import polynomial
from workbench.ir.dtypes import float32, float64, uint64
from workbench.ir.functions import bitcast, where
from workbench.ir.primitives import LIBM_COS, LIBM_SIN
from workbench.ir.tracing import cast, constant
from workbench.ir.value import Value

_TO_WHOLE = 1.5 * 2.0**52  # adding this rounds to an integer, and leaves it in the low bits
_TO_EVEN = 2 * _TO_WHOLE


def _piece_for(size: Value, pieces: Sequence[float]) -> Value:
    """The first piece that counts. From 2**52 on, x times the first of all is even; and so on."""
    chosen = constant(pieces[0], float64)
    for k, piece in enumerate(pieces[1:], 1):
        chosen = where(size >= 2.0 ** (24 + fitted.PIECE_BITS * k), piece, chosen)
    return chosen


def _sine(x: Value, lead: float) -> Value:
    """sin(x + lead π) in float32. If x / π + lead = n + r, that is sin(π r) times (-1)**n."""
    x = cast(x, float64)
    rows = fitted.INVERSE_PI[:-1], fitted.INVERSE_PI[1:], fitted.INVERSE_PI_TAILS
    high, middle, low = (x * _piece_for(abs(x), pieces) for pieces in rows)
    high = high - (high + _TO_EVEN - _TO_EVEN)
    rough = high + middle + low
    shifted = (rough + lead if lead else rough) + _TO_WHOLE
    # Near a root these cancel. Taken from the largest down, they do so exactly.
    r = high - (shifted - _TO_WHOLE - lead) + middle + low
    sign = bitcast(shifted, uint64) << 63
    size = r * polynomial(r * r, fitted.SIN_PI_32)
    return cast(bitcast(bitcast(size, uint64) + sign, float64), float32)


# float64 would take over 1,100 bits of 1 / π, and has nothing wider to multiply in.


def sin(x: Value) -> Value:
    return LIBM_SIN(x) if x.dtype == float64 else _sine(x, 0)


def cos(x: Value) -> Value:
    return LIBM_COS(x) if x.dtype == float64 else _sine(x, 0.5)
