"""The typing rules of primitives: the dtypes of a step's operands, and of its result."""

from workbench.ir import dtypes
from workbench.ir.tracing import cast, float_dtype, operator_dtype, unify
from workbench.ir.value import Operand, Primitive, Value


def arithmetic(primitive: Primitive, *operands: Operand) -> Value:
    args = unify(operands)
    if args[0].dtype == dtypes.bool_:
        # Comparisons count as 0 and 1, as in (x > 0) - (x < 0).
        dtype = dtypes.compute_dtype(operator_dtype())
        args = [cast(x, dtypes.uint8 if dtype == dtypes.bool_ else dtype) for x in args]
    return unchanged(primitive, *args)


def floating(primitive: Primitive, *operands: Operand) -> Value:
    args = unify(operands)
    if args[0].dtype not in dtypes.FLOATS:
        args = unify(operands, float_dtype())
    return unchanged(primitive, *args)


def comparison(primitive: Primitive, a: Operand, b: Operand) -> Value:
    return Value(primitive, tuple(unify([a, b])), dtypes.bool_)


def bitwise(primitive: Primitive, *operands: Operand) -> Value:
    args = unify(operands)
    if args[0].dtype in dtypes.FLOATS:
        raise TypeError("&, | and ~ combine comparisons; put each in brackets: (x > 0) & (x < 6)")
    return unchanged(primitive, *args)


def choice(primitive: Primitive, condition: Value | bool, a: Operand, b: Operand) -> Value:
    a, b = unify([a, b])
    if isinstance(condition, bool):
        return a if condition else b
    if not isinstance(condition, Value) or condition.dtype != dtypes.bool_:
        raise TypeError("where: the condition must be a comparison, such as x > 0")
    return Value(primitive, (condition, a, b), a.dtype)


def unchanged(primitive: Primitive, *args: Value) -> Value:
    return Value(primitive, args, args[0].dtype)
