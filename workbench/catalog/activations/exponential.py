"""Activations built on one exponential, arranged so that it cannot overflow."""

import numpy as np

from workbench.catalog import errors
from workbench.catalog.names import public
from workbench.catalog.registry import activation, variant
from workbench.ir import functions
from workbench.ir.dtypes import HALVES, Array
from workbench.ir.functions import (
    clip,
    exp,
    expm1,
    fma,
    short,
    sigmoid_short,
    where,
    wide,
    wide_has_spare_range,
)
from workbench.ir.parameters import Finite, NonZero
from workbench.ir.primitives import EXP, EXPM1, TANH
from workbench.ir.tracing import operator_dtype
from workbench.ir.traits import Counterpart, Keep
from workbench.ir.value import Operand, Value

SELU_ALPHA = 1.6732632423543772848
SELU_SCALE = 1.0507009873554804934


def decay(x: Value) -> Value:
    """exp(-|x|), with digits to spare."""
    return short(EXP, wide(-abs(x)))


def _small_exp(x: Array) -> Array:
    """exp(-|x|), for the references. libm is slow to underflow, so it is not asked to."""
    size = np.abs(x)
    return np.exp(-size, out=np.zeros_like(size), where=~(size > 750))


def logistic(x: Array) -> Array:
    """The sigmoid, for the references."""
    small = _small_exp(x)
    return np.where(x < 0, small, 1) / (1 + small)


def log_one_plus_exp(x: Array) -> Array:
    """The softplus, for the references."""
    return np.maximum(x, 0) + np.log1p(_small_exp(x))


def _growing(t: Value, alpha: Operand) -> Value:
    """alpha * expm1(t) for t > 0. exp(t) can overflow before that does, so go in two halves."""
    huge = (t > 80).named("huge")
    growth = expm1(where(huge, t / 2, t)).named("growth")
    return alpha * growth * where(huge, growth, 1)


@public(function="celu", primitive="CeLU", cell="CELU", torch="celu")
@activation(
    latex=r"\max(x, 0) + \alpha \, (e^{\min(x, 0) / \alpha} - 1)", errs=errors.LEVELS_OFF_AT_ALPHA
)
def celu(x: Value, *, alpha: NonZero = 1.0) -> Value:
    """The identity above zero; a smooth approach to -alpha below it."""
    t = (x / alpha).named("t")
    # exp(t) - 1 loses every digit near zero; expm1 keeps them.
    below = where(alpha > 0, alpha * short(EXPM1, t), _growing(t, alpha))
    return where(x < 0, below, x)


@celu.gradient
def _(dy: Value, x: Value, *, alpha: Value) -> Value:
    # From x, not the output: y / alpha + 1 is already 0 at x = -20 in float32.
    return where(x > 0, dy, dy * exp(x / alpha))


@celu.reference
def _(x: Array, *, alpha: float) -> Array:
    t = np.minimum(x, 0) / alpha
    below = alpha * np.expm1(t)
    if alpha < 0:
        below = np.where(t > 700, -np.exp(t + np.log(-alpha)), below)
    return np.where(x >= 0, x, below)


@celu.gradient_reference
def _(dy: Array, x: Array, *, alpha: float) -> Array:
    return dy * np.exp(np.minimum(x, 0) / alpha)


@public(function="elu", inputs="input_x", primitive="Elu", cell="ELU", torch="elu")
@activation(
    latex=r"\max(x, 0) + \alpha \, (e^{\min(x, 0)} - 1)",
    errs=errors.LEVELS_OFF_AT_ALPHA,
    counterpart=Counterpart("Elu", serves=lambda dtype, alpha: alpha == 1),
)
def elu(x: Value, *, alpha: Finite = 1.0) -> Value:
    """Like CeLU, but alpha scales only the height. At x = 0 the derivative is alpha."""
    return where(x < 0, alpha * short(EXPM1, x), x)


@elu.gradient
def _(dy: Value, x: Value, *, alpha: Value) -> Value:
    return where(x > 0, dy, dy * (alpha * short(EXP, x)))


@elu.reference
def _(x: Array, *, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


@elu.gradient_reference
def _(dy: Array, x: Array, *, alpha: float) -> Array:
    return dy * np.where(x > 0, 1, alpha * np.exp(np.minimum(x, 0)))


@public(gradient="EluGrad")
@variant(latex=r"dy \, (\min(y, 0) + 1)")
def elu_grad_by_output(dy: Value, y: Value) -> Value:
    """The gradient of ELU with an alpha of 1, from its output."""
    return where(y > 0, dy, dy * (y + 1))


@public(function="selu", inputs="input_x", primitive="SeLU", cell="SeLU", torch="selu")
@activation(
    latex=r"1.0507 \, \mathrm{elu}(x, 1.6733)",
    kinks={0: SELU_SCALE * SELU_ALPHA},
    errs=errors.levelling_off(lambda: 1.76),
)
def selu(x: Value) -> Value:
    """ELU, scaled so that a standard normal input keeps its mean and variance."""
    wide_x = wide(x).named("wide_x")
    return SELU_SCALE * where(wide_x < 0, SELU_ALPHA * short(EXPM1, wide_x), wide_x)


@selu.gradient
def _(dy: Value, x: Value) -> Value:
    return dy * where(x > 0, SELU_SCALE, SELU_SCALE * SELU_ALPHA * short(EXP, x))


@selu.reference
def _(x: Array) -> Array:
    return np.where(x > 0, SELU_SCALE * x, SELU_SCALE * SELU_ALPHA * np.expm1(np.minimum(x, 0)))


@selu.gradient_reference
def _(dy: Array, x: Array) -> Array:
    return dy * SELU_SCALE * np.where(x > 0, 1, SELU_ALPHA * np.exp(np.minimum(x, 0)))


@public(gradient="SeluGrad")
@variant(latex=r"dy \cdot (1.0507 \ \mathrm{if} \ y > 0 \ \mathrm{else} \ y + 1.7581)")
def selu_grad_by_output(dy: Value, y: Value) -> Value:
    """The gradient of SELU, from its output."""
    return dy * where(y > 0, SELU_SCALE, wide(y) + SELU_SCALE * SELU_ALPHA)


@public(
    function="sigmoid",
    inputs="input",
    primitive="Sigmoid",
    cell="Sigmoid",
    method="sigmoid",
    torch="sigmoid",
)
@activation(latex=r"\frac{1}{1 + e^{-x}}", errs=errors.SQUASHES)
def sigmoid(x: Value) -> Value:
    """The logistic function, from 0 to 1."""
    if wide_has_spare_range():
        return sigmoid_short(wide(clip(x, -700, 700)))
    e = decay(x).named("e")
    return where(x < 0, e, 1) / (1 + e)


@sigmoid.gradient
def _(dy: Value, x: Value) -> Value:
    # y * (1 - y) is 0 once y rounds to 1. This is e / (1 + e)², which is even in x.
    e = short(EXP, -abs(x)).named("e")
    return dy * (e / fma(e, e + 2, 1))


@sigmoid.reference
def _(x: Array) -> Array:
    return logistic(x)


@sigmoid.gradient_reference
def _(dy: Array, x: Array) -> Array:
    return dy * logistic(x) * logistic(-x)


@sigmoid.gradient_textbook
def _(keep: Keep, dy: Array, x: Array) -> Array:
    y = keep("y", logistic(x))
    return np.asarray(dy * y * (1 - y))


@public(gradient="SigmoidGrad")
@variant(latex=r"dy \, y \, (1 - y)")
def sigmoid_grad_by_output(y: Value, dy: Value) -> Value:
    """The gradient of the sigmoid, from its output."""
    return dy * (y * (1 - y))


@public(function="tanh", inputs="input", primitive="Tanh", cell="Tanh", method="tanh", torch="tanh")
@activation(latex=r"\tanh x", errs=errors.SQUASHES)
def tanh(x: Value) -> Value:
    """The hyperbolic tangent, from -1 to 1."""
    return short(TANH, x) if operator_dtype() in HALVES else functions.tanh(x)


@tanh.gradient
def _(dy: Value, x: Value) -> Value:
    # 1 - y² is 0 once y rounds to 1.
    e = short(EXP, -2 * abs(x)).named("e")
    return dy * (4 * e / fma(e, e + 2, 1))


@tanh.reference
def _(x: Array) -> Array:
    return np.tanh(x)


@tanh.gradient_reference
def _(dy: Array, x: Array) -> Array:
    return dy * (1 / np.cosh(x)) ** 2


@tanh.gradient_textbook
def _(keep: Keep, dy: Array, x: Array) -> Array:
    return np.asarray(dy * (1 - keep("y²", keep("y", np.tanh(x)) ** 2)))


@public(gradient="TanhGrad")
@variant(latex=r"dy \, (1 - y^2)")
def tanh_grad_by_output(y: Value, dy: Value) -> Value:
    """The gradient of tanh, from its output."""
    return dy * ((1 - y) * (1 + y))  # 1 - y * y would cancel
