"""From a graph to a program of MindSpore's operators."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from mindspore import ops

from workbench import catalog, dtypes
from workbench.backends.ascend import names
from workbench.backends.ascend.program import Program, Variable
from workbench.ir.graph import Graph, Node, Operation, Shape, View
from workbench.ir.operator import Operator
from workbench.ir.trace import Value, trace

_GRADIENTS = ops.GradOperation(get_all=True, sens_param=True)


def _forward(node: Operation) -> Operator:
    return node.form.op.gradient_of or node.form.op


def _their_name(node: Operation) -> str | None:
    op = _forward(node)
    # A user's operator may share a name with one of the catalogue's.
    return names.OPERATORS.get(op.name) if catalog.OPERATORS.get(op.name) is op else None


def _float_attributes(node: Operation) -> dict[str, Node]:
    floats = [name for name, attribute in node.form.op.attributes.items() if attribute.rule]
    return dict(zip(floats, node.inputs[len(node.inputs) - len(floats) :], strict=True))


def baked_leaves(graph: Graph) -> set[Node]:
    """The attributes that MindSpore builds into an operator, so that a new value is a new graph."""
    named = [node for node in graph.nodes if isinstance(node, Operation) and _their_name(node)]
    return {leaf for node in named for leaf in _float_attributes(node).values()}


def translate(graph: Graph, baked: Mapping[Node, float]) -> Program:
    program = Program()
    known = {leaf: program.input(leaf.shape, leaf.dtype) for leaf in graph.leaves}
    for node in graph.nodes:
        args = [known[x] for x in node.inputs]
        program.origin = node if isinstance(node, Operation) else None
        if any(0 in x.shape for x in args):
            known[node] = _from_nothing(program, node)
        elif isinstance(node, Operation):
            known[node] = _operation(program, node, args, baked)
        elif isinstance(node, View):
            known[node] = _view(program, node, *args)
    program.outputs = [known[node] for node in graph.outputs]
    return program


def _from_nothing(program: Program, node: Node) -> Variable:
    """Some of MindSpore's kernels fail on an empty tensor, and there is nothing to compute."""
    is_average = isinstance(node, Operation) and node.form.op.name != "sum"
    fill = np.nan if is_average and node.dtype in dtypes.FLOATS else 0
    return program.constant(np.full(node.shape, fill, node.dtype))


def _view(program: Program, node: View, x: Variable) -> Variable:
    if node.axes is None:
        return program.reshape(x, node.shape)
    return program.call(ops.Transpose(), [x, node.axes], node.shape, node.dtype)


def _operation(
    program: Program, node: Operation, args: list[Variable], baked: Mapping[Node, float]
) -> Variable:
    if _their_name(node):
        floats = {name: baked[leaf] for name, leaf in _float_attributes(node).items()}
        attributes, tensors = node.form.options | floats, args[: len(args) - len(floats)]
        if not _is_lacking(node, tensors, attributes):
            return _by_name(program, node, tensors, attributes)
    return _by_primitives(program, node, args)


def _position(node: Operation) -> int:
    """Which input a gradient operator gives the gradient of."""
    forward = _forward(node)
    return next(k for k in range(len(forward.inputs)) if forward.backward(k) is node.form.op)


def _is_lacking(node: Operation, tensors: list[Variable], attributes: dict[str, Any]) -> bool:
    """Whether MindSpore has the operator, but not this form of it."""
    name, is_gradient = _forward(node).name, node.form.op.gradient_of is not None
    if name == "elu":
        return bool(attributes["alpha"] != 1)
    if name == "real_div":
        return node.dtype not in dtypes.FLOATS  # see the primitive `quotient`
    if name not in ("prelu", "layer_norm"):
        return False
    # Its weights run along one axis. It sums their gradients, which the graph does for itself.
    x, *weights = tensors[is_gradient:]
    along = x.shape[-1:] if name == "layer_norm" else x.shape[1:2] + (1,) * (len(x.shape) - 2)
    fits = all(w.shape == along or set(w.shape) <= {1} for w in weights)
    return not fits or x.shape != node.domain or (is_gradient and _position(node) > 0)


def _by_name(
    program: Program, node: Operation, tensors: list[Variable], attributes: dict[str, Any]
) -> Variable:
    op, forward = node.form.op, _forward(node)
    tensors = [
        x if op.input_name(k) in op.masks else program.cast(x, node.typed.dtype)
        for k, x in enumerate(tensors)
    ]
    if op is forward:
        function = _their_function(node, attributes)
        return program.call(function, _arranged(program, node, tensors), node.shape, node.dtype)
    dy, *inputs = tensors
    dy_shape = node.domain
    if forward.loop == "reduce":
        attributes, dy_shape = attributes | {"keep_dims": True}, (*node.domain[:-1], 1)
    function = _gradient(_their_function(node, attributes), _position(node))
    args = [*_arranged(program, node, inputs), program.broadcast(dy, dy_shape)]
    return program.call(function, args, node.shape, node.dtype)


def _arranged(program: Program, node: Operation, tensors: list[Variable]) -> list[Variable]:
    """The inputs in the shapes that MindSpore's operator takes."""
    name = _forward(node).name
    if name in ("prelu", "layer_norm"):
        x, *weights = tensors
        shape = x.shape[-1:] if name == "layer_norm" else x.shape[1:2] or (1,)
        flat = [program.reshape(w, (int(np.prod(w.shape)),)) for w in weights]
        return [x, *[program.broadcast(w, shape) for w in flat]]
    # MindSpore would sum the gradient of a broadcast input, which the graph does for itself.
    if node.form.op.gradient_of or name == "where":
        return [program.broadcast(x, node.domain) for x in tensors]
    return tensors


def _their_function(node: Operation, attributes: dict[str, Any]) -> Callable[..., Any]:
    """A function of tensors alone. MindSpore parses these, so they must stay plain."""
    forward = _forward(node)
    theirs = getattr(ops, names.OPERATORS[forward.name])
    if forward.name == "layer_norm":
        norm = theirs(-1, -1, **attributes)

        def normalised(x: Any, gamma: Any, beta: Any) -> Any:
            return norm(x, gamma, beta)[0]

        return normalised
    is_class = isinstance(theirs, type)
    function = theirs(**attributes) if is_class else theirs
    rest = (-1,) if forward.loop == "reduce" else () if is_class else tuple(attributes.values())

    def of_list(*tensors: Any) -> Any:
        return function(tensors)

    def of_tensors(*tensors: Any) -> Any:
        return function(*tensors, *rest)

    return of_list if forward.variadic else of_tensors


def _gradient(function: Callable[..., Any], position: int) -> Callable[..., Any]:
    """MindSpore's own derivative, as a function of the inputs and then dy."""

    def gradient(*tensors: Any) -> Any:
        return _GRADIENTS(function)(*tensors)[position]

    return gradient


def _by_primitives(program: Program, node: Operation, args: list[Variable]) -> Variable:
    formula = node.typed.trace
    args = [program.cast(x, wanted.dtype) for x, wanted in zip(args, formula.inputs, strict=True)]
    result = formula.replay(args, functools.partial(_primitive, program, node.domain))
    if node.form.op.loop == "reduce":
        return program.reshape(program.cast(result, node.dtype), node.shape)
    return program.broadcast(program.cast(result, node.dtype), node.shape)


def _primitive(program: Program, domain: Shape, value: Value, args: Sequence[Variable]) -> Variable:
    name = value.primitive.removesuffix("_short")
    if name in ("constant", "row_length"):
        number = value.param if name == "constant" else domain[-1]
        return program.constant(dtypes.scalar(number, value.dtype, "a formula"))
    if name == "cast":
        return program.cast(args[0], value.dtype)
    if name in names.COMPOSED:
        formula = trace(names.COMPOSED[name], [x.dtype for x in args], value.dtype)
        return formula.replay(args, functools.partial(_primitive, program, domain))
    if name in names.ALONG_ROWS:
        reduce = getattr(ops, names.ALONG_ROWS[name])(keep_dims=True)
        rows = program.broadcast(args[0], domain)
        return program.call(reduce, [rows, -1], (*domain[:-1], 1), value.dtype)
    table = names.ON_BOOLS if value.dtype == dtypes.bool_ else {}
    shape = np.broadcast_shapes(*[x.shape for x in args])
    if name == "where":
        args = [program.broadcast(x, shape) for x in args]
    function = getattr(ops, table.get(name) or names.PRIMITIVES[name])()
    return program.call(function, args, shape, value.dtype)
