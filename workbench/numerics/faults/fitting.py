"""Which fault explains a result: it must fit, by more than chance, and its rivals must not.

A fault's misfit is the mean square of the errors that a replay with it leaves, each in units of
its element's rounding noise. Faults are compared by their likelihood under Gaussian noise of
unknown size, less a penalty for a fitted number (Schwarz, "Estimating the Dimension of a Model",
Annals of Statistics, 1978).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.ir.dtypes import Array
from workbench.ir.formats import Format
from workbench.numerics.accuracy.ulp import same
from workbench.numerics.error_model.constants import FAULT_LEAVES
from workbench.numerics.error_model.envelope import noise_before_store
from workbench.numerics.faults.bench import Bench, curved_steps, range_of_input
from workbench.numerics.faults.catalogue import DROPPED_TERM, OVERFLOW, TRUNCATING_STORE, Hypothesis
from workbench.numerics.faults.sensitivities import STEP, Parameter
from workbench.numerics.replay.excerpts import FEWEST_ROWS

# These were chosen on the corpora in benchmarks/verdicts, which count the causes that are wrong.
# A cause leaves at most FAULT_LEAVES of the misfit,
TRUNCATION_LEAVES = 0.5  # or this, as a truncation errs little more than sound roundings do,
FINGERPRINT_LEAVES = 0.8  # or this, if it rounds: the kernel may round in other places too
SHARP = 0.01  # one that leaves less, with no number fitted, needs no further test
WITHIN_NOISE = 2.0  # what it leaves may be rounding if the mean square is below this,
STRUCTURE = 0.3  # and if no further pattern explains this share of it
FAR = 3.0**2  # an element is plainly wrong if its square is above this
FEWEST, MANY = 8, 64  # distinct wrong values that it takes to fit a number, and a fingerprint
INDEPENDENT = 256  # elements share roundings, so no more than this many count as evidence
ODDS = 100  # by which a cause must be likelier than a rival of another sort
BUDGET = 1 << 27  # for all the replays, in values of an elementwise operator
ITERATIONS = 8  # to fit a number


@dataclass(frozen=True)
class Errors:
    """A result, and the standard deviations of sound kernels' errors just before their store."""

    values: Array
    exact: Array
    store: Format
    deviation: Array  # under the widest policy of precision that is permitted
    least_deviation: Array  # in float32

    @cached_property
    def unit(self) -> Array:
        """Each element's noise. What a fault adds to an element is rounded too."""
        exact, values = _finite(self.exact), _finite(self.values)
        noise = np.hypot(_finite(self.deviation), self.store.spacing(exact) / math.sqrt(12))
        relative = np.median((noise / np.abs(exact))[exact != 0]) if exact.any() else self.store.eps
        unit = np.hypot(noise, min(relative, 0.1) * (values - exact))
        return np.where(np.isinf(self.deviation), np.inf, np.fmax(unit, np.finfo(float).tiny))

    @cached_property
    def least(self) -> float:
        """The misfit that float32 arithmetic alone may have."""
        return float(np.square(_finite(self.least_deviation / self.unit)).mean())

    @property
    def floor(self) -> float:
        """Misfits this far below that tell nothing."""
        return self.least * SHARP + 1e-12

    @cached_property
    def whole(self) -> float:
        return self.misfit(self.exact)

    @cached_property
    def sizes(self) -> Array:
        """The errors of the wrong elements, leaving out those that only repeat another."""
        stored = self.store.round(self.exact)
        wrong = ~same(self.values, stored)
        pairs = (_finite(self.values) + 1j * _finite(stored))[wrong]
        sizes = _finite(np.abs(self.values - self.exact) / self.unit)[wrong]
        return np.asarray(sizes[np.unique(pairs, return_index=True)[1]])

    @cached_property
    def is_lost(self) -> bool:
        """Some value is NaN or infinite, where the true one is finite and fits."""
        return bool((np.isfinite(self.store.round(self.exact)) & ~np.isfinite(self.values)).any())

    @property
    def independent(self) -> int:
        return min(self.values.size, INDEPENDENT)

    def misfit(self, centre: Array) -> float:
        return float(self.squares(centre).mean())

    def squares(self, centre: Array) -> Array:
        """A NaN or an infinity fits only itself, and otherwise counts as wholly wrong."""
        squares = noise_before_store(self.values, centre, self.store, self.unit)
        worst = self.store.eps**-2
        if np.abs(centre).max() <= self.store.max and np.isfinite(self.values).all():
            return np.minimum(squares, worst)
        stored = self.store.round(centre)
        is_lost = ~np.isfinite(self.values + stored) & ~same(self.values, stored)
        return np.where(is_lost, worst, np.minimum(squares, worst))

    def best_multiple(self, centre: Array, slope: Array) -> float:
        """How much of `slope` to add to `centre`, by least squares.

        The later rounds compare with what would be stored, which takes out the store's own noise.
        """
        shape, size = _finite(slope / self.unit), 0.0
        for stored in (False, True, True, True):
            y = centre + size * _finite(slope)
            gap = _finite((self.values - (self.store.round(y) if stored else y)) / self.unit)
            size += float(_finite((gap * shape).sum() / np.square(shape).sum()))
        return size

    def by_groups(self, centre: Array, shape: Array, groups: Array) -> float:
        """The misfit if each group of elements may add a multiple of `shape` of its own."""
        gap, own = _finite((self.values - centre) / self.unit), _finite(shape / self.unit)
        sums, squares = (np.bincount(groups.ravel(), (x * own).ravel()) for x in (gap, own))
        return self.misfit(centre + _finite(sums / squares)[groups] * shape)

    @property
    def rows(self) -> Array:
        """Each element's row, as a group."""
        shape = self.exact.shape
        return np.arange(self.exact.size).reshape(shape) // math.prod(shape[-1:])


def _finite(x: Array) -> Array:
    is_finite = np.isfinite(x)
    return x if is_finite.all() else np.where(is_finite, x, 0)


class FaultFit(NamedTuple):
    fault: Hypothesis
    misfit: float
    factor: float | None = None  # of its parameter


class Explanation(NamedTuple):
    cause: Hypothesis | None
    is_ambiguous: bool = False  # faults of several sorts fit


class FaultSearch:
    """Tries faults on one result."""

    def __init__(self, bench: Bench, errors: Errors) -> None:
        self.bench, self.errors = bench, errors
        self.fits: list[FaultFit] = []
        self.patterns = [np.ones(errors.exact.shape)]  # an offset, and what each number does

    def find(self, faults: Iterable[Hypothesis]) -> Explanation:
        self._try(faults)
        scores = [self._score(fit) for fit in self.fits]
        near = min(scores, default=0) + 2 * math.log(ODDS)
        factors = [x.factor for x, score in zip(self.fits, scores, strict=True) if score < near]
        rivals = [
            fit
            for fit, score in zip(self.fits, scores, strict=True)
            if score < near or (fit.misfit < self.errors.least and _is_among(fit.factor, factors))
        ]
        if not rivals or not self._explains(best := _plainest(rivals)):
            return Explanation(None)
        if best.fault.is_declared:  # a general fault with the same values is no other one
            rivals = [
                x
                for x in rivals
                if x.fault.is_declared or not math.isclose(x.misfit, best.misfit, rel_tol=1e-4)
            ]
        # A number that is 0 is only another way to say that something is left out.
        if any(fit.fault.name != best.fault.name and fit.factor != 0 for fit in rivals):
            return Explanation(None, is_ambiguous=True)
        return Explanation(best.fault)

    def _try(self, faults: Iterable[Hypothesis]) -> None:
        replays = BUDGET // max(self.bench.program.cost, 1)
        for fault in faults:
            cost = 3 if fault.parameter else 1  # most numbers are dismissed at once
            if fault.rounds and self._is_settled():
                continue
            if cost > replays:
                self.bench.is_complete = False
                continue
            replays -= cost
            if fault.parameter:
                self._fit(fault, fault.parameter)
            else:
                self.fits.append(FaultFit(fault, self._misfit(fault)))

    def _misfit(self, fault: Hypothesis) -> float:
        y = self.bench.result_with(fault.change)
        return self.errors.whole if (y == self.errors.exact).all() else self.errors.misfit(y)

    def _is_settled(self) -> bool:
        """Whether the faults that round, which are slow to replay, can be no rivals.

        One that gave the values of an overflow would do so by overflowing.
        """
        errors = self.errors
        sharp = [fit for fit in self.fits if fit.misfit < SHARP * errors.whole]
        is_exact = errors.sizes.size >= MANY and any(fit.misfit < errors.floor for fit in sharp)
        return is_exact or any(fit.fault.name == OVERFLOW for fit in sharp)

    def _fit(self, fault: Hypothesis, free: Parameter) -> None:
        """Add the fault at its best size, found by the secant form of Gauss and Newton's method."""
        errors = self.errors
        before, factor, known = 1.0, 1 - STEP, errors.exact
        for iteration in range(ITERATIONS):
            here = self.bench.result_with(free.changed(factor))
            slope = _finite((here - known) / (factor - before))
            move = errors.best_multiple(here, slope)
            if iteration == 0:
                self.patterns.append(slope)
                moves = slope != 0  # at first, a clamp moves only the largest element
                left, whole = (errors.squares(y)[moves] for y in (here + move * slope, known))
                if not left.sum() < (1 - FAULT_LEAVES) * whole.sum():
                    return
            before, factor, known = factor, factor + move, here
            if abs(move) <= STEP * abs(factor - 1):
                break

        def misfit(x: float) -> float:
            return errors.misfit(known + (x - before) * slope)

        # Where few stored values have tipped over, least squares is some percent off.
        if errors.floor < misfit(factor) < SHARP * errors.whole:
            factor = min((factor + (factor - 1) * k / 100 for k in range(-10, 11)), key=misfit)

        # The shortest number that fits about as well is the one that was typed.
        enough = misfit(factor) * ODDS ** (1 / errors.independent) + errors.floor
        short = [0.0, *(float(f"{free.value * factor:.{k}e}") / free.value for k in range(3))]
        best, factor = factor, next((x for x in short if misfit(x) < enough), factor)
        name = fault.name if factor else DROPPED_TERM
        fault = Hypothesis(name, free.describe(factor), free.changed(factor))
        rest = self._misfit(fault) - (misfit(factor) - misfit(best) if factor else 0)
        self.fits.append(FaultFit(fault, max(rest, 0), factor))

    def _score(self, fit: FaultFit) -> float:
        """-2 log of the likelihood. A fitted number costs more the more finely it had to be set."""
        count, noise = self.errors.independent, fit.misfit + self.errors.floor
        penalty = math.log1p(count * self.errors.whole / noise) if fit.factor else 0
        return count * math.log(noise) + penalty

    def _explains(self, fit: FaultFit) -> bool:
        errors = self.errors
        if fit.fault.rounds and errors.sizes.size >= MANY and self._rows >= FEWEST_ROWS:
            return fit.misfit < FINGERPRINT_LEAVES * errors.whole
        leaves = TRUNCATION_LEAVES if fit.fault.name == TRUNCATING_STORE else FAULT_LEAVES
        centre = self.bench.result_with(fit.fault.change)
        left, is_far = errors.squares(centre), errors.squares(errors.exact) > FAR
        if not fit.misfit < min(leaves * errors.whole, WITHIN_NOISE):
            return False
        if is_far.any() and left[is_far].mean() > FAR / 2:  # they may be a small share of all
            return False
        if errors.sizes.size >= FEWEST:
            is_sharp = not fit.factor and fit.misfit < SHARP * errors.whole
            return is_sharp or self._leaves_noise(fit, centre)
        # Among so few values a number fits anything, and one of many faults may fit by chance.
        digits = np.log(errors.sizes.clip(1, 1 / errors.store.eps)).sum()
        is_plain = errors.is_lost and fit.fault.name == OVERFLOW
        return not fit.factor and (is_plain or digits > 2 * math.log(ODDS))

    @cached_property
    def _rows(self) -> float:
        """How many rows differ, if the elements of a row share a sum."""
        sums = [step for step in self.bench.steps if step.terms > 1]
        is_shared = any(x.op.kind.keeps_shape or x.size < self.errors.exact.size for x in sums)
        if not is_shared and all(x.op.kind.is_multilinear for x in sums):
            return math.inf
        values = np.atleast_2d(_finite(self.errors.values))
        return len(np.unique(values.reshape(-1, values.shape[-1]), axis=0))

    def _leaves_noise(self, fit: FaultFit, centre: Array) -> bool:
        """A fault that only resembles the true one leaves a pattern behind."""
        errors = self.errors
        # Any mistake in a row's sum scales that row, and on like rows it passes for a constant.
        if fit.factor and self._rows < 2:
            return False
        has_rows = bool(fit.factor) and self._rows < math.inf and centre.shape[-1:] >= (FEWEST,)
        shift = _finite(centre - errors.exact)
        binades = np.frexp(np.maximum(np.abs(shift / errors.unit), 1))[1]
        groups = [binades] * (errors.sizes.size >= MANY) + [errors.rows] * has_rows
        curved = curved_steps(self.bench.program) if fit.factor else []
        groups += [range_of_input(step, self.bench.known) for step in curved]
        rest = [errors.by_groups(centre, shift, each) for each in groups]
        rest += [errors.misfit(centre + errors.best_multiple(centre, x) * x) for x in self.patterns]
        is_nothing = fit.misfit < max(errors.least, SHARP**2 * errors.whole)
        return is_nothing or min(rest) >= (1 - STRUCTURE) * fit.misfit


def _is_among(factor: float | None, others: list[float | None]) -> bool:
    """But for its rounding to float32, which an attribute has and a scale of an input has not."""
    return any(factor and x and abs(factor - x) < 2.0**-23 < abs(x - 1) / 100 for x in others)


def _plainest(rivals: list[FaultFit]) -> FaultFit:
    """Of faults that fit alike, the first with no fitted number, or else with the least change.

    On like rows, an epsilon 50 times too large does what a scale of 0.9998 does. Where every
    change is gross, a constant is likelier than a scale, and comes before it.
    """
    if fixed := [fit for fit in rivals if not fit.factor]:
        return fixed[0]
    changes = [abs(math.log(abs(fit.factor or 1))) for fit in rivals]
    most = math.inf if min(changes) > math.log(2) else (1 + STRUCTURE) * min(changes)
    return next(fit for fit, change in zip(rivals, changes, strict=True) if change <= most)
