"""The kinds of operator. A kind says what an operator's formula means, and what shape it gives.

Each later stage keeps its own rule for a kind: `compiler/fuse.py` what may share a kernel,
`compiler/kernels/` its loops, `compiler/codegen/` its source, and `numerics/replay/` its error.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from workbench.ir.shapes import Shape, broadcast
from workbench.ir.tensors import Tensor
from workbench.ir.tracing import Trace

Options = Mapping[str, Any]


class Kind:
    has_kernel = True
    is_traced = False  # the formula is over Values
    keeps_shape = False  # there is one result for each element of the inputs
    rounds = False  # it does arithmetic that no traced step shows

    def __repr__(self) -> str:
        return f"<kind {type(self).__name__.lower()}>"

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        """The shape that the kernel loops over, or None if the inputs' shapes do not fit."""
        raise NotImplementedError

    def shape(self, domain: Shape, options: Options) -> Shape:
        """The result's shape."""
        return domain

    def of_kernel(self, trace: Trace) -> "Kind":
        """The kind of kernel that runs these steps."""
        return self


class View(Kind):
    """The same memory, read in another way.

    The formula goes from one `Strided` to another, or to None if the input must be copied first.
    """

    has_kernel = False


class Loop(Kind):
    """The formula is over Values, and a kernel runs it over the inputs, broadcast together."""

    is_traced = keeps_shape = True

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return broadcast(tuple(shapes))

    def of_kernel(self, trace: Trace) -> Kind:
        """The gradient of a sum, for one, is a map."""
        return ROW if any(value.primitive.reads_row for value in trace.steps) else MAP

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

    def shape(self, domain: Shape, options: Options) -> Shape:
        return (*domain[:-1], 1) if options["keep_dims"] else domain[:-1]

    @property
    def of_gradient(self) -> Loop:
        return ROW

    def aligned(self, dy: Tensor, x: Tensor) -> Tensor:
        shape = (*x.shape[:-1], 1)
        return dy if dy.shape == shape else dy.reshape(shape)


class Product(Kind):
    """The formula takes `dot` of its first two inputs, and goes on from there as a map does."""

    is_traced = True

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        a, b, *others = shapes
        batch = broadcast((a[:-2], b[:-2]))
        if not a or not b or batch is None or a[-1] != b[-min(len(b), 2)]:
            return None
        shape = (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))
        return shape if broadcast((shape, *others)) == shape else None


# For the kinds below, the kernel is the kind's own. The formula says in NumPy what it computes, on
# whole arrays, and is the reference too.


class Attention(Kind):
    """The inputs are q, k and v, and perhaps a mask. Their leading axes broadcast."""

    rounds = True

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        q, _, v, *_ = shapes
        batch = broadcast(tuple(shape[:-2] for shape in shapes))
        return None if batch is None else (*batch, q[-2], v[-1])


class AttentionGradient(Kind):
    """The inputs are dy and then attention's. Each head's dq, dk and dv lie one after another."""

    rounds = True

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        dy, *inputs = shapes
        return (*dy[:-2], sum(shape[-2] * shape[-1] for shape in inputs[:3]))


class Gather(Kind):
    """Of x with three axes, and a list of positions along the middle one."""

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        (outer, _, inner), (count,) = shapes
        return outer, count, inner


class SegmentSum(Kind):
    """As `Gather`, but runs of the list are added up. The third input says where each starts."""

    rounds = True

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        (outer, _, inner), _, (edges,) = shapes
        return outer, edges - 1, inner


class Scan(Kind):
    """Running sums along the middle axis of three, with the options `exclusive` and `reverse`."""

    rounds = True

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return shapes[0]


Parts = tuple[Shape, list[tuple[range, ...]]]


class Assembly(Kind):
    """Each input is copied into a slice of the result, in order."""

    def __init__(self, parts: Callable[..., Parts]) -> None:
        self.parts = parts  # (the inputs' shapes, **options) -> the result's shape, and the slices

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return self.parts(shapes, **options)[0]

    def of_kernel(self, trace: Trace) -> Kind:
        return ASSEMBLY


class Foreign(Kind):
    """Another library computes it, on the host. The formula is its result in float64."""

    rounds = True

    def __init__(self, shape: Shape, compute: Callable[..., Any], is_elementwise: bool) -> None:
        self.result, self.compute = shape, compute  # from NumPy arrays to one
        self.keeps_shape = is_elementwise

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return self.result

    def of_kernel(self, trace: Trace) -> Kind:
        return FOREIGN


VIEW, MAP, ROW, REDUCE, PRODUCT = View(), Map(), Row(), Reduce(), Product()
ATTENTION, ATTENTION_GRADIENT = Attention(), AttentionGradient()
GATHER, SEGMENT_SUM, SCAN, ASSEMBLY = Gather(), SegmentSum(), Scan(), Kind()
FOREIGN = Kind()
