"""torch's rules for operands of different dtypes, where they differ from ours."""

import functools
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from workbench.frontends.torch import values
from workbench.ir import dtypes
from workbench.ir.dtypes import FLOATS, DType
from workbench.runtime.tensor import Tensor

_MASKS = ("condition", "mask")
_SCALINGS = ("mul.Tensor", "div.Tensor", "div.Tensor_mode", "floor_divide")


def promoted(name: str, arguments: dict[str, Any], result: DType) -> dict[str, Any]:
    """The operands of an elementwise operator, in the dtype in which torch combines them."""
    operands = {key: x for key, x in arguments.items() if key not in _MASKS}
    tensors = [x for x in pytree.tree_leaves(operands) if isinstance(x, Tensor)]
    if not tensors:
        return arguments
    common, compares = _common_dtype(tensors), result == dtypes.bool_
    if common == dtypes.bool_ or (common not in FLOATS and result in FLOATS):
        common = result

    def converted(x: Any) -> Any:
        if isinstance(x, Tensor):
            # Beside 16 bits, a wider 0-d factor keeps its digits, as a Python number does.
            is_factor = name in _SCALINGS and x is arguments["other"]
            is_number = is_factor and not x.shape and x.dtype != common
            return values.held_as(x, dtypes.compute_dtype(common) if is_number else common)
        if compares and common in FLOATS and type(x) in (int, float):
            return float(dtypes.convert(np.array(x), common))
        return x

    rounded = {key: x for key, x in operands.items() if key not in ("rtol", "atol")}
    return {**arguments, **pytree.tree_map(converted, rounded)}


def _common_dtype(tensors: list[Tensor]) -> DType:
    """A 0-d tensor counts only if it is of a higher kind than the others: bool, integer, float."""
    stand_ins = []
    for group in ([x for x in tensors if x.shape], [x for x in tensors if not x.shape]):
        if group:
            dtype = functools.reduce(torch.promote_types, map(values.torch_dtype, group))
            stand_ins.append(torch.empty(1 if group[0].shape else (), dtype=dtype))
    return values.our_dtype(torch.result_type(stand_ins[0], stand_ins[-1]))
