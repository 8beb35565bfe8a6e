"""The attention lab's data: one query's online softmax, block by block, in float64."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.ir.dtypes import Array

NO_BUG = "none"
STALE_SUM, STALE_OUTPUT, NO_GUARD = "sum not rescaled", "output not rescaled", "no guard for −inf"
BUGS = [NO_BUG, STALE_SUM, STALE_OUTPUT, NO_GUARD]


class Step(NamedTuple):
    """The state after one block of keys."""

    start: int
    stop: int
    block_top: float  # −inf, or a mask's very low number, if the whole block is hidden
    top: float  # the running maximum
    factor: float  # what takes the earlier terms from the old maximum to this one
    carried: float  # the earlier blocks' part of the sum
    total: float  # the running sum
    output: Array  # the result, if the keys ended here


@dataclass(frozen=True)
class Walk:
    scores: Array
    is_hidden: Array
    steps: list[Step]
    textbook: Array

    def sees_nothing(self, start: int, stop: int) -> bool:
        """All these keys are masked."""
        return bool(self.is_hidden[start:stop].all())

    def distance(self, step: Step) -> float:
        """The largest difference of any channel from the textbook result."""
        with np.errstate(all="ignore"):
            is_same = step.output == self.textbook  # two infinities do not differ
            return float(np.where(is_same, 0, np.abs(step.output - self.textbook)).max())


def walk(scores: Array, is_hidden: Array, values: Array, block: int, bug: str = NO_BUG) -> Walk:
    with np.errstate(all="ignore"):
        steps = _online(scores, values, block, bug)
        return Walk(scores, is_hidden, steps, _textbook(scores, values))


def _online(scores: Array, values: Array, block: int, bug: str) -> list[Step]:
    top, total, unscaled = -np.inf, 0.0, np.zeros(values.shape[1])
    steps = []
    for start in range(0, len(scores), block):
        stop = min(start + block, len(scores))
        part = scores[start:stop]
        block_top = part.max()
        new_top = np.maximum(top, block_top)
        # Until a key has been seen the maximum is −inf, and −inf − −inf would be NaN.
        shift = 0.0 if new_top == -np.inf and bug != NO_GUARD else new_top
        factor, weights = np.exp(top - shift), np.exp(part - shift)
        carried = total if bug == STALE_SUM else total * factor
        unscaled = unscaled if bug == STALE_OUTPUT else unscaled * factor
        unscaled = unscaled + _weighted(weights, values[start:stop], part)
        top, total = new_top, carried + weights.sum()
        output = unscaled / (total or 1)
        steps.append(Step(start, stop, block_top, top, factor, carried, total, output))
    return steps


def _textbook(scores: Array, values: Array) -> Array:
    if scores.max() == -np.inf:
        return np.zeros(values.shape[1])
    weights = np.exp(scores - scores.max())
    return _weighted(weights / weights.sum(), values, scores)


def _weighted(weights: Array, values: Array, scores: Array) -> Array:
    """A hidden key's weight is 0, but 0 × NaN is NaN, so its value may have to be left out."""
    result: Array = weights @ values
    if np.isnan(result).any():
        is_seen = scores != -np.inf
        result = weights[is_seen] @ values[is_seen]
    return result
