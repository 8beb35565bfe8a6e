"""Operators that keep the values, and change their dtype or arrangement."""

from typing import Any

import numpy as np

from workbench import dtypes
from workbench.catalog.registry import elementwise
from workbench.dtypes import ALL, FLOATS, Array, DType
from workbench.ir import trace
from workbench.ir.operator import Call, Form, Operator
from workbench.ir.trace import Value


@elementwise(dtypes=ALL, latex="x", casts=True, identity_gradient=True)
def cast(x: Value, *, dtype: DType) -> Value:
    """x in another dtype, rounded once. Floats to integers truncate and saturate; NaN gives 0."""
    return trace.cast(x, dtype)


@cast.reference
def _(x: Array, *, dtype: DType) -> Array:
    return x.astype(float) if dtype in FLOATS else dtypes.convert(x, dtype)


# Those below are plumbing, so they are not listed in the catalogue.

copy = Operator(lambda x: x, "copy", ALL, identity_gradient=True)
copy.reference(lambda x: x)

reshape = Operator(lambda x: x, "reshape", ALL, loop="view")
reshape.reference(lambda x, *, shape: np.reshape(x, shape))

transpose = Operator(lambda x: x, "transpose", ALL, loop="view")
transpose.reference(lambda x, *, axes: np.transpose(x, axes))

stack = Operator(lambda *x: np.stack(x), "stack", ALL, loop="host")
stack.reference(lambda *x: np.stack(x))

pick = Operator(lambda x, *, index: np.array(x[index]), "pick", ALL, loop="host")
pick.reference(lambda x, *, index: x[index])


def view(op: Operator, **options: Any) -> Call:
    """`reshape` with its shape, `transpose` with its axes, or `pick` with its index."""
    return Call(Form(op, options), options)
