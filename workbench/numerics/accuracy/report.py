"""What `compare` returns for one pair of arrays."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from workbench.introspection.report import Part, Report, Table
from workbench.ir.dtypes import Array
from workbench.ir.formats import Format
from workbench.numerics.formatting import digits_for, index_text, number, rounded_up, share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN = 5


class Mismatch(NamedTuple):
    at: tuple[Any, ...]  # the index; of several outputs, the output's key comes first
    actual: float
    expected: float
    difference: float
    allowed: float
    ulps: float


@dataclass(repr=False, eq=False)
class Comparison(Report):
    """The result of `compare`. The maxima are over the pairs in which both values are finite."""

    shape: tuple[int, ...]
    dtypes: tuple[str, str]
    ulp_dtype: str  # the narrower of the two
    rtol: float
    atol: float
    count: int = 0
    mismatches: int = 0
    nan_mismatches: int = 0
    inf_mismatches: int = 0
    max_abs: float = 0.0
    max_rel: float = 0.0
    max_ulp: float = 0.0
    min_rtol: float = 0.0  # the smallest that passes with this atol
    min_atol: float = 0.0  # the smallest that passes with this rtol
    relative_rms: float = 0.0  # |actual - expected| / |expected|, as lengths of vectors
    snr_db: float = math.inf  # the same as a signal-to-noise ratio, in decibels
    cosine: float = 1.0  # of the angle between those vectors
    region: list[tuple[int, int]] = field(default_factory=list)  # first and last failure, by axis
    worst: list[Mismatch] = field(default_factory=list)
    _points: list[Array] = field(default_factory=list)  # a sample: |expected|, difference, failed
    _format: Format | None = None  # that of `ulp_dtype`, for floats
    _lengths: tuple[float, ...] = (0.0, 0.0, 0.0)  # of actual, expected and their difference
    _both_nan: int = 0  # NaNs that passed, because each had a NaN opposite
    _refused_nan: int = 0  # those that would have, with `equal_nan`
    _largest_expected: float = 0.0
    _remarks: list[str] = field(default_factory=list)  # on how the command read the two files

    @property
    def ok(self) -> bool:
        return self.mismatches == 0

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({"notes": self._remarks} if self._remarks else {})

    def _lengthen(self, more: Iterable[float]) -> None:
        """Take in further elements, by their three lengths."""
        self._lengths = ours, theirs, gap = tuple(map(math.hypot, self._lengths, more))
        if gap:
            self.relative_rms = gap / theirs if theirs else math.inf
            self.snr_db = 20 * (math.log10(theirs) - math.log10(gap)) if theirs else -math.inf
            # The law of cosines, in a form that keeps its digits near 1
            turn = (
                (gap - (ours - theirs)) / ours * (gap + (ours - theirs)) / theirs
                if ours and theirs
                else 2
            )
            self.cosine = min(max(1 - turn / 2, -1.0), 1.0)

    def _overall(self) -> str:
        digits = 3 + int(-math.log10(max(1 - abs(self.cosine), 1e-9)))
        return (
            f"relative RMS error {number(self.relative_rms)}, signal to noise "
            f"{self.snr_db:.1f} dB, cosine {number(self.cosine, digits)}"
        )

    @property
    def _is_below_atol(self) -> bool:
        """The sides differ, but atol is so large beside them that zeros would pass too."""
        return self.max_abs > 0 and 0 < self._largest_expected <= self.atol

    def _cautions(self) -> list[str]:
        """Why a pass may say less than it seems to."""
        cautions = []
        if self._both_nan:
            cautions.append(f"{share(self._both_nan, self.count)} elements are NaN on both sides")
        if self._is_below_atol:
            cautions.append("every expected value is within atol of 0, so zeros would pass too")
        return cautions

    def _parts(self) -> list[Part]:
        rule = f"|actual - expected| <= {self.atol:g} + {self.rtol:g} * |expected|"
        largest = f"{number(self.max_abs)} absolute, {number(self.max_rel)} relative"
        if self._format:
            largest += f", {number(self.max_ulp)} ULP of {self.ulp_dtype}"
        rows = [
            ("arrays", f"{self.dtypes[0]} against {self.dtypes[1]}, shape {self.shape}"),
            ("rule", rule),
            ("largest difference", largest),
        ]
        if self._lengths[2]:
            rows.append(("overall", self._overall()))
        rows += [("note", remark) for remark in self._remarks]
        if self.ok:
            rows += [("caution", caution) for caution in self._cautions()]
            return [f"Close: all {self.count:,} elements pass.", Table((), rows)]
        if self.nan_mismatches or self.inf_mismatches:
            special = f"{self.nan_mismatches:,} NaN and {self.inf_mismatches:,} inf mismatches"
            rows.append(("not finite", f"{special}, which no tolerance passes"))
        if self._refused_nan:
            advice = "if that is right, give equal_nan=True, or --equal-nan to the command"
            rows.append(("NaN on both sides", f"{self._refused_nan:,}; {advice}"))
        if self.region:
            spans = [f"{a}" if a == b else f"{a}:{b + 1}" for a, b in self.region]
            rows.append(("where", f"all within [{', '.join(spans)}]"))
        if self.mismatches > self.nan_mismatches + self.inf_mismatches:
            finite = " the rest" if self.nan_mismatches or self.inf_mismatches else ""
            rows.append((f"to pass{finite}", self._smallest_tolerances()))
        headline = f"Not close: {share(self.mismatches, self.count)} elements fail."
        return [headline, Table((), rows), "The worst:", self._examples()]

    def _smallest_tolerances(self) -> str:
        by_atol = f"atol={rounded_up(self.min_atol):g} with this rtol"
        if math.isinf(self.min_rtol):
            return f"{by_atol}; no rtol is enough where expected is 0"
        return f"rtol={rounded_up(self.min_rtol):g} with this atol, or {by_atol}"

    def _examples(self) -> Table:
        digits = digits_for(self._format)
        rows = [
            [index_text(at), number(actual, digits), number(expected, digits), *map(number, rest)]
            for at, actual, expected, *rest in self.worst
        ]
        return Table(("index", "actual", "expected", "difference", "allowed", "ULP"), rows)

    def plot(self) -> "Figure":
        """The difference against |expected|, under the line of what is allowed."""
        from workbench.plotting.results import comparison_figure

        size, difference, failed = np.concatenate([np.empty((3, 0)), *self._points], axis=1)
        title = str(self._parts()[0])
        return comparison_figure(size, difference, failed > 0, self.rtol, self.atol, title)


def excess(gap: Any, allowed: Any) -> Any:
    """How badly an element fails: the multiple of what is allowed. NaN and inf come first."""
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(gap), gap / np.where(allowed > 0, allowed, 1e-200), np.inf)


def worst_of(mismatches: Iterable[Mismatch]) -> list[Mismatch]:
    """The few that fail most. Ties keep their order."""
    return sorted(mismatches, key=lambda each: -excess(each.difference, each.allowed))[:SHOWN]
