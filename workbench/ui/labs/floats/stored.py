"""The float inspector's data: what each format makes of a number."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from workbench.ir.dtypes import as_float
from workbench.ir.number_format import Fields, Format, PowersOfTwo, fields_of
from workbench.ui.typed_numbers import Number


def in_full(value: float) -> str:
    """Every digit of a float, so that `parse` gives exactly it again."""
    return str(Decimal(value)).lower() if math.isfinite(value) else str(value)


def rounded(number: Number, format_: Format) -> float:
    """Rounded once. By way of the nearest float64 it would be rounded twice."""
    near = as_float(number)
    if near == 0 and isinstance(number, Fraction) and isinstance(format_, PowersOfTwo):
        near = format_.smallest_normal if number > 0 else -1.0  # too small even for float64
    if format_.fraction_bits < 51 and isinstance(number, Fraction) and 0 < abs(near) < math.inf:
        is_even = int(np.float64(near).view(np.uint64)) % 2 == 0
        if near != number and is_even:  # an odd last bit records that something was lost
            near = math.nextafter(near, math.inf if number > near else -math.inf)
    return float(format_.round(near))


@dataclass(frozen=True)
class Stored:
    """A number in one format."""

    number: Number
    format: Format
    pattern: int | None  # None for a NaN, in a format that has none

    @staticmethod
    def of(number: Number, format_: Format) -> "Stored":
        value = rounded(number, format_)
        is_storable = format_.has_nan or not math.isnan(value)
        return Stored(number, format_, int(format_.encode(value)) if is_storable else None)

    @property
    def value(self) -> float:
        if self.pattern is None:
            return math.nan
        return float(self.format.decode(np.uint64(self.pattern)))

    @property
    def fields(self) -> Fields:
        return Fields("", "", "") if self.pattern is None else fields_of(self.pattern, self.format)

    @property
    def neighbours(self) -> list[float | None]:
        """The format's next values below and above. None past its ends, and for a NaN."""
        below, above = map(float, self.format.neighbours(self.value))
        end = math.inf if self.format.has_infinity else self.format.max
        return [
            below if -end <= below < self.value else None,
            above if self.value < above <= end else None,
        ]

    @property
    def offset(self) -> float:
        """How far the number lies above the stored value, in ULPs; NaN if out of its range."""
        if not math.isfinite(self.value) or self.saturates:
            return math.nan
        step = float(self.format.spacing(as_float(self.number)))
        return float((Fraction(self.number) - Fraction(self.value)) / Fraction(step))

    @property
    def saturates(self) -> bool:
        """The number is a whole step or more beyond the largest value, yet is stored as that."""
        beyond = self.format.max + float(self.format.spacing(self.format.max))
        return math.isfinite(self.value) and abs(as_float(self.number)) >= beyond

    @property
    def outcome(self) -> str:
        value, is_finite_number = self.value, isinstance(self.number, Fraction)
        if self.pattern is None:
            return "has no NaN"
        if self.saturates:
            return "saturates"
        if isinstance(self.format, PowersOfTwo) and self.number <= 0:
            return "NaN: has no sign or zero"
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
        sign, exponent, fraction = (int(field or "0", 2) for field in self.fields)
        if self.pattern is None:
            return f"Every pattern of {self.format.name} is a number."
        if isinstance(self.format, PowersOfTwo):
            power_of_two = f"2^({exponent} − {self.format.bias}) = {in_full(self.value)}"
            return "The exponent is all ones: nan." if math.isnan(self.value) else power_of_two
        if math.isnan(self.value) and not self.format.has_negative_zero:
            return "The pattern that would be −0 is this format's only nan."
        if not math.isfinite(self.value):
            return f"The exponent is all ones, and this fraction makes it {self.value}."
        lead, power = (1, exponent) if exponent else (0, 1)  # a subnormal has no hidden 1
        significand = f"({lead} + {fraction} / 2^{self.format.fraction_bits})"
        scale = f"2^({power} − {self.format.bias})"
        return f"{'−' if sign else '+'}{significand} × {scale} = {in_full(self.value)}"


def digits_for(format_: Format) -> int:
    """Enough decimal digits to tell neighbours apart, and at least 6."""
    return max(6, math.ceil((format_.fraction_bits + 1) * math.log10(2)) + 1)
