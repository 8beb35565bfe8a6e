"""The operators as a textbook defines them, in mpmath. No care for rounding: digits are cheap."""

import mpmath as mp
import numpy as np

import workbench as wb

DIGITS = 400  # 1 + exp(-750) must still differ from 1


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def gelu(x, approximate):
    if approximate == "tanh":
        return x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))
    return x * mp.ncdf(x)


def selu(x):
    alpha = mp.mpf("1.6732632423543772848170429916717")
    return mp.mpf("1.0507009873554804934193349852946") * (x if x > 0 else alpha * (mp.exp(x) - 1))


TEXTBOOK = {
    "relu": lambda x: max(x, 0),
    "relu6": lambda x: min(max(x, 0), 6),
    "leaky_relu": lambda x, alpha: x if x > 0 else alpha * x,
    "prelu": lambda x, w: x if x > 0 else w * x,
    "softsign": lambda x: x / (1 + abs(x)),
    "hardsigmoid": lambda x: min(max(x + 3, 0), 6) / mp.mpf(6),
    "hardswish": lambda x: x * min(max(x + 3, 0), 6) / 6,
    "hardshrink": lambda x, lambd: x if abs(x) > lambd else 0,
    "softshrink": lambda x, lambd: mp.sign(x) * max(abs(x) - lambd, 0),
    "celu": lambda x, alpha: x if x > 0 else alpha * (mp.exp(x / alpha) - 1),
    "elu": lambda x, alpha: x if x > 0 else alpha * (mp.exp(x) - 1),
    "selu": selu,
    "sigmoid": sigmoid,
    "tanh": mp.tanh,
    "sin": mp.sin,
    "cos": mp.cos,
    "asin": mp.asin,
    "acos": mp.acos,
    "atan": mp.atan,
    "atan2": mp.atan2,
    "hypot": mp.hypot,
    "fmax": max,
    "fmin": min,
    "swiglu": lambda x, y: x * sigmoid(x) * y,
    "softplus": lambda x: mp.log(1 + mp.exp(x)),
    "logsigmoid": lambda x: mp.log(sigmoid(x)),
    "silu": lambda x: x * sigmoid(x),
    "fast_gelu": lambda x: x * sigmoid(mp.mpf("1.702") * x),
    "gelu": gelu,
    "floor_div": lambda x, y: mp.floor(x / y),
    "floor_mod": lambda x, y: x - y * mp.floor(x / y),
    "fmod": lambda x, y: x - y * int(x / y),
    "mish": lambda x: x * mp.tanh(mp.log(1 + mp.exp(x))),
}

_STEPS = {
    **{"add": mp.fadd, "sub": mp.fsub, "mul": mp.fmul, "div": mp.fdiv, "neg": mp.fneg},
    **{name: getattr(mp, name) for name in "sqrt exp expm1 log log1p tanh erf erfc power".split()},
    **{"abs": abs, "fma": lambda a, b, c: a * b + c, "cast": lambda a: a},
    **{"where": lambda c, a, b: a if c else b, "and": min, "or": max},
    **{
        name: lambda a, b, n=name: getattr(a, f"__{n}__")(b) for name in "lt le gt ge eq ne".split()
    },
}


def in_mpmath(call):
    """An operator that is not in the table is its own float64 formula, evaluated in mpmath."""
    if call.op.name in TEXTBOOK:
        return lambda *xs: mp.mpf(TEXTBOOK[call.op.name](*xs, **call.attributes))

    def step(value, args):
        is_constant = value.primitive.name == "constant"
        return mp.mpf(value.number) if is_constant else _STEPS[value.primitive.name](*args)

    def function(*xs):
        trace = call.form.typed((wb.float64,) * len(xs)).trace
        return trace.replay([*xs, *map(mp.mpf, call.floats.values())], step)

    return function


def derivatives(function, x):
    """The value and its first two derivatives, by differences far below float64's spacing."""
    x = mp.mpf(x)
    h = abs(x) * mp.mpf(2) ** -70
    below, value, above = function(x - h), function(x), function(x + h)
    return value, (above - below) / (2 * h), (above - 2 * value + below) / h**2


def float64_ulps(actual, exact, floor=0):
    if np.isinf(actual) or np.isinf(float(exact)):
        return 0 if actual == float(exact) else np.inf
    spacing = np.spacing(max(abs(float(exact)), floor))
    return float(abs(mp.mpf(float(actual)) - exact) / float(spacing))
