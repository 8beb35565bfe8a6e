"""One value for each row of the last axis. `ops` moves other axes there first."""

import numpy as np

from workbench import dtypes
from workbench.catalog.registry import along_axes
from workbench.dtypes import ALL, FLOATS, NUMBERS, Array
from workbench.ir.primitives import isnan, quotient, row_length, row_max, row_min, row_sum, where
from workbench.ir.trace import Value, cast, operator_dtype

_SHRINK = 2.0**-64


def _total(x: Value, count: Value | None = None) -> Value:
    """The row's sum, over `count` if one is given."""

    def summed(terms: Value) -> Value:
        return row_sum(terms) if count is None else row_sum(terms) / count

    if operator_dtype() != dtypes.float64:
        return summed(x)
    # float64 has nothing wider to add in. If the running total overflows, take a scaled one.
    plain = summed(x)
    return where(abs(plain) < np.inf, plain, summed(x * _SHRINK) / _SHRINK)


def row_mean(x: Value) -> Value:
    return _total(x, row_length())


def exact_sum(x: Array, keep_dims: bool = True) -> Array:
    """For the references: NumPy's pairwise sum, with the extra digits of long double if any."""
    total = np.sum(np.ascontiguousarray(x, np.longdouble), axis=-1, keepdims=keep_dims)
    return np.asarray(total)


@along_axes(dtypes=NUMBERS, loop="reduce", latex=r"\sum_i x_i")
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


@along_axes(dtypes=NUMBERS, loop="reduce", latex=r"\frac{1}{n} \sum_i x_i")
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


def _among_ties(dy: Value, x: Value, best: Value) -> Value:
    is_best = x == best
    share = dy / row_sum(cast(is_best, x.dtype))
    return where(is_best, cast(share, x.dtype), where(isnan(best), best, 0))


def _tie_shares(dy: Array, x: Array, best: Array) -> Array:
    shares = np.where(x == best, dy / np.sum(x == best, axis=-1, keepdims=True), 0)
    return np.where(np.isnan(best), np.nan, shares)


@along_axes(dtypes=ALL, loop="reduce", latex=r"\max_i x_i")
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


@along_axes(dtypes=ALL, loop="reduce", latex=r"\min_i x_i")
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
