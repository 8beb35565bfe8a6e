"""What each primitive is called in `mindspore.ops`, for an operator with no counterpart."""

import math
from collections.abc import Callable

from workbench.ir import dtypes
from workbench.ir.functions import erfc, exp, where
from workbench.ir.primitives import DIV
from workbench.ir.promotion import arithmetic
from workbench.ir.value import Value

PRIMITIVES = {
    "abs": "Abs",
    "add": "Add",
    "and": "BitwiseAnd",
    "cos": "Cos",
    "div": "RealDiv",
    "eq": "Equal",
    "erf": "Erf",
    "erfc": "Erfc",
    "exp": "Exp",
    "expm1": "Expm1",
    "fmod": "Mod",
    "ge": "GreaterEqual",
    "gt": "Greater",
    "invert": "Invert",
    "le": "LessEqual",
    "log": "Log",
    "log1p": "Log1p",
    "lt": "Less",
    "mul": "Mul",
    "ne": "NotEqual",
    "neg": "Neg",
    "or": "BitwiseOr",
    "power": "Pow",
    "shift_left": "LeftShift",
    "shift_right": "RightShift",
    "sin": "Sin",
    "sqrt": "Sqrt",
    "sub": "Sub",
    "tanh": "Tanh",
    "where": "Select",
}
ON_BOOLS = {"and": "LogicalAnd", "or": "LogicalOr", "invert": "LogicalNot"}
ALONG_ROWS = {
    "row_sum": "ReduceSum",
    "row_product": "ReduceProd",
    "row_max": "ReduceMax",
    "row_min": "ReduceMin",
}


def _copysign(magnitude: Value, sign: Value) -> Value:
    # -0.0 is not below 0, but its reciprocal is. MindSpore's 1 / -0.0 would lose the sign.
    return where((sign < 0) | (sign**-1.0 < 0), -abs(magnitude), abs(magnitude))


def _erfcx(x: Value) -> Value:
    """exp(x²) erfc(x), and its asymptotic series from where erfc is about to underflow."""
    t = 0.5 / (x * x)
    series = (1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t)))) / (x * math.sqrt(math.pi))
    return where(x > (25 if x.dtype == dtypes.float64 else 9), series, exp(x * x) * erfc(x))


def _quotient(a: Value, b: Value) -> Value:
    # RealDiv truncates integers, but the lowest one over -1 makes it kill the process.
    flips = b == (-1 if b.dtype in dtypes.SIGNED else 0)
    whole = arithmetic(DIV, a, where(flips | (b == 0), 1, b))
    return where(b == 0, 0, where(flips, -a, whole))


# The primitives that MindSpore lacks, as formulas over those that it has.
COMPOSED: dict[str, Callable[..., Value]] = {
    "fma": lambda a, b, c: a * b + c,
    "copysign": _copysign,
    "erfcx": _erfcx,
    "sigmoid_short": lambda x: 1 / (1 + exp(-x)),
    "quotient": _quotient,
}
