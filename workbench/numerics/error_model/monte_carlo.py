"""Monte Carlo arithmetic (Parker, 1997): replays of a program that each round in their own way.

Unlike a worst-case bound, this noise averages out in a long sum and cancels where the values do.
Like real rounding, it is a function of the value: equal values err alike, so that their errors add
up, and values within one spacing of each other err nearly alike.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from workbench.ir import formats
from workbench.ir.dtypes import FLOATS, Array
from workbench.ir.formats import Format
from workbench.ir.graph import Node, Step
from workbench.numerics.error_model import constants as c
from workbench.numerics.error_model.noise import Noise, can_take, narrows
from workbench.numerics.error_model.policy import Level, Policy, Precision, is_rescaled
from workbench.numerics.replay import changes
from workbench.numerics.replay.program import Program, Read, as_given
from workbench.numerics.replay.steps import chooses, is_inexact, is_simple

Piece = tuple[Step, int]  # a large step is taken in pieces, which are counted
Choices = dict[Piece, Array]

_ROOT_12 = math.sqrt(12)  # the width of uniform noise whose deviation is 1


@functools.lru_cache(maxsize=1 << 12)
def _keys(seed: int, source: int, use: int) -> Array:
    """Two numbers from 0 to 1. Making a generator takes longer than a small step does."""
    return np.random.default_rng([seed, source, use]).random(2)


class Draws:
    """The noise of one ordinary replay. Each step draws its own keys."""

    def __init__(self, seed: int, strength: float = 1.0, favoured: Array | None = None) -> None:
        self.seed, self.strength = seed, strength
        self.favoured = favoured  # these places win their ties, or with a negative strength lose

    def unit(self, source: int, x: Array, use: int = 0) -> Array:
        """Noise of deviation 1 that depends on the value alone, by the hash of SplitMix64."""
        key = np.uint64(_keys(self.seed, source, use)[0] * 2.0**64)
        bits = np.atleast_1d(x).view(np.uint64) ^ key
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0xBF58476D1CE4E5B9)
        bits ^= bits >> np.uint64(27)
        bits *= np.uint64(0x94D049BB133111EB)
        return np.asarray(bits.view(np.int64) * (_ROOT_12 / 2.0**64)).reshape(x.shape)

    def rounding(self, source: int, steps: Array, use: int = 0) -> Array:
        """The error, from -1/2 to 1/2, of rounding to a grid that is stretched and shifted."""
        stretch, shift = _keys(self.seed, source, use)
        moved = steps * (1 + stretch) + shift
        return np.asarray(np.rint(moved) - moved)


class Signs(Draws):
    """Noise of full size, with a random sign. The opposite strength gives just the opposite."""

    def unit(self, source: int, x: Array, use: int = 0) -> Array:
        random = np.random.default_rng([self.seed, source, use])
        return np.asarray(random.integers(2, size=x.shape, dtype=np.int8) * 2 - 1)

    def rounding(self, source: int, steps: Array, use: int = 0) -> Array:
        return self.unit(source, steps, use + 3) / _ROOT_12


class Orthogonal(Signs):
    """The signs of a row of Hadamard's matrix, for a program with no sums.

    Over 2ⁿ such replays, the cross terms of up to 2ⁿ - 1 sources cancel exactly.
    """

    def unit(self, source: int, x: Array, use: int = 0) -> Array:
        return np.array((-1) ** (self.seed & (source + 1)).bit_count())


class Replays:
    """A program under one policy of precision."""

    def __init__(
        self, program: Program, precision: Precision, policy: Policy, read: Read = as_given
    ) -> None:
        self.program, self.precision, self.policy, self.read = program, precision, policy, read
        self.sources = {step: k for k, step in enumerate(filter(self._is_source, program.steps))}
        self.noisy: set[Node] = set()
        for step in program.steps:
            if step in self.sources or chooses(step) or self.noisy.intersection(step.args):
                self.noisy.add(step)
        # What is the same in every replay is kept while there is room.
        self.free_bytes = c.MOST_KEPT_BYTES
        self._results: dict[Piece, Array] = {}
        self._deviations: dict[Piece, Array] = {}

    def _is_source(self, step: Step) -> bool:
        level = self.policy.level
        is_rounded = self.precision.of_result(step, level) or self._is_rescaled(step)
        return bool(is_inexact(step) or narrows(step) or is_rounded)

    def _is_rescaled(self, step: Step) -> bool:
        is_open = self.policy.level >= Level.FUSED and step not in self.precision.last
        return is_open and is_rescaled(step)

    def _kept(self, store: dict[Piece, Array], key: Piece, compute: Callable[[], Array]) -> Array:
        if key not in store and (x := compute()).nbytes > self.free_bytes:
            return x
        if key not in store:
            store[key], self.free_bytes = x, self.free_bytes - x.nbytes
        return store[key]

    def run(
        self, draws: Draws | None, choices: Choices | None = None, only: Step | None = None
    ) -> Array:
        """The result just before its store, with noise in every step or in `only` one.

        A choice that is in `choices` is taken from there. Any other is made now, and put there.
        """
        return self.program.run(self.runner(draws, choices, only), self.read)

    def runner(
        self, draws: Draws | None, choices: Choices | None = None, only: Step | None = None
    ) -> Callable[[Step, list[Array]], Array]:
        pieces: dict[Step, Iterator[int]] = defaultdict(itertools.count)

        def run(step: Step, args: list[Array]) -> Array:
            key = step, next(pieces[step])
            if choices is not None and chooses(step):
                if key not in choices:
                    choices[key] = step.exact(_with_ties_broken(args, draws))
                return choices[key]
            if draws is None or step not in self.sources or only not in (None, step):
                return step.exact(args)
            return self._noisy(key, args, draws)

        return run

    def _noisy(self, key: Piece, args: list[Array], draws: Draws) -> Array:
        step, source = key[0], self.sources[key[0]]
        if self._is_rescaled(step):
            scale = 1 - _keys(draws.seed, source, 0)[0] / 2
            return np.asarray(step.exact([args[0] * scale]) / scale)
        if "tf32" in self.policy.allow and can_take(step, "tf32", self.precision):
            uses = itertools.count(10)
            cut = changes.with_factors(step, args, lambda x: _in_tf32(x, draws, source, next(uses)))
            y = step.exact(cut)
        elif self.noisy.intersection(step.args):
            y = step.exact(args)
        else:
            y = self._kept(self._results, key, lambda: step.exact(args))
        noise = Noise(step, args, y, self.precision)
        deviation = self._kept(self._deviations, key, lambda: noise.deviation(self.policy))
        error = deviation * _unit_noise(step, y, deviation, draws, source)
        if format_ := self.precision.of_result(step, self.policy.level):
            # A result that needs no rounding may need one once its constant has been rounded.
            varies = is_simple(step) and changes.with_narrow_numbers(step, format_) is not None
            error += _rounding_error(y + error if varies else y, format_, draws, source)
        return np.asarray(y + draws.strength * error)


def _unit_noise(step: Step, y: Array, deviation: Array, draws: Draws, source: int) -> Array:
    """Of deviation 1. The error of a row's statistic scales or shifts the whole row."""
    is_alike = type(draws) is Draws  # the others look at no value
    keys = y + deviation if is_alike else y
    own = draws.unit(source, keys)
    is_weighted_mean = step.factors and not (step.op.kind.is_multilinear or step.op.gradient_of)
    if not ((step.op.kind.keeps_shape or is_weighted_mean) and step.terms > 1 and y.ndim):
        return own
    rows = np.ascontiguousarray(keys).view(np.uint64).sum(axis=-1, keepdims=True).view(float)
    scale, shift = (draws.unit(source, rows, use) for use in (1, 2))
    shared = c.ROW_SCALE_SHARE * scale * np.sign(y) + c.ROW_SHIFT_SHARE * shift
    return np.asarray(c.OWN_SHARE * own + shared)


def _in_spacings(x: Array, format_: Format) -> tuple[Array, Array, Array]:
    """The spacing, x in units of it, and where rounding changes x. An overflow is never sound."""
    spacing = format_.spacing(x)
    steps = x / spacing
    return spacing, steps, np.abs(np.rint(steps) - steps) > 0


def _rounding_error(y: Array, format_: Format, draws: Draws, source: int) -> Array:
    spacing, steps, is_changed = _in_spacings(y, format_)
    error = np.where(is_changed, spacing * draws.rounding(source, steps, 3), 0)
    return np.where(np.abs(steps) < 0.5, -y, error)  # these all underflow to 0


def _in_tf32(x: Array, draws: Draws, source: int, use: int) -> Array:
    """Cut toward zero, which is what a tensor core does, and worse than rounding."""
    spacing, steps, is_changed = _in_spacings(x, formats.tf32)
    lost = np.sign(x) * spacing * (draws.rounding(source, steps, 4 * use) + 0.5)
    return np.where(is_changed, x - draws.strength * lost, x)


def _with_ties_broken(args: list[Array], draws: Draws | None) -> list[Any]:
    """Each float moves by less than any gap in float32, in a way that depends on its position."""
    if draws is None:
        return args
    random = np.random.default_rng(draws.seed)
    way = math.copysign(2.0**-44, draws.strength)

    def moved(x: Array) -> Array:
        size = np.where(np.isfinite(x), np.abs(x), 0) + 1e-280
        noise = random.uniform(-1, 1, x.shape)
        if draws.favoured is not None and draws.favoured.size == x.size:
            noise += 2 * draws.favoured.reshape(x.shape)
        return np.asarray(x + way * size * noise)

    return [moved(x) if x.dtype in FLOATS else x for x in args]
