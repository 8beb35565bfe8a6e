"""A graph of operator calls, which the compiler runs and the numerics replay.

A leaf is what no operator made, and a step is one call. A graph that is compiled knows shapes,
dtypes and strides, but holds no data. In one that is replayed, each leaf has its `value`.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from workbench.ir import kinds
from workbench.ir.dtypes import FLOATS, HALVES, Array, DType, convert, widened
from workbench.ir.evaluate import run_step
from workbench.ir.operator import Call, Form, Operator, Typed
from workbench.ir.rows import ROW_SUM
from workbench.ir.shapes import Shape, Strided, contiguous
from workbench.ir.tracing import in_order
from workbench.ir.value import Value

T = TypeVar("T")
# Is shown each primitive, its arguments and its result, and returns the result to go on with.
Adjust = Callable[[Value, list[Array], Array], Array]


class Node:
    base: "Node | None" = None  # whose memory it lies in, if not its own

    def __init__(self, place: Strided, dtype: DType, inputs: Sequence["Node"] = ()) -> None:
        self.place = place
        self.shape, self.strides, self.offset = place
        self.dtype = dtype
        self.inputs = tuple(inputs)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def move_to(self, place: Strided, base: "Node") -> None:
        """Have it lie in a part of another node's memory."""
        self.place, self.base = place, base
        self.shape, self.strides, self.offset = place

    def signature(self) -> Any:
        """All that a kernel depends on, besides which nodes are the inputs."""
        return self.place, self.dtype


class Leaf(Node):
    """An array from outside the graph."""

    value: Array
    is_input = False  # it was passed to the function, which did not just close over it
    is_number = False
    is_widened = False  # it was given as float8, which no Tensor holds

    def exact(self) -> Array:
        return widened(self.value) if self.value.dtype in FLOATS else self.value


class Scalar(Leaf):
    """A Python number or a float attribute. It reaches the kernel as an argument."""

    def __init__(self, dtype: DType, attribute: str | None = None) -> None:
        super().__init__(contiguous(()), dtype)
        self.name, self.is_number = attribute or "number", attribute is None

    def signature(self) -> Any:
        return self.dtype


class Step(Node):
    """One call of an operator. Its inputs are its `args`, and then its float attributes."""

    form: Form
    args: tuple[Node, ...]
    typed: Typed | None = None
    path = ""  # of the Module that called it, in a graph whose leaves have values

    @property
    def op(self) -> Operator:
        return self.form.op

    @property
    def is_foreign(self) -> bool:
        return isinstance(self.op.kind, kinds.Foreign)

    @property
    def floats(self) -> dict[str, Scalar]:
        return {x.name: x for x in self.inputs[len(self.args) :] if isinstance(x, Scalar)}

    @functools.cached_property
    def call(self) -> Call:
        """The operator with all its attributes, in a graph whose leaves have values."""
        floats = {name: float(leaf.value) for name, leaf in self.floats.items()}
        return self.op.bind(**self.form.options, **floats)

    def exact(self, args: Sequence[Array]) -> Array:
        """The reference's result on these values."""
        return self.call.exact(*args)

    def by_formula(self, args: Sequence[Array], adjust: Adjust) -> Array:
        """The result from the kernel's own steps, each of which `adjust` may change."""
        if self.typed is None or not self.op.kind.is_traced:
            return self.exact(args)
        trace = self.typed.trace
        given = zip([*args, *self.call.scalars(self.typed)], trace.inputs, strict=True)
        inputs = [convert(np.asarray(x), slot.dtype) for x, slot in given]
        domain = self.op.kind.domain([x.shape for x in inputs], self.form.options) or ()

        def run(value: Value, operands: list[Array]) -> Array:
            if value is trace.result and value.primitive.converts and value.dtype in HALVES:
                return operands[0]  # the store's rounding is the caller's, as it is after `exact`
            if value.primitive.reads_row:
                operands = [np.broadcast_to(x, domain) for x in operands]
            result = adjust(value, operands, run_step(value, operands, domain))
            return np.asarray(result, value.dtype)

        result = trace.replay(inputs, run)
        result = widened(result) if self.dtype in FLOATS else result.astype(self.dtype)
        shape = self.op.kind.shape(domain, self.form.options)
        if shape == domain:
            return np.broadcast_to(result, shape)
        return np.broadcast_to(result, (*domain[:-1], 1)).reshape(shape)

    # What its kind says of it. `Kind` explains each.

    @property
    def site(self) -> kinds.Site:
        return kinds.Site([x.shape for x in self.args], self.shape, self.form.options, self._on)

    @property
    def independent_axes(self) -> kinds.AxisMap:
        return self.op.kind.independent_axes(self.site) if self.typed else {}

    @property
    def terms(self) -> int:
        return self.op.kind.terms(self.site) if self.typed else 1

    @property
    def factors(self) -> tuple[int, ...]:
        return self.op.kind.factors(self.site) if self.typed and self.dtype in FLOATS else ()

    @property
    def only_moves(self) -> bool:
        return self.typed is None or self.op.kind.only_moves

    def partial(self, args: Sequence[Array], part: slice) -> Array:
        return self.op.kind.partial(self.site, args, part)

    def _on(self, *args: Array, part: slice | None = None) -> Array:
        def adjust(value: Value, operands: list[Array], result: Array) -> Array:
            is_sum = value.primitive.plain is ROW_SUM and value.dtype in FLOATS
            return operands[0][..., part].sum(axis=-1, keepdims=True) if is_sum else result

        if part is not None:
            return self.by_formula(args, adjust)
        if self.typed and len(args) > len(self.args):
            return self.call.exact(*args, dtype=self.typed.dtype)
        return self.exact(args)


class View(Step):
    """A step that computes nothing, and reads the memory of its input in another way."""

    def __init__(self, form: Form, args: Sequence[Node], place: Strided) -> None:
        super().__init__(place, args[0].dtype, args)
        self.form, self.args, self.base = form, tuple(args), args[0]

    def signature(self) -> Any:
        return self.form


class Operation(Step):
    """A step that a kernel computes. Each Python scalar among the operands becomes a leaf."""

    typed: Typed

    def __init__(self, call: Call, operands: Sequence[Any]) -> None:
        self.form = call.form
        self.typed = call.form.typed(
            tuple([x.dtype if isinstance(x, Node) else type(x) for x in operands])
        )
        slots = self.typed.trace.inputs
        self.args = tuple(
            [x if isinstance(x, Node) else Scalar(slots[k].dtype) for k, x in enumerate(operands)]
        )
        # The domain is the shape that the kernel loops over; a reduction's result is smaller.
        self.domain, place = _shapes(call.form, tuple([x.shape for x in self.args]))
        floats = [Scalar(slots[-1].dtype, name) for name in call.floats]
        super().__init__(place, self.typed.result, [*self.args, *floats])

    def signature(self) -> Any:
        return self.typed

    @property
    def needed_inputs(self) -> list[Node]:
        """Those whose values it reads. The gradient of a sum takes only its shape from x."""
        if not self.op.kind.is_traced:
            return list(self.inputs)
        trace = self.typed.trace
        used = {trace.result, *(arg for step in trace.steps for arg in step.args)}
        return [x for x, slot in zip(self.inputs, trace.inputs, strict=True) if slot in used]

    def exact(self, args: Sequence[Array]) -> Array:
        dtype = self.typed.dtype
        if dtype in FLOATS:  # integers that meet floats become floats
            pairs = zip(args, self.typed.trace.inputs, strict=False)
            args = [widened(x) if slot.dtype in FLOATS else x for x, slot in pairs]
        else:
            keep = [x.dtype == np.bool_ or self.op.apart_at(k) for k, x in enumerate(args)]
            args = [x if it else x.astype(dtype) for x, it in zip(args, keep, strict=True)]
        result = self.call.exact(*args, dtype=dtype)
        return widened(result) if self.dtype in FLOATS else result.astype(self.dtype, copy=False)


@functools.lru_cache(maxsize=1024)
def _shapes(form: Form, shapes: tuple[Shape, ...]) -> tuple[Shape, Strided]:
    op, domain = form.op, form.op.kind.domain(shapes, form.options)
    if domain is None:
        is_loop = isinstance(op.kind, kinds.Loop)  # where a single number fits anything
        named = (f"{op.input_name(k)} {x}" for k, x in enumerate(shapes) if x or not is_loop)
        verb = "broadcast" if is_loop else "fit"
        raise ValueError(f"{op.name}: the shapes of {' and '.join(named)} do not {verb}")
    return domain, contiguous(op.kind.shape(domain, form.options))


def step_on(call: Call, operands: Sequence[Any], copy: Call) -> Step:
    """The node for a call. Where a view cannot be taken of its operand, it is taken of a `copy`."""
    if call.op.kind.has_kernel:
        return Operation(call, operands)
    [x] = operands
    if place := call.op.formula(x.place, **call.attributes):
        return View(call.form, [x], place)
    return step_on(call, [Operation(copy, [x])], copy)


def base_of(node: Node) -> Node:
    """The node that owns the memory in which this one lies."""
    while node.base is not None:
        node = node.base
    return node


class Graph:
    """The nodes that some outputs need, each after its inputs. Dead nodes drop out here."""

    def __init__(self, outputs: Sequence[Node], first: Sequence[Node] = ()) -> None:
        """The nodes in `first` are kept in any case, and in that order."""
        self.outputs = list(outputs)
        self.nodes: list[Node] = in_order([*first, *outputs], lambda node: node.inputs)
        self.leaves = [node for node in self.nodes if isinstance(node, Leaf)]
        self.steps = [node for node in self.nodes if isinstance(node, Step)]

    @property
    def foreign(self) -> list[str]:
        """The names of the operators that another library computes."""
        return list(dict.fromkeys(step.op.name for step in self.steps if step.is_foreign))

    def structure(self) -> tuple[Any, ...]:
        """A key that is equal for two graphs when the same kernels run both."""
        position = {node: k for k, node in enumerate(self.nodes)}
        nodes = [(node.signature(), *[position[x] for x in node.inputs]) for node in self.nodes]
        return (*nodes, tuple([position[node] for node in self.outputs]))

    def replay(
        self, read: Callable[[Leaf], T], run: Callable[[Step, list[T]], T], keep: bool = False
    ) -> dict[Node, T]:
        """Go through the steps on other values. Only the outputs' are kept, unless `keep`."""
        known: dict[Node, T] = {leaf: read(leaf) for leaf in self.leaves}
        last_user = {arg: step for step in self.steps for arg in step.args}
        with np.errstate(all="ignore"):
            for step in self.steps:
                known[step] = run(step, [known[arg] for arg in step.args])
                for arg in set(step.args):
                    if not keep and last_user[arg] is step and arg not in self.outputs:
                        del known[arg]
        return known

    def exact(self) -> list[Array]:
        """The outputs by the operators' references, with no rounding in between."""
        known = self.replay(Leaf.exact, exact_step)
        return [known[node] for node in self.outputs]


def exact_step(step: Step, args: Sequence[Array]) -> Array:
    return step.exact(args)
