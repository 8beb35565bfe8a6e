"""The verdict on one result: the tightest policy of precision that explains it, if any does.

A kernel is judged at the level of noise that it shows. First comes float32 arithmetic with one
store, then the far larger noise of rounding to 16 bits on the way, and last the caller's shortcuts.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from workbench.ir.dtypes import Array
from workbench.ir.formats import Format
from workbench.numerics.accuracy.ulp import same
from workbench.numerics.diagnosis import doubts
from workbench.numerics.diagnosis.bias import Bias, BiasTest
from workbench.numerics.diagnosis.habits import Fit, Habits
from workbench.numerics.error_model import constants as c
from workbench.numerics.error_model.controls import Controls
from workbench.numerics.error_model.envelope import Envelope, excess
from workbench.numerics.error_model.model import FLOAT32, MIXED, ErrorModel
from workbench.numerics.error_model.policy import Level, Policy
from workbench.numerics.error_model.ties import misplaced
from workbench.numerics.faults.catalogue import TRUNCATION
from workbench.numerics.formatting import number, percent
from workbench.numerics.replay import changes
from workbench.numerics.replay.program import Program


@dataclass
class Finding:
    fits: list[Fit]  # the nearest habit first
    wrong: Array  # the elements that rounding does not explain
    habit: str | None = None  # None for a bug
    bias: str | None = None
    fault: str = ""  # a bug that takes no fitting to name
    doubt: str = ""  # why the verdict is "inconclusive", if it is
    shortcuts: tuple[str, ...] = ()  # those that it takes to explain the result


class _Candidate(NamedTuple):
    envelope: Envelope
    policy: Policy
    habit: str
    doubt: str = ""


class Judge:
    def __init__(
        self, program: Program, exact: Array, store: Format, allow: tuple[str, ...] = ()
    ) -> None:
        self.program, self.exact, self.store = program, exact, store
        self.model = ErrorModel(program, exact, store)
        self.allow = self.model.possible(allow)
        self.controls = Controls(self.model)
        self.habits, self._bias = Habits(self.model), BiasTest(self.controls)

    @property
    def tightest(self) -> Envelope:
        return self.model.envelope(FLOAT32)

    @property
    def widest(self) -> Envelope:
        level = Level.MIXED if self.model.may_round else Level.FLOAT32
        return self.model.envelope(Policy(level, self.allow))

    @functools.cached_property
    def _drift(self) -> Array:
        """Equal terms all round one way, and equal statistics meet one instruction's error."""
        scale = c.EQUAL_ROWS * self.model.compute.eps / 2 * self.model.has_sums
        return np.hypot(self.model.running_sums(), scale * self.exact)

    def examine(self, values: Array, usual: str) -> Finding:
        """`usual` is the habit to name where several fit."""
        fits = self.habits.fits(values, usual)
        best, none = fits[0], np.zeros(values.shape, bool)
        if cut := self._truncated(values):
            return Finding([cut, *fits], ~cut.held, bias=TRUNCATION)
        if (lost := self.lost(values)).any():  # an overflow on the way is never sound
            return self._bug(values, fits, lost)
        if self.model.has_choices and (wrong := misplaced(self.program, values)).any():
            return Finding(fits, wrong)
        if not self.model.has_sums and best.held.all() and not self.habits.overflows(best.habit):
            zeros_pass = self.habits.fit(best.habit, np.zeros(values.shape)).held.all()
            return Finding(fits, none, best.habit.name, doubt=self._of_zeros() * bool(zeros_pass))
        doubtful = None
        for envelope, policy, habit, doubt in self._candidates(values, best):
            if not envelope.admits(values):
                continue
            bias = self._unsound_bias(values, envelope, policy)
            if bias and bias.is_certain:
                continue
            if policy == MIXED and self._bias.follows_a_fault(values, envelope):
                continue
            if bias:
                is_shared = policy.level and self.controls.shares_a_rounding
                doubt = (doubts.SHARED_ROUNDING if is_shared else doubts.FEW_ROWS).format(bias.text)
            doubt = doubt or self._doubt(values, envelope, policy)
            found = Finding(fits, none, habit, doubt=doubt, shortcuts=policy.allow)
            if not bias:
                return found
            doubtful = doubtful or found
        return doubtful or self._bug(values, fits, lost)

    def _candidates(self, values: Array, best: Fit) -> Iterator[_Candidate]:
        """From the tightest to the widest, each with the habit that it stands for."""
        model, is_near = self.model, best.share >= c.NEARLY_ALL
        name = best.habit.name if is_near and best.habit.name != "kernel" else "mixed"
        widest = _Candidate(self.tightest.around(values), FLOAT32, "kernel")
        yield widest
        if model.may_round and not model.has_sums and model.variants:  # one constant, and no more
            yield _Candidate(self.tightest.around(values, model.variants), FLOAT32, "mixed")
        may_round = model.may_round and not self.habits.departs_too_rarely(best, values, self._bias)
        if may_round:
            widest = _Candidate(model.envelope(MIXED).around(values, model.variants), MIXED, name)
            yield widest
            if is_near and best.habit.rounded and not self.habits.overflows(best.habit):
                yield widest._replace(envelope=replace(widest.envelope, centre=best.centre))
        if ties := self.tightest.ties:
            widest = widest._replace(envelope=model.with_winners(widest.envelope, values, ties))
            yield widest
        if widest.envelope.outliers(values, c.RUNNING_SUM_REACH).mean() < 0.01:
            yield widest._replace(envelope=widest.envelope.widened_by(self._drift))
        for allow in dict.fromkeys(filter(None, [*((x,) for x in self.allow), self.allow])):
            policy = Policy(widest.policy.level, allow)
            shifts = model.variants if may_round else ()
            yield _Candidate(model.envelope(policy).around(values, shifts), policy, "mixed")
        yield from self._last_resorts(values, widest)

    def _last_resorts(self, values: Array, widest: _Candidate) -> Iterator[_Candidate]:
        """For inputs on which the envelope is too simple a model of rounding."""
        envelope, policy = widest.envelope, widest.policy
        if policy == MIXED and (moved := self.controls.centred(envelope, values)):
            yield widest._replace(envelope=moved)
        if wider := self.controls.with_strays(envelope, policy, values):
            yield widest._replace(envelope=wider, doubt=doubts.JUMPS)
        if policy == FLOAT32 and self.model.has_sums and not envelope.far_out(values).any():
            wider = replace(envelope, deviation=c.EDGE * envelope.deviation)
            if envelope.admits_zeros or not wider.admits_zeros:
                yield widest._replace(envelope=wider, doubt=doubts.LIKE_TERMS)

    def _unsound_bias(self, values: Array, envelope: Envelope, policy: Policy) -> Bias | None:
        bias = self._bias.find(values, envelope, policy.level is Level.MIXED)
        # A rounding that is as large as the result is a bias.
        if bias is None or envelope.admits_zeros:
            return None
        if policy.level is Level.FLOAT32:  # where no statistic is rounded much
            return bias if bias.is_certain or bias.is_among_all_rows else None
        return bias._replace(is_certain=False) if self.controls.shares_a_rounding else bias

    def _doubt(self, values: Array, envelope: Envelope, policy: Policy) -> str:
        if envelope.admits_zeros:
            return self._of_zeros()
        counts = np.isfinite(values + envelope.centre) & ~self.model.is_loose
        # A centre may be what eager code gives, or the other outcome of a tie.
        wanted = envelope.centre if self.model.has_choices else self.exact
        gaps = excess(values, wanted, self.store) if policy == FLOAT32 else values - wanted
        error, size = (np.linalg.norm(x[counts]) for x in (gaps, wanted))
        share = float(error / (size or np.inf))
        # An error of √u leaves half of the digits that the narrowest format has.
        if share > math.sqrt(self.model.coarsest.eps / 2):
            return (doubts.CANCELLED if policy == FLOAT32 else doubts.WIPED_OUT).format(
                f"{percent(share)} of" if share < 2 else f"{number(share)} times"
            )
        is_mixed = policy.level is not Level.FLOAT32 and not policy.allow
        return doubts.AT_THE_EDGE if is_mixed and envelope.barely_admits(values) else ""

    def _of_zeros(self) -> str:
        return (
            doubts.ZEROS_PASS
            if self.store.round(self.exact).any()
            else doubts.ALL_ZERO.format(self.store.name)
        )

    def _truncated(self, values: Array) -> Fit | None:
        # A tensor core truncates its float32 result, and is no bug.
        has_products = any(map(changes.multiplies_matrices, self.program.steps))
        is_excused = self.store.bits > 16 and has_products and (self.model.may_round or self.allow)
        if is_excused or not (cut := self.habits.truncated(values)):
            return None
        # One rounded value that most elements share can also put them all just below their truth.
        truncated = same(values, self.store.round(cut.centre, "toward_zero")).sum()
        rivals = (self.store.round(self.exact + each) for each in self.controls.roundings)
        return None if any(same(values, x).sum() >= truncated for x in rivals) else cut

    def lost(self, values: Array) -> Array:
        """NaN or infinite, where the true result is finite and fits with a little to spare."""
        fits = np.isfinite(self.store.round(self.exact * (1 + 4 * self.store.eps)))
        return np.asarray(~np.isfinite(values) & fits)

    def _bug(self, values: Array, fits: list[Fit], lost: Array) -> Finding:
        """The plainest view of it: the elements that are far out, or else all that depart."""
        widest, held = self.widest.around(values), fits[0].held
        wrong = lost | widest.far_out(values)
        if wrong.mean() > 0.5 or not wrong.any() or not self.model.has_sums:
            wrong |= ~held if fits[0].share > 0.5 else False
        if not wrong.any():
            wrong = ~held if not held.all() else widest.outliers(values, 1)
        if not wrong.any():
            wrong = ~same(values, self.store.round(self.exact))
        bias = self._bias.find(values, widest)
        return Finding(fits, wrong, bias=bias.text if bias and bias.is_certain else None)

    def shortcut_for(self, values: Array, others: tuple[str, ...]) -> str:
        """The one of these whose noise the result has: no more than it, and not far less."""
        for name in self.model.possible(others):
            level = Level.MIXED if self.model.may_round else Level.FLOAT32
            envelope = self.model.envelope(Policy(level, (*self.allow, name))).around(values)
            if envelope.admits(values) and envelope.normalised_rms(values) > c.LEAST_SHOWN:
                return name
        return ""
