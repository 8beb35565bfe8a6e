"""The bias test: errors that are small, but follow a pattern. Rounding errors do not."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from workbench.ir.dtypes import Array
from workbench.numerics.error_model import constants as c
from workbench.numerics.error_model.controls import Controls
from workbench.numerics.error_model.envelope import Envelope, excess, noise_before_store
from workbench.numerics.faults.bench import RANGES, curved_steps, range_of_input
from workbench.numerics.faults.catalogue import declared
from workbench.numerics.faults.sensitivities import STEP, parameters
from workbench.numerics.replay import emulation
from workbench.numerics.replay.steps import is_inexact, rows_of

FEWEST = 8  # elements, or rows, that are off

# An error's shape, and its description from how much of it there is
Pattern = tuple[Array, Callable[[float], str]]


class Bias(NamedTuple):
    text: str
    is_certain: bool  # or else a rounding of a few rows' statistics could have caused it
    is_among_all_rows: bool


class BiasTest:
    def __init__(self, controls: Controls) -> None:
        self.controls, self.model = controls, controls.model
        self.program, self.exact = self.model.program, self.model.exact

    @functools.cached_property
    def _patterns(self) -> list[Pattern]:
        """A truncation, the result's sensitivity to each constant and scale, and an offset."""
        exact, program = self.exact, self.program
        patterns: list[Pattern] = [(np.sign(exact) * self.model.store.spacing(exact), _in_ulps)]
        for each in self.model.afforded(parameters(program), "constants and scales"):
            slope = self.model.shift(each.changed(1 + STEP)) / STEP
            patterns.append((slope, lambda size: "the errors are small, but they move together"))
        return [*patterns, (exact, _in_proportion), (np.ones(exact.shape), _offset)]

    @functools.cached_property
    def _bins(self) -> list[tuple[Array, str]]:
        """For each curved function, the range of its input that each element is in."""
        program, steps = self.program, curved_steps(self.program)
        if steps and program.cost >= c.MOST_KEPT_COST:
            self.model.skip("The bias test did not look for errors that follow a function's input.")
            return []
        known = emulation.values(program, emulation.UNROUNDED) if steps else {}
        return [(range_of_input(step, known), program.label(step)) for step in steps]

    @functools.cached_property
    def _hides_few_rows(self) -> bool:
        """A few rows' statistics are spread over more rows of the result, or over its only one."""
        rows = math.prod(self.exact.shape[:-1]) if self.exact.ndim > 1 else math.inf
        counts = [rows_of(x) for x in self.program.steps if is_inexact(x) and x.terms >= c.FEW_ROWS]
        return any(count < min(c.FEW_ROWS, rows) for count in counts)

    def find(self, values: Array, envelope: Envelope, may_round: bool = False) -> Bias | None:
        """The bias that explains the most, if there is one. `may_round` is the mixed policy's."""
        centre, unit, store = envelope.centre, envelope.unit, envelope.store
        error = _errors(values, centre, envelope)
        if np.count_nonzero(error) < FEWEST:
            return None
        slack, found = np.nan_to_num(envelope.slack / unit), []
        tests = [(*each, c.LEAST_BIAS) for each in self._patterns]
        tests += [(*each, c.LEAST_CURVE) for each in self._curves(error, unit)]
        for pattern, describe, least_share in tests:
            shape = np.nan_to_num(pattern / unit, posinf=0, neginf=0)
            terms = error * shape
            if abs(terms.sum()) <= (slack * np.abs(shape)).sum():
                continue
            if (is_sure := _is_beyond_chance(terms)) is None:
                continue
            size = float(terms.sum() / np.square(shape).sum())
            rest = noise_before_store(values, centre + size * pattern, store, unit).mean()
            is_small = np.square(size * shape).mean() <= least_share**2 * rest
            if not (is_small or (may_round and self._a_rounding_gives(error, shape, envelope))):
                is_certain = is_sure and not self._hides_few_rows
                found.append((not is_certain, rest, Bias(describe(size), is_certain, is_sure)))
        # Of patterns that explain about as much, the first is the plainest.
        least = min((each[:2] for each in found), default=(False, 0))
        return next((x for *key, x in found if tuple(key) <= (least[0], 1.1 * least[1])), None)

    def _a_rounding_gives(self, error: Array, shape: Array, envelope: Envelope) -> bool:
        """Rounding a value that varies little is a sawtooth, which may have this bias itself."""
        for control, shift in zip(self.controls.kernels, self.controls.roundings, strict=True):
            own = _errors(envelope.store.round(self.exact + shift), self.exact, envelope)
            if control.rounds_many and np.linalg.norm(own) > c.RIVAL_NOISE * np.linalg.norm(error):
                continue  # the result is too quiet to have all those roundings
            terms, least = own * shape, c.RIVAL_BIAS * (2 if control.rounds_many else 1)
            share = terms.sum() / (error * shape).sum()
            if share > least and (_is_beyond_chance(terms) or _all_agree(terms)):
                return True
        return False

    def leans(self, values: Array, envelope: Envelope) -> bool:
        """A sign test, for errors that are too few to have a mean: they go one pattern's way."""
        centre = envelope.centre
        counts = excess(values, centre, envelope.store) > envelope.steady
        _, distinct = np.unique(centre[counts], return_index=True)
        for pattern, _ in self._patterns:
            sides = ((values - centre) * pattern)[counts][distinct]
            fewer, more = sorted([int((sides > 0).sum()), int((sides < 0).sum())])
            is_lopsided = fewer <= (1 - c.NEARLY_ALL) * more
            if is_lopsided and special.bdtr(fewer, fewer + more, 0.5) < c.SIGN_CHANCE:
                return True
        return False

    @functools.cached_property
    def _declared(self) -> list[Array]:
        """What each fault that an operator declares does to the result."""
        wanted = [fault.change for fault in declared(self.program)]
        shifts = map(self.model.shift, self.model.afforded(wanted, "textbook faults"))
        return [each for each in shifts if each.any()]

    def follows_a_fault(self, values: Array, envelope: Envelope) -> bool:
        """With no number fitted, one of them foretells the errors of many rows, however small."""
        unit, length = envelope.unit, math.prod(values.shape[-1:]) if values.ndim > 1 else 1

        def misfits(centre: Array) -> Array:
            squares = noise_before_store(values, centre, envelope.store, unit)
            squares = np.where(np.isfinite(centre) | (unit == np.inf), squares, np.inf)
            return np.asarray(squares.reshape(-1, length).sum(axis=1))

        before = misfits(envelope.centre) if self._declared else np.zeros(1)
        for after in (misfits(self.exact + shift) for shift in self._declared):
            mended = np.unique(before[after < before / 2]).size
            if after.sum() < c.FAULT_LEAVES * before.sum() and mended >= FEWEST:
                # A rounding may do the same: to a very short sum, or to values that it wipes out.
                rivals = (misfits(self.exact + each) for each in self.controls.roundings)
                if all(after.sum() < c.FAULT_LEAVES * each.sum() for each in rivals):
                    return True
        return False

    def _curves(self, error: Array, unit: Array) -> Iterator[Pattern]:
        """Any shape over a function's input. Each half of the elements is fitted to the other."""
        half = np.random.default_rng(0).integers(2, size=error.shape)
        for bins, label in self._bins:
            for carrier in (np.ones(error.shape), self.exact):
                shape, cells = np.nan_to_num(carrier / unit).ravel(), (2 * bins + half).ravel()
                sums, squares = (
                    np.bincount(cells, x * shape, 2 * RANGES) for x in (error.ravel(), shape)
                )
                curve = np.nan_to_num(sums / squares)[2 * bins + 1 - half]
                yield curve * carrier, functools.partial(_curved, label)


def _errors(values: Array, centre: Array, envelope: Envelope) -> Array:
    """In deviations, and from what is rightly stored, since the store's own error can be biased."""
    counts = excess(values, centre, envelope.store) > envelope.steady
    error = np.where(counts, (values - envelope.store.round(centre)) / envelope.unit, 0)
    return np.asarray(np.clip(np.nan_to_num(error), -4 * c.LIMIT, 4 * c.LIMIT))


def _offset(size: float) -> str:
    return f"on average it is {abs(size):.2g} too {'high' if size > 0 else 'low'}"


def _in_proportion(size: float) -> str:
    return f"on average it is {abs(size):.2g} of itself too {'large' if size > 0 else 'small'}"


def _curved(label: str, size: float) -> str:
    return f"the error follows the input of {label}"


def _in_ulps(size: float) -> str:
    return f"on average it is {abs(size):.2g} ULP too {'far from' if size > 0 else 'near to'} 0"


def _is_beyond_chance(terms: Array) -> bool | None:
    """Whether the terms have a mean, both among rows and among columns.

    One rounding can move a whole row or column, so its elements are no separate evidence. It is
    False if the columns show a mean and the rows are too few to, and None if there is none.
    """
    if terms.ndim < 2 or terms.shape[-1] == 1:
        return _chance(terms.ravel()) < c.CHANCE or None
    table = terms.reshape(-1, terms.shape[-1])
    if not _chance(table.sum(axis=0)) < c.CHANCE:
        return None
    rows = table.sum(axis=1)
    if (chance := _chance(rows)) < c.CHANCE:
        return True
    agree = chance < c.FEW_ROWS_CHANCE / 2 or (len(rows) < 4 and abs(np.sign(rows).mean()) == 1)
    return False if len(rows) < c.FEW_ROWS and agree else None


def _all_agree(terms: Array) -> bool:
    """Many rows lean one way. They may be all alike, which Student's test would count as one."""
    rows = np.sign(terms.sum(axis=-1) if terms.ndim > 1 else terms)
    return bool(abs(rows.sum()) >= max(c.FEW_ROWS, c.NEARLY_ALL * np.count_nonzero(rows)))


def _chance(sums: Array) -> float:
    """Student's test that they have a mean. Those that are all alike count as one."""
    sums = np.unique(sums[sums != 0])
    if sums.size < 3:
        return 1.0
    most = np.quantile(np.abs(sums), c.NEARLY_ALL)  # a few large ones would hide the others' mean
    sums = np.clip(sums, -most, most)
    score = abs(sums.mean()) / sums.std(ddof=1) * math.sqrt(sums.size)
    return float(special.stdtr(sums.size - 1, -score))
