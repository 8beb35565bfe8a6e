"""Which habit of rounding comes nearest to a result, element by element."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.ir.dtypes import FLOATS, HALVES, Array, DType
from workbench.ir.formats import Format, float32
from workbench.ir.graph import Step
from workbench.ir.value import Value
from workbench.numerics.accuracy.ulp import same
from workbench.numerics.diagnosis.bias import BiasTest
from workbench.numerics.error_model import constants as c
from workbench.numerics.error_model.envelope import is_within
from workbench.numerics.error_model.model import FLOAT32, ErrorModel
from workbench.numerics.error_model.monte_carlo import Orthogonal
from workbench.numerics.replay import changes, emulation
from workbench.numerics.replay.emulation import UNROUNDED, Habit
from workbench.numerics.replay.steps import is_inexact


class Fit(NamedTuple):
    habit: Habit
    centre: Array  # what the habit has just before its store
    held: Array  # the elements of the result that it can give

    @property
    def share(self) -> float:
        return float(self.held.mean())


class Habits:
    def __init__(self, model: ErrorModel) -> None:
        self.model, self.program, self.store = model, model.program, model.store
        self._is_costly = self.program.cost > c.SEARCH_BUDGET / 2
        self.names = emulation.NAMES[:2] if self._is_costly else emulation.NAMES
        self.centre = functools.cache(self._centre)
        self._has_halves = any(node.dtype in HALVES for node in self.program.nodes)

    def _centre(self, how: Habit) -> Array:
        if self._rounds(how) or not self.model.has_sums:
            return emulation.replayed(self.program, how)
        return self.model.exact

    def _rounds(self, how: Habit) -> bool:
        return any(step.dtype in HALVES for step in how.rounded)

    @functools.cached_property
    def _radius(self) -> Array:
        return c.LIMIT * self.model.envelope(FLOAT32).deviation

    def fit(self, how: Habit, values: Array) -> Fit:
        centre = self.centre(how)
        return Fit(how, centre, is_within(values, centre, self._radius, self.store))

    def _with_flips(self, fit: Fit, values: Array) -> Fit:
        """Kernels with one habit still differ where float32's noise tips a rounding on the way."""
        is_close = c.NEARLY_ALL <= fit.share < 1
        if self.model.has_sums or not is_close or not self._rounds(fit.habit):
            return fit
        replays, reach = self.model.replays(FLOAT32), np.zeros(())
        for k in range(min(1 << len(replays.sources).bit_length(), c.REPLAYS)):
            draws = Orthogonal(k, c.LIMIT / 1.5)
            noisy = replays.runner(draws)

            def nudged(
                step: Step, args: list[Array], k: int = k, noisy: changes.Change = noisy
            ) -> Array:
                if fit.habit.name == "primitive" and is_inexact(step):  # it rounds each function
                    wobble = (-1) ** k * c.LIMIT * 2.0**-24
                    return emulation.by_primitives(step, args, wobble)
                return np.asarray(noisy(step, args))

            replayed = emulation.replayed(self.program, fit.habit, nudged)
            reach = np.fmax(reach, np.abs(replayed - fit.centre))
        return fit._replace(held=is_within(values, fit.centre, self._radius + reach, self.store))

    def fits(self, values: Array, usual: str) -> list[Fit]:
        """The best first. Where habits agree, that is the `usual` one."""
        names = sorted(self.names, key=lambda name: name != usual)
        fits = [self.fit(emulation.habit(name, self.program), values) for name in names]
        fits.sort(key=lambda each: -each.share)
        fits[0] = self._with_flips(fits[0], values)
        enough = c.NEARLY_ALL if self.model.has_sums else 1.0
        variants = self._variants(values) if self._has_halves and not self._is_costly else iter(())
        while (best := max(each.share for each in fits)) < enough and (how := next(variants, None)):
            fit = self.fit(how, values)
            fits.append(self._with_flips(fit, values) if fit.share > best else fit)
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
        is_too_long = self.model.has_sums and len(steps) * program.cost > c.SEARCH_BUDGET
        if is_too_long or not 0 < len(steps) <= c.MOST_SEARCHED:
            return None
        # Roundings are independent, so each right guess gains something whatever the others are.
        start = chosen = emulation.habit("kernel", program).rounded
        best = self._agreement(Habit("partly fused", chosen), values)
        for step in 2 * steps:
            if (share := self._agreement(Habit("partly fused", chosen ^ {step}), values)) > best:
                chosen, best = chosen ^ {step}, share
        return None if chosen == start or chosen >= set(steps) else Habit("partly fused", chosen)

    def departs_too_rarely(self, fit: Fit, values: Array, bias: BiasTest) -> bool:
        """A rounding to 16 bits changes many elements. What changes a few is something else."""
        if self.model.has_sums or not c.NEARLY_ALL <= fit.share < 1:
            return False
        mid = self.centre(UNROUNDED)
        plain, ulp = self.store.round(mid), self.store.spacing(mid)
        # Where an activation has levelled off, no rounding shows.
        could_show = (np.abs(plain - mid) > ulp / 16) & (self._radius < ulp / 8)
        # And a rounding that shows only below the smallest normal number may be as rare as those.
        departs = ~fit.held & ~(np.abs(mid) < self.store.smallest_normal)
        if not departs.any() or bias.controls.shares_a_rounding:
            return False

        def changed_by(step: Step) -> int:
            narrow = changes.instead_of(step, lambda args: emulation.by_primitives(step, args))
            replayed = self.store.round(emulation.replayed(self.program, UNROUNDED, narrow))
            return int((could_show & ~same(replayed, plain)).sum())

        steps = [step for step in self.program.steps if is_inexact(step)][-c.MOST_SEARCHED :]
        fewest = min(filter(None, map(changed_by, steps)), default=0)
        if not _is_far_fewer(departs.sum(), fewest):
            return False
        if not self._is_unlike_rounding(fit, values, departs, could_show, bias):
            return False
        controls = [*self.model.options, *(each.change for each in bias.controls.kernels)]
        centres = (emulation.replayed(self.program, fit.habit, each) for each in controls)
        left = ((~is_within(values, x, self._radius, self.store)).sum() for x in centres)
        return not any(count < departs.sum() / 4 for count in left)

    def _is_unlike_rounding(
        self, fit: Fit, values: Array, departs: Array, could_show: Array, bias: BiasTest
    ) -> bool:
        """A value that matters little may be the only one to be rounded, but it moves little."""
        reach, ulp = self._radius, self.store.spacing(self.centre(UNROUNDED))
        usual = bias.controls.inner_changes(lambda narrow, y: y * (1 + narrow.eps / 5))
        for shift in itertools.chain(self.model.variants, map(self.model.shift, usual)):
            size = np.abs(np.nan_to_num(shift))
            if not _is_far_fewer(departs.sum(), np.fmin(size / ulp, 1).sum(where=could_show)):
                reach = reach + 3 * size
        if (departs & ~is_within(values, fit.centre, reach, self.store)).any():
            return True
        # It also moves both ways, as a wrong constant does not.
        tightest = replace(self.model.envelope(FLOAT32), centre=fit.centre)
        return bias.leans(values, tightest.around(values, self.model.variants))

    def overflows(self, how: Habit) -> bool:
        """Some value on the way is finite only until the habit rounds it."""
        found = []

        def inside(dtype: DType, value: Value, operands: list[Array], result: Array) -> Array:
            if value.dtype in FLOATS and value.primitive.rounds:
                found.append(
                    (np.isfinite(result) & np.isinf(emulation.rounded(result, dtype))).any()
                )
            return result

        def watch(step: Step, args: list[Array]) -> None:
            if how.name == "primitive" and is_inexact(step) and self.model.has_sums:
                step.by_formula(args, functools.partial(inside, step.dtype))
            if step.dtype in FLOATS and step is not self.program.output:
                stored = emulation.one_step(step, args, how, self.program)
                found.append((np.isfinite(step.exact(args)) & ~np.isfinite(stored)).any())

        emulation.replayed(self.program, how, watch)
        return any(found)

    def truncated(self, values: Array) -> Fit | None:
        """The habit whose result was stored by cutting it short, if there is one."""
        if same(values, self.store.round(self.model.exact)).mean() > c.NEARLY_ALL:
            return None  # it is rounded to nearest, however it may look beside eager code
        for name in ("kernel", "operator"):
            fit = self.fit(emulation.habit(name, self.program), values)
            if _truncates(values, fit.centre, self.store):
                return fit._replace(held=same(values, self.store.round(fit.centre)))
        return None

    def describe(self, how: Habit) -> str:
        if how.name in emulation.DESCRIPTIONS:
            text = emulation.DESCRIPTIONS[how.name]
            is_double = self.program.output.dtype.itemsize == 8
            text = text.replace("float32", "float64") if is_double else text
            return text + (", with Python numbers rounded too" if how.narrow_numbers else "")
        steps = [self.program.label(step) for step in self.program.steps if step in how.rounded]
        return f"rounds after {', '.join(steps)} and at the end" if steps else "skips fn's casts"


def _is_far_fewer(count: float, expected: float) -> bool:
    return bool(count < expected / 4 - 2 * math.sqrt(expected))


def _truncates(result: Array, unrounded: Array, format_: Format) -> bool:
    """Wherever the two ways of storing differ, `result` nearly always has the truncated one."""
    down, near = format_.round(unrounded, "toward_zero"), format_.round(unrounded)
    # Flushing what is below float32's smallest normal number is sound.
    differ = np.isfinite(near) & (down != near) & (np.abs(near) >= float32.smallest_normal)
    # A kernel that is merely a little low would also be low where the two agree.
    follows = same(result, down)
    if np.unique(unrounded[differ]).size < 16:
        return False
    if min(follows[differ].mean(), follows.mean()) <= c.NEARLY_ALL:
        return False
    # A constant or a sum that was rounded scales or shifts many results, which can look the same.
    # Each of a few rows may have a sum of its own.
    rows = np.arange(result.size).reshape(result.shape) // math.prod(result.shape[-1:])
    rows = rows * (rows.max() < c.FEW_ROWS)
    true, got, rows = (
        x[np.isfinite(near)][:: 1 + x.size // 4096] for x in (unrounded, result, rows)
    )
    moves = np.median(format_.spacing(true)) * np.sign(true), format_.eps * true
    rivals = (format_.round(true - k * x) for x in moves for k in np.linspace(0, 0.7, 36))
    best = np.max([np.bincount(rows, same(got, each)) for each in rivals], axis=0).sum()
    return bool(same(got, format_.round(true, "toward_zero")).sum() > best)
