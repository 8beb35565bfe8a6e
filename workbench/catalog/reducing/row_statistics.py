"""More ways to sum up a row: a smooth maximum, the place of the maximum, and the spread."""

from __future__ import annotations

import functools
import math
from numbers import Integral
from typing import Any

import numpy as np

from workbench.catalog import axes, errors
from workbench.catalog.double_double import extended
from workbench.catalog.examples import Draw, example
from workbench.catalog.names import public
from workbench.catalog.norms.normalisation import variance
from workbench.catalog.norms.softmax import below_top, by_log_sum, softmax, split_weights
from workbench.catalog.reducing.reductions import exact_sum
from workbench.catalog.registry import along_axes, on_tensors
from workbench.ir import dtypes
from workbench.ir.dtypes import ALL, Array, DType, int32, int64
from workbench.ir.functions import isnan, log1p, maximum, short, where, wide
from workbench.ir.kinds import REDUCE
from workbench.ir.parameters import NonNegative
from workbench.ir.primitives import EXP
from workbench.ir.rows import row_index, row_length, row_max, row_min, row_sum
from workbench.ir.tensors import Axes, Tensor, TensorLike, runtime
from workbench.ir.tracing import cast
from workbench.ir.traits import Counterpart, Keep
from workbench.ir.value import Operand, Value


@along_axes(kind=REDUCE, latex=r"\log \sum_i e^{x_i}")
def logsumexp(x: Value, *, keep_dims: bool = False) -> Value:
    """The log of a sum of exponentials, which cannot overflow. A row of -inf only gives -inf."""
    top = row_max(x).named("largest")
    ties, rest = split_weights(below_top(x).named("score"))
    return where(abs(top) < math.inf, top + log1p(rest + (ties - 1)), top)


@logsumexp.gradient
def _(dy: Value, x: Value, *, keep_dims: bool) -> Value:
    weight = short(EXP, below_top(x)).named("weight")
    return weight * wide(dy / row_sum(weight))


@logsumexp.reference
def _(x: Array, *, keep_dims: bool) -> Array:
    ordered = np.sort(x, axis=-1)
    top = ordered.max(axis=-1, keepdims=True, initial=-np.inf)
    rest = exact_sum(np.exp(extended(ordered[..., :-1]) - top))
    result = np.where(np.isfinite(top), top + np.log1p(rest), top).astype(float)
    return result if keep_dims else result[..., 0]


@logsumexp.gradient_reference
def _(dy: Array, x: Array, *, keep_dims: bool) -> Array:
    return dy * softmax.bind().exact(x)


@logsumexp.error_terms
def _(y: Array, x: Array, *, keep_dims: bool) -> Array:
    """The maximum, and the log of a sum that is at least 1."""
    return np.asarray(1 + np.abs(x.max(axis=-1, keepdims=keep_dims)) / 2)


@logsumexp.narrow_error_terms
def _(y: Array, x: Array, *, keep_dims: bool) -> Array:
    return np.asarray(1 + (y - x.max(axis=-1, keepdims=keep_dims)) / 2)


@logsumexp.gradient_error_terms
def _(dy: Array, x: Array, *, keep_dims: bool) -> Array:
    """Most kernels take exp(x - y), from a result y that has been rounded."""
    y = logsumexp.bind(keep_dims=True).exact(x)
    return np.abs(dy) * np.exp(x - y) * (np.abs(y) + np.minimum(y - x, 100))


@logsumexp.gradient_textbook
def _(keep: Keep, dy: Array, x: Array, *, keep_dims: bool) -> Array:
    return dy * by_log_sum(keep, x)


errors.may_round_inside(logsumexp)


@public(logsumexp, function="logsumexp", method="logsumexp", torch="logsumexp")
def logsumexp_along(input: TensorLike, dim: Axes, keepdim: bool = False) -> Tensor:
    return axes.reduce(logsumexp, input, dim, keepdim)


logsumexp.function = functools.partial(logsumexp_along, dim=-1)  # for the tools that take its name


@on_tensors(
    dtypes=ALL,
    kind=REDUCE,
    casts=True,
    counterpart=Counterpart(
        "argmax", serves=lambda _, keep_dims, dtype: dtype == int64 and not keep_dims
    ),
)
def argmax(x: Value, *, keep_dims: bool = False, dtype: DType = int64) -> Value:
    """The position of the largest value: the first of equal ones, or that of the first NaN."""
    is_best = ((x == row_max(x)) | isnan(x)).named("is_best")
    return cast(row_min(where(is_best, row_index(), row_length(int64))), dtype)


@argmax.reference
def _(x: Array, *, keep_dims: bool, dtype: DType) -> Array:
    return np.asarray(np.argmax(np.atleast_1d(x), axis=-1, keepdims=keep_dims), dtype)


def _place_of_largest(input: TensorLike, axis: int | None, keep_dims: bool, dtype: DType) -> Tensor:
    x = runtime.as_tensor(input, "argmax: x")
    chosen = None if axis is None else axes.checked_axis(axis, x.ndim, "argmax: axis")
    length = x.size if chosen is None or not x.shape else x.shape[chosen]
    if length == 0:
        raise ValueError(f"argmax: x has shape {x.shape}, and an empty axis has no largest value")
    if length - 1 > dtypes.extremes(dtype)[1]:
        raise ValueError(f"argmax: {dtype} cannot hold the positions in an axis of size {length}")
    return axes.reduce(argmax, x, chosen, keep_dims, dtype=dtype)


@public(argmax, function="argmax", torch="argmax")
def argmax_along(input: TensorLike, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the largest value along an axis, or in the flattened tensor, in int64.

    Of equal values the first counts. NaN counts as the largest.

    Args:
        dim: one axis, or None for the flattened tensor.
    """
    return _place_of_largest(input, dim, keepdim, int64)


@public(argmax, method="argmax")
def argmax_of_tensor(
    x: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    dim: int | None = None,
    keepdim: bool = False,
) -> Tensor:
    """The position of the largest value. `dim` and `keepdim` are other names for the first two."""
    if axis is not None and dim is not None:
        raise TypeError("argmax: give axis or dim, not both")
    return _place_of_largest(x, dim if axis is None else axis, keepdims or keepdim, int64)


@public(argmax, primitive="Argmax")
def argmax_by_class(input_x: TensorLike, *, axis: int = -1, output_type: Any = "int32") -> Tensor:
    """The position of the largest value: the first of equal ones, or that of the first NaN.

    Args:
        axis: the one to search along.
    """
    dtype = dtypes.as_dtype(output_type, "Argmax: output_type")
    if dtype not in (int32, int64):
        raise TypeError(f"Argmax: output_type must be int32 or int64, got {dtype}")
    return _place_of_largest(input_x, axis, False, dtype)


@example("argmax")
def _(draw: Draw, n: int) -> tuple[Any, ...]:
    return draw(n, n + 3), -1


def _correction(ddof: Operand) -> Value:
    return row_length() / maximum(row_length() - ddof, 0)


@along_axes(
    kind=REDUCE,
    latex=r"\frac{1}{n - \mathrm{ddof}} \sum_i (x_i - \mu)^2",
)
def var(x: Value, *, ddof: NonNegative = 0.0, keep_dims: bool = False) -> Value:
    """The variance. With ddof=1 it is the unbiased estimate from a sample."""
    spread: Value = variance(x)  # inside a formula it is not rounded yet
    return spread * _correction(ddof)


@var.gradient
def _(dy: Value, x: Value, *, ddof: Value, keep_dims: bool) -> Any:
    return variance.backward(0)(dy * _correction(ddof), x)


def _count_ratio(x: Array, ddof: float) -> Array:
    return np.asarray(np.divide(x.shape[-1], max(x.shape[-1] - ddof, 0)))


@var.reference
def _(x: Array, *, ddof: float, keep_dims: bool) -> Array:
    return variance.bind(keep_dims=keep_dims).exact(x) * _count_ratio(x, ddof)


@var.gradient_reference
def _(dy: Array, x: Array, *, ddof: float, keep_dims: bool) -> Array:
    return variance.backward(0).bind().exact(dy, x) * _count_ratio(x, ddof)


@var.gradient_error_terms
def _(dy: Array, x: Array, *, ddof: float, keep_dims: bool) -> Any:
    assert variance.errs.gradient_terms
    return variance.errs.gradient_terms(dy * _count_ratio(x, ddof), x, keep_dims=keep_dims)


errors.may_round_inside(var)


@public(var, function="var")
def var_along(
    input: TensorLike, axis: Axes = None, ddof: int = 0, keepdims: bool = False
) -> Tensor:
    """The variance along some axes, or all. The divisor is their size less `ddof`."""
    if not isinstance(ddof, Integral):
        raise TypeError(f"var: ddof must be an int, got {ddof!r}")
    return axes.reduce(var, input, axis, keepdims, ddof=int(ddof))


@public(var, method="var")
def var_of_tensor(
    x: Tensor,
    axis: Axes = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    dim: Axes = None,
    correction: int | None = None,
    keepdim: bool | None = None,
) -> Tensor:
    """The variance. With any of the last three names it is torch's, whose `correction` is 1."""
    if dim is None and correction is None and keepdim is None:
        return var_along(x, axis, ddof, keepdims)
    if ddof or keepdims or (axis is not None and dim is not None):
        raise TypeError("var: give axis, ddof and keepdims, or else dim, correction and keepdim")
    lost = 1 if correction is None else correction
    return var_along(x, axis if dim is None else dim, lost, bool(keepdim))
