"""What the rest of the package needs from a target."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from workbench.compiler.options import Options
from workbench.ir.dtypes import Array
from workbench.ir.graph import Graph, Leaf
from workbench.ir.shapes import Strided

# From the values of a graph's leaves to those of its outputs.
Runner: TypeAlias = Callable[[Sequence[Any]], list[Any]]


class Backend:
    """A back end's arrays have NumPy's `shape`, `dtype` and `strides`, and `to_host()`."""

    array_type: type

    def adopt(self, array: Any) -> Any:
        """An array from anywhere, as one that this back end can read."""
        raise NotImplementedError

    def prepare(self, graph: Graph, options: Options) -> Runner:
        """Compile a graph. The values of its `Scalar` leaves will be 0-d NumPy arrays."""
        raise NotImplementedError


def to_host(array: Any) -> Array:
    host: Array = array if type(array) is np.ndarray else array.to_host()
    return host


def leaf_for(array: Any) -> Leaf:
    size = array.dtype.itemsize
    return Leaf(Strided(array.shape, tuple([n // size for n in array.strides])), array.dtype)
