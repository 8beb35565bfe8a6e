"""Tracing: run a formula on Values, bring its operands to one dtype, and keep the steps."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import DType
from workbench.ir.spelling import Text, call, literal, type_name
from workbench.ir.value import Operand, Primitive, Value

T = TypeVar("T")

_operator_dtype: ContextVar[DType] = ContextVar("operator_dtype")


def operator_dtype() -> DType:
    """The dtype of the tensors that the formula is being traced for, before any widening."""
    try:
        return _operator_dtype.get()
    except LookupError:
        raise TypeError(
            "wb.primitives work only inside the formula of a @wb.operator; for Tensors use wb.ops"
        ) from None


def float_dtype() -> DType:
    """The float in which the formula being traced computes, if it has to choose one."""
    dtype = operator_dtype()
    return dtypes.compute_dtype(dtype) if dtype in dtypes.FLOATS else dtypes.float64


def giving(primitive: Primitive, dtype: DType, *args: Value) -> Value:
    """The typing rule of a primitive that is told its result's dtype."""
    return Value(primitive, args, dtype)


def _spell_constant(value: Value) -> Text:
    return Text(f"splat({type_name(value.dtype)}({literal(value.number, value.dtype)}))")


def _spell_cast(value: Value, x: Text) -> Text:
    source, target = value.args[0].dtype, value.dtype
    if source in dtypes.HALVES:
        return call(f"from_{source.name}", x)
    if target in dtypes.HALVES:
        return call(f"to_{target.name}", x if source == dtypes.float32 else call("round_to_odd", x))
    return call("cast", x, Text(type_name(target)))


def _spell_exact_cast(value: Value, x: Text) -> Text:
    return call("top_half", x) if value.dtype == dtypes.bfloat16 else _spell_cast(value, x)


# Tracing itself takes these steps. The other primitives are in primitives.py.
INPUT = Primitive("input", giving, np.asarray)
CONSTANT = Primitive("constant", giving, np.array, spell=_spell_constant, cost=0, converts=True)
CAST = Primitive(
    "cast",
    giving,
    dtypes.convert,
    slopes=(lambda d, y, x: cast(d, y.dtype),),
    spell=_spell_cast,
    is_linear=True,
    converts=True,
)
# From float32 to 16 bits, of a number that is known to fit.
EXACT_CAST = replace(CAST, spell=_spell_exact_cast, variant_of=CAST)


def constant(number: float, dtype: DType) -> Value:
    if dtype in dtypes.FLOATS:
        return Value(CONSTANT, (), dtype, float(number))
    if dtype == dtypes.bool_:
        return Value(CONSTANT, (), dtype, bool(number))
    return Value(CONSTANT, (), dtype, dtypes.checked_integer(int(number), dtype, "a formula"))


def cast(x: Operand, dtype: DType) -> Value:
    """`x` in another dtype, rounded once."""
    if not isinstance(x, Value):
        return constant(x, dtype)
    return x if x.dtype == dtype else CAST(dtype, x)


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

    def outline(self) -> list[Any]:
        """Equal for two traces of the same steps. Numbers go in as text: NaN is NaN, -0.0 not 0."""
        place = {value: k for k, value in enumerate([*self.inputs, *self.steps])}
        steps = [(x.primitive, x.dtype, repr(x.number), *map(place.get, x.args)) for x in place]
        return [*steps, place[self.result]]


def trace(formula: Callable[..., Operand], input_dtypes: Sequence[DType], dtype: DType) -> Trace:
    """Trace `formula` on inputs of the given dtypes, for an operator on tensors of `dtype`."""
    inputs = tuple(INPUT(each) for each in input_dtypes)
    token = _operator_dtype.set(dtype)
    try:
        result = formula(*inputs)
        if not isinstance(result, Value | Real):
            raise TypeError(f"A formula must return one value, got {type(result).__name__}")
        [result] = unify([result])
    finally:
        _operator_dtype.reset(token)
    steps = [value for value in in_order([result]) if value.primitive is not INPUT]
    return Trace(inputs, tuple(steps), result)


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
