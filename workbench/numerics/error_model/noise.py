"""How much noise one operator has in a sound kernel, as a deviation for each element.

The roundings between operators are not here: `monte_carlo.py` carries those out.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.ir import dtypes, formats
from workbench.ir.dtypes import FLOATS, Array
from workbench.ir.formats import Format
from workbench.ir.graph import Node, Step
from workbench.numerics.error_model import constants as c
from workbench.numerics.error_model.formula import formula_noise, underflow_noise
from workbench.numerics.error_model.policy import Level, Policy, Precision, is_float8
from workbench.numerics.replay import changes
from workbench.numerics.replay.steps import converts, is_elementary, is_inexact, is_simple
from workbench.virtual_gpu.machine.tensor_cores import RULES

SIGN_DRAWS = 8
_FLOAT8_BITS = min(x["float8_e4m3"].fraction_bits for x in RULES.values() if "float8_e4m3" in x)


def narrows(step: Step) -> bool:
    """A cast from float64 or from integers, which rounds even on the way to float32."""
    wider = (dtypes.float64, dtypes.int32, dtypes.int64)
    is_rounded = step.dtype in FLOATS and step.dtype != dtypes.float64
    return converts(step) and is_rounded and step.args[0].dtype in wider


def can_take(step: Step, shortcut: str, precision: Precision) -> bool:
    if shortcut == "tf32":
        return changes.multiplies_matrices(step) and step.dtype != dtypes.float64
    if shortcut == "fast_math":
        return is_elementary(step) or step.op.errs.textbook is not None
    has_sums = changes.has_sums(step) or bool(step.factors)
    return has_sums and (precision.narrow is not None or precision.store.bits <= 16)


class Noise:
    """Of one step, on these arguments and with the exact result `y`."""

    def __init__(self, step: Step, args: Sequence[Array], y: Array, precision: Precision) -> None:
        self.step, self.args, self.y, self.precision = step, args, y, precision
        self.errs, self.kind = step.op.errs, step.op.kind
        self.compute = formats.get(dtypes.compute_dtype(step.dtype))

    def deviation(self, policy: Policy) -> Array:
        if not is_inexact(self.step):
            total = self.compute.spacing(self.y) / 3 * narrows(self.step)
        else:
            parts = [*self._narrow(policy.level), *map(self._of_shortcut, policy.allow)]
            total = functools.reduce(np.hypot, parts, self._in_float32())
        return np.where(np.isfinite(total) & np.isfinite(self.y), total, 0)

    def _by_rule(self, terms: Callable[..., Any] | None, *first: float) -> Any:
        return terms(*first, self.y, *self.args, **self.step.call.attributes) if terms else 0.0

    @functools.cached_property
    def _of_formula(self) -> Array:
        is_traced_map = self.kind.is_traced and self.kind.is_elementwise
        return formula_noise(self.step, self.args, self.y) if is_traced_map else np.zeros(())

    @functools.cached_property
    def _size_of_terms(self) -> Array:
        """The root of the sum of the squares of the terms behind each element."""
        step, args = self.step, self.args
        if len(step.factors) > 1:
            others = (np.zeros_like(x) if x.dtype in FLOATS else x for x in args)
            squares = [np.square(args[k]) if k in step.factors else x for k, x in enumerate(others)]
            return np.sqrt(np.abs(step.exact(squares)))
        # The constant in each term cannot be squared. But under random signs, cross terms cancel.
        random, total = np.random.default_rng(0), np.zeros(())
        for _ in range(SIGN_DRAWS):
            flipped = changes.with_factors(
                step, args, lambda x: x * random.choice([-1, 1], x.shape)
            )
            total = total + np.square(step.exact(flipped))
        return np.sqrt(total / SIGN_DRAWS)

    @functools.cached_property
    def _in_roundings(self) -> Array:
        """The deviation of arithmetic in one format, in units of its u."""
        step, args, size = self.step, self.args, np.abs(self.y)
        if self.errs.adds_inputs:  # in any order
            return np.asarray(c.IEEE * sum(map(np.abs, args)) * math.sqrt(len(args) - 1))
        textbook = self._by_rule(self.errs.terms)
        if changes.is_sum_of_terms(step) and not self.errs.terms:
            return np.asarray(c.drift(step.terms) * (size + self._size_of_terms))
        if step.factors or not self.kind.is_traced:  # its rule has allowed for its sums
            return np.asarray(size + textbook)
        if self.kind.is_elementwise:
            return np.asarray(np.hypot(self._of_formula, c.TEXTBOOK * textbook))
        return np.asarray(c.drift(step.terms) * (size + textbook))

    def _in_float32(self) -> Array:
        # Many processors take what is below the smallest normal number for 0.
        least = self.compute.smallest_subnormal
        least = least if is_simple(self.step) else self.compute.smallest_normal / 2
        size = self._in_roundings
        return np.asarray(size * (self.compute.eps / 2) + np.where(size > 0, least, 0))

    def _narrow(self, level: Level) -> list[Array]:
        if level is Level.FLOAT32:
            return []
        # A tensor core's loss is a bound, where the rest are deviations.
        parts = [self.tensor_core_loss() / (3 if level is Level.FUSED else 1)]
        errs, inner = self.errs, self.precision.of_inside(self.step)
        if inner is None:
            return parts
        is_open = errs.rounds_in_eager_code or errs.fused_terms or self.step.factors
        if level is Level.MIXED or (level is Level.EAGER and is_open):
            size = self._inside()
            parts.append(self._by_rule(errs.second_order_terms, inner.eps / 2))
        else:
            size = c.FUSED * self._by_rule(errs.fused_terms)
        return [*parts, size * (inner.eps / 2) + self._underflow(inner, size)]

    def _underflow(self, inner: Format, size: Array) -> Any:
        """Below the smallest normal number, a rounding is no longer relative."""
        if inner.smallest_normal <= formats.float32.smallest_normal or not np.any(size):
            return 0.0
        most = inner.smallest_subnormal / 2
        # A backward pass multiplies a saved value by the gradient that comes in.
        own = most * np.fmax(np.abs(self.args[0]), 1) if self.step.op.gradient_of else most
        if self.errs.underflow_terms:
            return np.where(size > 0, own, 0) + self._by_rule(self.errs.underflow_terms, most)
        if not self.kind.is_traced or self.kind.is_elementwise or self.errs.is_one_sum:
            return np.where(size > 0, own, 0)
        return np.where(
            size > 0, np.hypot(own, underflow_noise(self.step, self.args, self.y, inner)), 0
        )

    def _inside(self) -> Array:
        """Of the roundings to 16 bits inside the operator, short of its result's, in their u."""
        step, args = self.step, self.args
        size = np.fmax(c.INSIDE * self._inner_values(), self._of_formula * c.FUSED)
        size = np.zeros(()) if is_simple(step) else size
        if changes.multiplies_matrices(step) and self.kind.is_multilinear:
            if step in self.precision.scaled:  # a factor may be scaled, and rounded, beforehand
                size = size + c.FUSED * self._size_of_terms
        elif self.errs.adds_inputs and any(map(_is_a_sum, step.args)):  # in another order
            size = size + c.FUSED * sum(map(np.abs, args))
        return np.asarray(size)

    def _inner_values(self) -> Array:
        errs, args, y = self.errs, self.args, self.y
        if errs.adds_inputs:
            return np.asarray(np.sqrt(sum(map(np.square, args)) * len(args)) / 2)
        if errs.is_one_sum:
            return np.zeros(())
        size = self._by_rule(errs.narrow_terms or errs.terms)
        if errs.fused_terms:  # whose terms hold nearly all of it
            return np.asarray(np.hypot(y / 1.5, size))
        # The roundings before a sum average out, and few come after it.
        reduces = self.kind.is_traced and not self.kind.keeps_shape and not self.step.factors
        share = (1 + max(self.step.terms, 1) ** -0.5) / 2 if reduces else 1
        return np.asarray(share * np.abs(y) + size)

    def tensor_core_loss(self) -> Array:
        """A tensor core cuts each partial sum short, so its error grows with k, and not as √k."""
        step, precision = self.step, self.precision
        if not (len(step.factors) > 1 and self.kind.is_multilinear) or step.dtype.itemsize > 4:
            return np.zeros(())
        if all(is_float8(step.args[k]) for k in step.factors):
            return self._truncation(min(step.terms, c.PROMOTE_EVERY), _FLOAT8_BITS)
        is_narrow = precision.store.bits <= 16  # float32 throughout promises float32 arithmetic
        is_taken = all(
            step.args[k] in precision.formats or (is_narrow and _is_short(self.args[k]))
            for k in step.factors
        )
        return (
            self._truncation(step.terms, formats.float32.fraction_bits)
            if is_taken
            else np.zeros(())
        )

    def _truncation(self, depth: int, bits: int) -> Array:
        """Of sums that run for `depth` terms in an accumulator of so many fraction bits."""
        size, total = self._size_of_terms, np.abs(self.y)
        # Terms of one sign add up to about √k times their size.
        agreement = total / np.maximum(size * math.sqrt(self.step.terms), total + 1e-300)
        lost = c.TRUNCATION * (size + total) + c.TRUNCATION_OF_ONE_SIGN * agreement * total
        return np.asarray(depth * lost * 2.0 ** -(bits + 1))

    def _of_shortcut(self, name: str) -> Any:
        if not can_take(self.step, name, self.precision):
            return 0.0
        if name == "fast_math":
            is_map = self.kind.is_elementwise  # so its textbook forms may go through tanh
            size = (
                np.abs(self.y) + self._by_rule(self.errs.terms) if is_map else self._inner_values()
            )
            return c.FAST_MATH / 2 * size
        if name == "narrow_sums":
            return self._in_roundings * (self.precision.narrow or self.precision.store).eps / 2
        # The replay itself cuts the factors to tf32. That leaves those that the operator computes.
        if self.errs.fused_terms:
            return formats.tf32.eps * (self._by_rule(self.errs.fused_terms) + np.abs(self.y)) / 2
        return self._truncation(self.step.terms, formats.float32.fraction_bits)


def _is_a_sum(node: Node) -> bool:
    return isinstance(node, Step) and node.op.errs.adds_inputs


def _is_short(x: Array) -> bool:
    """It has no more digits than a tensor core reads, but for float32 noise."""
    some = x.flat[:: max(1, x.size // 1000)]
    return not (np.abs(formats.tf32.round(some) - some) > 2.0**-17 * np.abs(some)).any()
