"""Writing a result where a copy would have put it.

A softmax along the first axis is a transpose, a row kernel, a transpose back, and a copy that makes
the result contiguous. The row kernel can as well store in the order in which it reads, and a map
can store in any order.
"""

import copy
from collections import Counter

from workbench.catalog.moving import shaping
from workbench.compiler.fuse import Group
from workbench.ir.graph import Graph, Node, Operation, View
from workbench.ir.kinds import MAP, ROW
from workbench.ir.shapes import Strided


def placed(groups: list[Group], graph: Graph) -> list[Group]:
    """The groups, without the copies that an earlier kernel can save."""
    users = Counter([*graph.outputs, *(x for node in graph.nodes for x in node.inputs)])
    storing: dict[Node, Group] = {x: group for group in groups for x in group.stored}
    left = []
    for group in groups:
        whole, *others = group.operations
        found = _copied_result(whole, users) if whole.op is shaping.copy and not others else None
        if found and _can_store(storing[found[0]], *found):
            result, place = found
            stand_in = storing[result].destinations[result] = copy.copy(result)
            stand_in.move_to(place, whole)
        else:
            left.append(group)
    return left


def _copied_result(whole: Operation, users: Counter[Node]) -> tuple[Operation, Strided] | None:
    """The result that only this copy reads, through views; and its place in the copy's memory."""
    [node], place = whole.inputs, whole.place
    while isinstance(node, View) and users[node] == 1 and (before := undone(node, place)):
        [node], place = node.inputs, before
    if not isinstance(node, Operation) or node.op is shaping.copy or node is whole.inputs[0]:
        return None
    return (node, place) if users[node] == 1 else None


def undone(view: View, place: Strided) -> Strided | None:
    """Where the view's input lies, if the view itself lies at this place."""
    before: Strided | None = None
    if view.op is shaping.transpose:
        before = view.op.formula(place, axes=shaping.inverse(view.form.options["axes"]))
    elif view.op is shaping.reshape:
        before = view.op.formula(place, shape=view.inputs[0].shape)
    return before


def _can_store(group: Group, result: Operation, place: Strided) -> bool:
    if group.kind is MAP:
        return len(group.stored) == 1
    return result.typed.kind is ROW and any(x.place[:2] == place[:2] for x in result.args)
