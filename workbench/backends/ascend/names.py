"""What each operator and each primitive is called in `mindspore.ops`.

A class is built from the attributes, whose names are MindSpore's own. A function takes them
after its tensors. An operator that is not listed goes through its primitives.
"""

import math
from collections.abc import Callable

from workbench import dtypes
from workbench.ir.primitives import erfc, exp, where
from workbench.ir.trace import Value, arithmetic

OPERATORS = {
    "abs": "Abs",
    "add": "Add",
    "addn": "AddN",
    "amax": "ReduceMax",
    "amin": "ReduceMin",
    "celu": "CeLU",
    "div": "Div",
    "elu": "Elu",
    "equal": "Equal",
    "erf": "Erf",
    "erfc": "Erfc",
    "exp": "Exp",
    "expm1": "Expm1",
    "fast_gelu": "FastGeLU",
    "gelu": "gelu",
    "greater": "Greater",
    "greater_equal": "GreaterEqual",
    "hardshrink": "HShrink",
    "hardsigmoid": "HSigmoid",
    "hardswish": "HSwish",
    "isclose": "IsClose",
    "layer_norm": "LayerNorm",
    "leaky_relu": "leaky_relu",
    "less": "Less",
    "less_equal": "LessEqual",
    "log": "Log",
    "log1p": "Log1p",
    "log_softmax": "LogSoftmax",
    "logsigmoid": "logsigmoid",
    "maximum": "Maximum",
    "mean": "ReduceMean",
    "minimum": "Minimum",
    "mish": "Mish",
    "mul": "Mul",
    "neg": "Neg",
    "not_equal": "NotEqual",
    "pow": "Pow",
    "prelu": "PReLU",
    "real_div": "RealDiv",
    "reciprocal": "Reciprocal",
    "relu": "ReLU",
    "relu6": "ReLU6",
    "rsqrt": "Rsqrt",
    "selu": "SeLU",
    "sigmoid": "Sigmoid",
    "silu": "silu",
    "softmax": "Softmax",
    "softplus": "Softplus",
    "softshrink": "SoftShrink",
    "softsign": "Softsign",
    "sqrt": "Sqrt",
    "square": "Square",
    "squared_difference": "SquaredDifference",
    "sub": "Sub",
    "sum": "ReduceSum",
    "tanh": "Tanh",
    "where": "Select",
}

PRIMITIVES = {
    "abs": "Abs",
    "add": "Add",
    "and": "BitwiseAnd",
    "div": "RealDiv",
    "eq": "Equal",
    "erf": "Erf",
    "erfc": "Erfc",
    "exp": "Exp",
    "expm1": "Expm1",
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
    "sqrt": "Sqrt",
    "sub": "Sub",
    "tanh": "Tanh",
    "where": "Select",
}
ON_BOOLS = {"and": "LogicalAnd", "or": "LogicalOr", "invert": "LogicalNot"}
ALONG_ROWS = {"row_sum": "ReduceSum", "row_max": "ReduceMax", "row_min": "ReduceMin"}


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
    whole = arithmetic("div", a, where(flips | (b == 0), 1, b))
    return where(b == 0, 0, where(flips, -a, whole))


# The primitives that MindSpore lacks, as formulas over those that it has.
COMPOSED: dict[str, Callable[..., Value]] = {
    "fma": lambda a, b, c: a * b + c,
    "copysign": _copysign,
    "erfcx": _erfcx,
    "quotient": _quotient,
}
