"""The vectors of `lanes` as numba types.

numba's own scalars would turn float32 into float64 at the first Python literal, and leave it to
LLVM whether a loop is vectorised. A type of our own does neither.
"""

from typing import Any

import numpy as np
from numba import types

from workbench.backends.llvm.instructions import Instructions, Vector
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


def dtype_of(scalar_type: Any) -> DType:
    return np.dtype(str(types.unliteral(scalar_type)))


# The instructions for each kind of numba context. numba-cuda also sees what is registered for the
# CPU, so the choice is made when a call is lowered, not when it is registered.
INSTRUCTIONS: dict[str, type[Instructions]] = {}


class Call:
    """One call in a kernel, while it is being turned into instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        self.context, self.builder = context, builder
        self.types, self.values, self.result = signature.args, values, signature.return_type
        is_cuda = type(context).__name__.startswith("CUDA")
        self.do = INSTRUCTIONS["cuda" if is_cuda else "cpu"](builder)

    def scalar(self, k: int, dtype: DType = dtypes.int64) -> Any:
        return self.context.cast(self.builder, self.values[k], self.types[k], numba_type(dtype))

    def vector(self, k: int, width: int | None = None, dtype: DType | None = None) -> Vector:
        if isinstance(self.types[k], VectorType):
            x = Vector(self.values[k], self.types[k].element)
            return self.do.widen(x, width or x.width)
        assert dtype is not None
        return self.do.splat(self.scalar(k, dtype), dtype, width or 1)

    def address(self, k: int = 0) -> Any:
        """Of the element that this argument and the next name."""
        base = self.values[k]
        if isinstance(self.types[k], types.Array):
            base = self.context.make_array(self.types[k])(self.context, self.builder, base).data
        return self.builder.gep(base, [self.scalar(k + 1)])
