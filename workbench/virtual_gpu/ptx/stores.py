"""Which arrays a kernel may write, and in how small pieces.

The race checker needs no records for an array that is only read, and none finer than the smallest
store. This follows each store's address back to the parameters that it may have come from.
"""

from collections import defaultdict
from typing import NamedTuple

from workbench.virtual_gpu.machine.spelling import type_named
from workbench.virtual_gpu.ptx.syntax import Argument, Operand, Statement, Variable

LARGEST = 16
_SCRATCH = "what is kept in local or shared memory"


class Stores(NamedTuple):
    """The bytes of the smallest ones."""

    through: dict[Variable, int]  # each parameter
    anywhere: int  # in global memory; 0 if there are none
    shared: int


def _space(statement: Statement) -> str:
    spaces = "global", "shared", "local", "param", "const"
    return next(
        (space for word in statement.words for space in spaces if word.startswith(space)), ""
    )


def _size(statement: Statement) -> int:
    if statement.opcode == "cp":
        return int(statement.operands[2])
    kind = next(filter(None, map(type_named, statement.words)))
    return kind.size * (4 if "v4" in statement.words else 2 if "v2" in statement.words else 1)


def find_stores(
    statements: list[Statement], sides: list[tuple[list[Operand], list[Operand]]]
) -> Stores:
    made_from: dict[Operand, list[Operand]] = defaultdict(list)
    addresses: dict[int, list[Operand]] = defaultdict(list)
    shared = LARGEST
    for s, (results, sources) in zip(statements, sides, strict=True):
        if s.opcode in ("st", "atom") or (s.opcode == "cp" and len(sources) > 1):
            space = _space(s)
            if space in ("shared", ""):
                shared = min(shared, _size(s))
            if space in ("global", ""):
                addresses[_size(s)].append(sources[0])
            if space != "global" and s.opcode != "cp":
                made_from[_SCRATCH] += sources[1:]
        if s.opcode in ("ld", "ldu", "atom", "ldmatrix"):
            sources = {"global": [], "param": [_SCRATCH, *sources]}.get(_space(s), [_SCRATCH])
        for result in results:
            made_from[result] += sources
    through: dict[Variable, int] = {}
    seen: set[Operand] = set()
    for size in sorted(addresses):
        waiting = addresses[size]
        while waiting:
            if (x := waiting.pop()) not in seen:
                seen.add(x)
                waiting += made_from.get(x, ())
                if isinstance(x, Argument | Variable):
                    through.setdefault(x.parameter if isinstance(x, Argument) else x, size)
    return Stores(through, min(addresses, default=0), shared)
