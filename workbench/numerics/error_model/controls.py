"""Controls: sound kernels that the envelope was not measured on.

The tests assume that errors are small, smooth and without pattern. On some inputs rounding is none
of these. A test that a control fails just as badly is then no evidence against a kernel.
"""

import functools
import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench.ir.dtypes import FLOATS, Array
from workbench.ir.formats import Format
from workbench.ir.graph import Step
from workbench.ir.value import Value
from workbench.numerics.error_model import constants as c
from workbench.numerics.error_model.envelope import Envelope
from workbench.numerics.error_model.model import ErrorModel
from workbench.numerics.error_model.monte_carlo import Draws
from workbench.numerics.error_model.policy import Level, Policy
from workbench.numerics.replay import changes
from workbench.numerics.replay.changes import Change
from workbench.numerics.replay.steps import is_inexact, is_simple


class Control(NamedTuple):
    change: Change
    rounds_many: bool = False  # or else just one value


class Controls:
    def __init__(self, model: ErrorModel) -> None:
        self.model, self.program, self.precision = model, model.program, model.precision
        self._steps = list(filter(is_inexact, self.program.steps))[-c.MOST_SEARCHED :]

    def inner_changes(self, new: Callable[[Format, Array], Array]) -> Iterator[Change]:
        """Each value inside an operator that may be rounded changes in turn, given its format."""
        for step in self._steps:
            if narrow := self._inner_format(step):
                yield from changes.with_each_value(step, partial(new, narrow))

    def _inner_format(self, step: Step) -> Format | None:
        return None if is_simple(step) else self.precision.of_inside(step)

    @functools.cached_property
    def kernels(self) -> list[Control]:
        formats = {step: self.precision.of_result(step, Level.MIXED) for step in self._steps}
        results = [changes.with_result(x, partial(_rounded, y)) for x, y in formats.items() if y]
        every = itertools.chain(
            map(Control, results),
            (Control(partial(self._at_random, k), True) for k in range(len(c.CONTROL_RATES))),
            map(Control, self.inner_changes(_rounded)),
        )
        return list(itertools.islice(every, self.model.affordable(c.MOST_ROUNDINGS)))

    def _at_random(self, seed: int, step: Step, args: list[Array]) -> Array | None:
        """The step in a kernel that rounds some of the results, and of the values inside."""
        if step not in self._steps:
            return None
        of_results, of_inner = c.CONTROL_RATES[seed]
        dice, inner = random.Random(f"{seed} {self._steps.index(step)}"), self._inner_format(step)
        chosen = functools.cache(lambda key: inner if dice.random() < of_inner else None)
        if inner and of_inner:
            y = changes.by_steps(step, args, lambda key, x: _rounded(chosen(key), x))
        else:
            y = step.exact(args)
        own = self.precision.of_result(step, Level.MIXED)
        return _rounded(own if dice.random() < of_results else None, y)

    @functools.cached_property
    def roundings(self) -> list[Array]:
        """The error of each of the kernels."""
        return [self.model.shift(each.change) for each in self.kernels]

    def centred(self, envelope: Envelope, values: Array) -> Envelope | None:
        """Centred on the control whose errors the values plainly have, if there is one."""
        if envelope.normalised_rms(values) > c.CONTROL_REACH:
            return None
        centres = [envelope.centre + np.nan_to_num(x, posinf=0, neginf=0) for x in self.roundings]
        own, *misfits = envelope.misfits(values, [envelope.centre, *centres])
        if min(misfits, default=own) >= c.ROUNDING_LEAVES * own:
            return None
        return replace(envelope, centre=centres[int(np.argmin(misfits))])

    def with_strays(self, envelope: Envelope, policy: Policy, values: Array) -> Envelope | None:
        """Widened by the controls' own outliers, if there are any.

        Rounding makes rare jumps on some inputs, as when it ties the scores of a softmax. Where
        replays meet those at random, a kernel may have as many in other places.
        """
        if not envelope.far_out(values).any():
            return None
        replays = self._replays(policy)
        is_near = envelope.normalised_rms(values) <= c.CONTROL_REACH or envelope.admits_zeros
        errors = replays + self.roundings if policy.level and (replays or is_near) else replays
        strays = [abs(x[envelope.outliers(envelope.centre + x, c.LIMIT)]) for x in errors]
        if not any(each.size for each in strays):
            return None
        wider = envelope.widened_by(
            functools.reduce(np.maximum, map(abs, errors)) / 2, is_biased=False
        )
        return _with_more_like(strays[: len(replays)], wider, values)

    def _replays(self, policy: Policy) -> list[Array]:
        """The errors of further replays, if there are jumps. Stronger noise finds more of them."""
        model = self.model
        count = model.affordable(c.CONTROLS) if model.measured(policy).has_jumps else 0
        strengths = itertools.islice(itertools.cycle(c.STRENGTHS), count)
        draws = [Draws(c.REPLAYS + k, each) for k, each in enumerate(strengths)]
        return [x / each.strength for x, each in zip(model.gaps(policy, draws), draws, strict=True)]

    @functools.cached_property
    def shares_a_rounding(self) -> bool:
        """Some value on the way is nearly the same everywhere, so that rounding it is a bias."""
        narrow, found = self.precision.narrow, []
        if narrow is None:
            return False
        # With no sums to average it out, the sawtooth of a few spacings is a bias too.
        width = narrow.eps * (1 / 2 if self.model.has_sums else 2)

        def inside(value: Value, operands: list[Array], result: Array) -> Array:
            if value.primitive.rounds and value.dtype in FLOATS:
                found.append(_is_uniform(result, narrow, width))
            return result

        def watch(step: Step, args: list[Array]) -> Array:
            y = step.exact(args)
            if step.dtype in FLOATS and not step.only_moves and step is not self.program.output:
                found.append(_is_uniform(y, narrow, width))
            if is_inexact(step) and not is_simple(step):
                step.by_formula(args, inside)
            return y

        self.program.run(watch)
        return any(found)


def _with_more_like(strays: list[Array], envelope: Envelope, values: Array) -> Envelope:
    """Widened at the values' outliers, if those are about as few and as small as some replay's."""
    most = max((each.size for each in strays), default=0)
    if envelope.far_out(values).sum() > c.STRAY_COUNT * most:
        return envelope
    largest = max((each.max(initial=0) for each in strays), default=0)
    gaps = np.abs(values - envelope.centre)
    is_like = envelope.outliers(values, c.QUIET_LIMIT) & (gaps <= c.STRAY_SIZE * largest)
    return envelope.widened_by(np.where(is_like, gaps, 0), is_biased=False)


def _rounded(narrow: Format | None, x: Array) -> Array:
    """A sound kernel does not round what would overflow."""
    return np.where(np.abs(x) <= narrow.max, narrow.round(x), x) if narrow else x


def _is_uniform(x: Array, narrow: Format, width: float) -> bool:
    """Most need rounding; and half lie within this relative width, or they repeat a few values."""
    sizes = np.abs(np.ravel(x)[:: max(1, x.size // 4093) | 1]).astype(float)
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if not sizes.size or (narrow.round(sizes) != sizes).mean() <= 0.5:
        return False
    low, high = np.quantile(sizes, [0.25, 0.75])
    shares = np.unique(sizes, return_counts=True)[1] / sizes.size
    distinct = 1 / (shares @ shares)
    return bool(high < low * (1 + width) or distinct < min(c.FEW_ROWS, sizes.size / 4))
