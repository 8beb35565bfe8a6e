"""A function over `ops`, taken down as a list of operator calls that can be replayed in NumPy."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from workbench import arrays, context, dispatch, ops
from workbench.catalog import OPERATORS, lookup
from workbench.dtypes import FLOATS, Array, DType
from workbench.ir.operator import Call, Operator, Typed
from workbench.numerics.libraries import to_numpy, widened
from workbench.tape import Event, Tape
from workbench.tensor import Tensor, apply, wrap
from workbench.transforms import check_callable

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Leaf:
    """What no operator made: an input, an array that `fn` closes over, or a Python number."""

    value: Array
    is_number: bool = False
    is_input: bool = False

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def exact(self) -> Array:
        return widened(self.value) if self.dtype in FLOATS else self.value


@dataclass(frozen=True, eq=False)
class Step:
    """One call of an operator."""

    call: Call
    args: tuple["Leaf | Step", ...]
    typed: Typed | None  # None for a view
    dtype: DType
    shape: tuple[int, ...]

    @property
    def name(self) -> str:
        return self.call.op.name

    def exact(self, args: Sequence[Array]) -> Array:
        """The reference's result on these values."""
        if self.typed is None:
            return self.call.exact(*args)
        dtype = self.typed.dtype
        if dtype in FLOATS:  # integers that meet floats become floats
            slots = self.typed.trace.inputs
            args = [
                widened(x) if s.dtype in FLOATS else x for x, s in zip(args, slots, strict=False)
            ]
        else:
            args = [x if x.dtype == np.bool_ else x.astype(dtype) for x in args]
        result = self.call.exact(*args, dtype=dtype)
        return widened(result) if self.dtype in FLOATS else result.astype(self.dtype, copy=False)


Node = Leaf | Step


@dataclass(frozen=True, eq=False)
class Program:
    leaves: tuple[Leaf, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Node, ...]
    is_single: bool  # `fn` returned one tensor, not a list or tuple

    @property
    def output(self) -> Node:
        return self.outputs[0]

    @property
    def is_elementwise(self) -> bool:
        return all(step.call.op.loop == "map" for step in self.steps)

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
        known = self.replay(Leaf.exact, Step.exact)
        return [known[node] for node in self.outputs]

    def label(self, step: Step) -> str:
        """The operator's name and, if it is used more than once, which use this is."""
        same = [each for each in self.steps if each.name == step.name]
        return step.name if len(same) == 1 else f"{step.name} #{same.index(step) + 1}"


def as_function(fn: Any, attrs: Mapping[str, Any] | None, who: str) -> Callable[..., Any]:
    """A function over Tensors, from one or from an operator's name, with its attributes bound."""
    if attrs is not None and not isinstance(attrs, Mapping):
        raise TypeError(f"{who}: attrs must be a dict, got {type(attrs).__name__}")
    if isinstance(fn, str | Operator):
        op = lookup(fn, who)
        takes_axes = op.loop != "map" and len(op.inputs) == 1
        if not (takes_axes and OPERATORS.get(op.name) is op and hasattr(ops, op.name)):
            return functools.partial(apply, op.bind(**(attrs or {})))
        fn = getattr(ops, op.name)
    check_callable(fn, who)
    return functools.partial(fn, **(attrs or {}))


def record(fn: Any, inputs: Sequence[Any], who: str, single: bool = True) -> Program:
    """Call `fn` on the inputs to see which operators it uses. No kernel runs unless it looks."""
    function = as_function(fn, None, who)
    # These are `jit`'s own settings, so a jitted `fn` goes on in the same graph.
    with context.settings(
        mode=context.GRAPH_MODE, enable_graph_kernel=True, device_target="CPU", rounding="operator"
    ):
        program = dispatch.as_one_graph(_take_down, function, inputs, who)
    if single and len(program.outputs) != 1:
        raise TypeError(f"{who}: fn must return one Tensor, got {len(program.outputs)}; pick one")
    return program


def _as_argument(x: Any, tensors: list[Tensor], who: str) -> Any:
    """Arrays of any library become Tensors, inside lists and tuples too."""
    if type(x) in (list, tuple) and any(hasattr(item, "shape") for item in x):
        return type(x)(_as_argument(item, tensors, who) for item in x)
    if not hasattr(x, "shape") or isinstance(x, float):
        return x
    array = to_numpy(x, who)
    if array.itemsize == 1 and array.dtype.kind not in "biu":
        array = array.astype(np.float32)  # a Tensor cannot hold float8
    tensors.append(wrap(arrays.readable(array, who), shared=False))
    return tensors[-1]


def _take_down(fn: Callable[..., Any], inputs: Sequence[Any], who: str) -> Program:
    given: list[Tensor] = []
    args = [_as_argument(x, given, f"{who}: input {k}") for k, x in enumerate(inputs)]
    tape = Tape(given)
    result = tape.run(fn, *args)
    results = list(result) if isinstance(result, tuple | list) else [result]
    events = _needed(tape.events, results, given, who)
    nodes: dict[Tensor, Node] = {x: Leaf(x._peek(), is_input=True) for x in given}
    leaves = [node for node in nodes.values() if isinstance(node, Leaf)]

    def node_of(made: Any, x: Any) -> Node:
        for known in (made, x):
            if isinstance(known, Tensor) and known in nodes:
                return nodes[known]
        leaves.append(Leaf(x._peek()) if isinstance(x, Tensor) else Leaf(np.array(x), True))
        if isinstance(x, Tensor):
            nodes[x] = leaves[-1]
        return leaves[-1]

    steps = []
    for call, operands, output, values in events:
        types = tuple(x.dtype if isinstance(x, Tensor) else type(x) for x in operands)
        typed = None if call.op.loop in ("view", "host") else call.form.typed(types)
        args = list(map(node_of, operands, values))
        steps.append(Step(call, tuple(args), typed, output.dtype, output.shape))
        nodes[output] = steps[-1]
    has_attributes = any(step.call.floats for step in steps)
    if tape.gave_floats and (has_attributes or not all(leaf.is_input for leaf in leaves)):
        message = (
            f"{who}: fn takes values out to NumPy or Python, as asnumpy() and item() do; "
            "what comes back from there is taken as exact, though it has been rounded"
        )
        warnings.warn(message, stacklevel=5)
    outputs = tuple(nodes[y] for y in results)
    return Program(tuple(leaves), tuple(steps), outputs, isinstance(result, Tensor))


def _needed(tape: list[Event], results: list[Any], given: list[Tensor], who: str) -> list[Event]:
    """The calls that the results depend on."""
    made = {event.output for event in tape}.union(given)
    for y in results:
        if not isinstance(y, Tensor) or y not in made:
            got = "a Tensor made in another way" if isinstance(y, Tensor) else type(y).__name__
            raise TypeError(
                f"{who}: the function must compute its result with workbench's ops, "
                f"whose references give the exact value; it returned {got}"
            )
    wanted, events = set(results), []
    for event in reversed(tape):
        if event.output in wanted:
            events.append(event)
            wanted.update(x for x in event.inputs if isinstance(x, Tensor))
    return events[::-1]


def exact(fn: Any, *inputs: Any) -> Any:
    """What `fn` gives in float64 with no rounding in between, from the operators' references.

    `fn` is an operator's name, or any function or Cell over `ops`; for a gradient, pass
    `wb.grad(fn)`. Several results give a tuple of arrays.
    """
    program = record(fn, inputs, "exact", single=False)
    results = tuple(np.array(y, order="C") for y in program.exact())
    return results[0] if program.is_single else results
