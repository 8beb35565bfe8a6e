"""The operators as classes, under MindSpore's names: `P.CeLU(1.5)(x)`."""

from typing import Any

from workbench import axes
from workbench.axes import Axes
from workbench.catalog import OPERATORS
from workbench.ops import functional as F
from workbench.tensor import Tensor, TensorLike, as_tensor

__all__ = [
    "Abs",
    "Add",
    "AddN",
    "Cast",
    "CeLU",
    "Div",
    "Elu",
    "Equal",
    "Erf",
    "Erfc",
    "Exp",
    "Expm1",
    "FastGeLU",
    "GeLU",
    "Greater",
    "GreaterEqual",
    "HShrink",
    "HSigmoid",
    "HSwish",
    "IsClose",
    "LayerNorm",
    "LeakyReLU",
    "Less",
    "LessEqual",
    "Log",
    "Log1p",
    "LogSigmoid",
    "LogSoftmax",
    "Maximum",
    "Minimum",
    "Mish",
    "Mul",
    "Neg",
    "NotEqual",
    "PReLU",
    "Pow",
    "ReLU",
    "ReLU6",
    "RealDiv",
    "Reciprocal",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceSum",
    "Reshape",
    "Rsqrt",
    "SeLU",
    "Select",
    "SiLU",
    "Sigmoid",
    "SoftShrink",
    "Softmax",
    "Softplus",
    "Softsign",
    "Sqrt",
    "Square",
    "SquaredDifference",
    "Sub",
    "Tanh",
]


def check(name: str, **attributes: Any) -> None:
    """Refuse a bad attribute when the object is made, not only when it is first called."""
    OPERATORS[name].bind(**attributes)


class _Primitive:
    """An operator with its attributes. A change to one takes effect at the next call."""

    def __repr__(self) -> str:
        attributes = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({attributes})"


class ReLU(_Primitive):
    """The positive part of x."""

    __call__ = staticmethod(F.relu)


class ReLU6(_Primitive):
    """ReLU, capped at 6."""

    __call__ = staticmethod(F.relu6)


class Softsign(_Primitive):
    """A slow S-curve from -1 to 1."""

    __call__ = staticmethod(F.softsign)


class SeLU(_Primitive):
    """ELU, scaled so that a standard normal input keeps its mean and variance."""

    __call__ = staticmethod(F.selu)


class FastGeLU(_Primitive):
    """GELU with a sigmoid in place of the normal distribution."""

    __call__ = staticmethod(F.fast_gelu)


class Sigmoid(_Primitive):
    """The logistic function, from 0 to 1."""

    __call__ = staticmethod(F.sigmoid)


class Tanh(_Primitive):
    """The hyperbolic tangent, from -1 to 1."""

    __call__ = staticmethod(F.tanh)


class Softplus(_Primitive):
    """A smooth ReLU."""

    __call__ = staticmethod(F.softplus)


class Mish(_Primitive):
    """x times the tanh of its softplus."""

    __call__ = staticmethod(F.mish)


class HSwish(_Primitive):
    """x times hardsigmoid(x)."""

    __call__ = staticmethod(F.hardswish)


class HSigmoid(_Primitive):
    """A ramp from 0 at x = -3 to 1 at x = 3."""

    __call__ = staticmethod(F.hardsigmoid)


class SiLU(_Primitive):
    """x times its sigmoid; also called Swish."""

    __call__ = staticmethod(F.silu)


class LogSigmoid(_Primitive):
    """log(sigmoid(x)), which is -softplus(-x)."""

    __call__ = staticmethod(F.logsigmoid)


class PReLU(_Primitive):
    """Leaky ReLU whose slopes are a tensor. At x = 0 the derivative is the weight."""

    __call__ = staticmethod(F.prelu)


class GeLU(_Primitive):
    """GELU in its tanh form."""

    def __call__(self, x: TensorLike) -> Tensor:
        return F.gelu(x, "tanh")


class CeLU(_Primitive):
    """The identity above zero; a smooth approach to -alpha below it."""

    def __init__(self, alpha: float = 1.0) -> None:
        check("celu", alpha=alpha)
        self.alpha = alpha

    def __call__(self, x: TensorLike) -> Tensor:
        return F.celu(x, self.alpha)


class Elu(_Primitive):
    """Like CeLU, but alpha scales only the height. At x = 0 the derivative is alpha."""

    def __init__(self, alpha: float = 1.0) -> None:
        check("elu", alpha=alpha)
        self.alpha = alpha

    def __call__(self, x: TensorLike) -> Tensor:
        return F.elu(x, self.alpha)


class LeakyReLU(_Primitive):
    """ReLU with the slope alpha below zero."""

    def __init__(self, alpha: float = 0.2) -> None:
        check("leaky_relu", alpha=alpha)
        self.alpha = alpha

    def __call__(self, x: TensorLike) -> Tensor:
        return F.leaky_relu(x, self.alpha)


class HShrink(_Primitive):
    """Zero within lambd of zero, the ends included; x elsewhere."""

    def __init__(self, lambd: float = 0.5) -> None:
        check("hardshrink", lambd=lambd)
        self.lambd = lambd

    def __call__(self, x: TensorLike) -> Tensor:
        return F.hardshrink(x, self.lambd)


class SoftShrink(_Primitive):
    """x moved toward zero by lambd, stopping at zero."""

    def __init__(self, lambd: float = 0.5) -> None:
        check("softshrink", lambd=lambd)
        self.lambd = lambd

    def __call__(self, x: TensorLike) -> Tensor:
        return F.softshrink(x, self.lambd)


class Add(_Primitive):
    """The sum. For bool it is `or`."""

    __call__ = staticmethod(F.add)


class Sub(_Primitive):
    """The difference."""

    __call__ = staticmethod(F.sub)


class Mul(_Primitive):
    """The product. For bool it is `and`."""

    __call__ = staticmethod(F.mul)


class Div(_Primitive):
    """True division."""

    __call__ = staticmethod(F.div)


class RealDiv(_Primitive):
    """Division that keeps the dtype: integers truncate toward zero, and n / 0 is 0."""

    __call__ = staticmethod(F.real_div)


class Neg(_Primitive):
    """The negative."""

    __call__ = staticmethod(F.neg)


class Abs(_Primitive):
    """The magnitude."""

    __call__ = staticmethod(F.abs)


class Square(_Primitive):
    """x times itself."""

    __call__ = staticmethod(F.square)


class SquaredDifference(_Primitive):
    """The square of the difference."""

    __call__ = staticmethod(F.squared_difference)


class Sqrt(_Primitive):
    """The square root."""

    __call__ = staticmethod(F.sqrt)


class Rsqrt(_Primitive):
    """One over the square root."""

    __call__ = staticmethod(F.rsqrt)


class Reciprocal(_Primitive):
    """One over x."""

    __call__ = staticmethod(F.reciprocal)


class Pow(_Primitive):
    """x to the y. For integers, a negative exponent truncates toward zero."""

    __call__ = staticmethod(F.pow)


class Exp(_Primitive):
    """The exponential."""

    __call__ = staticmethod(F.exp)


class Expm1(_Primitive):
    """exp(x) - 1, accurate near 0."""

    __call__ = staticmethod(F.expm1)


class Log(_Primitive):
    """The natural logarithm."""

    __call__ = staticmethod(F.log)


class Log1p(_Primitive):
    """log(1 + x), accurate near 0."""

    __call__ = staticmethod(F.log1p)


class Erf(_Primitive):
    """The error function."""

    __call__ = staticmethod(F.erf)


class Erfc(_Primitive):
    """1 - erf(x), accurate for large x."""

    __call__ = staticmethod(F.erfc)


class Maximum(_Primitive):
    """The larger value, or NaN if either is NaN. A tie shares the gradient equally."""

    __call__ = staticmethod(F.maximum)


class Minimum(_Primitive):
    """The smaller value, or NaN if either is NaN. A tie shares the gradient equally."""

    __call__ = staticmethod(F.minimum)


class Equal(_Primitive):
    """True where x equals y. NaN equals nothing."""

    __call__ = staticmethod(F.equal)


class NotEqual(_Primitive):
    """True where x differs from y."""

    __call__ = staticmethod(F.not_equal)


class Less(_Primitive):
    """True where x is below y."""

    __call__ = staticmethod(F.less)


class LessEqual(_Primitive):
    """True where x is at most y."""

    __call__ = staticmethod(F.less_equal)


class Greater(_Primitive):
    """True where x is above y."""

    __call__ = staticmethod(F.greater)


class GreaterEqual(_Primitive):
    """True where x is at least y."""

    __call__ = staticmethod(F.greater_equal)


class Select(_Primitive):
    """x where the condition is true, else y."""

    __call__ = staticmethod(F.select)


class Cast(_Primitive):
    """x in another dtype, rounded once. Floats to integers truncate and saturate; NaN gives 0."""

    __call__ = staticmethod(F.cast)


class Reshape(_Primitive):
    """The same values in another shape."""

    __call__ = staticmethod(F.reshape)


class AddN(_Primitive):
    """The sum of a list, from left to right in the compute dtype, rounded once."""

    __call__ = staticmethod(F.addn)


class IsClose(_Primitive):
    """True where |x - y| <= atol + rtol * |y|."""

    def __init__(self, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> None:
        check("isclose", rtol=rtol, atol=atol, equal_nan=equal_nan)
        self.rtol, self.atol, self.equal_nan = rtol, atol, equal_nan

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return F.isclose(x, y, self.rtol, self.atol, self.equal_nan)


class _Reduction(_Primitive):
    _name: str

    def __init__(self, keep_dims: bool = False) -> None:
        check(self._name, keep_dims=keep_dims)
        self.keep_dims = keep_dims

    def __call__(self, x: TensorLike, axis: Axes = ()) -> Tensor:
        return axes.reduce(OPERATORS[self._name], x, axis, self.keep_dims)


class ReduceSum(_Reduction):
    """The sum along some axes; () means all."""

    _name = "sum"


class ReduceMean(_Reduction):
    """The average along some axes; () means all."""

    _name = "mean"


class ReduceMax(_Reduction):
    """The largest value along some axes; () means all."""

    _name = "amax"


class ReduceMin(_Reduction):
    """The smallest value along some axes; () means all."""

    _name = "amin"


class Softmax(_Primitive):
    """Probabilities from scores. -inf is a mask; a row with nothing else gives NaN."""

    def __init__(self, axis: Axes = -1) -> None:
        self.axis = axis

    def __call__(self, x: TensorLike) -> Tensor:
        return F.softmax(x, self.axis)


class LogSoftmax(_Primitive):
    """The log of softmax. A dominant entry keeps its small negative value."""

    def __init__(self, axis: Axes = -1) -> None:
        self.axis = axis

    def __call__(self, x: TensorLike) -> Tensor:
        return F.log_softmax(x, self.axis)


class LayerNorm(_Primitive):
    """Normalise over the axes from `begin_norm_axis`. Returns y, the mean and the variance."""

    def __init__(
        self, begin_norm_axis: int = 1, begin_params_axis: int = 1, epsilon: float = 1e-7
    ) -> None:
        check("layer_norm", epsilon=epsilon)
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self.epsilon = epsilon

    def __call__(self, x: TensorLike, gamma: TensorLike, beta: TensorLike) -> tuple[Tensor, ...]:
        x = as_tensor(x, "layer_norm: x")
        norm = axes.checked_axis(self.begin_norm_axis, x.ndim, "layer_norm: begin_norm_axis")
        params = axes.checked_axis(self.begin_params_axis, x.ndim, "layer_norm: begin_params_axis")
        y = axes.layer_norm(x, gamma, beta, norm, params, self.epsilon)
        over = tuple(range(norm, x.ndim))
        return y, F.mean(x, over, True), axes.reduce(OPERATORS["variance"], x, over, True)
