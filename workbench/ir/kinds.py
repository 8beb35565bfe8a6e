"""The kinds of operator. A kind says what an operator's formula means, and what shape it gives.

Each later stage keeps its own rule for a kind: `compiler/fuse.py` what may share a kernel,
`compiler/kernel.py` its loops, `compiler/codegen/` its source, and `numerics/replay/` its error.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.ir.shapes import Shape, Strided, contiguous
from workbench.ir.tensors import Tensor


class Kind:
    has_kernel = False
    keeps_shape = False  # there is one result for each element of the inputs

    def __repr__(self) -> str:
        return f"<kind {type(self).__name__.lower()}>"


class Loop(Kind):
    """The formula is over Values, and a kernel runs it over the inputs, broadcast together."""

    has_kernel = keeps_shape = True

    def shape(self, domain: Shape, options: Mapping[str, Any]) -> Shape:
        """The result's shape, given the one that is looped over."""
        return domain

    @property
    def of_gradient(self) -> "Loop":
        return self

    def aligned(self, dy: Tensor, x: Tensor) -> Tensor:
        """The result's gradient, in a shape that broadcasts with the input."""
        return dy


class Map(Loop):
    """Element by element."""


class Row(Loop):
    """Each result may depend on its whole row of the last axis."""


class Reduce(Row):
    """One result for each row. The option `keep_dims` keeps the last axis, with a size of 1."""

    keeps_shape = False

    def shape(self, domain: Shape, options: Mapping[str, Any]) -> Shape:
        return (*domain[:-1], 1) if options["keep_dims"] else domain[:-1]

    @property
    def of_gradient(self) -> Loop:
        return ROW

    def aligned(self, dy: Tensor, x: Tensor) -> Tensor:
        shape = (*x.shape[:-1], 1)
        return dy if dy.shape == shape else dy.reshape(shape)


class Move(Kind):
    """The values stay as they are, and only change places."""

    def place(self, formula: Callable[..., Any], inputs: Sequence[Strided]) -> Strided | None:
        """Where the result's elements lie, or None if the inputs must first be made contiguous."""
        raise NotImplementedError


class View(Move):
    """The same memory, read in another way. The formula goes from one `Strided` to another."""

    def place(self, formula: Callable[..., Any], inputs: Sequence[Strided]) -> Strided | None:
        strided: Strided | None = formula(*inputs)
        return strided


class Host(Move):
    """The formula is over NumPy arrays, and runs at once. It ends the graph that is recorded."""

    def place(self, formula: Callable[..., Any], inputs: Sequence[Strided]) -> Strided:
        return contiguous(formula(*(np.broadcast_to(False, x.shape) for x in inputs)).shape)


MAP, ROW, REDUCE, VIEW, HOST = Map(), Row(), Reduce(), View(), Host()
