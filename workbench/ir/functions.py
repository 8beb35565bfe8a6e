"""What a formula is written with, besides + - * / **, comparisons, and & | ~ on their results.

The names in `__all__` are `wb.primitives`. The rest serve the catalogue and the math library.
"""

from workbench.ir import dtypes, primitives
from workbench.ir.dtypes import DType
from workbench.ir.tracing import CONSTANT, cast, float_dtype, operator_dtype, unify
from workbench.ir.value import VOCABULARY, Operand, Primitive, Value

__all__ = [
    "abs",
    "clip",
    "copysign",
    "cos",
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
    "sin",
    "sqrt",
    "tanh",
    "where",
    "wide",
]
VOCABULARY += __all__


def where(condition: Value | bool, a: Operand, b: Operand) -> Value:
    """`a` where the condition holds, else `b`. Both are computed, and one is dropped."""
    return primitives.WHERE(condition, a, b)


def wide(x: Operand) -> Value:
    """`x` with digits to spare: float64 for a float32 operator, float32 for a 16-bit one."""
    return cast(x, dtypes.float32 if operator_dtype() in dtypes.HALVES else dtypes.float64)


def narrow(x: Operand) -> Value:
    """Undo `wide`: round to the operator's compute dtype. The final result needs no such call."""
    return cast(x, float_dtype())


def abs(x: Operand) -> Value:
    """|x|."""
    return primitives.ABS(x)


def isnan(x: Value) -> Value:
    """True for NaN, the only value that differs from itself."""
    return x != x


def maximum(a: Operand, b: Operand) -> Value:
    """The larger one; NaN if either is NaN."""
    a, b = unify([a, b])
    if a.primitive is CONSTANT:
        a, b = b, a
    larger = where(a < b, b, a)
    return larger if _never_nan(b) else where(isnan(b), b, larger)


def larger(a: Value, b: Value) -> Value:
    """`maximum` for values that are never NaN. It is one instruction."""
    return where(a < b, b, a)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller one; NaN if either is NaN."""
    a, b = unify([a, b])
    if a.primitive is CONSTANT:
        a, b = b, a
    smaller = where(a > b, b, a)
    return smaller if _never_nan(b) else where(isnan(b), b, smaller)


def _never_nan(x: Value) -> bool:
    return x.dtype not in dtypes.FLOATS or (x.primitive is CONSTANT and x.number == x.number)


def clip(x: Operand, low: Operand, high: Operand) -> Value:
    """`x` brought into [low, high]; NaN stays NaN."""
    return minimum(maximum(x, low), high)


def copysign(magnitude: Operand, sign: Operand) -> Value:
    """The first argument with the sign bit of the second."""
    return primitives.COPYSIGN(magnitude, sign)


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """a * b + c, rounded once where the hardware can."""
    return primitives.FMA(a, b, c)


def sqrt(x: Operand) -> Value:
    """The square root, correctly rounded."""
    return primitives.SQRT(x)


def exp(x: Operand) -> Value:
    """e to the x."""
    return primitives.EXP(x)


def expm1(x: Operand) -> Value:
    """exp(x) - 1, without the cancellation near 0."""
    return primitives.EXPM1(x)


def log(x: Operand) -> Value:
    """The natural logarithm."""
    return primitives.LOG(x)


def log1p(x: Operand) -> Value:
    """log(1 + x), without losing a small x."""
    return primitives.LOG1P(x)


def tanh(x: Operand) -> Value:
    """The hyperbolic tangent."""
    return primitives.TANH(x)


def sin(x: Operand) -> Value:
    """The sine of an angle in radians, however large."""
    return primitives.SIN(x)


def cos(x: Operand) -> Value:
    """The cosine of an angle in radians, however large."""
    return primitives.COS(x)


def erf(x: Operand) -> Value:
    """The error function."""
    return primitives.ERF(x)


def erfc(x: Operand) -> Value:
    """1 - erf(x), without the cancellation for large x."""
    return primitives.ERFC(x)


def pow(x: Operand, y: Operand) -> Value:
    """x to the y, with the special cases of C's pow."""
    return primitives.POWER(x, y)


def short(full: Primitive, x: Value, *, cancels: bool = False) -> Value:
    """A cheaper exp, expm1, log1p, erfcx or tanh, for any operator but a float64 one.

    A narrower result needs about 26 good bits, not 53, and the polynomial for that is half as
    long. The short forms also cover less: x <= 60 for exp (700 if x is float64), x < 0 for expm1,
    0 <= x <= 1 for log1p, and 0 <= x <= 30 for erfcx. The short tanh is for 16-bit results only.
    For those exp is shorter still, with about 22 good bits, unless a later sum `cancels`.
    """
    is_rough = operator_dtype() in dtypes.HALVES and x.dtype == dtypes.float32 and not cancels
    if full is primitives.EXP and is_rough:
        return primitives.EXP_ROUGH(x)
    return (full if operator_dtype() == dtypes.float64 else primitives.SHORT[full])(x)


def sigmoid_short(x: Value) -> Value:
    """1 / (1 + exp(-x)) for a float32 result, from a float64 x between -700 and 700."""
    return primitives.SIGMOID_SHORT(x)


def wide_has_spare_range() -> bool:
    """Whether `wide` adds range as well as digits. bfloat16 already has the range of float32."""
    return operator_dtype() == dtypes.float32


def quotient(a: Value, b: Value) -> Value:
    """Integer division toward zero. Dividing by 0 gives 0."""
    return primitives.QUOTIENT(a, b)


def bitcast(x: Value, dtype: DType) -> Value:
    """The same bits, read as another dtype of that width."""
    return primitives.BITCAST(dtype, x)
