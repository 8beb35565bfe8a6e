"""An export that is kept, and run again with little work in Python.

Some nodes need values: torch computes a mask, or an embedding checks its indices. The nodes up to
the last of those, the head, are interpreted on every call. The rest always call the same
operators, so they are recorded once. In a language model that is all but the embeddings.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from workbench.frontends.torch import values
from workbench.frontends.torch.exporting import Exported
from workbench.frontends.torch.interpreter import Interpreter, last_users, owned
from workbench.frontends.torch.translation import NOTES, SAME_VALUES, Translation, Way
from workbench.runtime import staging
from workbench.runtime.dispatch import as_one_graph, recorded_by
from workbench.runtime.tensor import Tensor

MOST_PLANS = 8  # for other settings, and for inputs with other strides


class _LongerHeadError(Exception):
    def __init__(self, length: int) -> None:
        self.length = length


class Program:
    def __init__(self, exported: Exported) -> None:
        self.exported, graph = exported, exported.graph
        self._ways = Translation(graph)
        self._last_users = last_users(graph)
        self._places = graph.find_nodes(op="placeholder")
        self._nodes = [node for node in graph.nodes if node.op not in ("placeholder", "output")]
        self._head = 0  # how many nodes it has; it grows as they are found to need values
        pairs = zip(self._places, exported.weights, strict=False)
        weights = {node: x for node, x in pairs if node.users}
        # Weights of whole numbers are constants: the export is dropped if they change.
        whole = {k: x for k, x in weights.items() if not x.is_floating_point()}
        self._constants = {k: values.taken(x) for k, x in whole.items()}
        shared = {k: values.shared(x) for k, x in weights.items() if values.can_share(x)}
        self._ready = self._constants | shared
        self._plans = staging.Plans(MOST_PLANS)

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        if not staging.is_allowed():
            return as_one_graph(self._interpreted, inputs)
        with recorded_by(None):  # all runs at once, so no weight or input has to be copied
            return self._in_two_parts(self._taken(inputs))

    def _interpreted(self, inputs: Sequence[Any]) -> list[Any]:
        given = [values.taken(x) for x in self.exported.arguments(inputs)]
        results = Interpreter(self._ways).run_function(self.exported.graph, given)
        return [owned(y, given) for y in results]

    def _taken(self, inputs: Sequence[Any]) -> dict[Any, Any]:
        given = zip(self._places, self.exported.arguments(inputs), strict=True)
        return {
            node: self._ready[node] if node in self._ready else values.taken(x)
            for node, x in given
            if node.users
        }

    def _in_two_parts(self, live: dict[Any, Any]) -> list[Any]:
        interpreter, given = Interpreter(self._ways, live), list(live.values())
        done, head = 0, self._head
        while True:
            as_one_graph(interpreter.advance, self._nodes[done:head], self._last_users)
            if head == len(self._nodes):
                return [owned(y, given) for y in interpreter.results(self.exported.graph)]
            try:
                return self._rest(head, live)
            except _LongerHeadError as error:
                done, head = head, error.length
                self._head = head

    def _rest(self, head: int, live: dict[Any, Any]) -> list[Tensor]:
        varying = {node: x for node, x in live.items() if x is not self._constants.get(node)}
        if not all(isinstance(x, Tensor | torch.Tensor) for x in varying.values()):
            raise _LongerHeadError(head + 1)

        def rest(*tensors: Tensor) -> tuple[Tensor, ...]:
            known = live | dict(zip(varying, tensors, strict=True))
            torchs = {known[node] for node, x in varying.items() if torch.is_tensor(x)}
            return self._record(head, _Recorder(self._ways, known, torchs))

        tensors = [x if type(x) is Tensor else values.ours(x) for x in varying.values()]
        return list(self._plans.run(head, rest, tensors))

    def _record(self, head: int, recorder: Interpreter) -> tuple[Tensor, ...]:
        for k, node in enumerate(self._nodes[head:], start=head):
            try:
                recorder.advance([node], self._last_users)
            except staging.NeedsValuesError:
                raise _LongerHeadError(k + 1) from None
        results = values.all_ours(recorder.results(self.exported.graph))
        if not all(isinstance(y, Tensor) for y in results):
            raise _LongerHeadError(len(self._nodes))
        return tuple(results)


class _Recorder(Interpreter):
    """Some of its Tensors stand for whole numbers, on which torch would have gone on computing."""

    def __init__(self, ways: Translation, live: dict[Any, Any], torchs: set[Tensor]) -> None:
        super().__init__(ways, live)
        self._torchs = torchs

    def _computed(self, node: Any, way: Way) -> Any:
        has_no_effect = way.name in NOTES or (way.name in SAME_VALUES and not node.users)
        if way.may_use_torch and not has_no_effect:
            inputs = pytree.tree_leaves([self._live[x] for x in node.all_input_nodes])
            if any(isinstance(x, Tensor) and x in self._torchs for x in inputs):
                raise staging.NeedsValuesError
        return super()._computed(node, way)
