"""`diagnose`: is the difference between two results rounding, or a bug?"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.ir import formats
from workbench.ir.dtypes import FLOATS, HALVES, Array, widened
from workbench.ir.formats import Format
from workbench.numerics.accuracy.ulp import same, ulps
from workbench.numerics.diagnosis import causes
from workbench.numerics.diagnosis.report import Diagnosis, Example, HabitFit, Side
from workbench.numerics.formatting import unravel
from workbench.numerics.frameworks import to_numpy
from workbench.numerics.replay import emulation
from workbench.numerics.replay.emulation import Habit
from workbench.numerics.replay.intervals import Bounds
from workbench.numerics.replay.noise import Noise
from workbench.numerics.replay.program import Program, record

# A single unexplained element makes a bug, so this is four times what `tolerance` allows.
NOISE = Noise(roundings=8, reorders=True)
SHOWN = 5
PLOTTED = 3000


def diagnose(fn: Any, inputs: Any, actual: Any, expected: Any = None) -> Diagnosis:
    """Say why `actual` differs from `expected`, when both should be `fn(*inputs)`.

    `fn` is an operator's name or a function over `ops`, and `inputs` a list of its arguments.
    Without `expected`, the other side is what eager code gives: a rounding after each operator.
    """
    inputs = inputs if isinstance(inputs, tuple | list) else [inputs]
    program = record(fn, inputs, "diagnose")
    if program.output.dtype not in FLOATS:
        raise TypeError(f"diagnose: fn gives {program.output.dtype}; use compare for that")
    if 0 in program.output.shape:
        raise ValueError("diagnose: the result is empty")
    case = _Case(program)
    with np.errstate(all="ignore"):
        if expected is None:
            eager = case.bounds(emulation.habit("operator", program)).mid
            expected = formats.get(program.output.dtype).cast(eager)
        return case.report(case.examine(actual, "actual"), case.examine(expected, "expected"))


@dataclass
class _Examined:
    """One side's values, and the habit that comes nearest to them."""

    values: Array
    format: Format
    habit: Habit
    wrong: Array  # the elements that this habit cannot give
    matches: dict[str, int]  # how many elements each habit can give
    clues: list[str]
    is_bug: bool = False


class _Case:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.format = formats.get(program.output.dtype)
        [self.exact] = program.exact()
        self.bounds = functools.cache(lambda how: emulation.bounds(program, how, NOISE))

    def _read(self, given: Any, side: str) -> tuple[Array, Format]:
        array = to_numpy(given, f"diagnose: {side}")
        if (format_ := formats.of(array.dtype)) is None:
            raise TypeError(f"diagnose: {side} must have a float dtype, got {array.dtype}")
        if array.shape != self.exact.shape:
            raise ValueError(
                f"diagnose: {side} has shape {array.shape}, but fn gives {self.exact.shape}"
            )
        values = widened(array)
        # A result that was only widened afterwards, as by .float(), is judged in its own dtype.
        for narrower in (self.format, formats.float32):
            if (
                format_.eps < narrower.eps <= self.format.eps
                and same(narrower.round(values), values).all()
            ):
                return values, narrower
        return values, format_

    def _variants(self, values: Array, format_: Format) -> Iterator[Habit]:
        """Habits between and beside the three, tried only if those all fail."""
        program = self.program
        has_halves = any(step.dtype in HALVES for step in program.steps)
        if has_halves and any(leaf.is_number for leaf in program.leaves):
            yield emulation.habit("operator", program, narrow_numbers=True)
            yield emulation.habit("primitive", program, narrow_numbers=True)
        if mixed := emulation.partly_fused(program, values, format_.dtype):
            yield mixed

    def examine(self, given: Any, side: str) -> _Examined:
        values, format_ = self._read(given, side)

        def unexplained(how: Habit) -> Array:
            stored: Bounds = self.bounds(how).each(format_.round)
            return ~stored.holds(values)

        # Where habits agree, name the one that is usual for the side.
        names = emulation.NAMES if side == "actual" else ("operator", "kernel", "primitive")
        tried = {how: unexplained(how) for how in (emulation.habit(n, self.program) for n in names)}
        if all(wrong.any() for wrong in tried.values()):
            tried |= {how: unexplained(how) for how in self._variants(values, format_)}
        best = min(tried, key=lambda how: int(tried[how].sum()))
        matches: dict[str, int] = {}
        for how, wrong in tried.items():
            matches[how.name] = max(matches.get(how.name, 0), int((~wrong).sum()))
        result = _Examined(values, format_, best, np.asarray(tried[best]), matches, [])
        self._judge(result, side)
        return result

    def _judge(self, side: _Examined, name: str) -> None:
        for how in (emulation.habit(each, self.program) for each in ("kernel", "operator")):
            unrounded = self.bounds(how).mid
            if causes.truncates(side.values, unrounded, side.format):
                side.habit, side.is_bug = how, True
                side.wrong = ~same(side.values, side.format.round(unrounded))
                side.clues = ["the store truncates: they are rounded toward zero, not to nearest"]
                return
        if not side.wrong.any():
            return
        values, wrong = np.atleast_1d(side.values, side.wrong)
        signs, ranges = causes.patterns(self.program, side.habit, values, wrong, side.format)
        side.clues, side.is_bug = signs + ranges, True
        if not signs and self._is_like_narrow_arithmetic(side):
            side.clues += [
                f"they lean neither way, and are small enough to come from {self.format.name} "
                "arithmetic inside an operator; to replay that, write fn with the very same steps"
            ]
            # A library's eager result often is such. It is not the side on trial.
            side.is_bug = name == "actual"

    def _is_like_narrow_arithmetic(self, side: _Examined) -> bool:
        if self.format.dtype not in HALVES or side.wrong.mean() < 0.1:
            return False
        reach = emulation.reach(self.program, "primitive", Noise(2, is_narrow=True))
        return bool(reach.each(side.format.round).holds(side.values).all())

    def _describe(self, how: Habit) -> str:
        if how.name in emulation.DESCRIPTIONS:
            text = emulation.DESCRIPTIONS[how.name]
            text = text.replace("float32", "float64") if self.format is formats.float64 else text
            return text + (", with Python numbers rounded too" if how.narrow_numbers else "")
        steps = [self.program.label(step) for step in self.program.steps if step in how.rounded]
        return f"rounds after {', '.join(steps)} and at the end" if steps else "skips fn's casts"

    def _side(self, side: _Examined, errors: Array, closer: Array) -> Side:
        return Side(
            habit=None if side.wrong.any() else side.habit.name,
            nearest_habit=self._describe(side.habit),
            is_bug=side.is_bug,
            unexplained=int(side.wrong.sum()),
            closer_at=int(closer.sum()),
            max_ulp=float(errors.max()),
            clues=side.clues,
        )

    def _distance(self, side: _Examined) -> float:
        """The root mean square error, with each element weighed by its size or the usual size."""
        size = np.where(np.isfinite(self.exact), np.abs(self.exact), 0)
        error = ulps(side.values, self.exact, side.format)
        gap = np.where(np.isfinite(error) & (error > 0), np.abs(side.values - self.exact), error)
        scale = size + (np.median(size[size > 0]) if size.any() else 1)
        return float(np.sqrt(np.mean(np.square(np.minimum(gap / scale, 1e6)))))

    def report(self, actual: _Examined, expected: _Examined) -> Diagnosis:
        a, e = (self._errors(side) for side in (actual, expected))
        distances = self._distance(actual), self._distance(expected)
        closer = "actual" if distances[0] < distances[1] else "expected"
        differ = ~same(actual.values, expected.values)
        guilty = next((side for side in (actual, expected) if side.is_bug), None)
        if guilty:
            interest = np.where(guilty.wrong, self._errors(guilty) + 1, 0)
        else:
            interest = np.where(differ, np.maximum(a, e), 0)
        return Diagnosis(
            verdict="bug" if guilty else "rounding",
            closer="neither" if min(distances) >= 0.98 * max(distances) else closer,
            dtype=self.format.name,
            count=self.exact.size,
            differing=int(differ.sum()),
            actual=self._side(actual, a, a < e),
            expected=self._side(expected, e, e < a),
            habits=[self._fit(name, actual, expected) for name in emulation.NAMES],
            blame=causes.blame(self.program, self.exact, self.format),
            cancellation=causes.cancellations(self.program),
            examples=self._examples(interest, actual, expected),
            _points=self._points(actual, expected),
        )

    def _errors(self, side: _Examined) -> Array:
        """In ULPs of fn's own dtype, so that the two sides are on one scale."""
        error = ulps(side.values, self.exact, side.format)
        rescale = side.format.spacing(self.exact) / self.format.spacing(self.exact)
        return np.where(error > 0, error * np.nan_to_num(rescale, nan=1.0), 0)

    def _fit(self, name: str, actual: _Examined, expected: _Examined) -> HabitFit:
        result = self.format.round(self.bounds(emulation.habit(name, self.program)).mid)
        error = float(ulps(result, self.exact, self.format).max())
        return HabitFit(name, error, actual.matches[name], expected.matches[name])

    def _examples(self, interest: Array, actual: _Examined, expected: _Examined) -> list[Example]:
        shape = self.exact.shape
        inputs = [leaf.value for leaf in self.program.leaves if leaf.is_input]
        # An input has a value "at" an element only if no axis was moved or reduced.
        is_aligned = all(step.op.kind.keeps_shape for step in self.program.steps)
        inputs = [np.broadcast_to(x, shape) for x in inputs if is_aligned and _fits(x, shape)]
        examples = []
        for flat in np.argsort(-interest.ravel(), kind="stable")[:SHOWN]:
            if interest.flat[flat] > 0:
                at = unravel(int(flat), shape)
                results = (float(x[at]) for x in (actual.values, expected.values, self.exact))
                examples.append(Example(at, tuple(float(x[at]) for x in inputs), *results))
        return examples

    def _points(self, actual: _Examined, expected: _Examined) -> dict[str, Array]:
        """An even sample for the plot, with some of the unexplained elements however rare."""
        kept = np.arange(0, self.exact.size, max(1, self.exact.size // PLOTTED))
        guilt = np.full(self.exact.size, "", "U8")
        for name, side in (("expected", expected), ("actual", actual)):
            if side.is_bug:
                guilt[side.wrong.ravel()] = name
                kept = np.union1d(kept, np.flatnonzero(side.wrong)[-50:])
        exact = self.exact.ravel()[kept]
        points = {"exact": exact, "index": kept, "unexplained": guilt[kept]}
        for name, side in (("actual", actual), ("expected", expected)):
            points[name] = (side.values.ravel()[kept] - exact) / self.format.spacing(exact)
        return points


def _fits(x: Array, shape: tuple[int, ...]) -> bool:
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    return x.ndim <= len(shape) and all(ours in (1, theirs) for ours, theirs in pairs)
