"""Reading the nodes of an exported graph, each of which calls one of torch's ATen operators."""

from typing import Any

import torch
from torch.utils import _pytree as pytree


def is_operator(target: Any) -> bool:
    return isinstance(target, torch._ops.OpOverload)


def name_of(op: Any) -> str:
    """As the tables have it: "add.Tensor", or "relu" for a default overload."""
    return str(op).removeprefix("aten.").removesuffix(".default")


def arguments_of(node: Any) -> dict[str, Any]:
    """Every argument by its name, in the order of the schema, with the defaults filled in."""
    schema = node.target._schema.arguments
    given = dict(zip((each.name for each in schema), node.args, strict=False)) | node.kwargs
    return {each.name: given.get(each.name, each.default_value) for each in schema}


def call(op: Any, arguments: dict[str, Any]) -> Any:
    schema = op._schema.arguments
    named = {each.name: arguments[each.name] for each in schema if each.kwarg_only}
    return op(*(arguments[each.name] for each in schema if not each.kwarg_only), **named)


def stand_in(node: Any) -> Any:
    """What the export knows of a node's value: dtypes, shapes and strides."""
    return node.meta.get("val")


def tensors_of(*nodes: Any) -> list[Any]:
    return [x for x in pytree.tree_leaves(list(map(stand_in, nodes))) if torch.is_tensor(x)]


def has_fixed_shape(x: Any) -> bool:
    """The size of `x[mask]` is known only when the graph runs."""
    return all(type(n) is int for n in x.shape)


def noted(node: Any, note: str) -> bool:
    """See `exporting._Watcher`."""
    return bool(node.meta.get("custom", {}).get(note))


def path_of(node: Any) -> str:
    """The attribute path of the innermost Module that made this call."""
    return str(node.meta.get("custom", {}).get("path", ""))


def written_by(op: Any) -> list[str]:
    """The arguments that an operator such as `add_` or `add.out` writes to."""
    if torch.Tag.inplace_view in op.tags:  # `t_` changes only the shape
        return []
    return [x.name for x in op._schema.arguments if x.alias_info and x.alias_info.is_write]


def without_writing(op: Any) -> Any:
    """The operator that returns what this one writes. If there is none, then this one."""
    if not op._schema.is_mutable:
        return op

    def inputs(each: Any) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in each._schema.arguments if not x.is_out]

    name = op._opname
    plain = name.replace("__i", "__", 1) if name.startswith("__") else name.removesuffix("_")
    packet = getattr(getattr(torch.ops, op.namespace), plain, None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    fitting = (x for x in overloads if not x._schema.is_mutable and inputs(x) == inputs(op))
    return next(fitting, op)
