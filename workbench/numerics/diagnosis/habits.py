"""Which habit of rounding comes nearest to a result, element by element."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from workbench.ir.dtypes import FLOATS, HALVES, Array
from workbench.ir.formats import Format
from workbench.ir.graph import Step
from workbench.numerics.accuracy.ulp import same
from workbench.numerics.replay import emulation
from workbench.numerics.replay.emulation import UNROUNDED, Habit
from workbench.numerics.replay.intervals import Bounds
from workbench.numerics.replay.noise import Noise, is_inexact
from workbench.numerics.replay.program import Program

# A single unexplained element makes a bug, so this is four times what `tolerance` allows.
NOISE = Noise(roundings=8, reorders=True)
NEARLY_ALL = 0.9
SEARCH_BUDGET = 1 << 25  # for the replays that look for a partly fused habit
MOST_SEARCHED = 24


class Fit(NamedTuple):
    habit: Habit
    bounds: Bounds  # what the habit can have just before its store
    held: Array  # the elements of the result that it can give

    @property
    def share(self) -> float:
        return float(self.held.mean())


class Habits:
    """`radius` gives float32's noise, for a program whose sums would make intervals too wide."""

    def __init__(
        self, program: Program, store: Format, exact: Array, radius: Callable[[], Array]
    ) -> None:
        self.program, self.store, self._exact, self._radius = program, store, exact, radius
        self._is_costly = program.cost > SEARCH_BUDGET / 2
        self.names = emulation.NAMES[:2] if self._is_costly else emulation.NAMES
        self.bounds = functools.cache(self._bounds)
        self._has_halves = any(node.dtype in HALVES for node in program.nodes)

    def _bounds(self, how: Habit) -> Bounds:
        if self.program.is_elementwise:
            return emulation.bounds(self.program, how, NOISE)
        rounds = any(step.dtype in HALVES for step in how.rounded)
        centre = emulation.replayed(self.program, how) if rounds else self._exact
        return Bounds(centre, centre - self._radius(), centre + self._radius())

    def fit(self, how: Habit, values: Array) -> Fit:
        bounds = self.bounds(how)
        return Fit(how, bounds, bounds.each(self.store.round).holds(values))

    def fits(self, values: Array, usual: str) -> list[Fit]:
        """The best first. Where habits agree, that is the `usual` one."""
        names = sorted(self.names, key=lambda name: name != usual)
        fits = [self.fit(emulation.habit(name, self.program), values) for name in names]
        enough = 1.0 if self.program.is_elementwise else NEARLY_ALL
        variants = self._variants(values) if self._has_halves and not self._is_costly else iter(())
        while max(each.share for each in fits) < enough and (how := next(variants, None)):
            fits.append(self.fit(how, values))
        return sorted(fits, key=lambda each: -each.share)

    def _variants(self, values: Array) -> Iterator[Habit]:
        """Habits between and beside the three."""
        program = self.program
        yield UNROUNDED
        if any(leaf.is_number for leaf in program.leaves):
            for name in ("operator", "primitive"):
                yield emulation.habit(name, program, narrow_numbers=True)
        if mixed := self._partly_fused(values):
            yield mixed

    def _agreement(self, how: Habit, values: Array) -> float:
        return float(same(self.store.round(emulation.replayed(self.program, how)), values).mean())

    def _partly_fused(self, values: Array) -> Habit | None:
        """The choice of operators to round after that comes nearest, if it is a new one."""
        program = self.program
        steps = [s for s in program.steps if s.dtype in HALVES and s is not program.output]
        steps = [step for step in steps if is_inexact(step) or step.op.casts]
        is_too_long = not program.is_elementwise and len(steps) * program.cost > SEARCH_BUDGET
        if is_too_long or not 0 < len(steps) <= MOST_SEARCHED:
            return None
        # Roundings are independent, so each right guess gains something whatever the others are.
        start = chosen = emulation.habit("kernel", program).rounded
        best = self._agreement(Habit("partly fused", chosen), values)
        for step in 2 * steps:
            if (share := self._agreement(Habit("partly fused", chosen ^ {step}), values)) > best:
                chosen, best = chosen ^ {step}, share
        return None if chosen == start or chosen >= set(steps) else Habit("partly fused", chosen)

    def departs_too_rarely(self, fit: Fit) -> bool:
        """A rounding to 16 bits changes many elements. What changes a few is something else."""
        if fit.share < NEARLY_ALL:
            return False
        mid, low, high = self.bounds(UNROUNDED)
        plain, ulp = self.store.round(mid), self.store.spacing(mid)
        # Where an activation has levelled off, no rounding shows.
        could_show = (np.abs(plain - mid) > ulp / 16) & (high - low < ulp / 4)

        def changed_by(step: Step) -> int:
            narrow = emulation.instead_of(step, lambda args: emulation.by_primitives(step, args))
            replayed = self.store.round(emulation.replayed(self.program, UNROUNDED, narrow))
            return int((could_show & ~same(replayed, plain)).sum())

        steps = [step for step in self.program.steps if is_inexact(step)][-MOST_SEARCHED:]
        fewest = min(filter(None, map(changed_by, steps)), default=0)
        return bool((~fit.held).sum() < fewest / 4 - 2 * math.sqrt(fewest))

    def overflows(self, how: Habit) -> bool:
        """Some operator's result is finite only until the habit rounds it."""
        found = []

        def watch(step: Step, args: list[Array]) -> None:
            if step.dtype in FLOATS and step is not self.program.output:
                stored = emulation.one_step(step, args, how, self.program)
                found.append((np.isfinite(step.exact(args)) & ~np.isfinite(stored)).any())

        emulation.replayed(self.program, how, watch)
        return any(found)

    def truncated(self, values: Array) -> Fit | None:
        """The habit whose result was stored by cutting it short, if there is one."""
        for name in ("kernel", "operator"):
            fit = self.fit(emulation.habit(name, self.program), values)
            if _truncates(values, fit.bounds.mid, self.store):
                return fit._replace(held=same(values, self.store.round(fit.bounds.mid)))
        return None

    def describe(self, how: Habit) -> str:
        if how.name in emulation.DESCRIPTIONS:
            text = emulation.DESCRIPTIONS[how.name]
            is_double = self.program.output.dtype.itemsize == 8
            text = text.replace("float32", "float64") if is_double else text
            return text + (", with Python numbers rounded too" if how.narrow_numbers else "")
        steps = [self.program.label(step) for step in self.program.steps if step in how.rounded]
        return f"rounds after {', '.join(steps)} and at the end" if steps else "skips fn's casts"


def _truncates(result: Array, unrounded: Array, format_: Format) -> bool:
    """Wherever the two ways of storing differ, `result` nearly always has the truncated one."""
    down, near = format_.round(unrounded, "toward_zero"), format_.round(unrounded)
    differ = np.isfinite(near) & (down != near)
    # A kernel that is merely a little low would also be low where the two agree.
    follows = same(result, down)
    if np.unique(unrounded[differ]).size < 16:
        return False
    return bool(follows[differ].mean() > 0.9 and follows.mean() > 0.9)
