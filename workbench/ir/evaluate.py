"""The primitives in NumPy, to evaluate a traced formula without compiling it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench import dtypes
from workbench.dtypes import Array
from workbench.ir.trace import Trace, Value


def special(name: str) -> Callable[[Array], Array]:
    """A function of scipy.special, which is slow to import and so is loaded on first use."""

    def call(x: Array) -> Array:
        import scipy.special

        return np.asarray(getattr(scipy.special, name)(x))

    return call


def _fma(a: Array, b: Array, c: Array) -> Array:
    # A product of float32 values is exact in float64. For float64 this rounds twice.
    return np.asarray(a.astype(np.float64) * b + c).astype(a.dtype)


def _quotient(a: Array, b: Array) -> Array:
    divisor = np.where(b == 0, np.ones_like(b), b)
    return np.where(b == 0, np.zeros_like(a), (a - np.fmod(a, divisor)) // divisor)


def _power(x: Array, y: Array) -> Array:
    if x.dtype in dtypes.FLOATS:
        # NumPy takes a square root for the exponent 0.5, which differs at -0 and -inf.
        edge = (y == 0.5) & ((x == 0) | np.isinf(x))
        return np.asarray(np.power(np.where(edge, np.abs(x), x), y))
    negative = y < 0
    powers = np.power(x, np.where(negative, y & np.ones_like(y), y))
    return np.where(negative & (np.abs(x) != 1), np.zeros_like(x), powers)


NUMPY: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "abs": np.abs,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "invert": np.invert,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "where": np.where,
    "fma": _fma,
    "sqrt": np.sqrt,
    "copysign": np.copysign,
    "quotient": _quotient,
    "power": _power,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "erf": special("erf"),
    "erfc": special("erfc"),
    "erfcx": special("erfcx"),
    "row_sum": lambda x: np.sum(x, axis=-1, keepdims=True, dtype=x.dtype),
    "row_max": lambda x: np.max(x, axis=-1, keepdims=True),
    "row_min": lambda x: np.min(x, axis=-1, keepdims=True),
}


def run_step(value: Value, args: list[Array]) -> Array:
    """One step on NumPy arrays."""
    match value.primitive:
        case "constant":
            return np.array(value.param, value.dtype)
        case "cast":
            return dtypes.convert(args[0], value.dtype)
        case "bitcast":
            return args[0].view(value.dtype)
        case name:
            return np.asarray(NUMPY[name.removesuffix("_short")](*args))


def evaluate(trace: Trace, inputs: Sequence[Array]) -> Array:
    """The trace's result on arrays of its input dtypes, with NumPy's elementary functions."""

    def run(value: Value, args: list[Array]) -> Array:
        if value.primitive == "row_length":
            return np.array(np.broadcast_shapes(*(x.shape for x in inputs))[-1], value.dtype)
        return run_step(value, args)

    with np.errstate(all="ignore"):
        return trace.replay(inputs, run)
