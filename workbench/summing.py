"""AddN of any number of tensors."""

from collections.abc import Sequence

from workbench import context, dtypes
from workbench.catalog.arithmetic import addn
from workbench.compiler.fuse import MAX_ARRAYS
from workbench.dispatch import as_one_graph
from workbench.tensor import Tensor, apply

_ADDN = addn.bind()
_AT_ONCE = MAX_ARRAYS - 2  # leaves room in a kernel for the running total and the result


def add_all(tensors: Sequence[Tensor]) -> Tensor:
    """The sum from left to right, of tensors of one dtype."""
    if len(tensors) <= _AT_ONCE + 1:
        return apply(_ADDN, *tensors)
    return as_one_graph(_add_in_parts, tensors)


def _add_in_parts(tensors: Sequence[Tensor]) -> Tensor:
    total, dtype = tensors[0], tensors[0].dtype
    # The running total passes from kernel to kernel unrounded, as it would within one.
    if dtype in dtypes.HALVES and context.current().rounding != "primitive":
        total = total.astype(dtypes.float32)
    for start in range(1, len(tensors), _AT_ONCE):
        total = apply(_ADDN, total, *tensors[start : start + _AT_ONCE])
    return total if total.dtype == dtype else total.astype(dtype)
