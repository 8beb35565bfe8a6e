"""Naming a bug's cause, by replaying the program with each common fault in it."""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from workbench.ir.dtypes import Array
from workbench.ir.graph import Step
from workbench.ir.kinds import MAP, ROW
from workbench.numerics.diagnosis import suspects
from workbench.numerics.diagnosis.allowance import Allowance, noise_before_store
from workbench.numerics.diagnosis.knobs import NUDGE, Knob, knobs
from workbench.numerics.diagnosis.suspects import Suspect
from workbench.numerics.replay import emulation, faults
from workbench.numerics.replay.emulation import UNROUNDED, Change, instead_of
from workbench.numerics.replay.noise import is_elementary, is_inexact
from workbench.numerics.replay.program import Program

BUDGET = 1 << 27  # for all the replays, in values of an elementwise operator
APPROXIMATE = "an approximate exp or tanh, such as a hardware instruction or a short polynomial"


class Trial:
    """One faulty result, to compare with replays."""

    def __init__(self, program: Program, values: Array, allowance: Allowance) -> None:
        self.program, self.values, self.allowance = program, values, allowance
        self.unit = allowance.unit
        self.whole = self._misfit(allowance.centre)

    def _misfit(self, centre: Array) -> float:
        noise = noise_before_store(self.values, centre, self.allowance.store, self.unit)
        is_lost = ~np.isfinite(centre) & np.isfinite(self.values + self.unit)
        return float(np.where(is_lost, 1e30, np.minimum(noise, 1e30)).mean())

    def left_by(self, change: Change) -> float:
        """The share of the error that is still unexplained with this fault."""
        left = self._misfit(faults.applied(self.program, change))
        return left / self.whole if self.whole else math.inf

    def fitted(self, knob: Knob) -> Suspect:
        """The knob at its best setting, by three steps of Gauss and Newton's method."""
        factor = 1.0
        for _ in range(3):
            here, near = (faults.applied(self.program, knob.turned(factor + x)) for x in (0, NUDGE))
            slope = np.nan_to_num((near - here) / NUDGE / self.unit, posinf=0, neginf=0)
            gap = np.nan_to_num((self.values - here) / self.unit, posinf=0, neginf=0)
            move = float(np.nan_to_num((slope * gap).sum() / np.square(slope).sum()))
            factor = min(max(factor + move, 0.0), 1e9)
            if abs(move) < NUDGE:
                break
        return Suspect(f"they are what comes out if {knob.describe(factor)}", knob.turned(factor))

    def best_of(self, some: Iterable[Suspect]) -> str | None:
        """A later suspect has to explain clearly more than an earlier one."""
        best, least = None, math.inf
        for suspect in itertools.islice(some, BUDGET // (self.program.cost or 1)):
            left = self.left_by(suspect.change)
            if left < min(suspect.leaves, least / 2):
                best, least = suspect.text, left
        return best


def shown(trial: Trial) -> str | None:
    """The fault that explains the errors best, if any does."""
    program = trial.program
    everyone = itertools.chain(
        suspects.short_factors(program),
        suspects.other_options(program),
        suspects.shifted_masks(program),
        map(trial.fitted, knobs(program)[: BUDGET // (12 * program.cost or 1)]),
        suspects.dropped_tails(program),
        suspects.accumulators(program),
        suspects.tensor_cores(program),
    )
    return trial.best_of(everyone)


def wrong_curve(program: Program, values: Array, fine: Allowance) -> str | None:
    """Elements with nearly the same input to some curved function have nearly the same error."""
    steps = [s for s in program.steps if is_elementary(s) and s.shape == values.shape]
    steps = [s for s in steps if s.op.kind is MAP or (s.op.kind is ROW and not s.op.gradient_of)]
    known = emulation.values(program, UNROUNDED) if steps else {}
    for step in steps[-4:]:
        x = np.broadcast_to(known[step.args[1 if step.op.gradient_of else 0]], values.shape)
        x = x - x.max(axis=-1, keepdims=True) if step.op.kind is ROW else x
        pull = faults.applied(program, _doubled(step)) - fine.centre
        error = (values - fine.store.round(fine.centre)) / pull
        counts = np.isfinite(error + x) & (np.abs(pull) > np.abs(fine.centre) / 4)
        error = error[counts][np.argsort(x[counts])]
        if error.size >= 200 and _follows_neighbours(error):
            return (
                f"the error is a function of the input of {program.label(step)}, and typically "
                f"{np.median(np.abs(error[error != 0])):.2g} of its result: "
                f"{APPROXIMATE}, or a wrong constant"
            )
    return None


def _doubled(step: Step) -> Change:
    return instead_of(step, lambda args: 2 * step.exact(args))


def _follows_neighbours(error: Array) -> bool:
    """A wrong scale or an error that is very large would be no approximation."""
    low, high = np.quantile(error, [0.01, 0.99])
    held = np.clip(error, low, high)
    return bool(0 < high - low < 0.5 and np.corrcoef(held[1:], held[:-1])[0, 1] > 0.4)


def guessed(trial: Trial, fine: Allowance) -> str | None:
    """For errors that are even over the whole result, and small: a fault that makes such errors."""
    program, unit = trial.program, np.where(fine.deviation > 0, fine.deviation, np.inf)
    noise = noise_before_store(trial.values, fine.centre, fine.store, unit)
    noise = np.minimum(noise, np.quantile(noise, 0.99))
    if noise.ndim > 1 and noise.shape[-1] >= 16:
        rows = np.sqrt(noise.mean(axis=-1))
        if rows.std() > 0.5 * rows.mean():
            return None
    last = [step for step in program.steps if is_inexact(step)][-1:]
    if any(step.op.errs.is_one_sum for step in last) and _is_like_an_accumulator(trial, last[0]):
        return "no known fault gives these very values, but a 16-bit accumulator errs by this much"
    curved = any(is_elementary(step) or step.op.errs.hidden_values for step in program.steps)
    if curved and 1 < math.sqrt(noise.mean()) < 2**11 and fine.store.bits > 16:
        return f"no known fault gives these very values, but {APPROXIMATE}, errs by this much"
    return None


def _is_like_an_accumulator(trial: Trial, step: Step) -> bool:
    store, length = trial.allowance.store, faults.length_of_sums(step)
    if length < 32 or store.bits > 16:
        return False
    changes = (faults.with_running_sums(store.dtype, block) for block in (length // 4, 1))
    results = (store.round(faults.applied(trial.program, change)) for change in changes)
    few, many = (Trial(trial.program, y, trial.allowance).whole for y in results)
    return few / 2 < trial.whole < many * 2
