"""The explorer's data: any operator as a function of one or two numbers, run and exact."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from workbench import context
from workbench.ir import dtypes
from workbench.ir.dtypes import FLOATS, Array, DType
from workbench.ir.kinds import MAP, ROW
from workbench.ir.operator import Call, Operator
from workbench.numerics import ulp_error
from workbench.runtime.tensor import apply

ROW_TAIL = (0.0, -1.0)  # a row operator sees the row [x, x1, 0, -1]


@dataclass(frozen=True)
class Result:
    """What a kernel gave and what is right, both as float64, and the error in ULPs."""

    actual: Array
    exact: Array
    error: Array
    dtype: DType

    def fails(self, rtol: float, atol: float) -> Array:
        """An overflow that is correctly rounded has no error, so it passes, as in `wb.compare`."""
        with np.errstate(all="ignore"):
            is_close = np.isclose(self.actual, self.exact, rtol, atol, equal_nan=True)
        return np.asarray(~is_close & (self.error != 0))

    @property
    def overflows(self) -> Array:
        """Where the exact result is finite, but rightly rounds to an infinity."""
        return np.asarray(np.isinf(self.actual) & np.isfinite(self.exact) & (self.error == 0))


@dataclass(frozen=True)
class Curve:
    """One operator on one target. `derivative` is None for integers and comparisons."""

    label: str
    value: Result
    derivative: Result | None


def variables(op: Operator) -> list[str]:
    """The numbers that the operator is a function of. The first is the one that the plot varies."""
    names = [name for name in op.inputs if name not in op.masks]
    if op.kind is not MAP or (op.variadic and len(names) == 1):
        names = [names[0], "x1" if names[0] != "x1" else "x2", *names[1:]]
    return names


def written_out(op: Operator) -> str:
    """The call that `inputs_of` makes, as text."""
    first, *rest = variables(op)
    arguments = list(op.inputs)
    if op.kind is not MAP:
        arguments[0] = f"[{', '.join([first, rest[0], *(f'{x:g}' for x in ROW_TAIL)])}]"
    elif op.variadic:
        arguments = [*arguments[:-1], *[[first, *rest][-1]] * 2]
        arguments = arguments if len(op.inputs) > 1 else [first, *arguments]
    return f"{op.name}({', '.join(arguments)}){'[0]' if op.kind is ROW else ''}"


def inputs_of(op: Operator, values: Mapping[str, Array]) -> list[Array]:
    """The operator's inputs, from one flat array for each variable and mask."""
    names = variables(op)
    if op.kind is not MAP:
        x, second = values[names[0]], values[names[1]]
        tail = [dtypes.convert(np.full(x.shape, each), x.dtype) for each in ROW_TAIL]
        rows = np.stack([x, second, *tail], axis=-1)
        others = (np.repeat(values[name][:, None], rows.shape[1], 1) for name in op.inputs[1:])
        return [rows, *others]
    inputs = [values[name] for name in op.inputs]
    if op.variadic:  # three inputs, as in `wb.source`
        inputs += [values[names[-1]]] * (2 if len(op.inputs) == 1 else 1)
    return inputs


def run(call: Call, values: Mapping[str, Array], label: str, target: str = "CPU") -> Curve:
    """The value, and the derivative along the first variable."""
    op = call.op
    inputs = inputs_of(op, values)
    x = values[variables(op)[0]]
    with context.settings(device_target=target):
        value = _result(call, inputs, x.dtype)
        if x.dtype not in FLOATS or value.dtype not in FLOATS:
            return Curve(label, value, None)
        if op.rules.vjp and not op.rules.gradient:  # no kernel runs: dy is passed on
            ones = np.ones(x.shape)
            return Curve(label, value, Result(ones, ones, 0 * ones, x.dtype))
        dy = np.ones(x.shape if op.kind is MAP else (x.size, 1), x.dtype)
        if op.kind is ROW:  # only the first output is drawn
            dy = np.zeros_like(inputs[0])
            dy[:, 0] = 1
        backward = op.backward(op.inputs.index(variables(op)[0])).bind(**call.attributes)
        return Curve(label, value, _result(backward, [dy, *inputs], x.dtype))


def _result(call: Call, inputs: list[Array], dtype: DType) -> Result:
    actual = _first_of_each_row(apply(call, *inputs).asnumpy())
    if call.op.casts:  # a cast should change nothing, so all that it changes is error
        exact = inputs[0].astype(float)
    else:
        exact = _first_of_each_row(call.exact(*inputs, dtype=dtype))
    if actual.dtype in FLOATS:
        error = ulp_error(actual, exact.astype(float))
    else:  # an integer's last place is 1; Python's own subtract without wrapping around
        error = np.abs(actual.astype(object) - exact.astype(object)).astype(float)
    return Result(actual.astype(float), exact.astype(float), error, actual.dtype)


def _first_of_each_row(array: Array) -> Array:
    return np.ascontiguousarray(array[:, 0]) if array.ndim == 2 else array


def magnitudes(dtype: DType) -> tuple[float, float]:
    """The smallest and the largest positive value."""
    if dtype not in FLOATS:
        return 1.0, float(np.iinfo(dtype).max)
    limits = ml_dtypes.finfo(dtype)
    return float(limits.smallest_subnormal), float(limits.max)


def spread(dtype: DType, span: tuple[float, float] | None, count: int) -> Array:
    """`count` values in order: evenly over the span, or with None over all magnitudes."""
    smallest, largest = magnitudes(dtype)
    if span is not None:
        low, high = np.clip(span, -largest, largest)
        wanted = np.linspace(low, high, count)
    else:
        with np.errstate(over="ignore"):
            sizes = 2.0 ** np.linspace(math.log2(smallest), math.log2(largest), count // 2)
        sizes = np.minimum(sizes, largest)
        wanted = np.concatenate([-sizes[::-1], [0.0] * (count % 2), sizes])
    return dtypes.convert(wanted if dtype in FLOATS else np.rint(wanted), dtype)


def distinct(x: Array) -> Array:
    """Without repeats, so that a count of failing points counts each input once."""
    _, positions = np.unique(x.astype(float) if x.dtype in FLOATS else x, return_index=True)
    return x[positions]
