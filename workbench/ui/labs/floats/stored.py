"""The float inspector's data: what each format makes of a number."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from workbench.ir.dtypes import as_float
from workbench.ir.formats import Fields, Format
from workbench.ui.typed_numbers import Number


def in_full(value: float) -> str:
    """Every digit of a float, so that `parse` gives exactly it again."""
    return str(Decimal(value)).lower() if math.isfinite(value) else str(value)


def rounded(number: Number, format_: Format) -> float:
    """Rounded once. By way of the nearest float64 it would be rounded twice."""
    near = as_float(number)
    if format_.bits < 64 and isinstance(number, Fraction) and 0 < abs(near) < math.inf:
        is_even = int(np.float64(near).view(np.uint64)) % 2 == 0
        if near != number and is_even:  # an odd last bit records that something was lost
            near = math.nextafter(near, math.inf if number > near else -math.inf)
    return float(format_.round(near))


@dataclass(frozen=True)
class Stored:
    """A number in one format."""

    number: Number
    format: Format
    pattern: int

    @staticmethod
    def of(number: Number, format_: Format) -> "Stored":
        return Stored(number, format_, int(format_.encode(rounded(number, format_))))

    @property
    def value(self) -> float:
        return float(self.format.decode(np.uint64(self.pattern)))

    @property
    def fields(self) -> Fields:
        digits, cut = f"{self.pattern:0{self.format.bits}b}", -self.format.fraction_bits
        return Fields(digits[0], digits[1:cut], digits[cut:])

    @property
    def neighbours(self) -> tuple[float, float]:
        below, above = self.format.neighbours(self.value)
        return float(below), float(above)

    @property
    def offset(self) -> float:
        """How far the number lies above the stored value, in ULPs; NaN unless both are finite."""
        if not math.isfinite(self.value):
            return math.nan
        step = float(self.format.spacing(as_float(self.number)))
        return float((Fraction(self.number) - Fraction(self.value)) / Fraction(step))

    @property
    def outcome(self) -> str:
        value, is_finite_number = self.value, isinstance(self.number, Fraction)
        if not math.isfinite(value):
            kind = "NaN" if math.isnan(value) else "infinity"
            return f"overflows to {kind}" if is_finite_number else kind
        if value == 0:
            return "underflows to zero" if is_finite_number else "zero"
        how = (
            "exact"
            if value == self.number
            else f"rounded {'up' if value > self.number else 'down'}"
        )
        return how + (", subnormal" if abs(value) < self.format.smallest_normal else "")

    @property
    def meaning(self) -> str:
        """The fields, read as the standard says."""
        sign, exponent, fraction = (int(field, 2) for field in self.fields)
        if not math.isfinite(self.value):
            return f"The exponent is all ones, and this fraction makes it {self.value}."
        lead, power = (1, exponent) if exponent else (0, 1)  # a subnormal has no hidden 1
        significand = f"({lead} + {fraction} / 2^{self.format.fraction_bits})"
        scale = f"2^({power} − {self.format.bias})"
        return f"{'−' if sign else '+'}{significand} × {scale} = {in_full(self.value)}"


def digits_for(format_: Format) -> int:
    """Enough decimal digits to tell neighbours apart, and at least 6."""
    return max(6, math.ceil((format_.fraction_bits + 1) * math.log10(2)) + 1)
