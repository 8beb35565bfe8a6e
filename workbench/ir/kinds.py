"""The kinds of operator. A kind says what an operator's formula means, and how it is built.

The compiler keeps its own rule for a kind: `compiler/fuse.py` what may share a kernel,
`compiler/kernels/` its loops, and `compiler/codegen/` its source. `numerics/` keeps none. It asks
only the methods of `Kind`, so the operators of a new kind are judged as soon as it has them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.ir.dtypes import Array, DType, convert, widened
from workbench.ir.shapes import Shape, broadcast
from workbench.ir.tensors import Tensor
from workbench.ir.tracing import Trace

Options = Mapping[str, Any]
# For each independent axis of the result: the axis that goes with it in each input, or None.
AxisMap = dict[int, list[int | None]]


class Site(NamedTuple):
    """One call of an operator, as its kind is asked about it."""

    shapes: Sequence[Shape]  # of the inputs
    result: Shape
    options: Options
    # The float64 reference, from the inputs. That of a traced formula also takes `part=`, the
    # slice of each row that its sums are to add up.
    compute: Callable[..., Array]


class Kind(ABC):
    """A subclass gives `domain`, and describes its structure in the four methods after it.

    A kind that adds nothing up, such as a sort, starts from `Selection`, which has three of them.
    No kind has to describe its ties: a result of integers that is chosen by comparing floats, as
    the indices of a sort are, is taken for a choice that may go either way at a tie.
    """

    has_kernel = True
    is_traced = False  # the formula is over Values
    keeps_shape = False  # there is one result for each element of the inputs
    is_elementwise = False  # and it depends on that element alone
    only_moves = False  # each result is a copy of an element, whose place the shapes alone decide
    rounds = False  # it does arithmetic that no traced step shows
    is_multilinear = True  # the result is the sum of its terms, plus perhaps a bias

    def __repr__(self) -> str:
        return f"<kind {type(self).__name__.lower()}>"

    @abstractmethod
    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        """The shape that the kernel loops over, or None if the inputs' shapes do not fit."""

    @abstractmethod
    def independent_axes(self, site: Site) -> AxisMap:
        """The axes of the result along which any positions can be worked out alone.

        Each maps to a list with an entry for each input: the axis along which to take the same
        positions of that input, or None if all of it is needed. For a convolution of x with w,
        that is `{0: [0, None], 1: [None, 0]}`. The reference must give just those positions of
        the result from inputs that were cut so. This is how a large result is judged quickly.
        """

    @abstractmethod
    def terms(self, site: Site) -> int:
        """How many terms the longest sum behind one element has. It is 1 if nothing is added."""

    @abstractmethod
    def factors(self, site: Site) -> tuple[int, ...]:
        """The positions of the inputs that each term is a product of, leaving out constants.

        That is `(0, 1)` for a convolution, and `(0,)` for an average over windows. With two or
        more, kernels may use tensor cores. It is empty if the formula's own steps show the sums.
        """

    @abstractmethod
    def partial(self, site: Site, args: Sequence[Array], part: slice) -> Array:
        """The result if every sum took only these of its terms, in the order of a plain loop.

        `part` is a slice of `range(self.terms(site))`, and may be empty. A bias or a divisor
        stays as it is. Often it is enough to clear a part of one factor, and call `site.compute`.
        """

    def running(self, site: Site, args: Sequence[Array], dtype: DType) -> Array | None:
        """The result with each sum kept in `dtype`, if there is a quicker way than `partial`."""
        return None

    def summed_axes(self, site: Site) -> tuple[int, int]:
        """In each of two factors, the axis along which a quantised one shares its scales."""
        return -1, -min(len(site.shapes[1]), 2)

    def cost(self, site: Site) -> int:
        """The work of the reference, in values of an elementwise operator."""
        size = math.prod(site.result)
        if len(self.factors(site)) > 1:  # BLAS takes many terms in the time of one such value
            return size * (1 + self.terms(site) // 256)
        return max(size, *map(math.prod, site.shapes)) if self.terms(site) > 1 else size

    def cost_of_term(self, site: Site) -> int:
        """The work of `partial` on one term."""
        return self.cost(site)

    def shape(self, domain: Shape, options: Options) -> Shape:
        """The result's shape."""
        return domain

    def of_kernel(self, trace: Trace) -> "Kind":
        """The kind of kernel that runs these steps."""
        return self


def leading_axes(count: int, shapes: Sequence[Shape], whole: int) -> AxisMap:
    """The result's first axes, which broadcast with all but the last `whole` axes of each input."""

    def axis_in(shape: Shape, axis: int) -> int | None:
        own = axis - count + len(shape) - whole
        return own if own >= 0 and shape[own] != 1 else None

    return {axis: [axis_in(shape, axis) for shape in shapes] for axis in range(count)}


def is_among(part: slice, count: int) -> Array:
    """For each of `count` terms, whether it is in this part."""
    mask = np.zeros(count, bool)
    mask[part] = True
    return mask


class Selection(Kind):
    """A kind with no sums."""

    def terms(self, site: Site) -> int:
        return 1

    def factors(self, site: Site) -> tuple[int, ...]:
        return ()

    def partial(self, site: Site, args: Sequence[Array], part: slice) -> Array:
        return site.compute(*args)


class View(Selection):
    """The same memory, read in another way.

    The formula goes from one `Strided` to another, or to None if the input must be copied first.
    """

    has_kernel, only_moves = False, True

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return None  # it has no kernel

    def independent_axes(self, site: Site) -> AxisMap:
        return {}


class Loop(Kind):
    """The formula is over Values, and a kernel runs it over the inputs, broadcast together."""

    is_traced = keeps_shape = True

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return broadcast(tuple(shapes))

    def factors(self, site: Site) -> tuple[int, ...]:
        return ()

    def partial(self, site: Site, args: Sequence[Array], part: slice) -> Array:
        return site.compute(*args, part=part)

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

    is_elementwise = True

    def independent_axes(self, site: Site) -> AxisMap:
        return leading_axes(len(site.result), site.shapes, 0)

    def terms(self, site: Site) -> int:
        return 1


class Row(Loop):
    """Each result may depend on its whole row of the last axis."""

    def independent_axes(self, site: Site) -> AxisMap:
        return leading_axes(max(map(len, site.shapes)) - 1, site.shapes, 1)

    def terms(self, site: Site) -> int:
        return max((shape[-1] for shape in site.shapes if shape), default=1)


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

    def independent_axes(self, site: Site) -> AxisMap:
        rank = len(site.result)
        if min(len(site.shapes[0]), len(site.shapes[1])) < 2:
            return {}
        axes = leading_axes(rank, site.shapes, 0)
        axes[rank - 2][1] = axes[rank - 1][0] = None  # those are the axes of the sum
        return axes

    def terms(self, site: Site) -> int:
        return site.shapes[0][-1]

    def factors(self, site: Site) -> tuple[int, ...]:
        return 0, 1

    def partial(self, site: Site, args: Sequence[Array], part: slice) -> Array:
        a, b, *others = args
        return site.compute(a[..., part], b[..., part, :] if b.ndim > 1 else b[part], *others)

    def cost(self, site: Site) -> int:
        return math.prod(site.result) * (1 + self.terms(site) // 1024)

    def cost_of_term(self, site: Site) -> int:
        return math.prod(site.result)


# For the kinds below, the kernel is the kind's own. The formula says in NumPy what it computes, on
# whole arrays, and is the reference too.


class Attention(Kind):
    """The inputs are q, k and v, and perhaps a mask. Their leading axes broadcast."""

    rounds, is_multilinear = True, False
    passes = 1  # over the scores

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        q, _, v, *_ = shapes
        batch = broadcast(tuple(shape[:-2] for shape in shapes))
        return None if batch is None else (*batch, q[-2], v[-1])

    def independent_axes(self, site: Site) -> AxisMap:
        return leading_axes(max(map(len, site.shapes)) - 2, site.shapes, 2)

    def terms(self, site: Site) -> int:
        """The keys."""
        return site.shapes[self.factors(site)[-1]][-2]

    def factors(self, site: Site) -> tuple[int, ...]:
        return 0, 1, 2

    def partial(self, site: Site, args: Sequence[Array], part: slice) -> Array:
        return site.compute(*args, is_among(part, self.terms(site))[None])  # as one more mask

    def cost(self, site: Site) -> int:
        """Each score costs an exp, however narrow the heads are."""
        q, k, _ = (site.shapes[at] for at in self.factors(site)[-3:])
        heads = max(math.prod(shape[:-2]) for shape in site.shapes)
        scores = heads * q[-2] * k[-2] * max(64, q[-1]) // 128
        return math.prod(site.result) + self.passes * scores


class AttentionGradient(Attention):
    """The inputs are dy and then attention's. Each head's dq, dk and dv lie one after another."""

    passes = 3

    def factors(self, site: Site) -> tuple[int, ...]:
        return 0, 1, 2, 3

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        dy, *inputs = shapes
        return (*dy[:-2], sum(shape[-2] * shape[-1] for shape in inputs[:3]))


class Bounds(Selection):
    """A list of indices, each of which is checked against the options `lowest` and `size`."""

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return shapes[0]

    def independent_axes(self, site: Site) -> AxisMap:
        return {0: [0]}


def _around_the_middle(site: Site) -> AxisMap:
    axes = leading_axes(3, site.shapes, 0)
    return {0: axes[0], 2: axes[2]}


class Gather(Selection):
    """Of x[outer, :, inner], and indices[outer or 1, :, inner or 1] along its middle axis."""

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        (outer, _, inner), (_, count, _) = shapes
        return outer, count, inner

    def independent_axes(self, site: Site) -> AxisMap:
        return _around_the_middle(site) | {1: [None, 1]}


class Scatter(Selection):
    """The inputs of a `Gather`, and then what to write at those places of x."""

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return shapes[0]

    def independent_axes(self, site: Site) -> AxisMap:
        return _around_the_middle(site)


class ScatterAdd(Scatter):
    """As `Scatter`, but the third input is added to x."""

    rounds = True

    def terms(self, site: Site) -> int:
        """All the indices may be the same."""
        return site.shapes[2][1]

    def factors(self, site: Site) -> tuple[int, ...]:
        return (2,)

    def partial(self, site: Site, args: Sequence[Array], part: slice) -> Array:
        x, indices, src = args
        return site.compute(x, indices[:, part], src[:, part])


class Sort(Selection):
    """Along the middle axis of three. Only the first `count` in the order are kept."""

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return shapes[0]

    def shape(self, domain: Shape, options: Options) -> Shape:
        return domain[0], options["count"], domain[2]

    def independent_axes(self, site: Site) -> AxisMap:
        return _around_the_middle(site)


class Scan(Kind):
    """Running sums along the middle axis of three, with the options `exclusive` and `reverse`."""

    rounds = True

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return shapes[0]

    def independent_axes(self, site: Site) -> AxisMap:
        return {0: [0], 2: [2]}

    def terms(self, site: Site) -> int:
        return site.shapes[0][1]

    def factors(self, site: Site) -> tuple[int, ...]:
        return (0,)

    def partial(self, site: Site, args: Sequence[Array], part: slice) -> Array:
        [x] = args
        return site.compute(np.where(is_among(part, x.shape[1])[:, None], x, 0))

    def running(self, site: Site, args: Sequence[Array], dtype: DType) -> Array:
        order = slice(None, None, -1 if site.options["reverse"] else 1)
        sums = widened(np.add.accumulate(convert(args[0][:, order], dtype), 1, dtype))
        return site.compute(np.diff(sums, axis=1, prepend=0)[:, order])

    def cost_of_term(self, site: Site) -> int:
        return 0


Parts = tuple[Shape, list[tuple[range, ...]]]


class Assembly(Selection):
    """Each input is copied into a slice of the result, in order."""

    only_moves = True

    def __init__(self, parts: Callable[..., Parts]) -> None:
        self.parts = parts  # (the inputs' shapes, **options) -> the result's shape, and the slices

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return self.parts(shapes, **options)[0]

    def independent_axes(self, site: Site) -> AxisMap:
        return {}

    def of_kernel(self, trace: Trace) -> Kind:
        return ASSEMBLY


class Foreign(Selection):
    """Another library computes it, on the host. The formula is its result in float64."""

    rounds = True

    def __init__(self, shape: Shape, compute: Callable[..., Any], is_elementwise: bool) -> None:
        self.result, self.compute = shape, compute  # from NumPy arrays to one
        self.keeps_shape = self.is_elementwise = is_elementwise

    def domain(self, shapes: Sequence[Shape], options: Options) -> Shape | None:
        return self.result

    def independent_axes(self, site: Site) -> AxisMap:
        """Nothing is known of its structure."""
        return {}

    def of_kernel(self, trace: Trace) -> Kind:
        return FOREIGN


VIEW, MAP, ROW, REDUCE, PRODUCT = View(), Map(), Row(), Reduce(), Product()
ATTENTION, ATTENTION_GRADIENT = Attention(), AttentionGradient()
BOUNDS, GATHER, SCATTER, SCATTER_ADD = Bounds(), Gather(), Scatter(), ScatterAdd()
SORT, SCAN = Sort(), Scan()
# Each operator of these two kinds has an instance of its own. These stand for their kernels.
ASSEMBLY, FOREIGN = Assembly(lambda shapes: ((), [])), Foreign((), np.asarray, False)
