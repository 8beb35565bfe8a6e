"""Teaches numba-cuda the functions of `lanes` that only a CUDA kernel calls."""

from typing import Any

from numba import types

from workbench.backends import lanes
from workbench.backends.cuda import indexing, merging
from workbench.backends.cuda.indexing import StridesType
from workbench.backends.llvm import registration
from workbench.backends.llvm.vector_types import Call, VectorType, dtype_of


def _one_element(merge: Any, array: Any, *rest: Any) -> VectorType:
    return VectorType(dtype_of(array.dtype), 1)


# function: (the type of its result from those of its arguments, its instructions)
_FUNCTIONS: dict[Any, Any] = {
    lanes.in_strides: (lambda *args: StridesType(), indexing.in_strides),
    lanes.divide: (lambda *args: types.UniTuple(types.int64, 2), indexing.divide),
    lanes.warp_merge: (lambda *args: types.none, merging.warp_merge),
    lanes.block_merge: (_one_element, merging.block_merge),
    lanes.pairwise: (_one_element, merging.pairwise),
}


def register(extending: Any, typing: Any) -> None:
    @extending.register_model(StridesType)
    class StridesModel(extending.models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, kind: StridesType) -> None:
            super().__init__(manager, kind, indexing.STRIDES_STATE.as_pointer())

    extending.lower_builtin("iternext", StridesType)(
        lambda *call: indexing.next_stride(Call(*call))
    )
    for function, (typer, lower) in _FUNCTIONS.items():
        registration.define(extending, typing, function, typer, lower, [(types.VarArg(types.Any),)])
