"""How far a sound float32 implementation of one operator may be from its exact result.

Textbook formulas count as sound. 0.5 * x * (1 + tanh(u)) is off by a rounding of x, however
small the result; so an operator's noise scales with its largest term, not with its result.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench import dtypes
from workbench.dtypes import Array
from workbench.ir.operator import Typed
from workbench.numerics import formats
from workbench.numerics.formats import Format
from workbench.numerics.program import Step

ELEMENTARY = frozenset("exp expm1 log log1p tanh erf erfc erfcx power".split())
_ARITHMETIC = ELEMENTARY | {"add", "sub", "mul", "div", "fma", "sqrt", "row_sum"}
_SUMS = ("add", "sub", "addn")
_GATED = ("gelu", "fast_gelu", "silu", "mish", "hardswish")
_SCALED = ("leaky_relu", "prelu", "softshrink", "softsign")  # no term dwarfs the result


@functools.cache
def _inexact_steps(typed: Typed | None) -> tuple[str, ...]:
    steps = typed.trace.steps if typed else ()
    names = (v.primitive.removesuffix("_short") for v in steps if v.dtype in dtypes.FLOATS)
    return tuple(name for name in names if name in _ARITHMETIC)


def is_inexact(step: Step) -> bool:
    """False for an operator that only picks or moves values, such as ReLU."""
    return step.dtype in dtypes.FLOATS and bool(_inexact_steps(step.typed))


def is_elementary(step: Step) -> bool:
    return not ELEMENTARY.isdisjoint(_inexact_steps(step.typed))


def compute_format(step: Step) -> Format:
    return formats.get(dtypes.compute_dtype(step.dtype))


@dataclass(frozen=True)
class Noise:
    roundings: float  # how many roundings of its largest term an operator may be off by
    reorders: bool = False  # a + b + c may be added in any order
    is_narrow: bool = False  # the arithmetic is in the tensors' own dtype, not in float32

    def relative(self, step: Step) -> float:
        format_ = formats.get(step.dtype) if self.is_narrow else compute_format(step)
        return self.roundings * format_.eps / 2

    def of(self, step: Step, args: Sequence[Array], y: Array) -> Array:
        """The most that the operator's own arithmetic moves each element of its result `y`."""
        scale: Array | float
        if step.call.op.loop != "map":
            scale = _row_scale(step, args, y)
        elif step.name in _SUMS and (self.reorders or len(args) > 2):
            scale = sum(np.abs(x) for x in args) * math.sqrt(len(args) - 1) / 2
        elif len(_inexact_steps(step.typed)) == 1 and not is_elementary(step):
            scale = np.abs(y) / 2
        else:
            scale = 1.5 * np.abs(y) + _other_terms(step, args, y)
        underflow = np.where(scale > 0, self.roundings * compute_format(step).smallest_subnormal, 0)
        return np.where(np.isfinite(scale), self.relative(step) * scale + underflow, 0)


def _other_terms(step: Step, args: Sequence[Array], y: Array) -> Array | float:
    """The size of the terms that cancel in an activation's textbook formula, or its gradient's."""
    forward = step.call.op.gradient_of or step.call.op
    if forward.family not in ("activation", "custom") or forward.name in _SCALED:
        return 0.0
    is_gated = forward.name in _GATED or forward.family == "custom"
    if step.call.op.gradient_of:
        growth = np.minimum(np.square(args[1]), 36) / 2 if is_gated else 0
        return np.asarray(np.abs(args[0]) * (1.5 + growth))
    gate = 1.25 * np.minimum(np.abs(args[0]), 8)
    if forward.name in _GATED:
        return np.asarray(gate)
    # The 1 in exp(x) - 1 is allowed for only if some results come near that size. Otherwise
    # a kernel that loses every digit of every result would pass.
    finite = np.abs(y[np.isfinite(y)])
    height = max(1.0, abs(step.call.attributes.get("alpha", 1.76 if step.name == "selu" else 1)))
    one = min(1.5 * height, 32 * float(finite.max(initial=0)))
    return one + (gate if is_gated else 0)


def _mean(x: Array) -> Array:
    return np.asarray(np.mean(np.where(np.isfinite(x), x, 0), axis=-1, keepdims=True))


def _rms(x: Array) -> Array:
    return np.sqrt(_mean(np.square(x)))


def _row_scale(step: Step, args: Sequence[Array], y: Array) -> Array:
    """A running sum of n terms wanders by about √n roundings of its largest partial sum."""
    op = step.call.op
    x = args[1 if op.gradient_of else 0]
    if x.size == 0:
        return np.zeros_like(y)
    length = x.shape[-1]
    drift = 1.5 + math.sqrt(length) / 4
    if op.name in ("sum", "mean"):
        partial = np.abs(np.cumsum(x, axis=-1)).max(axis=-1, keepdims=True)
        total = (partial + _rms(x) * math.sqrt(length)).reshape(y.shape)
        return np.asarray(drift * total / (length if op.name == "mean" else 1))
    return np.asarray(drift * (np.abs(y) + _row_terms(step, args, x, y)))


def _row_terms(step: Step, args: Sequence[Array], x: Array, y: Array) -> Array | float:
    """As `_other_terms`, for the operators that normalise a row."""
    first, length = args[0], x.shape[-1]
    top = x.max(axis=-1, keepdims=True)
    weights = np.exp(x - top)
    p = weights / weights.sum(axis=-1, keepdims=True)
    deviation = np.sqrt(_rms(x - _mean(x)) ** 2 + step.call.attributes.get("epsilon", 0))
    # A rounding of the mean, in units of the deviation, shifts every standardised value.
    standard = (np.abs(x - _mean(x)) + _rms(x)) / deviation
    match step.name:
        case "softmax":
            return np.asarray(p * np.minimum(top - x, 100) / 2)
        case "log_softmax":
            return np.asarray(1 + np.abs(top) / 2)
        case "softmax_grad":
            weighted = (p * np.abs(first)).sum(axis=-1, keepdims=True)
            return np.asarray(p * (np.abs(first) + weighted) * (1 + np.minimum(top - x, 100) / 4))
        case "log_softmax_grad":
            total = _mean(np.abs(np.broadcast_to(first, x.shape))) * length
            return np.asarray(np.abs(first) + p * total * (1 + np.minimum(top - x, 100) / 4))
        case "layer_norm":
            return np.asarray(standard * np.abs(args[1]) + np.abs(args[2]) / 2)
        case "layer_norm_grad_x":
            pull = np.broadcast_to(first * args[2], x.shape)
            return np.asarray((np.abs(pull) + _rms(pull) * (1 + standard)) / deviation)
        case "layer_norm_grad_gamma":
            return np.asarray(np.abs(first) * standard)
        case "variance_grad":
            return np.asarray(2 * np.abs(first) * _rms(x) / length)
    return 0.0
