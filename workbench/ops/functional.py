"""The operators as functions. They take Tensors, arrays (with no copy) or numbers.

The parameters have MindSpore's names. Formulas and error messages call the tensors x and y.
"""

from collections.abc import Sequence
from typing import Any

from workbench import axes
from workbench.autodiff import grad, value_and_grad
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
    "eq",
    "equal",
    "erf",
    "erfc",
    "exp",
    "expm1",
    "fast_gelu",
    "ge",
    "gelu",
    "grad",
    "greater",
    "greater_equal",
    "gt",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "isclose",
    "layer_norm",
    "le",
    "leaky_relu",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log_softmax",
    "logsigmoid",
    "lt",
    "maximum",
    "mean",
    "minimum",
    "mish",
    "mul",
    "ne",
    "neg",
    "not_equal",
    "pow",
    "prelu",
    "real_div",
    "reciprocal",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_sum",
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
    "value_and_grad",
    "where",
]


def relu(input: TensorLike) -> Tensor:
    """The positive part of x."""
    return apply(piecewise.relu.bind(), input)


def relu6(x: TensorLike) -> Tensor:
    """ReLU, capped at 6."""
    return apply(piecewise.relu6.bind(), x)


def softsign(x: TensorLike) -> Tensor:
    """A slow S-curve from -1 to 1."""
    return apply(piecewise.softsign.bind(), x)


def hardsigmoid(input: TensorLike) -> Tensor:
    """A ramp from 0 at x = -3 to 1 at x = 3."""
    return apply(piecewise.hardsigmoid.bind(), input)


def hardswish(input: TensorLike) -> Tensor:
    """x times hardsigmoid(x)."""
    return apply(piecewise.hardswish.bind(), input)


def selu(input_x: TensorLike) -> Tensor:
    """ELU, scaled so that a standard normal input keeps its mean and variance."""
    return apply(exponential.selu.bind(), input_x)


def sigmoid(input: TensorLike) -> Tensor:
    """The logistic function, from 0 to 1."""
    return apply(exponential.sigmoid.bind(), input)


def logsigmoid(x: TensorLike) -> Tensor:
    """log(sigmoid(x)), which is -softplus(-x)."""
    return apply(exponential.logsigmoid.bind(), x)


def tanh(input: TensorLike) -> Tensor:
    """The hyperbolic tangent, from -1 to 1."""
    return apply(exponential.tanh.bind(), input)


def softplus(input: TensorLike) -> Tensor:
    """A smooth ReLU."""
    return apply(exponential.softplus.bind(), input)


def silu(input: TensorLike) -> Tensor:
    """x times its sigmoid; also called Swish."""
    return apply(gated.silu.bind(), input)


def fast_gelu(x: TensorLike) -> Tensor:
    """GELU with a sigmoid in place of the normal distribution."""
    return apply(gated.fast_gelu.bind(), x)


def mish(x: TensorLike) -> Tensor:
    """x times the tanh of its softplus."""
    return apply(gated.mish.bind(), x)


def celu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    """The identity above zero; a smooth approach to -alpha below it."""
    return apply(exponential.celu.bind(alpha=alpha), x)


def elu(input_x: TensorLike, alpha: float = 1.0) -> Tensor:
    """Like CeLU, but alpha scales only the height. At x = 0 the derivative is alpha."""
    return apply(exponential.elu.bind(alpha=alpha), input_x)


def leaky_relu(input: TensorLike, alpha: float = 0.2) -> Tensor:
    """ReLU with the slope alpha below zero."""
    return apply(piecewise.leaky_relu.bind(alpha=alpha), input)


def hardshrink(input: TensorLike, lambd: float = 0.5) -> Tensor:
    """Zero within lambd of zero, the ends included; x elsewhere."""
    return apply(piecewise.hardshrink.bind(lambd=lambd), input)


def softshrink(input: TensorLike, lambd: float = 0.5) -> Tensor:
    """x moved toward zero by lambd, stopping at zero."""
    return apply(piecewise.softshrink.bind(lambd=lambd), input)


def gelu(input: TensorLike, approximate: str = "none") -> Tensor:
    """x times the normal distribution function, or times its tanh approximation."""
    return apply(gated.gelu.bind(approximate=approximate), input)


def prelu(input: TensorLike, weight: TensorLike) -> Tensor:
    """Leaky ReLU with one slope, or with a slope for each channel along axis 1."""
    input = as_tensor(input, "prelu: x")
    slopes = as_tensor(weight, "prelu: weight", beside=input.dtype)
    channels = input.shape[1] if input.ndim > 1 else 1
    if slopes.shape not in ((), (1,), (channels,)):
        raise ValueError(
            f"prelu: weight must have shape (1,) or ({channels},) for x of shape {input.shape}, "
            f"got {slopes.shape}"
        )
    if type(weight) in (int, float):
        return apply(piecewise.prelu.bind(), input, weight)
    if input.ndim == 2 or (input.ndim and slopes.size == 1):  # they broadcast as they are
        return apply(piecewise.prelu.bind(), input, slopes)
    shape = (slopes.size,) + (1,) * (input.ndim - 2) if input.ndim else ()
    return as_one_graph(lambda: apply(piecewise.prelu.bind(), input, axes.reshape(slopes, shape)))


def neg(input: TensorLike) -> Tensor:
    """The negative."""
    return apply(arithmetic.neg.bind(), input)


def abs(input: TensorLike) -> Tensor:
    """The magnitude."""
    return apply(arithmetic.abs_.bind(), input)


def square(input: TensorLike) -> Tensor:
    """x times itself."""
    return apply(arithmetic.square.bind(), input)


def reciprocal(input: TensorLike) -> Tensor:
    """One over x."""
    return apply(arithmetic.reciprocal.bind(), input)


def sqrt(x: TensorLike) -> Tensor:
    """The square root."""
    return apply(elementary.sqrt.bind(), x)


def rsqrt(input: TensorLike) -> Tensor:
    """One over the square root."""
    return apply(elementary.rsqrt.bind(), input)


def exp(input: TensorLike) -> Tensor:
    """The exponential."""
    return apply(elementary.exp.bind(), input)


def expm1(input: TensorLike) -> Tensor:
    """exp(x) - 1, accurate near 0."""
    return apply(elementary.expm1.bind(), input)


def log(input: TensorLike) -> Tensor:
    """The natural logarithm."""
    return apply(elementary.log.bind(), input)


def log1p(input: TensorLike) -> Tensor:
    """log(1 + x), accurate near 0."""
    return apply(elementary.log1p.bind(), input)


def erf(input: TensorLike) -> Tensor:
    """The error function."""
    return apply(elementary.erf.bind(), input)


def erfc(input: TensorLike) -> Tensor:
    """1 - erf(x), accurate for large x."""
    return apply(elementary.erfc.bind(), input)


def add(input: TensorLike, other: TensorLike) -> Tensor:
    """The sum. For bool it is `or`."""
    return apply(arithmetic.add.bind(), input, other)


def sub(input: TensorLike, other: TensorLike) -> Tensor:
    """The difference."""
    return apply(arithmetic.sub.bind(), input, other)


def mul(input: TensorLike, other: TensorLike) -> Tensor:
    """The product. For bool it is `and`."""
    return apply(arithmetic.mul.bind(), input, other)


def div(input: TensorLike, other: TensorLike) -> Tensor:
    """True division."""
    return apply(arithmetic.div.bind(), input, other)


def real_div(input: TensorLike, other: TensorLike) -> Tensor:
    """Division that keeps the dtype: integers truncate toward zero, and n / 0 is 0."""
    return apply(arithmetic.real_div.bind(), input, other)


def squared_difference(input: TensorLike, other: TensorLike) -> Tensor:
    """The square of the difference."""
    return apply(arithmetic.squared_difference.bind(), input, other)


def pow(input: TensorLike, exponent: TensorLike) -> Tensor:
    """x to the y. For integers, a negative exponent truncates toward zero."""
    return apply(elementary.pow_.bind(), input, exponent)


def maximum(input: TensorLike, other: TensorLike) -> Tensor:
    """The larger value, or NaN if either is NaN. A tie shares the gradient equally."""
    return apply(arithmetic.maximum.bind(), input, other)


def minimum(input: TensorLike, other: TensorLike) -> Tensor:
    """The smaller value, or NaN if either is NaN. A tie shares the gradient equally."""
    return apply(arithmetic.minimum.bind(), input, other)


def equal(input: TensorLike, other: TensorLike) -> Tensor:
    """True where x equals y. NaN equals nothing."""
    return apply(logic.equal.bind(), input, other)


def not_equal(input: TensorLike, other: TensorLike) -> Tensor:
    """True where x differs from y."""
    return apply(logic.not_equal.bind(), input, other)


def less(input: TensorLike, other: TensorLike) -> Tensor:
    """True where x is below y."""
    return apply(logic.less.bind(), input, other)


def less_equal(input: TensorLike, other: TensorLike) -> Tensor:
    """True where x is at most y."""
    return apply(logic.less_equal.bind(), input, other)


def greater(input: TensorLike, other: TensorLike) -> Tensor:
    """True where x is above y."""
    return apply(logic.greater.bind(), input, other)


def greater_equal(input: TensorLike, other: TensorLike) -> Tensor:
    """True where x is at least y."""
    return apply(logic.greater_equal.bind(), input, other)


def addn(x: Sequence[TensorLike]) -> Tensor:
    """The sum of a list of tensors of one shape and dtype, from left to right, rounded once."""
    if not isinstance(x, list | tuple):
        raise TypeError(f"addn: x must be a list or tuple of tensors, got {type(x).__name__}")
    if not x:
        raise ValueError("addn: x must hold at least one tensor")
    tensors = [t if type(t) is Tensor else as_tensor(t, f"addn: x[{k}]") for k, t in enumerate(x)]
    shape, dtype = tensors[0].shape, tensors[0].dtype
    for k, tensor in enumerate(tensors):
        each = tensor if tensor._data is None else tensor._data  # the array answers sooner
        if each.dtype is not dtype and each.dtype != dtype:
            raise TypeError(f"addn: x[{k}] must have the dtype of x[0], {dtype}; got {each.dtype}")
        if each.shape != shape:
            raise ValueError(f"addn: x[{k}] must have the shape of x[0], {shape}; got {each.shape}")
    return add_all(tensors)


def isclose(
    input: TensorLike,
    other: TensorLike,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    """True where |x - y| <= atol + rtol * |y|. An infinity is close only to itself."""
    return apply(logic.isclose.bind(rtol=rtol, atol=atol, equal_nan=equal_nan), input, other)


def where(condition: TensorLike, input: TensorLike, other: TensorLike) -> Tensor:
    """x where the condition is true, else y."""
    return apply(logic.where.bind(), condition, input, other)


def select(condition: TensorLike, input: TensorLike, other: TensorLike) -> Tensor:
    """Another name for `where`."""
    return where(condition, input, other)


def cast(input: TensorLike, dtype: Any) -> Tensor:
    """x in another dtype, rounded once. Floats to integers truncate and saturate; NaN gives 0."""
    call = shaping.cast.bind(dtype=dtype)
    # Python's floats must not pass through float32 on the way.
    return Tensor(input, dtype) if isinstance(input, float | list | tuple) else apply(call, input)


def reshape(input: TensorLike, shape: Sequence[int]) -> Tensor:
    """The same values in another shape. One size may be -1."""
    return as_tensor(input, "reshape: x").reshape(shape)


def sum(input: TensorLike, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The sum along some axes, or all. It keeps the dtype, but counts bool in int64."""
    return as_tensor(input, "sum: x").sum(dim, keepdims=keepdim)


def mean(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The average along some axes, or all."""
    return axes.reduce(reductions.mean, x, axis, keep_dims)


def amax(input: TensorLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The largest value along some axes, or all."""
    return axes.reduce(reductions.amax, input, axis, keepdims)


def amin(input: TensorLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The smallest value along some axes, or all."""
    return axes.reduce(reductions.amin, input, axis, keepdims)


def softmax(input: TensorLike, axis: Axes = -1) -> Tensor:
    """Probabilities from scores. -inf is a mask."""
    return axes.normalise(normalisation.softmax, input, axis)


def log_softmax(logits: TensorLike, axis: Axes = -1) -> Tensor:
    """The log of softmax. A dominant entry keeps its small negative value."""
    return axes.normalise(normalisation.log_softmax, logits, axis)


def layer_norm(
    input: TensorLike,
    normalized_shape: int | Sequence[int],
    weight: "TensorLike | None" = None,
    bias: "TensorLike | None" = None,
    eps: float = 1e-5,
) -> Tensor:
    """Mean 0 and variance 1 over the last axes, of `normalized_shape`; then weight and bias."""
    input = as_tensor(input, "layer_norm: x")
    shape = (
        tuple(normalized_shape) if isinstance(normalized_shape, Sequence) else (normalized_shape,)
    )
    if not shape or input.shape[-len(shape) :] != shape:
        raise ValueError(
            f"layer_norm: normalized_shape must be the end of x's shape {input.shape}, got {shape}"
        )
    first = input.ndim - len(shape)
    return axes.layer_norm(input, weight, bias, first, first, eps)


# MindSpore's other names for the same functions.
eq, ne, lt, le, gt, ge = equal, not_equal, less, less_equal, greater, greater_equal
reduce_sum, reduce_mean, reduce_max, reduce_min = sum, mean, amax, amin
