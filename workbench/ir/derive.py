"""The derivative of a formula, for an operator that is given none.

This is forward mode: each step carries its slope along. A `where` then picks the slope of the
branch it picks, so a NaN in the other branch is dropped. Reverse mode would multiply it by zero.
"""

import math
from collections.abc import Callable

from workbench import dtypes
from workbench.ir.primitives import copysign, exp, log, where
from workbench.ir.trace import Operand, Value, cast, constant, in_order


def _bell(x: Value) -> Value:
    return 2 / math.sqrt(math.pi) * exp(-x * x)


def _tanh_slope(x: Value) -> Value:
    # 1 - tanh(x)**2 would cancel in the tails.
    e = exp(-2 * abs(x))
    return 4 * e / ((1 + e) * (1 + e))


def _sign(x: Value) -> Value:
    return where(x > 0, 1, where(x < 0, -1, x * 0))


# For each primitive, one rule per argument: (that argument's slope, the result, *arguments).
_RULES: dict[str, tuple[Callable[..., Value] | None, ...]] = {
    "add": (lambda d, *_: d, lambda d, *_: d),
    "sub": (lambda d, *_: d, lambda d, *_: -d),
    "mul": (lambda d, y, a, b: d * b, lambda d, y, a, b: d * a),
    "div": (lambda d, y, a, b: d / b, lambda d, y, a, b: -d / b * y),
    "fma": (lambda d, y, a, b, c: d * b, lambda d, y, a, b, c: d * a, lambda d, *_: d),
    "neg": (lambda d, *_: -d,),
    "abs": (lambda d, y, x: d * _sign(x),),
    "copysign": (lambda d, y, a, b: d * copysign(1, a) * copysign(1, b), None),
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
        return where(condition, slopes.get(a, 0), slopes.get(b, 0))
    rules = _RULES[value.primitive.removesuffix("_short")]
    terms = [
        # A slope of exactly zero stays zero, even where the rule is infinite: sqrt(relu(x)).
        where(slopes[arg] == 0, 0, rule(slopes[arg], value, *value.args))
        if rule not in _RULES["add"] and slopes[arg].primitive != "constant"
        else rule(slopes[arg], value, *value.args)
        for arg, rule in zip(value.args, rules, strict=True)
        if rule and arg in slopes
    ]
    return sum(terms[1:], terms[0]) if terms else constant(0, value.dtype)
