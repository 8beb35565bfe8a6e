"""Controls: sound kernels that the envelope was not measured on.

The tests assume that errors are small, smooth and without pattern. On some inputs rounding is none
of these. A test that a control fails just as badly is then no evidence against a kernel.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from functools import partial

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


class Controls:
    def __init__(self, model: ErrorModel) -> None:
        self.model, self.program, self.precision = model, model.program, model.precision
        self._steps = list(filter(is_inexact, self.program.steps))[-c.MOST_SEARCHED :]

    def inner_changes(self, new: Callable[[Format, Array], Array]) -> Iterator[Change]:
        """Each value inside an operator that may be rounded changes in turn, given its format."""
        for step in self._steps:
            if (narrow := self.precision.of_inside(step)) and not is_simple(step):
                yield from changes.with_each_value(step, partial(new, narrow))

    @functools.cached_property
    def rounders(self) -> list[Change]:
        """Each of these rounds one value to 16 bits, or all of one textbook form."""
        formats = {step: self.precision.of_result(step, Level.MIXED) for step in self._steps}
        results = [
            changes.with_result(step, partial(_rounded, x)) for step, x in formats.items() if x
        ]
        every = itertools.chain(results, self.inner_changes(_rounded))
        return list(itertools.islice(every, self.model.affordable(c.MOST_ROUNDINGS)))

    @functools.cached_property
    def roundings(self) -> list[Array]:
        """What each of the rounders does to the result."""
        return list(map(self.model.shift, self.rounders))

    def centred(self, envelope: Envelope, values: Array) -> Envelope | None:
        """Centred on the roundings that the values plainly have, if there are any."""
        if envelope.normalised_rms(values) > c.CONTROL_REACH:
            return None
        moved = envelope.around(values, self.roundings, c.ROUNDING_LEAVES)
        return None if moved.centre is envelope.centre else moved

    def with_strays(self, envelope: Envelope, policy: Policy, values: Array) -> Envelope | None:
        """Widened at the outliers, if controls have about as many that are about as large.

        That happens where rounding makes rare jumps, as when it ties the scores of a softmax.
        """
        model, outlying = self.model, envelope.far_out(values)
        if not (model.measured(policy).has_jumps and outlying.any()):
            return None
        strengths = itertools.cycle(c.CONTROL_STRENGTHS)
        draws = [Draws(c.REPLAYS + k, next(strengths)) for k in range(model.affordable(c.CONTROLS))]
        gaps = [x / each.strength for each, x in zip(draws, model.gaps(policy, draws), strict=True)]
        sizes = np.abs([*gaps, *self.roundings] if policy.level else gaps)
        strays = [x[envelope.outliers(envelope.centre + x, c.QUIET_LIMIT)] for x in sizes]
        ours = np.where(outlying, np.abs(values - envelope.centre), 0)
        most = max((x.size for x in strays), default=0)
        largest = max((x.max(initial=0) for x in strays), default=0)
        if outlying.sum() > c.STRAY_COUNT * most or ours.max() > c.STRAY_SIZE * largest:
            return None
        return envelope.widened_by(np.fmax(ours, sizes.max(axis=0) / 2), is_biased=False)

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


def _rounded(narrow: Format, x: Array) -> Array:
    """A sound kernel does not round what would overflow."""
    return np.where(np.abs(x) <= narrow.max, narrow.round(x), x)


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
