"""Activations of the form x times a gate that rises from 0 to 1.

At -inf that is -inf * 0, which is NaN, so x is first held above -FAR, where every gate is
already 0. In the negative tail the gate is exp(-large), which magnifies the rounding error of
its argument; hence `wide`.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Literal

import numpy as np

from workbench.catalog import errors
from workbench.catalog.activations.exponential import decay, log_one_plus_exp, logistic
from workbench.catalog.names import public, public_gradient
from workbench.catalog.registry import activation
from workbench.ir import dtypes
from workbench.ir.dtypes import Array
from workbench.ir.functions import (
    clip,
    erfc,
    fma,
    maximum,
    minimum,
    narrow,
    short,
    sigmoid_short,
    where,
    wide,
    wide_has_spare_range,
)
from workbench.ir.primitives import ERFCX, EXP
from workbench.ir.special import special
from workbench.ir.special import special as scipy_function
from workbench.ir.tensors import Tensor, TensorLike
from workbench.ir.tracing import operator_dtype
from workbench.ir.traits import Counterpart, Keep
from workbench.ir.value import Operand, Value

FAR = 1000.0

# 0.5 * (1 + tanh(u)) cancels for u < 0, but equals sigmoid(2u); these are the terms of 2u.
LINEAR = 2 * math.sqrt(2 / math.pi)
CUBIC = LINEAR * 0.044715

DENSITY = 1 / math.sqrt(2 * math.pi)  # of the normal distribution at 0


def _far(in_float32: float) -> float:
    """Where to hold x. `sigmoid_short` needs it closer in, so that u stays within ±700."""
    return in_float32 if wide_has_spare_range() else FAR


def _times_sigmoid(x: Value, u: Value) -> Value:
    """x * sigmoid(u), for a u that has the sign of x."""
    if wide_has_spare_range():
        return x * sigmoid_short(minimum(u, 700))
    e = decay(u).named("e")
    return where(x < 0, x * e, x) / (1 + e)


def _slope_of_times_sigmoid(x: Value, u: Value, du: Operand) -> Value:
    """The derivative of x * sigmoid(u), where du is that of u."""
    if wide_has_spare_range():
        gate = sigmoid_short(u).named("gate")
        return narrow(gate * fma(x * du, 1 - gate, 1))
    e = short(EXP, -abs(u), cancels=True).named("e")
    share = (1 / (1 + e)).named("share")
    return narrow(share * where(x < 0, e, 1) + share * share * (x * du * e))


def _finite(x: Array) -> Array:
    """For the references: infinities made large, so that inf * 0 does not arise."""
    return np.clip(x, -1e50, 1e50)


def _gate(x: Array, gate: Array) -> Array:
    return np.where(gate == 0, -0.0, x * gate)


def _gate_slope(x: Array, u: Array, du: Array | float) -> Array:
    return logistic(u) * (1 + x * du * logistic(-u))


@public(function="silu", inputs="input", primitive="SiLU", cell="SiLU", torch="silu")
@activation(latex=r"x \, \sigma(x)", errs=errors.GATED, counterpart=Counterpart("silu"))
def silu(x: Value) -> Value:
    """x times its sigmoid; also called Swish."""
    bounded = wide(maximum(x, -_far(700))).named("bounded")
    return _times_sigmoid(bounded, bounded)


@silu.gradient
def _(dy: Value, x: Value) -> Value:
    bounded = wide(clip(x, -_far(700), _far(700))).named("bounded")
    return dy * _slope_of_times_sigmoid(bounded, bounded, 1)


@silu.reference
def _(x: Array) -> Array:
    return _gate(x, logistic(x))


@silu.gradient_reference
def _(dy: Array, x: Array) -> Array:
    return dy * _gate_slope(_finite(x), x, 1)


@silu.gradient_textbook
def _(keep: Keep, dy: Array, x: Array) -> Array:
    gate = keep("gate", logistic(x))
    return np.asarray(dy * gate * keep("slope", 1 + x * (1 - gate)))


public_gradient(silu, "SiLUGrad")


@public(function="fast_gelu", primitive="FastGeLU FastGelu", cell="FastGelu")
@activation(latex=r"x \, \sigma(1.702 \, x)", errs=errors.GATED)
def fast_gelu(x: Value) -> Value:
    """GELU with a sigmoid in place of the normal distribution."""
    bounded = wide(maximum(x, -_far(400))).named("bounded")
    return _times_sigmoid(bounded, 1.702 * bounded)


@fast_gelu.gradient
def _(dy: Value, x: Value) -> Value:
    bounded = wide(clip(x, -_far(400), _far(400))).named("bounded")
    return dy * _slope_of_times_sigmoid(bounded, 1.702 * bounded, 1.702)


@fast_gelu.reference
def _(x: Array) -> Array:
    return _gate(x, logistic(1.702 * x))


@fast_gelu.gradient_reference
def _(dy: Array, x: Array) -> Array:
    return dy * _gate_slope(_finite(x), 1.702 * x, 1.702)


public_gradient(fast_gelu, "FastGeLUGrad")


def _normal_tail(size: Value) -> tuple[Value, Value]:
    """The tail beyond `size` is the product of these. (1 + erf(x / √2)) / 2 would cancel."""
    z = (size * math.sqrt(0.5)).named("z")
    if wide_has_spare_range():  # z is so exact that its square may go into exp, and the half too
        return short(EXP, fma(z, -z, -math.log(2))), short(ERFCX, z)
    return 0.5 * short(EXP, -0.5 * size * size), short(ERFCX, z)


def _normal_reference(x: Array) -> Array:
    cdf = special("ndtr")(x)
    # SciPy's gives 0 where the result is a float64 subnormal.
    far = (x < -37) & (x > -40)
    if far.any():
        cdf = np.where(far, special("erfcx")(-x / np.sqrt(2)) / 2 * np.exp(-x * x / 2), cdf)
    return cdf


def _textbook_gate(keep: Keep, x: Array, approximate: str) -> tuple[Array, Array]:
    """GELU's gate and its slope."""
    if approximate == "none":
        root, height = keep("√½", 0.5**0.5), keep("1 / √2π", (2 * math.pi) ** -0.5)
        t = keep("erf", scipy_function("erf")(x * root))
        return keep("1 + erf", 1 + t) / 2, height * np.exp(-x * x / 2)
    root, cubic = keep("√(2 / π)", (2 / math.pi) ** 0.5), keep("cubic", 0.044715)
    t = keep("tanh", np.tanh(keep("u", root * (x + keep("c x³", cubic * x**3)))))
    return keep("1 + tanh", 1 + t) / 2, (1 - t * t) * root * (1 + 3 * cubic * x * x) / 2


def _textbook_gelu(keep: Keep, x: Array, approximate: str) -> Array:
    return np.asarray(x * _textbook_gate(keep, x, approximate)[0])


def _textbook_gelu_gradient(keep: Keep, dy: Array, x: Array, approximate: str) -> Array:
    gate, slope = _textbook_gate(keep, x, approximate)
    return np.asarray(dy * (gate + x * slope))


_GELU_ERRS = dataclasses.replace(
    errors.GATED, textbook=_textbook_gelu, gradient_textbook=_textbook_gelu_gradient
)


@public(function="gelu", inputs="input", torch="gelu")
@activation(latex=r"x \, \Phi(x)", errs=_GELU_ERRS, counterpart=Counterpart("gelu"))
def gelu(x: Value, *, approximate: Literal["none", "tanh"] = "none") -> Value:
    """x times the normal distribution function, or times its tanh approximation."""
    bounded = wide(maximum(x, -_far(20))).named("bounded")
    if approximate == "tanh":
        return _times_sigmoid(bounded, bounded * fma(CUBIC, bounded * bounded, LINEAR))
    if operator_dtype() == dtypes.float64:
        return bounded * (0.5 * erfc(x * -math.sqrt(0.5)))
    # GELU is ReLU less a dent, which is the same on both sides of zero.
    size = wide(minimum(abs(x), 40)).named("size")
    bell, ratio = _normal_tail(size)
    dent = narrow(size * ratio * bell)
    return maximum(x, -0.0) - dent


@gelu.gradient
def _(dy: Value, x: Value, *, approximate: str) -> Value:
    if approximate == "tanh":
        bounded = wide(clip(x, -_far(20), _far(20))).named("bounded")
        square = (bounded * bounded).named("square")
        u, du = bounded * fma(CUBIC, square, LINEAR), fma(3 * CUBIC, square, LINEAR)
        return dy * _slope_of_times_sigmoid(bounded, u, du)
    size = wide(minimum(abs(x), 39)).named("size")
    bell, ratio = _normal_tail(size)
    if operator_dtype() == dtypes.float64:  # near 0, erfc has digits that the product lacks
        below = fma(size * bell, -2 * DENSITY, 0.5 * erfc(size * math.sqrt(0.5))).named("below")
    else:
        below = narrow(fma(size, -2 * DENSITY, ratio) * bell).named("below")
    return dy * where(x < 0, below, 1 - below)


@gelu.reference
def _(x: Array, *, approximate: str) -> Array:
    if approximate == "tanh":
        return _gate(x, logistic(np.sqrt(8 / np.pi) * (x + 0.044715 * x * x * x)))
    return _gate(x, _normal_reference(x))


@gelu.gradient_reference
def _(dy: Array, x: Array, *, approximate: str) -> Array:
    x = _finite(x)
    if approximate == "tanh":
        u = np.sqrt(8 / np.pi) * (x + 0.044715 * x * x * x)
        return dy * _gate_slope(x, u, np.sqrt(8 / np.pi) * (1 + 3 * 0.044715 * x * x))
    return dy * (_normal_reference(x) + x * np.exp(-x * x / 2) / np.sqrt(2 * np.pi))


@public(gelu, primitive="GeLU Gelu")
def gelu_by_tanh(x: TensorLike) -> Tensor:
    """GELU in its tanh form."""
    return gelu(x, approximate="tanh")


@public(gelu, cell="GELU")
def gelu_by_flag(x: TensorLike, *, approximate: bool = True) -> Tensor:
    """GELU in its tanh form, or in its erf form if `approximate` is False."""
    return gelu(x, approximate="tanh" if approximate else "none")


@public(gradient="GeLUGrad")
def gelu_grad(dy: TensorLike, x: TensorLike, y: TensorLike) -> Tensor:
    """The gradient of GELU in its tanh form. The output y is not used."""
    return gelu.backward(0)(dy, x, approximate="tanh")


@public(function="mish", primitive="Mish", cell="Mish", torch="mish")
@activation(latex=r"x \tanh(\log(1 + e^{x}))", errs=errors.GATED)
def mish(x: Value) -> Value:
    """x times the tanh of its softplus."""
    # The gate is n / (n + 2), with no log or tanh. It is 1 from x = 20, before n overflows.
    bounded = wide(maximum(x, -FAR)).named("bounded")
    e = short(EXP, minimum(bounded, 20)).named("e")
    n = (e * (e + 2)).named("n")
    return bounded * (n / (n + 2))


@mish.gradient
def _(dy: Value, x: Value) -> Value:
    bounded = wide(clip(x, -FAR, 22)).named("bounded")
    e = short(EXP, bounded).named("e")
    n = (e * (e + 2)).named("n")
    share = (1 / (n + 2)).named("share")
    return dy * narrow(share * fma(4 * bounded * e, (e + 1) * share, n))


@mish.reference
def _(x: Array) -> Array:
    return _gate(x, np.tanh(log_one_plus_exp(x)))


@mish.gradient_reference
def _(dy: Array, x: Array) -> Array:
    soft = log_one_plus_exp(x)
    return dy * (np.tanh(soft) + _finite(x) * logistic(x) / np.cosh(soft) ** 2)
