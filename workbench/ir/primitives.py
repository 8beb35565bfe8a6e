"""What a formula is made of, besides + - * / **, comparisons, and & | ~ on their results.

The names in `__all__` are `wb.primitives`. The rest serve the catalogue and the vector math.
"""

from workbench import dtypes
from workbench.dtypes import DType
from workbench.ir.trace import (
    Operand,
    Value,
    arithmetic,
    cast,
    float_dtype,
    floating,
    operator_dtype,
    step,
    unify,
)

__all__ = [
    "abs",
    "clip",
    "copysign",
    "erf",
    "erfc",
    "exp",
    "expm1",
    "fma",
    "isnan",
    "log",
    "log1p",
    "maximum",
    "minimum",
    "narrow",
    "pow",
    "sqrt",
    "tanh",
    "where",
    "wide",
]


def where(condition: Value | bool, a: Operand, b: Operand) -> Value:
    """`a` where the condition holds, else `b`. Both are computed, and one is dropped."""
    args = unify([a, b])
    if isinstance(condition, bool):
        return args[0] if condition else args[1]
    if not isinstance(condition, Value) or condition.dtype != dtypes.bool_:
        raise TypeError("where: the condition must be a comparison, such as x > 0")
    return step("where", [condition, *args], args[0].dtype)


def wide(x: Operand) -> Value:
    """`x` with digits to spare: float64 for a float32 operator, float32 for a 16-bit one."""
    return cast(x, dtypes.float32 if operator_dtype() in dtypes.HALVES else dtypes.float64)


def narrow(x: Operand) -> Value:
    """Undo `wide`: round to the operator's compute dtype. The final result needs no such call."""
    return cast(x, float_dtype())


def abs(x: Operand) -> Value:
    """|x|."""
    return arithmetic("abs", x)


def isnan(x: Value) -> Value:
    """True for NaN, the only value that differs from itself."""
    return x != x


def maximum(a: Operand, b: Operand) -> Value:
    """The larger one; NaN if either is NaN."""
    a, b = unify([a, b])
    if a.primitive == "constant":
        a, b = b, a
    larger = where(a < b, b, a)
    return larger if _never_nan(b) else where(isnan(b), b, larger)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller one; NaN if either is NaN."""
    a, b = unify([a, b])
    if a.primitive == "constant":
        a, b = b, a
    smaller = where(a > b, b, a)
    return smaller if _never_nan(b) else where(isnan(b), b, smaller)


def _never_nan(x: Value) -> bool:
    return x.dtype not in dtypes.FLOATS or (x.primitive == "constant" and x.param == x.param)


def clip(x: Operand, low: Operand, high: Operand) -> Value:
    """`x` brought into [low, high]; NaN stays NaN."""
    return minimum(maximum(x, low), high)


def copysign(magnitude: Operand, sign: Operand) -> Value:
    """The first argument with the sign bit of the second."""
    return floating("copysign", magnitude, sign)


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """a * b + c, rounded once where the hardware can."""
    return floating("fma", a, b, c)


def sqrt(x: Operand) -> Value:
    """The square root, correctly rounded."""
    return floating("sqrt", x)


def exp(x: Operand) -> Value:
    """e to the x."""
    return floating("exp", x)


def expm1(x: Operand) -> Value:
    """exp(x) - 1, without the cancellation near 0."""
    return floating("expm1", x)


def log(x: Operand) -> Value:
    """The natural logarithm."""
    return floating("log", x)


def log1p(x: Operand) -> Value:
    """log(1 + x), without losing a small x."""
    return floating("log1p", x)


def tanh(x: Operand) -> Value:
    """The hyperbolic tangent."""
    return floating("tanh", x)


def erf(x: Operand) -> Value:
    """The error function."""
    return floating("erf", x)


def erfc(x: Operand) -> Value:
    """1 - erf(x), without the cancellation for large x."""
    return floating("erfc", x)


def pow(x: Operand, y: Operand) -> Value:
    """x to the y, with the special cases of C's pow."""
    return arithmetic("power", x, y)


def short(primitive: str, x: Value) -> Value:
    """A cheaper exp, expm1, log1p, erfcx or tanh, for any operator but a float64 one.

    A narrower result needs about 26 good bits, not 53, and the polynomial for that is half as
    long. The short forms also cover less: x <= 60 for exp (700 if x is float64), x < 0 for expm1,
    0 <= x <= 1 for log1p, and 0 <= x <= 30 for erfcx. The short tanh is for 16-bit results only.
    """
    return floating(primitive if operator_dtype() == dtypes.float64 else f"{primitive}_short", x)


def wide_has_spare_range() -> bool:
    """Whether `wide` adds range as well as digits. bfloat16 already has the range of float32."""
    return operator_dtype() == dtypes.float32


def quotient(a: Value, b: Value) -> Value:
    """Integer division toward zero. Dividing by 0 gives 0."""
    return arithmetic("quotient", a, b)


def bitcast(x: Value, dtype: DType) -> Value:
    """The same bits, read as another dtype of that width."""
    return step("bitcast", [x], dtype)


def row_sum(x: Value) -> Value:
    """The sum along the last axis. Floats add up in float64; float64 ones with compensation."""
    if x.dtype not in dtypes.FLOATS:
        return step("row_sum", [x], x.dtype)
    how = "compensated" if operator_dtype() == dtypes.float64 else None
    return step("row_sum", [cast(x, dtypes.float64)], dtypes.float64, how)


def row_sum_of_squares(x: Value) -> Value:
    """`row_sum(x * x)`, where a square may be added by `fma`, without being rounded first."""
    total = row_sum(x * x)
    total.param = total.param or "squares"
    return total


def row_max(x: Value, may_skip_nan: bool = False) -> Value:
    """The largest value along the last axis; NaN if there is one. Not to look for it is quicker."""
    return step("row_max", [x], x.dtype, "may skip NaN" if may_skip_nan else None)


def row_min(x: Value) -> Value:
    """The smallest value along the last axis; NaN if there is one."""
    return step("row_min", [x], x.dtype)


def row_length(dtype: DType = dtypes.float64) -> Value:
    """The size of the last axis."""
    return step("row_length", [], dtype)


REDUCTIONS = ("row_sum", "row_max", "row_min")
