"""Lesson 2: floats and ULPs."""

import math
from typing import Any

import numpy as np

import workbench as wb
from workbench.course.accuracy import every_value
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import array_like, call, number
from workbench.course.shortcuts import forbid


@exercise("decode", hint="The exponent field is (bits >> 10) & 31, and the fraction bits & 1023.")
def decode(answer: Any) -> str:
    readers = {"view", "frombuffer", "unpack", "unpack_from", "decode"}
    forbid(answer, readers, "Take the three fields apart with >> and &, and apply the formula.")
    values = every_value(np.float16).astype(np.float64)
    for bits in [0x3C00, 0x3E00, 0xBC00, 0xC500, 0x0001, 0x7C00, 0x7E00, *range(2**16)]:
        result = call(answer, bits)
        actual = result if type(result) is float else number(result, "The result")
        expected = float(values[bits])
        if repr(actual) != repr(expected):  # the text tells -0.0 from 0.0, and NaN equals NaN
            fields = f"{bits >> 15} {bits >> 10 & 31:05b} {bits & 1023:010b}"
            raise Mistake(
                f"{bits:#06x}, or {fields}, is {expected}, but you get {actual}.",
                _decode_hint(answer, bits, actual, expected),
            )
    return "All 65,536 bit patterns decode as NumPy decodes them."


def _decode_hint(answer: Any, bits: int, actual: float, expected: float) -> str:
    field = bits >> 10 & 31
    if actual == -expected:
        return "Bit 15 is the sign. Zero and infinity have one too: negate a float, at the end."
    if field == 0:
        return "An exponent field of 0 has no hidden 1, and counts as the exponent -14."
    if field == 31:
        return "An exponent field of 31 means infinity if the fraction is 0, and NaN otherwise."
    if actual == 0:
        is_bare = number(call(answer, 0x3E00), "The result") == 0.5
        return "The leading 1 is not stored, so add it to the fraction." if is_bare else ""
    if math.frexp(actual / expected)[0] == 0.5:
        return "You are off by a power of two. The exponent is the 5-bit field less the bias, 15."
    return "The significand is 1 + (bits & 1023) / 1024." if bits == 0x3E00 else ""


@exercise("spacing", hint="math.frexp(x) gives m and e with x = m · 2^e and 0.5 ≤ |m| < 1.")
def spacing(answer: Any) -> str:
    for precision, e_min in [(11, -14), (8, -126), (24, -126), (4, -6)]:
        for x, hint in _spacing_cases(e_min):
            # float64 has 53 bits, so its own spacing only needs scaling.
            expected = math.ulp(max(abs(x), 2.0**e_min)) * 2.0 ** (53 - precision)
            try:
                actual = number(call(answer, x, precision, e_min), "The result")
            except Mistake as mistake:  # such as the logarithm of 0, or of a negative number
                raise Mistake(str(mistake), hint if x <= 0 else mistake.hint) from None
            if actual != expected:
                raise Mistake(
                    f"spacing({x!r}, {precision}, {e_min}) should be {expected!r}, not {actual!r}.",
                    hint if precision == 11 else "Use both precision and e_min, not float16's.",
                )
    return "It is right for float16, bfloat16, float32 and float8, subnormals and zero included."


def _spacing_cases(e_min: int) -> list[tuple[float, str]]:
    """Each input adds one difficulty to those before it, and its hint names that one."""
    binade = "The spacing is the same all through a binade, so round the exponent down."
    tiny = "Below 2^e_min the spacing stops shrinking."
    return [
        (1.0, "At 1 the spacing is 2^(1 - precision). Mind that math.frexp(1) has the exponent 1."),
        *((x, binade) for x in (1.5, 1000.0, 0.1, 2048.0)),
        (-3.0, "The spacing depends only on |x|."),
        *((x, tiny) for x in (2.0**e_min, 0.75 * 2.0**e_min, -(2.0**e_min) / 8)),
        (0.0, "Zero has no exponent of its own. Its spacing is that of the subnormals."),
        (
            math.nextafter(2.0**40, 0),
            "log2 rounds up just below a power of two. math.frexp is exact.",
        ),
    ]


_BELOW_HALF = "The low 16 bits are below half, 0x8000, so they must not carry."
_LOW_BITS = {
    0x0000: "This number is a bfloat16 already: its top 16 bits, sign included, are the answer.",
    0xC000: "",
    0xFFFF: "",
    0x0001: _BELOW_HALF,
    0x7FFF: _BELOW_HALF,
    0x8001: "This is just above half, so it must carry, whatever bit 16 is.",
    0x8000: "That is a tie. It should carry only if bit 16 is 1, to make the result even.",
}


@exercise(
    "round-to-bfloat16",
    hint="Dropping the low 16 bits rounds toward zero. Add something first, so that a carry "
    "reaches bit 16 exactly when the number should round up.",
)
def round_to_bfloat16(answer: Any) -> str:
    upper = np.r_[0x3F80:0x7F80, 0:0x3F80].astype(np.uint32) << 16  # the numbers near 1 first
    upper = np.concatenate([upper, upper | 0x80000000]).astype(np.uint32)
    for lower, hint in _LOW_BITS.items():
        bits = upper | np.uint32(lower)
        x = bits.view(np.float32)
        expected = x.astype(wb.bfloat16).view(np.uint16)
        actual = array_like(call(answer, bits), bits.shape, np.uint16)
        for k in np.flatnonzero(actual != expected):
            raise Mistake(
                f"{bits[k]:#010x}, which is {float(x[k])!r}, should round to {expected[k]:#06x}, "
                f"but you get {actual[k]:#06x}.",
                hint,
            )
    return "It rounds correctly below, at and above every midpoint, up to the overflow."
