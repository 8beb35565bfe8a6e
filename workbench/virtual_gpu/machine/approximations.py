"""A model of the .approx instructions, whose exact bits NVIDIA does not publish.

Each gives the true value plus an error that depends on that value alone, and so repeats. With the
rounding that follows, the error nearly reaches the bound in the PTX manual, which the comments
quote. A true value that float32 holds exactly, such as 2³ or √9, gets none.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.virtual_gpu.machine.formats import power_of_two
from workbench.virtual_gpu.machine.host import as_float64, float32_bits, float64_bits, inline
from workbench.virtual_gpu.machine.spelling import Spelling, Type

_ULP = 2.0**-24  # as a share of a float32, where that is smallest
_TAYLOR = tuple(math.log(2) ** k / math.factorial(k) for k in range(9))


@inline
def _off_by(exact: float, most: float) -> float:
    nearest = np.float32(exact)
    # Knuth's multiplicative hash, as a number from -1 to 1
    share = np.int32(float32_bits(nearest) * 0x9E37_79B1) * 2.0**-31
    return exact if nearest == exact or math.isinf(nearest) else float(exact + share * most)


@inline
def _relative(exact: float, most: float) -> float:
    return _off_by(exact, abs(exact) * most)


@inline
def _exp2(x: float) -> float:
    """Within 3e-10. The host's own would not vectorise."""
    held = min(max(np.float64(x), -200.0), 200.0) if not math.isnan(x) else 0.0
    whole = np.rint(held)
    f, c = held - whole, _TAYLOR
    high = c[4] + f * (c[5] + f * (c[6] + f * (c[7] + f * c[8])))
    power = (c[0] + f * (c[1] + f * (c[2] + f * (c[3] + f * high)))) * power_of_two(np.int32(whole))
    return math.nan if math.isnan(x) else float(power)


@inline
def _divided(a: float, b: float) -> float:
    return _relative(np.float64(a) / b, 1.5 * _ULP)  # 2 ULP


def _divided_in_range(a: float, b: float) -> float:
    """It multiplies by 1 / b, which is zero for a b beyond 2¹²⁶."""
    return a * math.copysign(0.0, b) if abs(b) > 2.0**126 else _divided(a, b)


def _log2(a: float) -> float:
    exact = np.log2(np.float64(a))
    return _off_by(exact, 3 * _ULP * max(abs(exact), 1.0))  # 2⁻²², absolute near 1, else relative


@inline
def _wave(exact: float, angle: float) -> float:
    most = 2.0**-21 * max(abs(angle) / math.tau, 1.0)  # 2⁻²⁰·⁵ up to 2π, and more further out
    return math.nan if math.isnan(exact) else min(max(_off_by(exact, most), -1.0), 1.0)


def _tanh(a: float) -> float:
    exact = math.tanh(np.float64(a))
    near = _relative(exact, 0.99 * 2.0**-11)  # 2⁻¹¹
    return math.copysign(1.0, near) if abs(near) > 1 else near


@inline
def _upper_word(x: float) -> float:
    upper: float = as_float64(float64_bits(x) & -(1 << 32))
    return upper


_FLOAT32: dict[str, Callable[..., Any]] = {
    "ex2": lambda a: _relative(_exp2(a), _ULP),  # 2 ULP, but expf has to stay within that too
    "rcp": lambda a: _relative(1 / np.float64(a), 0.5 * _ULP),  # 1 ULP
    "sqrt": lambda a: _relative(np.sqrt(np.float64(a)), _ULP),  # 2⁻²³
    "rsqrt": lambda a: _relative(1 / np.sqrt(np.float64(a)), _ULP),  # 2⁻²²·⁹
    "sin": lambda a: _wave(math.sin(np.float64(a)), a),
    "cos": lambda a: _wave(math.cos(np.float64(a)), a),
    "div": _divided_in_range,
    "lg2": _log2,
    "tanh": _tanh,
}
# In 16 bits the rounding alone is about as large as the bound.
_HALF: dict[str, Callable[..., Any]] = {"ex2": lambda a: _exp2(a), "tanh": lambda a: math.tanh(a)}
# With .ftz these see and give only the upper word, as the first step of an exact division or root.
_FLOAT64: dict[str, Callable[..., Any]] = {
    "rcp.approx.ftz.f64": lambda a: a if math.isnan(a) else _upper_word(1 / _upper_word(a)),
    "rsqrt.approx.ftz.f64": lambda a: (
        a if math.isnan(a) else _upper_word(1 / np.sqrt(_upper_word(a)))
    ),
    "rsqrt.approx.f64": lambda a: 1 / np.sqrt(a),
}


def function(spelling: Spelling, kind: Type, precision: str) -> Callable[..., Any]:
    if precision == "full":
        return lambda a, b: _divided(a, b)
    table = {16: _HALF, 32: _FLOAT32, 64: _FLOAT64}[kind.bits]
    if found := table.get(spelling.opcode) or table.get(spelling.text):
        return found
    raise spelling.unknown()
