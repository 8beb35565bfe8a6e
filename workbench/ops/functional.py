"""The operators as functions. They take Tensors, arrays (with no copy) or numbers."""

from collections.abc import Sequence
from typing import Any

from workbench import axes
from workbench.axes import Axes
from workbench.catalog import (
    arithmetic,
    elementary,
    exponential,
    gated,
    logic,
    normalisation,
    piecewise,
    reductions,
    shaping,
)
from workbench.dispatch import as_one_graph
from workbench.summing import add_all
from workbench.tensor import Tensor, TensorLike, apply, as_tensor

__all__ = [
    "abs",
    "add",
    "addn",
    "amax",
    "amin",
    "cast",
    "celu",
    "div",
    "elu",
    "equal",
    "erf",
    "erfc",
    "exp",
    "expm1",
    "fast_gelu",
    "gelu",
    "greater",
    "greater_equal",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "isclose",
    "layer_norm",
    "leaky_relu",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log_softmax",
    "logsigmoid",
    "maximum",
    "mean",
    "minimum",
    "mish",
    "mul",
    "neg",
    "not_equal",
    "pow",
    "prelu",
    "real_div",
    "reciprocal",
    "relu",
    "relu6",
    "reshape",
    "rsqrt",
    "select",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "softshrink",
    "softsign",
    "sqrt",
    "square",
    "squared_difference",
    "sub",
    "sum",
    "tanh",
    "where",
]


def relu(x: TensorLike) -> Tensor:
    """The positive part of x."""
    return apply(piecewise.relu.bind(), x)


def relu6(x: TensorLike) -> Tensor:
    """ReLU, capped at 6."""
    return apply(piecewise.relu6.bind(), x)


def softsign(x: TensorLike) -> Tensor:
    """A slow S-curve from -1 to 1."""
    return apply(piecewise.softsign.bind(), x)


def hardsigmoid(x: TensorLike) -> Tensor:
    """A ramp from 0 at x = -3 to 1 at x = 3."""
    return apply(piecewise.hardsigmoid.bind(), x)


def hardswish(x: TensorLike) -> Tensor:
    """x times hardsigmoid(x)."""
    return apply(piecewise.hardswish.bind(), x)


def selu(x: TensorLike) -> Tensor:
    """ELU, scaled so that a standard normal input keeps its mean and variance."""
    return apply(exponential.selu.bind(), x)


def sigmoid(x: TensorLike) -> Tensor:
    """The logistic function, from 0 to 1."""
    return apply(exponential.sigmoid.bind(), x)


def logsigmoid(x: TensorLike) -> Tensor:
    """log(sigmoid(x)), which is -softplus(-x)."""
    return apply(exponential.logsigmoid.bind(), x)


def tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent, from -1 to 1."""
    return apply(exponential.tanh.bind(), x)


def softplus(x: TensorLike) -> Tensor:
    """A smooth ReLU."""
    return apply(exponential.softplus.bind(), x)


def silu(x: TensorLike) -> Tensor:
    """x times its sigmoid; also called Swish."""
    return apply(gated.silu.bind(), x)


def fast_gelu(x: TensorLike) -> Tensor:
    """GELU with a sigmoid in place of the normal distribution."""
    return apply(gated.fast_gelu.bind(), x)


def mish(x: TensorLike) -> Tensor:
    """x times the tanh of its softplus."""
    return apply(gated.mish.bind(), x)


def celu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    """The identity above zero; a smooth approach to -alpha below it."""
    return apply(exponential.celu.bind(alpha=alpha), x)


def elu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    """Like CeLU, but alpha scales only the height. At x = 0 the derivative is alpha."""
    return apply(exponential.elu.bind(alpha=alpha), x)


def leaky_relu(x: TensorLike, alpha: float = 0.2) -> Tensor:
    """ReLU with the slope alpha below zero."""
    return apply(piecewise.leaky_relu.bind(alpha=alpha), x)


def hardshrink(x: TensorLike, lambd: float = 0.5) -> Tensor:
    """Zero within lambd of zero, the ends included; x elsewhere."""
    return apply(piecewise.hardshrink.bind(lambd=lambd), x)


def softshrink(x: TensorLike, lambd: float = 0.5) -> Tensor:
    """x moved toward zero by lambd, stopping at zero."""
    return apply(piecewise.softshrink.bind(lambd=lambd), x)


def gelu(x: TensorLike, approximate: str = "none") -> Tensor:
    """x times the normal distribution function, or times its tanh approximation."""
    return apply(gated.gelu.bind(approximate=approximate), x)


def prelu(x: TensorLike, weight: TensorLike) -> Tensor:
    """Leaky ReLU with one slope, or with a slope for each channel along axis 1."""
    x, slopes = as_tensor(x, "prelu: x"), as_tensor(weight, "prelu: weight")
    channels = x.shape[1] if x.ndim > 1 else 1
    if slopes.shape not in ((), (1,), (channels,)):
        raise ValueError(
            f"prelu: weight must have shape (1,) or ({channels},) for x of shape {x.shape}, "
            f"got {slopes.shape}"
        )
    if type(weight) in (int, float):
        return apply(piecewise.prelu.bind(), x, weight)
    shape = (slopes.size,) + (1,) * (x.ndim - 2) if x.ndim else ()
    return as_one_graph(lambda: apply(piecewise.prelu.bind(), x, axes.reshape(slopes, shape)))


def neg(x: TensorLike) -> Tensor:
    """The negative."""
    return apply(arithmetic.neg.bind(), x)


def abs(x: TensorLike) -> Tensor:
    """The magnitude."""
    return apply(arithmetic.abs_.bind(), x)


def square(x: TensorLike) -> Tensor:
    """x times itself."""
    return apply(arithmetic.square.bind(), x)


def reciprocal(x: TensorLike) -> Tensor:
    """One over x."""
    return apply(arithmetic.reciprocal.bind(), x)


def sqrt(x: TensorLike) -> Tensor:
    """The square root."""
    return apply(elementary.sqrt.bind(), x)


def rsqrt(x: TensorLike) -> Tensor:
    """One over the square root."""
    return apply(elementary.rsqrt.bind(), x)


def exp(x: TensorLike) -> Tensor:
    """The exponential."""
    return apply(elementary.exp.bind(), x)


def expm1(x: TensorLike) -> Tensor:
    """exp(x) - 1, accurate near 0."""
    return apply(elementary.expm1.bind(), x)


def log(x: TensorLike) -> Tensor:
    """The natural logarithm."""
    return apply(elementary.log.bind(), x)


def log1p(x: TensorLike) -> Tensor:
    """log(1 + x), accurate near 0."""
    return apply(elementary.log1p.bind(), x)


def erf(x: TensorLike) -> Tensor:
    """The error function."""
    return apply(elementary.erf.bind(), x)


def erfc(x: TensorLike) -> Tensor:
    """1 - erf(x), accurate for large x."""
    return apply(elementary.erfc.bind(), x)


def add(x: TensorLike, y: TensorLike) -> Tensor:
    """The sum. For bool it is `or`."""
    return apply(arithmetic.add.bind(), x, y)


def sub(x: TensorLike, y: TensorLike) -> Tensor:
    """The difference."""
    return apply(arithmetic.sub.bind(), x, y)


def mul(x: TensorLike, y: TensorLike) -> Tensor:
    """The product. For bool it is `and`."""
    return apply(arithmetic.mul.bind(), x, y)


def div(x: TensorLike, y: TensorLike) -> Tensor:
    """True division."""
    return apply(arithmetic.div.bind(), x, y)


def real_div(x: TensorLike, y: TensorLike) -> Tensor:
    """Division that keeps the dtype: integers truncate toward zero, and n / 0 is 0."""
    return apply(arithmetic.real_div.bind(), x, y)


def squared_difference(x: TensorLike, y: TensorLike) -> Tensor:
    """The square of the difference."""
    return apply(arithmetic.squared_difference.bind(), x, y)


def pow(x: TensorLike, y: TensorLike) -> Tensor:
    """x to the y. For integers, a negative exponent truncates toward zero."""
    return apply(elementary.pow_.bind(), x, y)


def maximum(x: TensorLike, y: TensorLike) -> Tensor:
    """The larger value, or NaN if either is NaN. A tie shares the gradient equally."""
    return apply(arithmetic.maximum.bind(), x, y)


def minimum(x: TensorLike, y: TensorLike) -> Tensor:
    """The smaller value, or NaN if either is NaN. A tie shares the gradient equally."""
    return apply(arithmetic.minimum.bind(), x, y)


def equal(x: TensorLike, y: TensorLike) -> Tensor:
    """True where x equals y. NaN equals nothing."""
    return apply(logic.equal.bind(), x, y)


def not_equal(x: TensorLike, y: TensorLike) -> Tensor:
    """True where x differs from y."""
    return apply(logic.not_equal.bind(), x, y)


def less(x: TensorLike, y: TensorLike) -> Tensor:
    """True where x is below y."""
    return apply(logic.less.bind(), x, y)


def less_equal(x: TensorLike, y: TensorLike) -> Tensor:
    """True where x is at most y."""
    return apply(logic.less_equal.bind(), x, y)


def greater(x: TensorLike, y: TensorLike) -> Tensor:
    """True where x is above y."""
    return apply(logic.greater.bind(), x, y)


def greater_equal(x: TensorLike, y: TensorLike) -> Tensor:
    """True where x is at least y."""
    return apply(logic.greater_equal.bind(), x, y)


def addn(x: Sequence[TensorLike]) -> Tensor:
    """The sum of a list of tensors of one shape and dtype, from left to right, rounded once."""
    if not isinstance(x, list | tuple):
        raise TypeError(f"addn: x must be a list or tuple of tensors, got {type(x).__name__}")
    if not x:
        raise ValueError("addn: x must hold at least one tensor")
    tensors = [t if type(t) is Tensor else as_tensor(t, f"addn: x[{k}]") for k, t in enumerate(x)]
    shape, dtype = tensors[0].shape, tensors[0].dtype
    for k, tensor in enumerate(tensors):
        each = tensor._description()
        if each.dtype != dtype:
            raise TypeError(f"addn: x[{k}] must have the dtype of x[0], {dtype}; got {each.dtype}")
        if each.shape != shape:
            raise ValueError(f"addn: x[{k}] must have the shape of x[0], {shape}; got {each.shape}")
    return add_all(tensors)


def isclose(
    x: TensorLike, y: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """True where |x - y| <= atol + rtol * |y|. An infinity is close only to itself."""
    return apply(logic.isclose.bind(rtol=rtol, atol=atol, equal_nan=equal_nan), x, y)


def where(condition: TensorLike, x: TensorLike, y: TensorLike) -> Tensor:
    """x where the condition is true, else y."""
    return apply(logic.where.bind(), condition, x, y)


def select(condition: TensorLike, x: TensorLike, y: TensorLike) -> Tensor:
    """Another name for `where`."""
    return where(condition, x, y)


def cast(x: TensorLike, dtype: Any) -> Tensor:
    """x in another dtype, rounded once. Floats to integers truncate and saturate; NaN gives 0."""
    call = shaping.cast.bind(dtype=dtype)
    # Python's floats must not pass through float32 on the way.
    return Tensor(x, dtype) if isinstance(x, float | list | tuple) else apply(call, x)


def reshape(x: TensorLike, shape: Sequence[int]) -> Tensor:
    """The same values in another shape. One size may be -1."""
    return as_tensor(x, "reshape: x").reshape(shape)


def sum(x: TensorLike, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The sum along some axes, or all. It keeps the dtype."""
    return axes.reduce(reductions.sum_, x, dim, keepdim)


def mean(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The average along some axes, or all."""
    return axes.reduce(reductions.mean, x, axis, keep_dims)


def amax(x: TensorLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The largest value along some axes, or all."""
    return axes.reduce(reductions.amax, x, axis, keepdims)


def amin(x: TensorLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The smallest value along some axes, or all."""
    return axes.reduce(reductions.amin, x, axis, keepdims)


def softmax(x: TensorLike, axis: Axes = -1) -> Tensor:
    """Probabilities from scores. -inf is a mask."""
    return axes.normalise(normalisation.softmax, x, axis)


def log_softmax(x: TensorLike, axis: Axes = -1) -> Tensor:
    """The log of softmax. A dominant entry keeps its small negative value."""
    return axes.normalise(normalisation.log_softmax, x, axis)


def layer_norm(
    x: TensorLike,
    normalized_shape: int | Sequence[int],
    weight: "TensorLike | None" = None,
    bias: "TensorLike | None" = None,
    eps: float = 1e-5,
) -> Tensor:
    """Mean 0 and variance 1 over the last axes, which have `normalized_shape`; then weight, bias."""
    x = as_tensor(x, "layer_norm: x")
    shape = (
        tuple(normalized_shape) if isinstance(normalized_shape, Sequence) else (normalized_shape,)
    )
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(
            f"layer_norm: normalized_shape must be the end of x's shape {x.shape}, got {shape}"
        )
    first = x.ndim - len(shape)
    return axes.layer_norm(x, weight, bias, first, first, eps)
