"""How far a sound float32 implementation of one operator may be from its exact result.

It is some roundings of the operator's largest term, which its `ErrorRule` knows.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.ir import dtypes, formats
from workbench.ir.dtypes import Array
from workbench.ir.formats import Format
from workbench.ir.graph import Step
from workbench.ir.kinds import (
    ATTENTION,
    ATTENTION_GRADIENT,
    MAP,
    PRODUCT,
    REDUCE,
    ROW,
    SCAN,
    SEGMENT_SUM,
    Kind,
)
from workbench.ir.operator import Typed
from workbench.ir.value import Primitive


@functools.lru_cache(maxsize=1024)
def _inexact_steps(typed: Typed | None) -> tuple[Primitive, ...]:
    steps = typed.trace.steps if typed else ()
    return tuple(v.primitive for v in steps if v.dtype in dtypes.FLOATS and v.primitive.rounds)


def is_inexact(step: Step) -> bool:
    """False for an operator that only picks or moves values, such as ReLU."""
    return step.dtype in dtypes.FLOATS and (step.op.kind.rounds or bool(_inexact_steps(step.typed)))


def is_elementary(step: Step) -> bool:
    return any(primitive.is_elementary for primitive in _inexact_steps(step.typed))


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
        scale = _SCALES[step.op.kind](self, step, args, y)
        underflow = np.where(scale > 0, self.roundings * compute_format(step).smallest_subnormal, 0)
        radius = self.relative(step) * scale + underflow + self._of_narrow_terms(step, args, y)
        return np.where(np.isfinite(radius), radius, 0)

    def _of_narrow_terms(self, step: Step, args: Sequence[Array], y: Array) -> Array | float:
        terms = step.op.errs.narrow_terms
        if terms is None or step.typed is None or step.typed.dtype not in dtypes.HALVES:
            return 0.0
        size: Array = terms(y, *args, **step.call.attributes)
        return self.roundings * formats.get(step.typed.dtype).eps / 2 * size


def _other_terms(step: Step, args: Sequence[Array], y: Array) -> Array | float:
    terms = step.op.errs.terms
    return terms(y, *args, **step.call.attributes) if terms else 0.0


def _map_scale(noise: Noise, step: Step, args: Sequence[Array], y: Array) -> Array:
    if step.op.errs.adds_inputs and (noise.reorders or len(args) > 2):
        return np.asarray(sum(np.abs(x) for x in args) * math.sqrt(len(args) - 1) / 2)
    if len(_inexact_steps(step.typed)) == 1 and not is_elementary(step):
        return np.asarray(np.abs(y) / 2)
    return np.asarray(1.5 * np.abs(y) + _other_terms(step, args, y))


def _row_scale(noise: Noise, step: Step, args: Sequence[Array], y: Array) -> Array:
    """A running sum of n terms wanders by about √n roundings."""
    x = args[1 if step.op.gradient_of else 0]
    if x.size == 0:
        return np.zeros_like(y)
    drift = 1.5 + math.sqrt(x.shape[-1]) / 4
    return np.asarray(drift * (np.abs(y) + _other_terms(step, args, y)))


def _own_scale(noise: Noise, step: Step, args: Sequence[Array], y: Array) -> Array:
    return np.asarray(np.abs(y) + _other_terms(step, args, y))


# The size of which an operator of each kind is off by some roundings.
_SCALES: dict[Kind, Callable[[Noise, Step, Sequence[Array], Array], Array]] = {
    MAP: _map_scale,
    ROW: _row_scale,
    REDUCE: _row_scale,
    **dict.fromkeys([PRODUCT, ATTENTION, ATTENTION_GRADIENT, SEGMENT_SUM, SCAN], _own_scale),
}
