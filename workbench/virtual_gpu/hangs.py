"""Telling a loop that will never end: its state repeats, or it uses up its block's limit."""

from workbench.virtual_gpu.machine.state import Machine
from workbench.virtual_gpu.workspace import Workspace


class Watch:
    """It is asked each time that the machine pauses inside a block."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._progress, self._instructions_then = (-1, -1), 0  # when a block last began or ended
        self._changes, self._repeats = -1, 0
        self._states: set[int] = set()  # since global memory last changed

    def why_endless(
        self, machine: Machine, residents: list[Workspace], executed: int
    ) -> str | None:
        if (progress := (machine.next_block, len(residents))) != self._progress:
            self._progress, self._instructions_then, self._changes = progress, executed, -1
        if executed - self._instructions_then > self._limit * len(residents):
            remedy = "`gpu.instruction_limit` can allow more"
            return f"has not ended after {self._limit:,} instructions. {remedy}"
        if machine.changes != self._changes:
            self._changes, self._repeats, self._states = machine.changes, 0, set()
            return None
        state = residents[0].state()
        self._repeats = self._repeats + 1 if state in self._states else 0
        self._states.add(state)
        if self._repeats < len(residents):
            return None
        return "can never end, as nothing changes from one turn to the next"
