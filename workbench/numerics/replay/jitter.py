"""How far rounding alone scatters each element of a result, found by replays with random noise.

Each replay adds to every operator's result about as much noise as a sound kernel has there. Unlike
an interval, noise averages out in a long sum, and cancels where the values do, as real errors do.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.ir import formats
from workbench.ir.dtypes import FLOATS, HALVES, Array
from workbench.ir.formats import Format
from workbench.ir.graph import Node, Step
from workbench.ir.kinds import MAP, PRODUCT, ROW
from workbench.numerics.replay.excerpts import only_moves
from workbench.numerics.replay.noise import (
    Noise,
    compute_format,
    is_inexact,
    is_simple,
    narrow_scale,
    scales,
)
from workbench.numerics.replay.program import Program, Read, as_given

REPLAYS = 16
FEWEST_REPLAYS = 3
BUDGET = 1 << 26  # for all the replays, in values of an elementwise operator
MOST_KEPT = 270 << 20  # bytes
# No sound element is this many deviations off. That is far out, since 16 replays only estimate one.
LIMIT = 12
# Two more replays have this much more noise, in opposite ways, to find the jumps that are near.
STRESS = 3

_ROOT_3 = math.sqrt(3)  # uniform noise reaches this many deviations


class Spread(NamedTuple):
    deviation: Array  # the standard deviation of each element, just before the store
    scatter: float  # how much the mean square of a whole replay, in deviations, differs by chance


class Roundings:
    """What a kernel may round to 16 bits, if it rounds all that it can and stores in `store`."""

    def __init__(self, program: Program, store: Format) -> None:
        self.formats: dict[Node, Format] = {}
        for node in program.nodes:
            if node.dtype in HALVES:
                self.formats[node] = formats.get(node.dtype)
            elif isinstance(node, Step) and node.dtype in FLOATS:
                # A kernel that stores 16 bits need not follow the reference's casts to float32.
                sources = [self.formats[x] for x in node.args if x in self.formats]
                if sources and (store.bits <= 16 or not is_inexact(node)):
                    self.formats[node] = max(sources, key=lambda each: each.eps)
        self.store = store
        users: dict[Node, list[Step]] = {node: [] for node in program.nodes}
        for step in program.steps:
            for arg in step.args:
                users[arg].append(step)
        self.last: set[Node] = set()  # nothing but the store follows these
        self.scaled: set[Node] = set()  # a multiplication follows these
        for step in reversed(program.steps):
            passing = [each for each in users[step] if _passes_on(each)]
            if passing == users[step] and self.last.issuperset(passing):
                self.last.add(step)
            if any(map(scales, users[step])) or self.scaled.intersection(passing):
                self.scaled.add(step)

    def variance(self, step: Step, args: Sequence[Array], y: Array) -> Array | float:
        total: Array | float = np.square(tensor_core_loss(step, args, y, self))
        if own := self.formats.get(step):
            total = total + self._of_result(step, args, y, own)
        inner = own or next((self.formats[x] for x in step.args if x.dtype in HALVES), None)
        if inner and is_inexact(step):
            total = total + self._of_inside(step, args, y, inner)
        return total

    def _of_result(self, step: Step, args: Sequence[Array], y: Array, own: Format) -> Array | float:
        rounds = is_inexact(step) or step.dtype in HALVES
        if not rounds or (step in self.last and own.eps <= self.store.eps):
            return 0.0
        return np.where(own.round(y) == y, 0, np.square(own.spacing(y)) / 12)

    def _of_inside(self, step: Step, args: Sequence[Array], y: Array, inner: Format) -> Array:
        size = 0.8 * narrow_scale(step, args, y)
        if step.op.kind is PRODUCT and step in self.scaled:  # a factor may be scaled beforehand
            size = size + np.sqrt(np.square(args[0]) @ np.square(args[1])) / 2
        if step.op.errs.adds_inputs and any(_is_a_sum(x) for x in step.args):  # in another order
            size = size + sum(np.abs(x) for x in args) / 2
        underflow = np.where(size > 0, inner.smallest_subnormal / 2, 0)
        return np.asarray(np.square(size * inner.eps / 2 + underflow))


class FusedRoundings(Roundings):
    """What even the best fused kernel rounds: the reference's casts, and attention's weights."""

    def variance(self, step: Step, args: Sequence[Array], y: Array) -> Array | float:
        # A tensor core's loss is a bound, where the rest are deviations.
        total: Array | float = np.square(tensor_core_loss(step, args, y, self) / 3)
        if _converts(step) and step.dtype in HALVES:
            total = total + self._of_result(step, args, y, formats.get(step.dtype))
        if (terms := step.op.errs.fused_terms) and (own := self.formats.get(step.args[0])):
            size = terms(y, *args, **step.call.attributes)
            total = total + np.square(size * own.eps / 4)
        return total


def _passes_on(step: Step) -> bool:
    return step.dtype in FLOATS and (only_moves(step) or _converts(step))


def _converts(step: Step) -> bool:
    return step.op.casts and step.op.kind is MAP


def _is_a_sum(node: Node) -> bool:
    return isinstance(node, Step) and node.op.errs.adds_inputs


def tensor_core_loss(step: Step, args: Sequence[Array], y: Array, may: Roundings) -> Array:
    """A tensor core cuts each partial sum short, so that its error grows with k, and not as √k."""
    is_taken = step.op.kind is PRODUCT and step.dtype in FLOATS and step.dtype.itemsize <= 4
    pairs = zip(step.args[:2], args, strict=False)
    is_narrow = may.store.bits <= 16  # float32 from end to end promises float32 arithmetic
    if not (
        is_taken and all(node in may.formats or (is_narrow and _is_short(x)) for node, x in pairs)
    ):
        return np.zeros(())
    k, size = args[0].shape[-1], np.sqrt(np.square(args[0]) @ np.square(args[1]))
    # By `tensor_core_matmul`, the worst GPU loses k / 25 roundings, and k / 2.7 if the terms all
    # have one sign. The result is then about √k times their size.
    agreement = np.abs(y) / np.maximum(size * math.sqrt(k), np.abs(y) + 1e-300)
    roundings = k * ((size + np.abs(y)) / 25 + 0.6 * agreement * np.abs(y))
    return np.asarray(roundings * formats.float32.eps / 2)


def _is_short(x: Array) -> bool:
    """It has no more digits than a tensor core reads, but for float32 noise."""
    some = x.flat[:: max(1, x.size // 1000)]
    return not (np.abs(formats.tf32.round(some) - some) > 2.0**-17 * np.abs(some)).any()


class _Jitter:
    def __init__(self, program: Program, may: Roundings | None, read: Read) -> None:
        self.program, self.may, self.read = program, may, read
        self.noisy: set[Node] = set()
        for step in program.steps:
            if self._is_source(step) or self.noisy.intersection(step.args):
                self.noisy.add(step)
        # What is the same in every replay is kept while there is room, for each piece of a step.
        self.results: dict[tuple[Step, int], Array] = {}
        self.deviations: dict[tuple[Step, int], Array] = {}
        self.room = MOST_KEPT

    def _kept(self, store: dict[Any, Array], key: Any, compute: Callable[[], Array]) -> Array:
        if key in store:
            return store[key]
        x = compute()
        if x.nbytes <= self.room:
            store[key], self.room = x, self.room - x.nbytes
        return x

    def _is_source(self, step: Step) -> bool:
        is_cast = self.may is not None and _converts(step) and step.dtype in HALVES
        return is_inexact(step) or is_cast or _narrows(step)

    def replay(self, seed: int, strength: float = 1.0) -> Array:
        random = np.random.default_rng(seed)

        pieces: dict[Step, Iterator[int]] = defaultdict(itertools.count)

        def run(step: Step, args: list[Array]) -> Array:
            if not self._is_source(step):
                return step.exact(args)
            key, is_fresh = (step, next(pieces[step])), self.noisy.intersection(step.args)
            y = (
                step.exact(args)
                if is_fresh
                else self._kept(self.results, key, lambda: step.exact(args))
            )
            deviation = self._kept(self.deviations, key, lambda: self._deviation(step, args, y))
            return np.asarray(y + strength * deviation * _draw(random, step, y))

        return self.program.run(run, self.read)

    def _deviation(self, step: Step, args: list[Array], y: Array) -> Array:
        if is_inexact(step):
            wide = Noise(0.6 if step.op.kind is MAP else 1.0, reorders=True).of(step, args, y)
            wide = wide + np.where(wide > 0, _flushed(step), 0)
        else:
            wide = compute_format(step).spacing(y) / 3 * _narrows(step)
        total = np.hypot(wide, np.sqrt(self.may.variance(step, args, y))) if self.may else wide
        return np.where(np.isfinite(total) & np.isfinite(y), total, 0)


def _narrows(step: Step) -> bool:
    """A cast from float64 or from integers, which rounds even on the way to float32."""
    wider = (formats.float64.dtype, np.int32, np.int64)
    return _converts(step) and step.dtype in FLOATS and step.args[0].dtype in wider


def _flushed(step: Step) -> float:
    """Many processors take what is below the smallest normal number for 0."""
    return 0.0 if is_simple(step) else compute_format(step).smallest_normal / 2


def _draw(random: np.random.Generator, step: Step, y: Array) -> Array:
    """Noise of deviation 1. The error of a row's sum scales or shifts the whole row."""

    def uniform(shape: tuple[int, ...]) -> Array:
        return np.asarray((random.random(shape, np.float32) - 0.5) * (2 * _ROOT_3))

    if step.op.kind is not ROW or not y.ndim:
        return uniform(y.shape)
    rows = (*y.shape[:-1], 1)
    return np.asarray(
        0.7 * uniform(y.shape) + 0.6 * uniform(rows) * np.sign(y) + 0.4 * uniform(rows)
    )


def spread(
    program: Program, exact: Array, may: Roundings | None = None, read: Read = as_given
) -> Spread:
    """With no `may`, that of a kernel which keeps everything in float32 until its store."""
    jitter = _Jitter(program, may, read)
    count = min(max(BUDGET // max(program.cost, 1), FEWEST_REPLAYS), REPLAYS)
    gaps = [_gap(jitter.replay(seed), exact) for seed in range(count)]
    deviation = _root_mean_square(gaps)
    if count < REPLAYS // 2:  # so few say little about any one element
        deviation = np.fmax(deviation, _root_mean_square(deviation[np.isfinite(deviation)]))
    else:
        for strength in (STRESS, -STRESS):
            jump = _gap(jitter.replay(count, strength), exact)
            deviation = np.fmax(deviation, jump / (LIMIT / 1.5))
    counts = (deviation > 0) & np.isfinite(deviation)
    means = [np.square(gap / deviation).sum(where=counts) / max(counts.sum(), 1) for gap in gaps]
    return Spread(np.asarray(deviation), float(np.std(means)))


def _root_mean_square(x: Sequence[Array] | Array) -> Array:
    """Along the first axis. The squares themselves might not fit even in float64."""
    largest = np.max(x, axis=0, initial=0)
    scale = np.where((largest > 0) & np.isfinite(largest), largest, 1)
    return np.asarray(scale * np.sqrt(np.square(x / scale).sum(axis=0) / max(len(x), 1)))


def _gap(y: Array, exact: Array) -> Array:
    """Where noise alone gives NaN, as in the root of a difference, anything goes."""
    gap = np.where(np.isfinite(exact), y - exact, 0)
    return np.where(np.isnan(gap), np.inf, np.abs(gap))
