"""float16 and bfloat16, kept as 16 bits and converted to and from float32 by integer arithmetic.

A target that has instructions for a conversion uses those instead.
"""

import math

from workbench.ir import dtypes
from workbench.ir.dtypes import float32, float64, uint16, uint32
from workbench.ir.functions import bitcast, isnan, where
from workbench.ir.tracing import cast
from workbench.ir.value import Value


def _drop_bits(bits: Value, count: int) -> Value:
    """Shift right, rounding to nearest: add just under a half, and one more if the rest is odd."""
    return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count


def from_bfloat16(bits: Value) -> Value:
    return bitcast(cast(bits, uint32) << 16, float32)


def to_bfloat16(x: Value) -> Value:
    # Rounding the bits of a NaN could turn it into an infinity or a zero.
    return cast(where(isnan(x), 0x7FC0, _drop_bits(bitcast(x, uint32), 16)), uint16)


def top_half(x: Value) -> Value:
    """`to_bfloat16` for a number that needs no rounding."""
    return cast(bitcast(x, uint32) >> 16, uint16)


def from_float16(bits: Value) -> Value:
    moved = (cast(bits, uint32) & 0x7FFF) << 13
    # The multiplication corrects the exponent's bias, and normalises a subnormal on the way.
    finite = bitcast(bitcast(moved, float32) * 2.0**112, uint32)
    size = where(moved >= 0x7C00 << 13, moved | 0x7F800000, finite)
    return bitcast(size | (cast(bits, uint32) & 0x8000) << 16, float32)


def from_mask(allowed: Value) -> Value:
    """A mask of bytes, as what it adds to a score."""
    return where(allowed != 0, cast(0, float32), -math.inf)


def to_float16(x: Value) -> Value:
    size = abs(x)
    normal = _drop_bits(bitcast(size, uint32) - (112 << 23), 13)
    # The spacing of float32 at 0.5 is that of float16's subnormals, so this addition rounds.
    subnormal = bitcast(size + 0.5, uint32) - 0x3F000000
    bits = where(size < 2.0**-14, subnormal, where(size < 65520, normal, 0x7C00))
    sign = (bitcast(x, uint32) >> 16) & 0x8000
    return cast(where(isnan(x), 0x7E00, bits | sign), uint16)


def round_to_odd(x: Value) -> Value:
    """To float32, with the last bit set if anything was lost.

    Rounding to nearest twice can land on a tie that the exact value was not on. An odd last bit
    is never a tie, so going on to 16 bits gives what one rounding would.
    """
    if x.dtype in (dtypes.int64, dtypes.uint64):
        # The same trick first for float64, which cannot hold all of these.
        sticky = where((x & 0x7FF) == 0, x, (x >> 11 << 11) | 0x800)
        x = where(abs(cast(x, float64)) < 2.0**53, x, sticky)
    exact = cast(x, float64)
    near = cast(exact, float32)
    toward_zero = bitcast(near, uint32) - cast(abs(near) > abs(exact), uint32)
    return bitcast(toward_zero | cast(near != exact, uint32), float32)
