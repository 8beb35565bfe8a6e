"""Tracing: run a formula on stand-in values, and keep the steps that it takes."""

import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from types import FrameType
from typing import Any, NoReturn, TypeAlias, TypeVar

from workbench import dtypes
from workbench.dtypes import DType

T = TypeVar("T")
Operand: TypeAlias = "Value | float"

_USE_WHERE = (
    "A formula is traced once for all elements, so a value in it is neither true nor false. "
    "In place of `if`, use wb.primitives.where(condition, a, b); in place of max() and min(), "
    "maximum and minimum; in place of `and`, `or` and `not`, the operators &, | and ~."
)
_NUMPY_SPELLINGS = {"absolute": "abs", "fabs": "abs", "power": "pow", "fmax": "maximum"}


class Value:
    """The result of one primitive step, for every element at once."""

    __slots__ = ("args", "dtype", "name", "param", "primitive")

    def __init__(
        self, primitive: str, args: tuple["Value", ...], dtype: DType, param: Any = None
    ) -> None:
        self.primitive = primitive
        self.args = args
        self.dtype = dtype
        self.param = param  # a constant's value, an input's position
        self.name: str | None = None  # the formula's own variable, to be reused in the kernel

    def __repr__(self) -> str:
        return f"<traced {self.dtype} value>"

    def __add__(self, other: Operand) -> "Value":
        return arithmetic("add", self, other)

    def __radd__(self, other: float) -> "Value":
        return arithmetic("add", other, self)

    def __sub__(self, other: Operand) -> "Value":
        return arithmetic("sub", self, other)

    def __rsub__(self, other: float) -> "Value":
        return arithmetic("sub", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return arithmetic("mul", self, other)

    def __rmul__(self, other: float) -> "Value":
        return arithmetic("mul", other, self)

    def __truediv__(self, other: Operand) -> "Value":
        return floating("div", self, other)

    def __rtruediv__(self, other: float) -> "Value":
        return floating("div", other, self)

    def __pow__(self, other: Operand) -> "Value":
        if isinstance(other, int) and 1 <= other <= 4:
            return self if other == 1 else self ** (other - 1) * self
        return arithmetic("power", self, other)

    def __rpow__(self, other: float) -> "Value":
        return arithmetic("power", other, self)

    def __neg__(self) -> "Value":
        return arithmetic("neg", self)

    def __pos__(self) -> "Value":
        return self

    def __abs__(self) -> "Value":
        return arithmetic("abs", self)

    def __lt__(self, other: Operand) -> "Value":
        return _compare("lt", self, other)

    def __le__(self, other: Operand) -> "Value":
        return _compare("le", self, other)

    def __gt__(self, other: Operand) -> "Value":
        return _compare("gt", self, other)

    def __ge__(self, other: Operand) -> "Value":
        return _compare("ge", self, other)

    def __eq__(self, other: Operand) -> "Value":  # type: ignore[override]
        return _compare("eq", self, other)

    def __ne__(self, other: Operand) -> "Value":  # type: ignore[override]
        return _compare("ne", self, other)

    __hash__ = object.__hash__

    def __and__(self, other: Operand) -> "Value":
        return _bitwise("and", self, other)

    def __or__(self, other: Operand) -> "Value":
        return _bitwise("or", self, other)

    def __invert__(self) -> "Value":
        return _bitwise("invert", self)

    def __lshift__(self, count: int) -> "Value":
        return _bitwise("shift_left", self, count)

    def __rshift__(self, count: int) -> "Value":
        return _bitwise("shift_right", self, count)

    def __mod__(self, other: Operand) -> NoReturn:
        raise TypeError("wb.primitives has no primitive for % or //")

    __floordiv__ = __mod__

    def __rand__(self, other: float) -> "Value":
        return _bitwise("and", other, self)

    def __ror__(self, other: float) -> "Value":
        return _bitwise("or", other, self)

    def __bool__(self) -> NoReturn:
        raise TypeError(_USE_WHERE)

    def __float__(self) -> NoReturn:
        raise TypeError(
            "A traced value is not a number yet, so Python's math module cannot take it. Use the "
            "function of the same name in wb.primitives: exp, expm1, log, log1p, sqrt, tanh, erf..."
        )

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse_numpy("asarray")

    def __array_function__(self, function: Any, *args: Any) -> NoReturn:
        _refuse_numpy(function.__name__)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> "Value":
        # A NumPy scalar on the left, as in np.sqrt(2) * x, arrives here too.
        reflected = _REFLECTED.get(ufunc.__name__)
        if reflected is None or not isinstance(args[0], Real):
            _refuse_numpy(ufunc.__name__)
        result: Value = getattr(self, reflected)(args[0])
        return result


_REFLECTED = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "power": "__rpow__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
}


def _refuse_numpy(name: str) -> NoReturn:
    available = sys.modules["workbench.ir.primitives"].__all__
    primitive = _NUMPY_SPELLINGS.get(name, name)
    advice = (
        f"Use wb.primitives.{primitive} in its place."
        if primitive in available
        else f"Build it from operators and wb.primitives: {', '.join(available)}."
    )
    raise TypeError(f"np.{name} cannot run inside a kernel's formula. {advice}")


class _Tracing(threading.local):
    dtype: DType | None = None
    frames: dict[FrameType, None]


_tracing = _Tracing()


def operator_dtype() -> DType:
    """The dtype of the tensors that the formula is being traced for, before any widening."""
    if _tracing.dtype is None:
        raise TypeError(
            "wb.primitives work only inside the formula of a @wb.operator; for Tensors use wb.ops"
        )
    return _tracing.dtype


def float_dtype() -> DType:
    """The float in which the formula being traced computes, if it has to choose one."""
    dtype = operator_dtype()
    return dtypes.compute_dtype(dtype) if dtype in dtypes.FLOATS else dtypes.float64


def step(primitive: str, args: Sequence[Value], dtype: DType, param: Any = None) -> Value:
    """Add one step to the formula being traced."""
    if _tracing.dtype is not None:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
        if frame:
            _tracing.frames[frame] = None
    return Value(primitive, tuple(args), dtype, param)


def constant(number: float, dtype: DType) -> Value:
    if dtype in dtypes.FLOATS:
        return Value("constant", (), dtype, float(number))
    if dtype == dtypes.bool_:
        return Value("constant", (), dtype, bool(number))
    return Value("constant", (), dtype, dtypes.checked_integer(int(number), dtype, "a formula"))


def cast(x: Operand, dtype: DType) -> Value:
    """`x` in another dtype, rounded once."""
    if not isinstance(x, Value):
        return constant(x, dtype)
    return x if x.dtype == dtype else step("cast", [x], dtype)


def unify(operands: Iterable[Operand], at_least: DType = dtypes.bool_) -> list[Value]:
    """The operands in one dtype. Python numbers adopt the dtype of the traced values."""
    operands = list(operands)
    operator_dtype()
    dtype = at_least
    for x in operands:
        if isinstance(x, Value):
            dtype = dtypes.promote(dtype, x.dtype, "a formula")
        elif not isinstance(x, Real):
            raise TypeError(
                "A formula works on its own inputs and on plain numbers, "
                f"got {type(x).__name__}. Pass arrays and Tensors to the operator as inputs."
            )
    numbers = [x for x in operands if not isinstance(x, Value | bool)]
    if numbers and dtype == dtypes.bool_:
        dtype = dtypes.compute_dtype(operator_dtype())
    if dtype not in dtypes.FLOATS and any(not float(x).is_integer() for x in numbers):
        dtype = float_dtype()
    return [cast(x, dtype) for x in operands]


def arithmetic(primitive: str, *operands: Operand) -> Value:
    args = unify(operands)
    if args[0].dtype == dtypes.bool_:
        # Comparisons count as 0 and 1, as in (x > 0) - (x < 0).
        dtype = dtypes.compute_dtype(operator_dtype())
        args = [cast(x, dtypes.uint8 if dtype == dtypes.bool_ else dtype) for x in args]
    return step(primitive, args, args[0].dtype)


def floating(primitive: str, *operands: Operand) -> Value:
    args = unify(operands)
    if args[0].dtype not in dtypes.FLOATS:
        args = unify(operands, float_dtype())
    return step(primitive, args, args[0].dtype)


def _compare(primitive: str, a: Operand, b: Operand) -> Value:
    return step(primitive, unify([a, b]), dtypes.bool_)


def _bitwise(primitive: str, *operands: Operand) -> Value:
    args = unify(operands)
    if args[0].dtype in dtypes.FLOATS:
        raise TypeError("&, | and ~ combine comparisons; put each in brackets: (x > 0) & (x < 6)")
    return step(primitive, args, args[0].dtype)


@dataclass(frozen=True, eq=False)
class Trace:
    """A formula as a list of steps, each after the ones that it needs."""

    inputs: tuple[Value, ...]
    steps: tuple[Value, ...]
    result: Value

    def replay(self, args: Sequence[T], run: Callable[[Value, list[T]], T]) -> T:
        """Go through the steps again on other things: arrays, LLVM values, or other steps."""
        known = dict(zip(self.inputs, args, strict=True))
        for value in self.steps:
            known[value] = run(value, [known[arg] for arg in value.args])
        return known[self.result]


def trace(formula: Callable[..., Operand], input_dtypes: Sequence[DType], dtype: DType) -> Trace:
    """Trace `formula` on inputs of the given dtypes, for an operator on tensors of `dtype`."""
    inputs = tuple(Value("input", (), each, k) for k, each in enumerate(input_dtypes))
    outer = _tracing.dtype, getattr(_tracing, "frames", {})
    _tracing.dtype, _tracing.frames = dtype, {}
    try:
        result = formula(*inputs)
        if not isinstance(result, Value | Real):
            raise TypeError(f"A formula must return one value, got {type(result).__name__}")
        [result] = unify([result])
        _adopt_variable_names(_tracing.frames)
    finally:
        _tracing.dtype, _tracing.frames = outer
    steps = [value for value in in_order([result]) if value.primitive != "input"]
    return Trace(inputs, tuple(steps), result)


def _adopt_variable_names(frames: Iterable[FrameType]) -> None:
    for frame in frames:
        if frame.f_code.co_name == "<module>" or frame is sys._getframe(2):
            continue
        for name, value in frame.f_locals.items():
            is_parameter = name in frame.f_code.co_varnames[: frame.f_code.co_argcount]
            if isinstance(value, Value) and value.name is None and not is_parameter:
                value.name = name


def in_order(results: Iterable[Any], args: Callable[[Any], Any] = lambda v: v.args) -> list[Any]:
    """All that the results depend on, arguments first. No recursion: chains can be very long."""
    done: dict[Any, None] = {}
    path = [(None, iter(results))]
    while path:
        value, rest = path[-1]
        for arg in rest:
            if arg not in done:
                path.append((arg, iter(args(arg))))
                break
        else:
            done[value] = None
            path.pop()
    return list(done)[:-1]
