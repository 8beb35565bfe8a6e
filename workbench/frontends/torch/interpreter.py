"""Running an exported graph, one node at a time, on our operators."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from workbench.catalog import axes
from workbench.catalog.gathering import stop_gradient
from workbench.catalog.shaping import copy
from workbench.frontends.torch import aten, promotion, values, writes
from workbench.frontends.torch.translation import (
    FILLED_LIKE,
    NOTES,
    SAME_VALUES,
    Translation,
    Way,
    block_of,
)
from workbench.ir.dtypes import FLOATS
from workbench.runtime import paths, tape
from workbench.runtime.tensor import Tensor


class Interpreter:
    def __init__(self, ways: Translation, live: dict[Any, Any] | None = None) -> None:
        self._ways = ways
        self._live = {} if live is None else live  # the value of each node that a later one needs
        self._detached: set[Any] = set()

    def run_function(self, graph: Any, inputs: Sequence[Any]) -> list[Any]:
        results = self._run(graph, inputs)
        floats = [x for x in graph.output_node().all_input_nodes if _gives_floats(x)]
        if floats and self._detached.issuperset(floats) and _is_differentiated(inputs):
            _refuse_gradient("the whole result is detached, or computed under torch.no_grad()")
        return results

    def _run(self, graph: Any, inputs: Sequence[Any]) -> list[Any]:
        self._live.update(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
        last_user = last_users(graph)
        *nodes, output = graph.nodes
        self.advance(nodes, last_user)
        results = self.results(graph)
        self.advance([output], last_user)
        return results

    def advance(self, nodes: Iterable[Any], last_user: dict[Any, Any]) -> None:
        for node in nodes:
            if node.op == "get_attr":
                self._live[node] = getattr(node.graph.owning_module, node.target)
            elif node.op == "call_function":
                self._live[node] = self._value_of(node)
            for x in (node, *node.all_input_nodes):
                if last_user.get(x, node) is node:
                    self._live.pop(x, None)

    def results(self, graph: Any) -> list[Any]:
        return list(self._read(graph.output_node().args[0]))

    def _read(self, arguments: Any) -> Any:
        return _plain(map_arg(arguments, self._live.__getitem__))

    def _value_of(self, node: Any) -> Any:
        if self._is_detached(node):
            self._detached.add(node)
        if block := block_of(node):
            return self._run(block[0], self._read(block[1]))
        if node not in self._ways:
            return node.target(*self._read(node.args))
        with paths.at(paths.below(aten.path_of(node))):
            result = self._computed(node, self._ways[node])
            for name in aten.written_by(node.target):
                self._write(node, aten.arguments_of(node)[name], result)
        return result

    def _is_detached(self, node: Any) -> bool:
        if node in self._ways and self._ways[node].name == "detach":
            return True
        if node.target.__name__ == "wrap_with_set_grad_enabled":
            return not node.args[0]
        floats = [x for x in node.all_input_nodes if _gives_floats(x)]
        is_off = aten.noted(node, "no_grad") and not aten.noted(node, "own_backward")
        return is_off or (bool(floats) and self._detached.issuperset(floats))

    def _computed(self, node: Any, way: Way) -> Any:
        if way.name in NOTES:
            return None
        inputs = {x: self._input(x, node) for x in node.all_input_nodes}
        if way.parts:
            results = self._run(way.parts, list(inputs.values()))
            is_single = torch.is_tensor(aten.stand_in(node))
            return _as_torch_gives(results[0] if is_single else results, node)
        arguments = _plain(map_arg(aten.arguments_of(node), inputs.__getitem__))
        has_ours = any(isinstance(x, Tensor) for x in inputs.values())
        has_own_way = way.rule is not None or way.name in SAME_VALUES
        if way.may_use_torch and not (has_ours and has_own_way):
            return _as_torch_gives(_in_torch(way, arguments), node)
        return _as_torch_gives(_by_our_operators(way, values.all_ours(arguments), node), node)

    def _input(self, source: Any, node: Any) -> Any:
        x = self._live[source]
        if not isinstance(x, Tensor) or not _is_differentiated([x]) or source in self._detached:
            return x
        if aten.noted(node, "own_backward"):
            _refuse_gradient("it has a torch.autograd.Function, or a block in inference mode")
        return stop_gradient(x) if node in self._detached else x

    def _write(self, node: Any, target: Any, new: Any) -> None:
        """Our Tensors never change, so each value that shares the memory is replaced."""
        written = aten.stand_in(target)
        for other, old in self._live.items():
            if writes.share_memory(aten.stand_in(other), written):
                is_hidden = node in self._detached and other not in self._detached
                if is_hidden and _is_differentiated([old]):
                    _refuse_gradient("it changes a tensor in place where autograd does not see it")
                self._live[other] = writes.updated(old, aten.stand_in(other), new, written)
                if node not in self._detached:
                    self._detached.discard(other)


def last_users(graph: Any) -> dict[Any, Any]:
    return {x: node for node in graph.nodes for x in node.all_input_nodes}


def owned(y: Any, given: Sequence[Any]) -> Any:
    """A result never shares memory with an input."""
    is_given = isinstance(y, torch.Tensor) or any(y is x for x in given)
    return copy(values.ours(y)) if is_given else y


def _plain(tree: Any) -> Any:
    """With ordinary lists and dicts, for the graph's immutable ones."""
    if isinstance(tree, dict):
        return {name: _plain(item) for name, item in tree.items()}
    return [_plain(item) for item in tree] if isinstance(tree, list | tuple) else tree


def _gives_floats(node: Any) -> bool:
    return any(x.is_floating_point() for x in aten.tensors_of(node))


def _is_differentiated(tensors: Sequence[Any]) -> bool:
    return any(isinstance(x, tape.GradientTape) and x.follows_any(tensors) for x in tape.OPEN)


def _refuse_gradient(reason: str) -> None:
    raise NotImplementedError(f"from_torch: cannot give torch's gradient, as {reason}")


def _in_torch(way: Way, arguments: dict[str, Any]) -> Any:
    """Constants, and work on whole numbers."""
    if way.name in FILLED_LIKE and isinstance(like := arguments["self"], Tensor):
        arguments["self"] = torch.empty(like.shape, dtype=values.torch_dtype(like))
    if "device" in arguments:
        arguments["device"] = torch.device("cpu")
    result = aten.call(way.op, values.all_theirs(arguments))
    if "empty" in way.name:
        result.zero_()  # so that two calls agree
    return result


def _by_our_operators(way: Way, arguments: dict[str, Any], node: Any) -> Any:
    like = aten.stand_in(node)
    first = next(iter(arguments))
    if way.rule is None:
        x = arguments[first]
        is_kept = aten.tensors_of(*node.all_input_nodes)[0].dtype == like.dtype
        return axes.reshaped(
            x if is_kept else values.cast(x, like.dtype), _shape(way, arguments, like)
        )
    if arguments.get("dtype") is not None:
        arguments[first] = values.cast(arguments[first], arguments["dtype"])
    elif "dtype" in arguments and arguments[first].dtype not in FLOATS:  # a sum counts in int64
        arguments[first] = values.cast(arguments[first], like.dtype)
    if way.rule.promotes:
        arguments = promotion.promoted(way.name, arguments, values.our_dtype(like.dtype))
    return way.rule(way.op, arguments)


def _shape(way: Way, arguments: dict[str, Any], like: Any) -> tuple[int, ...]:
    def without_values(x: Tensor) -> Any:
        return torch.empty(x.shape, dtype=values.torch_dtype(x))

    if not aten.has_fixed_shape(like):
        like = aten.call(way.op, pytree.tree_map_only(Tensor, without_values, arguments))
    return tuple(like.shape)


def _as_torch_gives(result: Any, node: Any) -> Any:
    """Each tensor in the dtype that the export found. Its shape is a check on our rules."""

    def fitted(y: Any, like: Any) -> Any:
        if not torch.is_tensor(like):
            return y
        if aten.has_fixed_shape(like) and tuple(y.shape) != tuple(like.shape):
            raise NotImplementedError(f"from_torch: {node.target} is not supported in this form")
        if torch.is_tensor(y) and not like.is_floating_point():
            return y.to(like.dtype)
        return values.held_as(values.ours(y), values.our_dtype(like.dtype))

    like = aten.stand_in(node)
    return (
        list(map(fitted, result, like)) if isinstance(like, list | tuple) else fitted(result, like)
    )
