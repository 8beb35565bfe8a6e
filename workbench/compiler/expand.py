"""The expand pass: each operator becomes its primitive steps, with widening and rounding shown."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from workbench import dtypes
from workbench.dtypes import DType
from workbench.ir.graph import Node, Operation
from workbench.ir.trace import Value, in_order

# Steps that only move or choose values, so that there is nothing to round.
_EXACT = {"constant", "cast", "where", "neg", "abs", "copysign", "row_length", "row_max", "row_min"}
# Which of its arguments such a step takes its digits from.
_CHOSEN = {"where": slice(1, 3), "neg": slice(1), "abs": slice(1), "copysign": slice(1)}


class Expansion:
    """The steps of some operations. `read` gives the value of a node that is not among them."""

    def __init__(
        self,
        operations: Iterable[Operation],
        read: Callable[[Node, Operation], Value],
        rounding: str,
    ) -> None:
        self.results: dict[Node, Value] = {}
        self.origin: dict[Value, Operation] = {}  # in the order that the steps were made
        self._read = read
        self._rounding = rounding
        self._unrounded: dict[Node, Value] = {}
        self._known: dict[Any, Value] = {}
        for operation in operations:
            self._expand(operation)

    def _expand(self, operation: Operation) -> None:
        self._operation = operation
        trace = operation.typed.trace
        pairs = zip(operation.inputs, trace.inputs, strict=True)
        args = [self._cast(self._value_of(node), wanted.dtype) for node, wanted in pairs]
        result = trace.replay(args, self._copy_step)
        self.results[operation] = self._cast(result, operation.dtype)
        if operation.dtype in dtypes.FLOATS:
            self._unrounded[operation] = result

    def _value_of(self, node: Node) -> Value:
        if self._rounding == "kernel" and node in self._unrounded:
            return self._cast(self._unrounded[node], dtypes.compute_dtype(node.dtype))
        return self.results[node] if node in self.results else self._read(node, self._operation)

    def _copy_step(self, model: Value, args: list[Value]) -> Value:
        value = self._step(model.primitive, args, model.dtype, model.param)
        value.name = value.name or model.name
        narrow = self._operation.typed.dtype
        is_inexact = model.primitive not in _EXACT and model.dtype in dtypes.FLOATS
        if self._rounding == "primitive" and is_inexact and narrow in dtypes.FLOATS:
            return self._cast(self._cast(value, narrow), value.dtype)
        return value

    def _cast(self, value: Value, dtype: DType) -> Value:
        if value.dtype == dtype:
            return value
        if value.primitive == "cast" and value.param and dtype == dtypes.float32:
            return value.args[0]  # it lost nothing on the way down
        if value.dtype in dtypes.HALVES and dtype != dtypes.float32:
            value = self._cast(value, dtypes.float32)
        fits = dtype in dtypes.HALVES and value.dtype == dtypes.float32 and _fits(value, dtype)
        return self._step("cast", [value], dtype, fits or None)

    def _step(self, primitive: str, args: list[Value], dtype: DType, param: Any = None) -> Value:
        """A new step, or the same one again. repr keeps 0.0 apart from -0.0."""
        key = (primitive, *map(id, args), dtype.name, repr(param))
        if key not in self._known:
            self._known[key] = Value(primitive, tuple(args), dtype, param)
            self.origin[self._known[key]] = self._operation
        return self._known[key]


def _fits(value: Value, dtype: DType) -> bool:
    """Whether a float32 value is only ever chosen among numbers of the narrower dtype."""
    chain = in_order([value], lambda each: each.args[_CHOSEN.get(each.primitive, slice(0))])
    return all(each.primitive in _CHOSEN or _comes_from(each, dtype) for each in chain)


def _comes_from(value: Value, dtype: DType) -> bool:
    if value.primitive == "constant":
        return float(dtypes.convert(np.array(value.param), dtype)) == float(value.param)
    return value.primitive == "cast" and value.args[0].dtype == dtype
