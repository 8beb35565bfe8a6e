"""What `diagnose` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from workbench.introspection.report import Part, Report, Table
from workbench.ir.dtypes import Array
from workbench.numerics.diagnosis.causes import Blame, Cancellation
from workbench.numerics.formatting import digits_for, index_text, number, share

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Side(NamedTuple):
    """What was found of `actual`, or of `expected`."""

    habit: str | None  # "kernel", "operator", "primitive" or "partly fused"; None if none fits
    nearest_habit: str  # in words
    is_bug: bool
    unexplained: int  # elements that the nearest habit cannot give
    closer_at: int  # elements at which this side is the closer to the exact result
    max_ulp: float
    clues: list[str]

    def __bool__(self) -> bool:
        return not self.is_bug


class HabitFit(NamedTuple):
    """A habit's own worst error, and how many elements of each side it can give."""

    name: str
    max_ulp: float
    actual: int
    expected: int


class Example(NamedTuple):
    at: tuple[int, ...]
    inputs: tuple[float, ...]
    actual: float
    expected: float
    exact: float


@dataclass(repr=False, eq=False)
class Diagnosis(Report):
    """The verdict is "bug" if either side has one; each side's `is_bug` says which."""

    verdict: str  # "rounding" or "bug"
    closer: str  # "actual", "expected" or "neither", by root mean square error
    dtype: str
    count: int
    differing: int
    actual: Side
    expected: Side
    habits: list[HabitFit]
    blame: list[Blame]
    cancellation: list[Cancellation]
    examples: list[Example]
    _points: dict[str, Array]

    def __bool__(self) -> bool:
        return self.verdict == "rounding"

    def _parts(self) -> list[Part]:
        parts: list[Part] = [self._headline(), *self._sides(), self._closeness(), self._habits()]
        if self.verdict == "rounding" and self.differing:
            parts += self._causes()
        if self.examples:
            title = "The worst unexplained:" if self.verdict == "bug" else "The widest gaps:"
            parts += [title, self._examples()]
        return parts

    def _headline(self) -> str:
        guilty = [name for name in ("actual", "expected") if getattr(self, name).is_bug]
        if guilty:
            return f"A bug in {' and in '.join(guilty)}: no habit of rounding explains it."
        if not self.differing:
            return "Rounding, not a bug: the two are equal."
        return f"Rounding, not a bug: {share(self.differing, self.count)} elements differ."

    def _sides(self) -> list[str]:
        sentences = []
        for name, side in (("actual", self.actual), ("expected", self.expected)):
            if side.habit:
                sentences.append(f"{name} matches a kernel that {side.nearest_habit}.")
                continue
            sentences.append(
                f"{name} is nearest to a kernel that {side.nearest_habit}, but departs from it at "
                f"{share(side.unexplained, self.count)} elements."
                + "".join(f" {clue[0].upper()}{clue[1:]}." for clue in side.clues)
            )
        return sentences

    def _closeness(self) -> str:
        a, e = self.actual, self.expected
        return (
            f"Overall, {self.closer} is closer to the exact result. actual is closer at "
            f"{a.closer_at:,} elements and expected at {e.closer_at:,}; their worst errors are "
            f"{number(a.max_ulp)} and {number(e.max_ulp)} ULP of {self.dtype}."
        )

    def _habits(self) -> Table:
        rows = [
            (h.name, number(h.max_ulp), f"{h.actual:,}", f"{h.expected:,}") for h in self.habits
        ]
        return Table(("rounding per", "worst ULP", "explains of actual", "of expected"), rows)

    def _causes(self) -> list[Part]:
        causes: list[Part] = []
        if self.blame:
            each = (
                f"{b.operator} {b.share:.0%} (up to {number(b.max_ulp)} ULP)"
                for b in self.blame[:4]
            )
            causes.append(f"Whose rounding brings the error: {', '.join(each)}.")
        for c in self.cancellation[:2]:
            causes.append(
                f"Cancellation in {c.operator} magnifies earlier roundings, 8 to "
                f"{number(c.factor)} times, at {c.elements:,} elements."
            )
        return causes

    def _examples(self) -> Table:
        digits = digits_for(self.dtype)
        rows = [
            (
                index_text(at),
                ", ".join(number(x, digits) for x in inputs[:4]) or "-",
                *(number(y, digits) for y in results),
            )
            for at, inputs, *results in self.examples
        ]
        return Table(("index", "inputs", "actual", "expected", "exact"), rows)

    def plot(self) -> "Figure":
        """Each side's error, against the exact value and against the position in the array."""
        from workbench.plotting.results import diagnosis_figure

        points = self._points
        errors = {side: points[side] for side in ("actual", "expected")}
        return diagnosis_figure(
            points["exact"], errors, points["index"], points["unexplained"], self._headline()
        )
