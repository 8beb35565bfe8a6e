"""The source of one operator's kernel."""

from typing import Any

from workbench.catalog import lookup
from workbench.compiler.codegen import emit
from workbench.compiler.kernels.base import Kernel
from workbench.compiler.plan import kernels_of
from workbench.ir import dtypes
from workbench.ir.graph import Graph, Leaf, Operation
from workbench.ir.kinds import MAP
from workbench.ir.operator import Operator
from workbench.ir.shapes import contiguous
from workbench.runtime.settings import current_settings


def source(op: str | Operator, target: str = "CPU", dtype: Any = "float32", **attrs: Any) -> str:
    """The numba text that runs this operator on C-ordered inputs of one shape and dtype.

    A large array gets the same arithmetic in other loops, which `explain` shows.
    """
    op = lookup(op, "source")
    dtype = dtypes.as_dtype(dtype, "source")
    if target not in ("CPU", "GPU"):
        raise ValueError(f'source: target must be "CPU" or "GPU", got {target!r}')
    return emit(sample_kernel(op, dtype, **attrs), target)


def sample_kernel(op: Operator, dtype: dtypes.DType, /, **attrs: Any) -> Kernel:
    place = contiguous((1024,) if op.kind is MAP else (64, 1024))
    names = [*op.inputs, *op.inputs[-1:] * 2] if op.variadic else op.inputs
    leaves = [Leaf(place, dtypes.bool_ if x in op.masks else dtype) for x in names]
    if op.casts:
        attrs = {"dtype": dtypes.float32 if dtype in dtypes.HALVES else dtypes.float16} | attrs
    [kernel] = kernels_of(Graph([Operation(op.bind(**attrs), leaves)]), current_settings().options)
    return kernel
