"""Rows that lie in several runs of memory, which a row kernel on the CPU follows without a copy.

In a batch of images, a channel is one run for each image. No strides describe such a row, so the
graph has a copy before a batch norm or `x.sum((0, 2, 3))`, and perhaps another after it.
"""

import copy
from collections import defaultdict

from workbench.catalog.moving import shaping
from workbench.compiler.fuse import Group, Runs
from workbench.compiler.layout import LARGE, axes_of, merged
from workbench.compiler.placement import undone
from workbench.ir.graph import Graph, Node, Operation, Scalar, View
from workbench.ir.kinds import MAP, ROW
from workbench.ir.shapes import Strided

# For shorter runs a copy is quicker, unless they are whole vectors
_SHORTEST_RUN, _VECTOR = 256, 32

# For one copy: each array that would go by runs instead, and the kernel that reads or writes it.
_Uses = list[tuple[Group, Node, Runs | None]]


def in_runs(groups: list[Group], graph: Graph) -> list[Group]:
    """The groups, without the copies that row kernels can do without."""
    finder = _Finder(groups, graph)
    for group in groups:
        for whole in [x for x in group.stored if x.op is shaping.copy and group.kind is MAP]:
            uses = finder.reads(whole) or finder.write(whole)
            if uses and all(runs and _can_follow(each, runs.length) for each, _, runs in uses):
                for each, node, runs in uses:
                    assert runs
                    each.runs[node] = runs
                group.operations.remove(whole)
                group.stored.remove(whole)
    return [group for group in groups if group.operations]


class _Finder:
    def __init__(self, groups: list[Group], graph: Graph) -> None:
        self.outputs = set(graph.outputs)
        self.group_of: dict[Node, Group] = {x: group for group in groups for x in group.operations}
        self.users: dict[Node, list[Node]] = defaultdict(list)
        for node in graph.nodes:
            for x in dict.fromkeys(node.inputs):
                self.users[x].append(node)

    def reads(self, whole: Operation) -> _Uses:
        """If the copy is only reshaped, and then read by kernels."""
        [source], uses = whole.inputs, _Uses()
        if whole in self.outputs or not isinstance(source, View):
            return []
        for view in self.users[whole]:
            is_reshape = isinstance(view, View) and view.op is shaping.reshape
            if not is_reshape or view in self.outputs:
                return []
            for user in self.users[view]:
                if isinstance(user, View):
                    return []
                if group := self.group_of.get(user):  # or else nothing needs its values
                    assert isinstance(user, Operation)
                    fits = view.shape[-1:] == group.shape[-1:] and not group.reads_squeezed(user)
                    uses.append((group, view, _runs(view, source.place, source) if fits else None))
        return uses

    def write(self, whole: Operation) -> _Uses:
        """If it copies a kernel's result, which has only been reshaped and then transposed."""
        [node], place = whole.inputs, whole.place
        while isinstance(node, View) and self._has_one_user(node):
            if before := undone(node, place):
                [node], place = node.inputs, before
                continue
            [result] = node.inputs
            group = self.group_of.get(result)
            if node.op is shaping.reshape and group and self._has_one_user(result):
                fits = result.shape == group.shape and result not in group.destinations
                return [(group, result, _runs(result, place, whole) if fits else None)]
            break
        return []

    def _has_one_user(self, node: Node) -> bool:
        return len(self.users[node]) == 1 and node not in self.outputs


def _runs(node: Node, place: Strided, base: Node) -> Runs | None:
    """Where the node's elements are, if they are those at this place, in the same order."""
    *_, (length, (step,)) = merged(axes_of(place.shape, [place])) or [(1, (1,))]
    is_short = length < _SHORTEST_RUN and length % _VECTOR
    if step not in (0, 1) or is_short or not length or node.shape[-1] % length:
        return None
    cut = shaping.reshape.formula(place, shape=(*node.shape[:-1], node.shape[-1] // length, length))
    if cut is None:
        return None
    *strides, jump, _ = cut.strides
    stand_in = copy.copy(node)
    stand_in.move_to(Strided(node.shape, (*strides, 1), cut.offset), base)
    return Runs(stand_in, length, jump, is_repeated=not step)


def _can_follow(group: Group, length: int) -> bool:
    """It is a large row kernel, whose arrays all lie along its rows, in runs of this one length."""
    arrays = (
        x for x in group.reads if not isinstance(x, Scalar) and x.shape[-1:] == group.shape[-1:]
    )
    return (
        group.kind is ROW
        and max(x.size for x in (*group.operations, *group.reads)) >= LARGE
        and all(x.strides[-1] in (0, 1) for x in arrays)
        and all(x.strides[-1] == 1 for x in group.destinations.values())
        and all(runs.length == length for runs in group.runs.values())
    )
