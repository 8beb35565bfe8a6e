"""The one model of error. `diagnose` tests a result against it, and `tolerance` draws over it."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from workbench.ir import dtypes, formats
from workbench.ir.dtypes import Array
from workbench.ir.formats import Format
from workbench.ir.graph import Step
from workbench.numerics.error_model import constants as c
from workbench.numerics.error_model.envelope import Envelope
from workbench.numerics.error_model.monte_carlo import Choices, Draws, Orthogonal, Replays, Signs
from workbench.numerics.error_model.noise import Noise, can_take
from workbench.numerics.error_model.policy import Level, Policy, Precision
from workbench.numerics.error_model.ties import Ties, find_ties, reach_of_winners
from workbench.numerics.replay import changes
from workbench.numerics.replay.changes import Change
from workbench.numerics.replay.program import Program, Read, as_given
from workbench.numerics.replay.steps import (
    chooses,
    is_inexact,
    rounded_to,
    rows_of,
)

T = TypeVar("T")

FLOAT32, MIXED = Policy(Level.FLOAT32), Policy(Level.MIXED)


class ErrorModel:
    """What sound kernels that store in `store` make of a program, whose result is `exact`."""

    def __init__(
        self, program: Program, exact: Array, store: Format, read: Read = as_given
    ) -> None:
        self.program, self.exact, self.store, self.read = program, exact, store, read
        self.precision = Precision(program, store)
        self.compute = formats.get(dtypes.compute_dtype(program.output.dtype))
        self.has_choices = any(map(chooses, program.steps))
        self.has_sums = not program.is_elementwise or self.has_choices
        self.is_gradient = any(step.op.gradient_of for step in program.steps)
        self.is_loose: Array = np.zeros((), bool)  # where ties have left the bounds wide
        self.skipped: dict[str, None] = {}  # what a budget has cut short, in words
        self.envelope = functools.cache(self._envelope)
        self.measured = functools.cache(self._measured)

    def skip(self, what: str) -> None:
        self.skipped[what] = None

    def affordable(self, most: int) -> int:
        """How many replays there is time for."""
        return min(c.REPLAY_BUDGET // max(self.program.cost, 1), most)

    def afforded(self, wanted: list[T], what: str, most: int = c.MOST_SEARCHED) -> list[T]:
        """As many as there is time for, at one replay each."""
        if (count := self.affordable(most)) < len(wanted):
            self.skip(f"Only {count} of {len(wanted)} {what} were tried.")
        return wanted[:count]

    def replays(self, policy: Policy) -> Replays:
        return Replays(self.program, self.precision, policy, self.read)

    def possible(self, shortcuts: Sequence[str]) -> tuple[str, ...]:
        """Those that some operator could take."""
        steps = list(filter(is_inexact, self.program.steps))
        return tuple(x for x in shortcuts if any(can_take(s, x, self.precision) for s in steps))

    @property
    def may_round(self) -> bool:
        """A kernel has more to choose from than the order of its float32 arithmetic."""
        steps = self.program.steps
        is_quantised = any(step.op.errs.rounds_to for step in steps)
        is_quantised |= any(leaf.is_widened for leaf in self.program.leaves)
        has_products = any(map(changes.multiplies_matrices, steps))
        return bool(
            self.precision.narrow or is_quantised or (has_products and self.store.bits <= 16)
        )

    @property
    def coarsest(self) -> Format:
        """Of the formats that a kernel may round to. With shortcuts, that is tf32 at least."""
        used = [self.store, self.precision.narrow, *map(rounded_to, self.program.steps)]
        return max(filter(None, [*used, formats.tf32]), key=lambda each: each.eps)

    @property
    def rounds_when_fused(self) -> bool:
        """Even a fused kernel has more noise than that of float32."""
        steps = self.program.steps
        is_cast = any(self.precision.of_result(step, Level.FUSED) for step in steps)
        return is_cast or any(step.factors or step.op.errs.rounds_to for step in steps)

    def _envelope(self, policy: Policy) -> Envelope:
        if policy.allow:
            own = self.measured(Policy(Level.FLOAT32, policy.allow))
            envelope = self.envelope(Policy(policy.level)).widened_by(self._rearranged(own))
            if "narrow_sums" in policy.allow:  # a long sum of small terms stops growing
                narrow = (self.precision.narrow or self.store).dtype
                envelope = envelope.widened_by(self.running_sums(narrow))
            return replace(envelope, scatter=max(envelope.scatter, own.scatter))
        own = self.measured(policy)
        if policy.level is Level.FLOAT32:
            return self._in_float32(own)
        least = self.envelope(FLOAT32)
        deviation = np.fmax(self._rearranged(own), least.deviation)
        own = replace(own, deviation=deviation, steady=least.steady, least=least.deviation)
        has_products = any(map(changes.is_sum_of_terms, self.program.steps))
        return own.widened_by(self.shift(self._on_tensor_cores)) if has_products else own

    def _rearranged(self, measured: Envelope) -> Array:
        """A backward pass may use an identity in which a small result comes from ordinary terms.

        Linear attention's kernels get the gradient of the decay so, as a sum of q dq - k dk.
        """
        deviation = measured.deviation
        if not (self.is_gradient and self.has_sums and deviation.ndim):
            return deviation
        least = c.REARRANGED * np.median(deviation, axis=-1, keepdims=True)
        is_zero = np.abs(self.exact) < 2.0**-40 * np.median(np.abs(self.exact))
        if 0 < is_zero.mean() <= c.FEW_ZEROS:  # many are a mask's doing, which is exact
            least = np.where(is_zero, np.median(deviation), least)
        return np.fmax(deviation, np.where(least < np.inf, least, 0))

    def _in_float32(self, measured: Envelope) -> Envelope:
        terms = [step.terms for step in self.program.steps if is_inexact(step)]
        # The wandering of a long sum goes both ways. What may be steady is a few roundings.
        deviation = self._rearranged(measured)
        steady = c.STEADY * deviation / c.drift(max(terms, default=1))
        if terms and self.has_sums:
            size = np.where(np.isfinite(self.exact), np.abs(self.exact), 0)
            if self.is_gradient:
                usual = _root_mean_square(size.ravel())
                size = np.where(size == 0, c.RESIDUE / c.RESULT * usual, size)
            least = c.RESULT * self.compute.eps / 2 * size
            deviation, steady = np.fmax(deviation, least), np.fmax(steady, 2 * least)
        return replace(measured, deviation=deviation, steady=steady)

    def _measured(self, policy: Policy) -> Envelope:
        """The scatter of the replays alone."""
        replays = self.replays(policy)
        if not self.has_sums and policy == FLOAT32 and len(replays.sources) < c.REPLAYS:
            return self._without_draws(replays)
        usual, count = self._usual(replays), max(self.affordable(c.REPLAYS), c.FEWEST_REPLAYS)
        gaps = self._gaps(replays, [Draws(seed) for seed in range(count)], usual)
        deviation, has_jumps = _root_mean_square(gaps), False
        if count < c.REPLAYS // 2:  # so few say little about any one element
            self.skip(f"The noise was estimated from only {count} replays, so its bounds are wide.")
            deviation = np.fmax(deviation, _root_mean_square(deviation[np.isfinite(deviation)]))
        else:
            deviation, has_jumps = self._with_jumps(replays, usual, deviation)
        counts = (deviation > 0) & np.isfinite(deviation)
        gaps /= deviation
        gaps[:, ~counts] = 0
        means = [np.vdot(x, x) / max(counts.sum(), 1) for x in gaps]
        # All that attention gives for one query comes from the same few rounded scores.
        curved = [x for x in self.program.steps if x.factors and not x.op.kind.is_multilinear]
        scatter = float(np.std(means)) + max((1 / rows_of(x) for x in curved), default=0)
        envelope = Envelope(self.store, self.exact, np.asarray(deviation), scatter, has_jumps)
        return self._with_ties(envelope, replays, usual) if usual else envelope

    def _usual(self, replays: Replays) -> Choices:
        """The outcome of each discrete choice, with no noise."""
        usual: Choices = {}
        if self.has_choices:
            replays.run(None, usual)
        return usual

    def gaps(self, policy: Policy, draws: Sequence[Draws]) -> Array:
        """The errors of further replays."""
        replays = self.replays(policy)
        return self._gaps(replays, draws, self._usual(replays))

    def _gaps(self, replays: Replays, draws: Sequence[Draws], *how: Any) -> Array:
        """The error of each replay. Where noise alone gives NaN, anything goes."""
        gaps = np.empty((len(draws), *self.exact.shape))
        for k, each in enumerate(draws):
            np.subtract(replays.run(each, *how), self.exact, out=gaps[k, ...])
        if not np.isfinite(gaps).all():
            gaps = np.where(np.isfinite(self.exact), np.where(np.isnan(gaps), np.inf, gaps), 0)
        return gaps

    def _without_draws(self, replays: Replays) -> Envelope:
        count = 1 << len(replays.sources).bit_length()
        gaps = np.abs(self._gaps(replays, [Orthogonal(k, c.SIGNED_STRESS) for k in range(count)]))
        deviation = _root_mean_square(gaps) / c.SIGNED_STRESS
        jumps = gaps.max(axis=0) / (c.LIMIT / 1.5)
        return Envelope(self.store, self.exact, np.asarray(np.fmax(deviation, jumps)), 0.0)

    def _with_jumps(self, replays: Replays, usual: Choices, deviation: Array) -> tuple[Array, bool]:
        """Opposite noises have opposite effects, unless one crosses a kink or a step."""
        for seed in range(c.MOST_STRESS_PAIRS):
            up, down = self._gaps(replays, [Signs(seed, c.STRESS), Signs(seed, -c.STRESS)], usual)
            jump = np.abs(up + down) / (c.QUIET_LIMIT - 1)
            has_jumps = (jump > 2 * deviation).any()
            smooth = np.fmax(np.abs(up), np.abs(down)) / (3 * c.STRESS)
            deviation = np.fmax(deviation, np.fmax(jump, smooth))
            if not seed and not has_jumps:
                return deviation, False
        return deviation, True

    def _with_ties(self, envelope: Envelope, replays: Replays, usual: Choices) -> Envelope:
        finite = np.isfinite(self.exact + envelope.deviation)
        size, noise = (_root_mean_square(x[finite]) for x in (self.exact, envelope.deviation))
        count = max(self.affordable(c.TIE_REPLAYS) // 2 * 2, 4)
        ties = find_ties(replays, usual, self.exact, 2.0**-40 * size, count)
        if ties is None:
            return envelope
        # Another outcome has noise of its own, in about the same proportion.
        own = 2 * noise / (size or 1) * (np.abs(ties.other) + size)
        added = np.where(ties.other != self.exact, np.fmax(own, self._noted(ties.reach)), 0)
        return replace(envelope.widened_by(added, is_biased=False), ties=ties)

    def with_winners(self, envelope: Envelope, values: Array, ties: Ties) -> Envelope:
        """Widened at the outliers that another winner of a tie would explain."""
        known = [self.exact, ties.other]
        reach = reach_of_winners(self.replays(FLOAT32), known, envelope.far_out(values))
        return envelope.widened_by(self._noted(reach), is_biased=False)

    def _noted(self, reach: Array) -> Array:
        if reach.any():
            self.is_loose = self.is_loose | (reach > 0)
            self.skip("The elements that follow from ties of many outcomes have wide bounds.")
        return reach

    def shift(self, change: Change) -> Array:
        return np.asarray(changes.applied(self.program, change, self.read) - self.exact)

    def _on_tensor_cores(self, step: Step, args: list[Array]) -> Array:
        y = step.exact(args)
        loss = Noise(step, args, y, self.precision).tensor_core_loss() if step.factors else None
        return y if loss is None else y - np.sign(y) * loss

    def running_sums(self, dtype: dtypes.DType | None = None) -> Array:
        """Many equal terms, added one at a time, all round the same way. By default in float32."""
        steps = list(filter(changes.has_sums, self.program.steps))
        if not steps:
            return np.zeros(())
        each = [(s.terms, s.op.kind.cost_of_term(s.site)) for s in steps if s.factors]
        if sum(terms * (cost + c.CALL_COST) for terms, cost in each if cost) > c.RUNNING_SUM_BUDGET:
            self.skip("The sums were too long to replay term by term, as a plain loop adds them.")
            return np.zeros(())
        widest = max((dtypes.compute_dtype(step.dtype) for step in steps), key=lambda x: x.itemsize)
        return self.shift(changes.with_running_sums(widest if dtype is None else dtype))

    @functools.cached_property
    def options(self) -> list[Change]:
        """The changes that a sound kernel has either wholly or not at all.

        NumPy and jax round a number to 16 bits, and a cast to float8 may be left out.
        """
        found: list[Change | None] = []
        for step in self.program.steps:
            if step.op.errs.rounds_to and step not in self.precision.last:
                found.append(changes.instead_of(step, lambda args: args[0]))
            elif is_inexact(step) and (narrow := self.precision.formats.get(step)):
                found.append(changes.with_narrow_numbers(step, narrow))
                found += changes.with_narrow_constants(step, narrow)
        wanted = [*filter(None, found)]
        return self.afforded(wanted, "constants in 16 bits", len(wanted))

    @functools.cached_property
    def variants(self) -> list[Array]:
        """What each of the options does to the result."""
        return list(map(self.shift, self.options))

    def costliest(self) -> str:
        """The rounding to 16 bits that would move the result most."""
        replays = self.replays(MIXED)
        steps = list(replays.sources)[-c.MOST_SEARCHED :]

        def cost(step: Step) -> float:
            gap = self._gaps(replays, [Signs(0)], None, step)
            return float(_root_mean_square(gap[np.isfinite(gap)]))

        worst = max(steps, key=cost) if len(steps) > 1 else next(iter(steps), None)
        if worst is None:
            return ""
        inner = worst.op.errs.inner_name
        return f"{inner} inside " * bool(inner) + self.program.label(worst)


def _root_mean_square(x: Sequence[Array] | Array) -> Array:
    """Along the first axis. The squares themselves might not fit even in float64."""
    x = np.asarray(x)
    plain = np.sqrt(np.einsum("i...,i...", x, x) / max(len(x), 1))
    is_unsafe = ~((plain > 1e-140) & (plain < np.inf))
    if not is_unsafe.any():
        return np.asarray(plain)
    plain, some = np.array(plain), x[:, is_unsafe]
    largest = np.max(np.abs(some), axis=0, initial=0)
    scale = np.where((largest > 0) & np.isfinite(largest), largest, 1)
    plain[is_unsafe] = scale * np.sqrt(np.square(some / scale).sum(axis=0) / max(len(x), 1))
    return plain
