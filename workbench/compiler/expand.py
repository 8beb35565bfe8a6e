"""The expand pass: each operator becomes its primitive steps, with widening and rounding shown."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from workbench.backends.mathlib.powers import by_products
from workbench.ir import dtypes
from workbench.ir.dtypes import DType
from workbench.ir.graph import Node, Operation
from workbench.ir.kinds import PRODUCT
from workbench.ir.primitives import ADD, MUL, POWER
from workbench.ir.tracing import CAST, CONSTANT, EXACT_CAST, in_order
from workbench.ir.value import Primitive, Value


def is_outer_product(operation: Operation) -> bool:
    """A column times a row. Each of its sums has one term, so a map over the two computes it."""
    shapes = [x.shape for x in operation.args[:2]]
    return operation.typed.kind is PRODUCT and min(map(len, shapes)) > 1 and shapes[0][-1] == 1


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
        narrow = self._operation.typed.dtype
        is_fixed_power = model.primitive is POWER and args[1].primitive is CONSTANT
        if is_fixed_power and (products := by_products(args[1].number, model.dtype, narrow)):
            value = products.replay(args[:1], self._same_step)
        elif model.primitive.contracts and is_outer_product(self._operation):
            zero = self._step(CONSTANT, [], model.dtype, 0.0)
            value = self._step(ADD, [self._step(MUL, args, model.dtype), zero], model.dtype)
        else:
            value = self._same_step(model, args)
        value.name = value.name or model.name
        is_inexact = model.primitive.rounds and model.dtype in dtypes.FLOATS
        if self._rounding == "primitive" and is_inexact and narrow in dtypes.FLOATS:
            return self._cast(self._cast(value, narrow), value.dtype)
        return value

    def _same_step(self, model: Value, args: list[Value]) -> Value:
        return self._step(model.primitive, args, model.dtype, model.number)

    def _cast(self, value: Value, dtype: DType) -> Value:
        if value.dtype == dtype:
            return value
        if value.primitive is EXACT_CAST and dtype == dtypes.float32:
            return value.args[0]  # it lost nothing on the way down
        if value.dtype in dtypes.HALVES and dtype != dtypes.float32:
            value = self._cast(value, dtypes.float32)
        fits = dtype in dtypes.HALVES and value.dtype == dtypes.float32 and _fits(value, dtype)
        return self._step(EXACT_CAST if fits else CAST, [value], dtype)

    def _step(
        self, primitive: Primitive, args: list[Value], dtype: DType, number: Any = None
    ) -> Value:
        """A new step, or the same one again. repr keeps 0.0 apart from -0.0."""
        key = (primitive, *map(id, args), dtype.name, repr(number))
        if key not in self._known:
            self._known[key] = Value(primitive, tuple(args), dtype, number)
            self.origin[self._known[key]] = self._operation
        return self._known[key]


def _fits(value: Value, dtype: DType) -> bool:
    """Whether a float32 value is only ever chosen among numbers of the narrower dtype."""
    chain = in_order([value], lambda each: [each.args[k] for k in each.primitive.passes_on])
    return all(each.primitive.passes_on or _comes_from(each, dtype) for each in chain)


def _comes_from(value: Value, dtype: DType) -> bool:
    if value.primitive is CONSTANT:
        return float(dtypes.convert(np.array(value.number), dtype)) == float(value.number)
    return value.primitive.plain is CAST and value.args[0].dtype == dtype
