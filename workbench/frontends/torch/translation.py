"""Deciding how each node of a graph will run, so that all that cannot is listed at once."""

import functools
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from workbench.frontends.torch import aten, composed, rules, values
from workbench.frontends.torch.rules import Rule

# The same values in the shape and dtype of the result, which the export has worked out.
SAME_VALUES = """view _unsafe_view reshape view_as reshape_as flatten.using_ints unflatten.int ravel
    squeeze squeeze.dim squeeze.dims unsqueeze contiguous clone alias lift_fresh_copy lift_fresh
    to.dtype to.dtype_layout to.device to.other _to_copy type_as resolve_conj resolve_neg
    prims.convert_element_type""".split()
# These read only the shape and dtype of their tensor.
FILLED_LIKE = """zeros_like ones_like full_like empty_like new_zeros new_ones new_full new_empty
    zero""".split()
# The export's notes to itself.
NOTES = "_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size".split()


@dataclass(frozen=True)
class Way:
    """How one node runs: by a rule, as a graph of core operators, or in torch."""

    op: Any  # which writes to nothing
    rule: Rule | None = None
    parts: Any = None
    may_use_torch: bool = False  # it computes with no float

    @property
    def name(self) -> str:
        return aten.name_of(self.op)


class Translation(dict[Any, Way]):
    """A way for each ATen node of a graph, and of the graphs within it."""

    def __init__(self, graph: Any) -> None:
        if missing := self._add(graph):
            raise NotImplementedError(
                f"from_torch: these operators are not supported: {'; '.join(sorted(missing))}"
            )

    def _add(self, graph: Any) -> set[str]:
        """Returns the names of what has no way."""
        missing = set()
        for node in (each for each in graph.nodes if each.op == "call_function"):
            if block := block_of(node):
                missing |= self._add(block[0])
            elif aten.is_operator(node.target):
                if (refusal := self._find_way(node)) is not None:
                    missing.add(f"{str(node.target).removesuffix('.default')} {refusal}".strip())
            elif not _is_python(node.target):
                missing.add(node.target.__name__.removeprefix("wrap_with_"))
        return missing

    def _find_way(self, node: Any) -> str | None:
        """Or else return the reason, which is "" if there is no more to say than the name."""
        op, arguments = aten.without_writing(node.target), aten.arguments_of(node)
        name, rule = aten.name_of(op), composed.table().get(aten.name_of(op))
        inputs, results = aten.tensors_of(*node.all_input_nodes), aten.tensors_of(node)
        if odd := {x.dtype for x in (*inputs, *results) if not values.is_supported(x.dtype)}:
            return f"on {odd.pop()}"
        if op._schema.is_mutable or len(aten.written_by(node.target)) > 1:
            return ""
        if name in (*SAME_VALUES, *NOTES):
            self[node] = Way(op, may_use_torch=not _has_floats(inputs + results))
            return None
        is_random = torch.Tag.nondeterministic_seeded in op.tags
        is_constant = not inputs or name in FILLED_LIKE
        is_exact = is_constant or not (_has_floats(inputs + results) or _reads_memory(op))
        refusal = rule.refusal(op, arguments) if rule else "(random)" if is_random else ""
        if rule and not refusal:
            self[node] = Way(op, rule, may_use_torch=is_exact)
        elif is_exact and not is_random:
            self[node] = Way(op, may_use_torch=True)
        elif not is_random and (parts := _decomposed(op, node)) and not self._add(parts):
            self[node] = Way(op, parts=parts)
        else:
            return refusal
        return None


def _has_floats(tensors: list[Any]) -> bool:
    return any(x.is_floating_point() for x in tensors)


def _reads_memory(op: Any) -> bool:
    """Its result depends on a layout, which our values do not keep."""
    return bool(op._opname.startswith("as_strided"))


def _is_python(target: Any) -> bool:
    """Picking one of several results, or arithmetic on sizes."""
    is_symbolic = target.__name__.startswith("sym_")
    return is_symbolic or getattr(target, "__module__", "") in ("_operator", "math")


def block_of(node: Any) -> tuple[Any, Any] | None:
    """The graph and the inputs of a `with` block that leaves the arithmetic as it is."""
    name, args = node.target.__name__, node.args
    if name == "wrap_with_set_grad_enabled":
        body, *inputs = args[1:]
    elif name == "wrap_with_autocast" and not args[2]:  # enabled=False
        body, *inputs = args[4:]
    else:
        return None
    return getattr(node.graph.owning_module, body.target).graph, inputs


def _decomposed(op: Any, node: Any) -> Any:
    """A graph of core ATen operators that takes the node's input nodes; or None."""
    sources = node.all_input_nodes
    stand_ins = [aten.stand_in(x) for x in sources]
    if not all(torch.is_tensor(x) and aten.has_fixed_shape(x) for x in stand_ins):
        return None

    def function(*tensors: Any) -> list[Any]:
        arguments = map_arg(aten.arguments_of(node), lambda x: tensors[sources.index(x)])
        return list(pytree.tree_leaves(aten.call(op, arguments)))

    examples = [torch.empty(x.shape, dtype=x.dtype) for x in stand_ins]
    graph = make_fx(function, _decompositions(), tracing_mode="fake")(*examples).graph
    graph.eliminate_dead_code()
    return None if any(part.target is op for part in graph.nodes) else graph


@functools.cache
def _decompositions() -> dict[Any, Any]:
    """torch's own, but for the operators that we keep whole."""
    ours = {*rules.table(), *SAME_VALUES, *FILLED_LIKE}
    known = torch.export.default_decompositions().materialize()
    return {op: function for op, function in known.items() if aten.name_of(op) not in ours}
