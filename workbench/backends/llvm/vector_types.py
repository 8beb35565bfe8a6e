"""Teaches numba the vectors and functions of `lanes`, for the CPU's compiler or for CUDA's.

numba's own scalars would turn float32 into float64 at the first Python literal, and leave it to
LLVM whether a loop is vectorised. A type of our own does neither.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from workbench.backends import lanes
from workbench.backends.llvm.instructions import I32, I64, Instructions, Vector, vector_type
from workbench.backends.llvm.numba_internals import cgutils
from workbench.backends.mathlib import library
from workbench.compiler.codegen.targets import SCRATCH_LENGTH
from workbench.compiler.codegen.tiles import TILE_BYTES
from workbench.ir import dtypes
from workbench.ir.dtypes import DType


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: DType, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"vector({element.name} x {width})")


class CountType(types.Type):  # type: ignore[misc]
    """How many lanes are in use. The width is part of the type, so it is known when compiling."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"lanes({width})")


def numba_type(dtype: Any) -> Any:
    return types.boolean if dtype == np.bool_ else getattr(types, np.dtype(dtype).name)


def _dtype(scalar_type: Any) -> DType:
    return np.dtype(str(types.unliteral(scalar_type)))


_OPERATORS: dict[Any, str] = {
    **{getattr(operator, name): name for name in "add sub mul lt le gt ge eq ne".split()},
    **{operator.truediv: "div", operator.and_: "and", operator.or_: "or"},
    **{operator.lshift: "shift_left", operator.rshift: "shift_right"},
}
_UNARY_OPERATORS = {operator.neg: "neg", operator.invert: "invert", abs: "abs"}
_FUNCTIONS = {lanes.where: "where", lanes.fma: "fma", lanes.sqrt: "sqrt", lanes.fmod: "fmod"} | {
    function: name for name, function in lanes.LIBRARY.items()
}
_ACROSS_LANES = {
    lanes.lane_sum: "add",
    lanes.lane_product: "mul",
    lanes.lane_max: "maximum",
    lanes.lane_min: "minimum",
}

# The instructions for each kind of numba context. numba-cuda also sees what is registered for the
# CPU, so the choice is made when a call is lowered, not when it is registered.
_INSTRUCTIONS: dict[str, type[Instructions]] = {}


class _Call:
    """One call in a kernel, while it is being turned into instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        self.context, self.builder = context, builder
        self.types, self.values, self.result = signature.args, values, signature.return_type
        is_cuda = type(context).__name__.startswith("CUDA")
        self.do = _INSTRUCTIONS["cuda" if is_cuda else "cpu"](builder)

    def scalar(self, k: int, dtype: DType = dtypes.int64) -> Any:
        return self.context.cast(self.builder, self.values[k], self.types[k], numba_type(dtype))

    def vector(self, k: int, width: int | None = None, dtype: DType | None = None) -> Vector:
        if isinstance(self.types[k], VectorType):
            x = Vector(self.values[k], self.types[k].element)
            return self.do.widen(x, width or x.width)
        assert dtype is not None
        return self.do.splat(self.scalar(k, dtype), dtype, width or 1)

    def address(self) -> Any:
        """Of the element that the first two arguments name."""
        base = self.values[0]
        if isinstance(self.types[0], types.Array):
            base = self.context.make_array(self.types[0])(self.context, self.builder, base).data
        return self.builder.gep(base, [self.scalar(1)])


def _operand_dtype(name: str, args: tuple[Any, ...]) -> DType | None:
    numbers = args[1:] if name == "where" else args
    return next((x.element for x in numbers if isinstance(x, VectorType)), None)


def _type_lanewise(name: str, *args: Any) -> VectorType | None:
    dtype = _operand_dtype(name, args)
    if dtype is None:
        return None
    if name in library.FORMULAS:
        dtype = library.traced(name, dtype).result.dtype
    elif name in ("lt", "le", "gt", "ge", "eq", "ne"):
        dtype = dtypes.bool_
    return VectorType(dtype, max(x.width for x in args if isinstance(x, VectorType)))


def _lanewise(name: str, call: _Call) -> Any:
    dtype = _operand_dtype(name, call.types)
    args = [call.vector(k, call.result.width, dtype) for k in range(len(call.types))]
    return call.do.apply(name, args).value


def _across_lanes(name: str, call: _Call) -> Any:
    x = call.vector(0)
    while x.width > 1:
        x = call.do.apply(name, call.do.halves(x))
    return x.value


def _type_lanes(left: Any, width: Any) -> CountType | None:
    return CountType(width.literal_value) if isinstance(width, types.IntegerLiteral) else None


def _lanes(call: _Call) -> Any:
    left, width = call.scalar(0), I64(call.result.width)
    return call.builder.select(call.builder.icmp_signed("<", left, width), left, width)


def _type_splat(number: Any, width: Any = None) -> VectorType | None:
    if width is not None and not isinstance(width, types.IntegerLiteral):
        return None
    return VectorType(_dtype(number), width.literal_value if width else 1)


def _splat(call: _Call) -> Any:
    return call.vector(0, call.result.width, call.result.element).value


def _load(call: _Call) -> Any:
    return call.do.load(call.address(), call.values[2], call.result.element, call.result.width)


def _gather(call: _Call) -> Any:
    element, width = call.result.element, call.result.width
    return call.do.gather(call.address(), call.scalar(2), call.values[3], element, width)


def _write(how: str, call: _Call) -> Any:
    getattr(call.do, how)(call.address(), call.values[2], call.vector(3, call.types[2].width))
    return call.context.get_dummy_value()


def _on_stack(call: _Call, length: int) -> Any:
    element = call.context.get_data_type(call.result.dtype)
    room = cgutils.alloca_once(call.builder, element, size=length)
    room.align = 64
    return room


def _scratch(call: _Call) -> Any:
    return _on_stack(call, SCRATCH_LENGTH)


def _tile(call: _Call) -> Any:
    return _on_stack(call, TILE_BYTES // _dtype(call.result.dtype).itemsize)


def _transpose(call: _Call) -> Any:
    pitch, at, step, rows, length = map(call.scalar, (1, 3, 4, 5, 6))
    source = call.builder.gep(call.values[2], [at])
    call.do.transpose(call.values[0], pitch, source, step, rows, length)
    return call.context.get_dummy_value()


def _loaded(array: Any, n: Any) -> VectorType:
    return VectorType(_dtype(array.dtype), n.width)


# function: (the type of its result from those of its arguments, its instructions)
_OTHERS: dict[Any, tuple[Callable[..., Any], Callable[[_Call], Any]]] = {
    lanes.lanes: (_type_lanes, _lanes),
    lanes.splat: (_type_splat, _splat),
    lanes.load: (lambda array, at, n: _loaded(array, n), _load),
    lanes.gather: (lambda array, at, step, n: _loaded(array, n), _gather),
    lanes.store: (lambda array, at, n, x: types.none, functools.partial(_write, "store")),
    lanes.stream: (lambda array, at, n, x: types.none, functools.partial(_write, "stream")),
    lanes.scratch: (lambda dtype: types.CPointer(dtype.dtype), _scratch),
    lanes.tile: (lambda dtype: types.CPointer(dtype.dtype), _tile),
    lanes.transpose: (lambda *args: types.none, _transpose),
    lanes.where_used: (
        lambda n, a, b: b,
        lambda call: call.do.where_used(call.values[0], call.vector(1), call.vector(2)),
    ),
    lanes.first: (
        lambda x: numba_type(x.element),
        lambda call: call.builder.extract_element(call.values[0], I32(0)),
    ),
    lanes.cast: (
        lambda x, dtype: VectorType(_dtype(dtype.dtype), x.width),
        lambda call: call.do.cast(call.vector(0), call.result.element).value,
    ),
}


def register(target: str, instructions: type[Instructions], extending: Any, typing: Any) -> None:
    """`extending` and `typing` are numba's modules of those names, or numba-cuda's."""
    _INSTRUCTIONS[target] = instructions
    _register_models(extending)
    any_args = [(types.VarArg(types.Any),)]
    define = functools.partial(_define, extending, typing)
    for table, patterns in (
        (
            _OPERATORS,
            [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)],
        ),
        (_UNARY_OPERATORS, [(VectorType,)]),
        (_FUNCTIONS, any_args),
    ):
        for function, name in table.items():
            typer, lower = (functools.partial(f, name) for f in (_type_lanewise, _lanewise))
            define(function, typer, lower, patterns)
    for function, name in _ACROSS_LANES.items():
        lower = functools.partial(_across_lanes, name)
        define(function, lambda x: VectorType(x.element, 1), lower, any_args)
    for function, (result_type, instructions_of) in _OTHERS.items():
        define(function, result_type, instructions_of, any_args)


def _register_models(extending: Any) -> None:
    @extending.register_model(VectorType)
    class VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, kind: VectorType) -> None:
            super().__init__(manager, kind, vector_type(kind.element, kind.width))

    @extending.register_model(CountType)
    class CountModel(extending.models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, kind: CountType) -> None:
            super().__init__(manager, kind, I64)


def _define(
    extending: Any,
    typing: Any,
    function: Any,
    typer: Callable[..., Any],
    lower: Callable[[_Call], Any],
    patterns: list[Any],
) -> None:
    class Template(typing.templates.AbstractTemplate):  # type: ignore[misc]
        key = function
        prefer_literal = True

        def generic(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            result = typer(*args)
            return None if result is None else typing.signature(result, *args)

    typing.templates.infer_global(function)(Template)
    for pattern in patterns:
        extending.lower_builtin(function, *pattern)(lambda *call: lower(_Call(*call)))
