"""A traced formula in NumPy, without compiling it."""

from collections.abc import Sequence

import numpy as np

from workbench.ir.dtypes import Array
from workbench.ir.rows import ROW_INDEX, ROW_LENGTH
from workbench.ir.tracing import CONSTANT, Trace
from workbench.ir.value import Value


def run_step(value: Value, args: Sequence[Array], shape: tuple[int, ...] = ()) -> Array:
    """One step. Those that read a row need the `shape` that the inputs broadcast to."""
    primitive = value.primitive
    if primitive is CONSTANT or primitive is ROW_LENGTH:
        return np.array(value.number if primitive is CONSTANT else shape[-1], value.dtype)
    if primitive is ROW_INDEX:
        return np.arange(shape[-1], dtype=value.dtype)
    if primitive.reads_row:
        args = [np.broadcast_to(args[0], shape)]
    return np.asarray(primitive.numpy(*args, *[value.dtype] * primitive.converts))


def evaluate(trace: Trace, inputs: Sequence[Array]) -> Array:
    """The trace's result on arrays of its input dtypes, with NumPy's elementary functions."""
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    with np.errstate(all="ignore"):
        return trace.replay(inputs, lambda value, args: run_step(value, args, shape))
