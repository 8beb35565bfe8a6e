"""Lesson 2: floats and ULPs."""

import math
from typing import Any

import numpy as np

import workbench as wb
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import array_like, call, every_value, number


@exercise("decode", hint="The exponent field is (bits >> 10) & 31, and the fraction bits & 1023.")
def decode(answer: Any) -> str:
    values = every_value(np.float16).astype(np.float64)
    for bits in [0x3C00, 0x3E00, 0xC500, 0x0001, 0x7C00, 0x7E00, *range(2**16)]:
        result = call(answer, bits)
        actual = result if type(result) is float else number(result, "The result")
        expected = float(values[bits])
        if repr(actual) != repr(expected):  # the text tells -0.0 from 0.0, and NaN equals NaN
            fields = f"{bits >> 15} {bits >> 10 & 31:05b} {bits & 1023:010b}"
            raise Mistake(
                f"{bits:#06x}, or {fields}, is {expected}, but you get {actual}.",
                _FIELD_HINTS.get(bits >> 10 & 31, ""),
            )
    return "All 65,536 bit patterns decode as NumPy decodes them."


_FIELD_HINTS = {
    0: "An exponent field of 0 has no hidden 1, and counts as the exponent -14. Zero has a sign.",
    31: "An exponent field of 31 means infinity if the fraction is 0, and NaN otherwise.",
}


@exercise("spacing", hint="math.frexp(x) gives m and e with x = m · 2^e and 0.5 ≤ |m| < 1.")
def spacing(answer: Any) -> str:
    for precision, e_min in [(11, -14), (8, -126), (24, -126)]:
        just_below = math.nextafter(2.0**40, 0)
        for x in [1.0, 1.5, 1000.0, 0.1, -3.0, 2048.0, just_below, 2.0**e_min / 8, 0.0]:
            is_tiny = abs(x) < 2.0**e_min
            # float64 has 53 bits, so its own spacing only needs scaling.
            expected = math.ulp(max(abs(x), 2.0**e_min)) * 2.0 ** (53 - precision)
            actual = number(call(answer, x, precision, e_min), "The result")
            if actual != expected:
                hint = "Below 2^e_min the spacing stops shrinking." if is_tiny else ""
                if x == just_below:
                    hint = "log2 rounds up just below a power of two. math.frexp is exact."
                raise Mistake(
                    f"spacing({x!r}, {precision}, {e_min}) should be {expected!r}, not {actual!r}.",
                    hint,
                )
    return "It is right for float16, bfloat16 and float32, subnormals and zero included."


@exercise(
    "round-to-bfloat16",
    hint="Dropping the low 16 bits rounds toward zero. Add something first, so that a carry "
    "reaches bit 16 exactly when the number should round up.",
)
def round_to_bfloat16(answer: Any) -> str:
    upper = np.r_[0x3F80:0x7F80, 0:0x3F80].astype(np.uint32) << 16  # the numbers near 1 first
    upper = np.concatenate([upper, upper | 0x80000000]).astype(np.uint32)
    for lower in (0x0000, 0xC000, 0x7FFF, 0x8001, 0x8000):
        bits = upper | np.uint32(lower)
        x = bits.view(np.float32)
        expected = x.astype(wb.bfloat16).view(np.uint16)
        actual = array_like(call(answer, bits), bits.shape, np.uint16)
        for k in np.flatnonzero(actual != expected):
            tie = "That is a tie. It should carry only if bit 16 is 1, to make the result even."
            raise Mistake(
                f"{bits[k]:#010x}, which is {float(x[k])!r}, should round to {expected[k]:#06x}, "
                f"but you get {actual[k]:#06x}.",
                tie if lower == 0x8000 else "",
            )
    return "It rounds correctly below, at and above every midpoint, up to the overflow."
