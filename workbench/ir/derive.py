"""The derivative of a formula, for an operator that is given none.

This is forward mode: each step carries its slope along. A `where` then picks the slope of the
branch it picks, so a NaN in the other branch is dropped. Reverse mode would multiply it by zero.

A smooth function is often written with kinks that cancel, as in max(x, 0) + log1p(exp(-|x|)). For
the slopes to cancel too, every step must take the same side of its kink: all take that of a
slightly smaller input.
"""

import math
from collections.abc import Callable

from workbench import dtypes
from workbench.ir.primitives import copysign, exp, log, where
from workbench.ir.trace import Operand, Value, cast, constant, in_order, step


def _bell(x: Value) -> Value:
    return 2 / math.sqrt(math.pi) * exp(-x * x)


def _tanh_slope(x: Value) -> Value:
    # 1 - tanh(x)**2 would cancel in the tails.
    e = exp(-2 * abs(x))
    return 4 * e / ((1 + e) * (1 + e))


def _abs_slope(x: Value, d: Value) -> Value:
    return where(x > 0, d, where(x < 0, -d, where(x == 0, -abs(d), x)))


# For each primitive, one rule per argument: (that argument's slope, the result, *arguments).
_RULES: dict[str, tuple[Callable[..., Value], ...]] = {
    "add": (lambda d, *_: d, lambda d, *_: d),
    "sub": (lambda d, *_: d, lambda d, *_: -d),
    "mul": (lambda d, y, a, b: d * b, lambda d, y, a, b: d * a),
    "div": (lambda d, y, a, b: d / b, lambda d, y, a, b: -d / b * y),
    "fma": (lambda d, y, a, b, c: d * b, lambda d, y, a, b, c: d * a, lambda d, *_: d),
    "neg": (lambda d, *_: -d,),
    "abs": (lambda d, y, x: _abs_slope(x, d),),
    "cast": (lambda d, y, x: cast(d, y.dtype),),
    "sqrt": (lambda d, y, x: d / (2 * y),),
    "exp": (lambda d, y, x: d * y,),
    "expm1": (lambda d, y, x: d * exp(x),),
    "log": (lambda d, y, x: d / x,),
    "log1p": (lambda d, y, x: d / (1 + x),),
    "tanh": (lambda d, y, x: d * _tanh_slope(x),),
    "erf": (lambda d, y, x: d * _bell(x),),
    "erfc": (lambda d, y, x: -d * _bell(x),),
    "erfcx": (lambda d, y, x: d * (2 * x * y - 2 / math.sqrt(math.pi)),),
    "power": (
        lambda d, y, a, b: where(b == 0, 0, d * b * a ** (b - 1)),
        lambda d, y, a, b: where(y == 0, 0, d * y * log(a)),
    ),
}
_LINEAR = ("add", "sub", "neg", "cast")


def slope(result: Operand, x: Value) -> Operand:
    """d result / d x, as further steps of the formula being traced."""
    if not isinstance(result, Value):
        return 0.0
    slopes: dict[Value, Value] = {x: constant(1, x.dtype)}
    for value in in_order([result]):
        if value.dtype in dtypes.FLOATS and any(arg in slopes for arg in value.args):
            slopes[value] = _chain_rule(value, slopes)
    return slopes.get(result, 0.0)


def _chain_rule(value: Value, slopes: dict[Value, Value]) -> Value:
    if value.primitive == "where":
        condition, a, b = value.args
        return where(_just_below(condition, slopes), slopes.get(a, 0), slopes.get(b, 0))
    if value.primitive == "copysign":
        size, sign = value.args
        side = where(sign == 0, -slopes[sign], sign) if sign in slopes else sign
        return _abs_slope(size, _slope_of(size, slopes)) * copysign(1, side)
    terms = []
    for arg, rule in zip(value.args, _RULES[value.primitive.removesuffix("_short")], strict=True):
        if arg in slopes:
            term = rule(slopes[arg], value, *value.args)
            # A slope of zero stays zero, even where the rule is infinite: sqrt(relu(x)).
            is_safe = value.primitive in _LINEAR or slopes[arg].primitive == "constant"
            terms.append(term if is_safe else where(slopes[arg] == 0, 0, term))
    return sum(terms[1:], terms[0])


def _slope_of(value: Value, slopes: dict[Value, Value]) -> Value:
    return slopes[value] if value in slopes else constant(0, value.dtype)


def _just_below(condition: Value, slopes: dict[Value, Value]) -> Value:
    """The condition as it is for a slightly smaller input: the slopes break a tie."""
    if condition.primitive in ("and", "or", "invert"):
        parts = [_just_below(arg, slopes) for arg in condition.args]
        return step(condition.primitive, parts, condition.dtype)
    if condition.primitive not in ("lt", "le", "gt", "ge") or slopes.keys().isdisjoint(
        condition.args
    ):
        return condition
    a, b = condition.args
    da, db = _slope_of(a, slopes), _slope_of(b, slopes)
    is_tie = (a == b) & (da != db)
    return is_tie & step(condition.primitive, [db, da], condition.dtype) | ~is_tie & condition
