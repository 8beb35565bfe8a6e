# Written by scripts/write_stubs.py from the catalogue. Edit that, and run `make docs`.
# mypy: disable-error-code="override"

from collections.abc import Sequence
from typing import Any
from workbench.ir.tensors import Axes
from workbench.runtime.tensor import Tensor
from workbench.runtime.tensor import TensorLike

__all__ = [
    'Methods',
]

class Methods:
    __slots__ = ()

    def astype(self, dtype: Any) -> Tensor:
        """x in another dtype, rounded once. Floats to integers truncate and saturate; NaN gives 0."""

    def reshape(self, *shape: Any) -> Tensor:
        """The same values in another shape. One size may be -1."""

    def __add__(self, other: TensorLike) -> Tensor:
        ...

    def __radd__(self, other: TensorLike) -> Tensor:
        ...

    def __sub__(self, other: TensorLike) -> Tensor:
        ...

    def __rsub__(self, other: TensorLike) -> Tensor:
        ...

    def __mul__(self, other: TensorLike) -> Tensor:
        ...

    def __rmul__(self, other: TensorLike) -> Tensor:
        ...

    def __truediv__(self, other: TensorLike) -> Tensor:
        ...

    def __rtruediv__(self, other: TensorLike) -> Tensor:
        ...

    def __neg__(self) -> Tensor:
        """The negative."""

    def abs(self) -> Tensor:
        """The magnitude."""

    def __abs__(self) -> Tensor:
        """The magnitude."""

    def square(self) -> Tensor:
        """x times itself."""

    def sqrt(self) -> Tensor:
        """The square root."""

    def rsqrt(self) -> Tensor:
        """One over the square root."""

    def pow(self, exponent: TensorLike) -> Tensor:
        """x to the y. For integers, a negative exponent truncates toward zero."""

    def __pow__(self, other: TensorLike) -> Tensor:
        ...

    def __rpow__(self, other: TensorLike) -> Tensor:
        ...

    def exp(self) -> Tensor:
        """The exponential."""

    def log(self) -> Tensor:
        """The natural logarithm."""

    def sigmoid(self) -> Tensor:
        """The logistic function, from 0 to 1."""

    def tanh(self) -> Tensor:
        """The hyperbolic tangent, from -1 to 1."""

    def __eq__(self, other: TensorLike) -> Tensor:
        ...

    def __ne__(self, other: TensorLike) -> Tensor:
        ...

    def __lt__(self, other: TensorLike) -> Tensor:
        ...

    def __le__(self, other: TensorLike) -> Tensor:
        ...

    def __gt__(self, other: TensorLike) -> Tensor:
        ...

    def __ge__(self, other: TensorLike) -> Tensor:
        ...

    def broadcast_to(self, *shape: Any) -> Tensor:
        """x repeated along new leading axes, and along those of size 1."""

    def swapaxes(self, axis0: int, axis1: int) -> Tensor:
        """Two axes in each other's place."""

    def permute(self, *dims: Any) -> Tensor:
        """The axes in the order of `dims`."""

    def transpose(self, *dims: Any) -> Tensor:
        """With two ints, those axes swapped. Otherwise the axes in this order, or else reversed."""

    def expand_dims(self, axis: int) -> Tensor:
        """With a new axis of size 1 at this position."""

    def squeeze(self, axis: Axes=None) -> Tensor:
        """Without these axes, which must have a size of 1; by default without all such axes."""

    def split(self, split_size: int | Sequence[int], dim: int=0) -> tuple[Tensor, ...]:
        """Parts of one size along an axis, or of these sizes."""

    def sum(self, axis: Axes=None, *, keepdims: bool=False) -> Tensor:
        """The sum along some axes, or all. bool is counted in int64."""

    def mean(self, axis: Axes=None, keep_dims: bool=False) -> Tensor:
        """The average along some axes, or all."""

    def amax(self, axis: Axes=None, keepdims: bool=False) -> Tensor:
        """The largest value along some axes, or all."""

    def amin(self, axis: Axes=None, keepdims: bool=False) -> Tensor:
        """The smallest value along some axes, or all."""

    def cumsum(self, dim: int, *, dtype: Any=None) -> Tensor:
        """Running sums. Floats are added in float64, and each sum is rounded once."""
