"""Floats of each format, from their bits and to their bits.

Arithmetic on float32 and float64 is the host's own. The narrower formats compute in float64 and are
rounded once, on the way back.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from workbench.virtual_gpu.machine.host import (
    as_float32,
    as_float64,
    float32_bits,
    float64_bits,
    inline,
)

NAN32 = 0x7FFF_FFFF  # the GPU's one NaN. Each narrower format's also has all bits but the sign.


class Format(NamedTuple):
    bits: int
    fraction: int
    bias: int
    largest: int  # the bits of the largest finite number; the next are infinity's, or else NaN's

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)


FORMATS = {
    "e4m3": Format(8, 3, 7, 0x7E),
    "e5m2": Format(8, 2, 15, 0x7B),
    "f16": Format(16, 10, 15, 0x7BFF),
    "bf16": Format(16, 7, 127, 0x7F7F),
    "tf32": Format(32, 23, 127, 0x7F7F_FFFF),
    "f32": Format(32, 23, 127, 0x7F7F_FFFF),
    "f64": Format(64, 52, 1023, 0x7FEF_FFFF_FFFF_FFFF),
}


@inline
def power_of_two(exponent: Any) -> float:
    power: float = as_float64(exponent + 1023 << 52)
    return power


@inline
def _flushed(bits: int, width: int, fraction: int) -> int:
    """A subnormal becomes a zero of its sign."""
    sign = 1 << width - 1
    return bits & sign if (bits & ~(-1 << width - 1)) >> fraction == 0 else bits


@functools.cache
def decoder(name: str, flushes: bool = False) -> Callable[[int], Any]:
    """From bits to a float32 for f32 and tf32, and to a float64 for any other."""
    width, fraction, bias, largest = FORMATS[name]
    if flushes:
        decode = decoder(name)
        return inline(lambda bits: decode(_flushed(bits, width, fraction)))
    if name == "f64":
        return inline(lambda bits: as_float64(bits))
    if name == "f32":
        return inline(lambda bits: as_float32(bits))
    if name == "tf32":
        return inline(lambda bits: as_float32(bits & ~0x1FFF))
    if name == "bf16":
        return inline(lambda bits: np.float64(as_float32(bits << 16)))
    magnitude, rescale = (1 << width - 1) - 1, np.float32(2.0 ** (127 - bias))
    infinity = largest + 1 if largest + 1 < magnitude else -1

    def widened(bits: int) -> Any:
        size = bits & magnitude
        # The multiplication corrects the exponent's bias, and normalises a subnormal on the way.
        finite = float32_bits(as_float32(size << 23 - fraction) * rescale)
        result = finite if size <= largest else 0x7F80_0000 if size == infinity else NAN32
        return np.float64(as_float32(result | (bits >> width - 1 & 1) << 31))

    return inline(widened)


@inline
def _rounded_size(x: float, fraction: int, bias: int) -> int:
    """The bits of |x| in a format whose exponent has no end. np.rint follows the rounding mode."""
    exponent = max((float64_bits(x) >> 52 & 0x7FF) - 1023, 1 - bias)
    steps = np.int32(abs(np.rint(x * power_of_two(fraction - exponent))))
    return int((exponent + bias - 1 << fraction) + steps)


def _narrower(name: str, rounding: str, stays_finite: bool) -> Callable[[Any], int]:
    width, fraction, bias, largest = FORMATS[name]
    nan = (1 << width - 1) - 1
    overflows_up, overflows_down = (rounding in ("rn", way) for way in ("rp", "rm"))

    def narrowed(x: Any) -> int:
        sign = float64_bits(x) >> 63 & 1
        overflows = math.isinf(x) | (overflows_down if sign else overflows_up)
        limit = largest + 1 if overflows and not stays_finite else largest
        size = _rounded_size(x if abs(x) < 2.0**200 else 2.0**200, fraction, bias)
        return nan if math.isnan(x) else min(size, limit) | sign << width - 1

    return inline(narrowed)


@functools.cache
def encoder(
    name: str, flushes: bool = False, clamp: str | None = None, rounding: str = "rn"
) -> Callable[[Any], int]:
    """From a float to bits. `clamp` is "sat", "relu", "satfinite" or "relu.satfinite"."""
    width, fraction, _, _ = FORMATS[name]
    if flushes:
        encode = encoder(name, False, clamp, rounding)
        return inline(lambda x: _flushed(encode(x), width, fraction))
    if clamp == "sat":
        encode = encoder(name, False, None, rounding)
        return inline(lambda x: encode(min(np.float64(x), 1.0) if x > 0 else 0.0))
    if clamp and clamp.startswith("relu"):
        encode = encoder(name, False, clamp.partition(".")[2] or None, rounding)
        return inline(lambda x: encode(0.0 if x <= 0 else np.float64(x)))
    if name == "f64":
        return inline(lambda x: float64_bits(x))
    if name == "f32":
        return inline(lambda x: NAN32 if math.isnan(x) else float32_bits(x))
    return _narrower(name, rounding, clamp == "satfinite")
