"""A number as it was typed, read exactly."""

import math
import re
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from workbench.ir.dtypes import as_float

# A Fraction is exact; a float is used only for infinities, NaN and zeros, which have a sign.
Number = Fraction | float

_FORMS = "0.1, -6e-8, 1/3, 2^-14, 0x1.8p3, inf or nan"
_LONGEST, _FARTHEST = 1200, 5000  # room for every float64 written out in full


def parse(text: str) -> Number:
    """The very number that the text means: "0.1" is one tenth, and not yet a float64."""
    bare = text.strip().lower().replace("−", "-").replace("**", "^")
    # A space may stand beside an operator, but "1 5" is not 15, and "1e - 5" is not 1e-5.
    bare = re.sub(r"(?:^|(?<=\^))([+-])\s+", r"\1", re.sub(r"\s*([/^])\s*", r"\1", bare))
    try:
        if len(bare) > _LONGEST:
            raise ValueError
        if power := re.fullmatch(r"([+-]?)(\d{1,2})\^([+-]?\d{1,4})", bare):
            return int(f"{power[1]}1") * Fraction(power[2]) ** int(power[3]) or 0.0
        if re.fullmatch(r"[+-]?\d+/\d+", bare):
            return Fraction(bare) or 0.0
        if "0x" in bare:
            return _hexadecimal(bare)
        value = Decimal(bare)
        if re.search(r"nan.|(?<!\d)_|_(?!\d)", bare):  # Decimal lets these pass
            raise ValueError
        if not value.is_finite() or value.is_zero():
            return float(value)
        if abs(value.adjusted()) > _FARTHEST:
            raise ValueError
        return Fraction(value)
    except (ValueError, InvalidOperation, ZeroDivisionError, OverflowError):
        raise ValueError(
            f"cannot read {text[:40]!r} as a number between 1e-{_FARTHEST} and 1e{_FARTHEST} "
            f"in size; write it like {_FORMS}"
        ) from None


def _hexadecimal(text: str) -> Number:
    """`float.fromhex` would round to float64."""
    found = re.fullmatch(r"([+-]?)0x([\da-f]*)\.?([\da-f]*)(?:p([+-]?\d{1,4}))?", text)
    if not found:
        raise ValueError
    sign, whole, fraction, power = found.groups()
    scale = Fraction(2) ** (int(power or 0) - 4 * len(fraction))
    return int(sign + whole + fraction, 16) * scale or float(f"{sign}0")


def parse_float(text: str) -> float:
    """The nearest float64, which must be finite, and 0 only if the text is."""
    number = parse(text)
    if not math.isfinite(near := as_float(number)) or (near == 0) != (number == 0):
        raise ValueError(f"{text[:40]!r} is not a finite number within the range of float64")
    return near
