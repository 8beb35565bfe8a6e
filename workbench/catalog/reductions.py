"""One value for each row of the last axis. `axes` moves other axes there first."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.catalog import axes, shaping
from workbench.catalog.names import public
from workbench.catalog.registry import along_axes
from workbench.ir import dtypes
from workbench.ir.dtypes import ALL, FLOATS, NUMBERS, Array
from workbench.ir.functions import isnan, quotient, where
from workbench.ir.kinds import REDUCE
from workbench.ir.operator import Operator
from workbench.ir.rows import row_length, row_max, row_min, row_sum
from workbench.ir.tensors import Axes, Tensor, TensorLike, runtime
from workbench.ir.tracing import cast, operator_dtype
from workbench.ir.traits import Counterpart, ErrorRule
from workbench.ir.value import Value

_SHRINK = 2.0**-64


def _total(x: Value, count: Value | None = None) -> Value:
    """The row's sum, over `count` if one is given."""

    def summed(terms: Value) -> Value:
        return row_sum(terms) if count is None else row_sum(terms) / count

    if operator_dtype() != dtypes.float64:
        return summed(x)
    # float64 has nothing wider to add in. If the running total overflows, take a scaled one.
    plain = summed(x).named("plain")
    return where(abs(plain) < np.inf, plain, summed(x * _SHRINK) / _SHRINK)


def row_mean(x: Value) -> Value:
    return _total(x, row_length())


def exact_sum(x: Array, keep_dims: bool = True) -> Array:
    """For the references: NumPy's pairwise sum, with the extra digits of long double if any."""
    total = np.sum(np.ascontiguousarray(x, np.longdouble), axis=-1, keepdims=keep_dims)
    return np.asarray(total)


def finite_mean(x: Array) -> Array:
    return np.asarray(np.mean(np.where(np.isfinite(x), x, 0), axis=-1, keepdims=True))


def rms(x: Array) -> Array:
    return np.sqrt(finite_mean(np.square(x)))


def _errs_as_a_sum(divides: bool) -> ErrorRule:
    """A running sum errs by roundings of its largest partial sum."""

    def terms(y: Array, x: Array, *, keep_dims: bool) -> Array:
        partial = np.abs(np.cumsum(x, axis=-1)).max(axis=-1, keepdims=True)
        total = (partial + rms(x) * math.sqrt(x.shape[-1])).reshape(y.shape)
        return total / (x.shape[-1] if divides else 1) - np.abs(y)

    def cancels(sizes: Sequence[Array]) -> Array:
        """Independent roundings add up as squares do."""
        return np.sqrt(np.square(sizes[0]).sum(axis=-1)) / (sizes[0].shape[-1] if divides else 1)

    return ErrorRule(terms=terms, cancels=cancels)


@along_axes(
    dtypes=NUMBERS,
    kind=REDUCE,
    latex=r"\sum_i x_i",
    errs=_errs_as_a_sum(divides=False),
    counterpart=Counterpart("ReduceSum"),
)
def sum_(x: Value, *, keep_dims: bool = False) -> Value:
    """The sum. Floats are added in float64 and rounded once; integers wrap around."""
    return _total(x)


@sum_.gradient
def _(dy: Value, x: Value, *, keep_dims: bool) -> Value:
    return dy


@sum_.reference
def _(x: Array, *, keep_dims: bool) -> Array:
    if x.dtype.kind == "f":
        return exact_sum(x, keep_dims).astype(float)
    return np.asarray(x.sum(axis=-1, keepdims=keep_dims, dtype=x.dtype))


@sum_.gradient_reference
def _(dy: Array, x: Array, *, keep_dims: bool) -> Array:
    return dy


@public(sum_, function="sum reduce_sum")
def sum_along(input: TensorLike, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The sum along some axes, or all. It keeps the dtype, but counts bool in int64."""
    x = runtime.as_tensor(input, "sum: x")
    terms = shaping.cast(x, dtype=dtypes.int64) if x.dtype == dtypes.bool_ else x
    return axes.reduce(sum_, terms, dim, keepdim)


@public(sum_, method="sum")
def sum_of_tensor(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The sum along some axes, or all. bool is counted in int64."""
    return sum_along(x, axis, keepdims)


@public(sum_, primitive="ReduceSum")
def reduce_sum(x: TensorLike, axis: Axes = (), *, keep_dims: bool = False) -> Tensor:
    """The sum along some axes; () means all."""
    return axes.reduce(sum_, x, axis, keep_dims)


@along_axes(
    dtypes=NUMBERS,
    kind=REDUCE,
    latex=r"\frac{1}{n} \sum_i x_i",
    errs=_errs_as_a_sum(divides=True),
    counterpart=Counterpart("ReduceMean"),
)
def mean(x: Value, *, keep_dims: bool = False) -> Value:
    """The average. That of integers is summed in 64 bits and truncated toward zero."""
    if x.dtype in FLOATS:
        return row_mean(x)
    roomy = dtypes.uint64 if x.dtype == dtypes.uint64 else dtypes.int64
    return quotient(row_sum(cast(x, roomy)), row_length(roomy))


@mean.gradient
def _(dy: Value, x: Value, *, keep_dims: bool) -> Value:
    return dy / row_length()


@mean.reference
def _(x: Array, *, keep_dims: bool) -> Array:
    average = exact_sum(x, keep_dims) / x.shape[-1]
    return np.asarray(average).astype(x.dtype)


@mean.gradient_reference
def _(dy: Array, x: Array, *, keep_dims: bool) -> Array:
    return dy / x.shape[-1]


@public(mean, function="mean reduce_mean", method="mean")
def mean_along(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The average along some axes, or all."""
    return axes.reduce(mean, x, axis, keep_dims)


@public(mean, primitive="ReduceMean")
def reduce_mean(x: TensorLike, axis: Axes = (), *, keep_dims: bool = False) -> Tensor:
    """The average along some axes; () means all."""
    return axes.reduce(mean, x, axis, keep_dims)


def _extreme(op: Operator, x: TensorLike, axis: Axes, keep_dims: bool) -> Tensor:
    x = runtime.as_tensor(x, f"{op.name}: x")
    if 0 in x.shape and 0 in (
        x.shape[k] for k in axes.checked_axes(axis, x.ndim, f"{op.name}: axis")
    ):
        raise ValueError(f"{op.name}: x has shape {x.shape}, and an empty axis has no such value")
    return axes.reduce(op, x, axis, keep_dims)


def _among_ties(dy: Value, x: Value, best: Value) -> Value:
    is_best = (x == best).named("is_best")
    share = (dy / row_sum(cast(is_best, x.dtype))).named("share")
    return where(is_best, cast(share, x.dtype), where(isnan(best), best, 0))


def _tie_shares(dy: Array, x: Array, best: Array) -> Array:
    shares = np.where(x == best, dy / np.sum(x == best, axis=-1, keepdims=True), 0)
    return np.where(np.isnan(best), np.nan, shares)


@along_axes(dtypes=ALL, kind=REDUCE, latex=r"\max_i x_i", counterpart=Counterpart("ReduceMax"))
def amax(x: Value, *, keep_dims: bool = False) -> Value:
    """The largest value, or NaN if there is one. Ties share the gradient equally."""
    return row_max(x)


@amax.gradient
def _(dy: Value, x: Value, *, keep_dims: bool) -> Value:
    return _among_ties(dy, x, row_max(x))


@amax.reference
def _(x: Array, *, keep_dims: bool) -> Array:
    return np.asarray(x.max(axis=-1, keepdims=keep_dims))


@amax.gradient_reference
def _(dy: Array, x: Array, *, keep_dims: bool) -> Array:
    return _tie_shares(dy, x, x.max(axis=-1, keepdims=True))


@public(amax, function="amax reduce_max", method="amax")
def amax_along(input: TensorLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The largest value along some axes, or all."""
    return _extreme(amax, input, axis, keepdims)


@public(amax, primitive="ReduceMax")
def reduce_max(x: TensorLike, axis: Axes = (), *, keep_dims: bool = False) -> Tensor:
    """The largest value along some axes; () means all."""
    return _extreme(amax, x, axis, keep_dims)


@along_axes(dtypes=ALL, kind=REDUCE, latex=r"\min_i x_i", counterpart=Counterpart("ReduceMin"))
def amin(x: Value, *, keep_dims: bool = False) -> Value:
    """The smallest value, or NaN if there is one. Ties share the gradient equally."""
    return row_min(x)


@amin.gradient
def _(dy: Value, x: Value, *, keep_dims: bool) -> Value:
    return _among_ties(dy, x, row_min(x))


@amin.reference
def _(x: Array, *, keep_dims: bool) -> Array:
    return np.asarray(x.min(axis=-1, keepdims=keep_dims))


@amin.gradient_reference
def _(dy: Array, x: Array, *, keep_dims: bool) -> Array:
    return _tie_shares(dy, x, x.min(axis=-1, keepdims=True))


@public(amin, function="amin reduce_min", method="amin")
def amin_along(input: TensorLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The smallest value along some axes, or all."""
    return _extreme(amin, input, axis, keepdims)


@public(amin, primitive="ReduceMin")
def reduce_min(x: TensorLike, axis: Axes = (), *, keep_dims: bool = False) -> Tensor:
    """The smallest value along some axes; () means all."""
    return _extreme(amin, x, axis, keep_dims)
