"""Ordering a function's basic blocks so that lanes which diverge come together again.

The machine always runs the lanes with the lowest pc. If every block comes after all that lead to
it, and every loop is in one piece, they then wait for one another at the first point where their
paths can meet (Diamos and others, "SIMD Re-Convergence at Thread Frontiers", MICRO 2011).
"""

from dataclasses import dataclass, field

from workbench.virtual_gpu.ptx.syntax import Body, Label, Location, Statement

_ENDS = "bra", "ret", "exit", "trap"


@dataclass(eq=False)
class _Block:
    label: Label = field(default_factory=lambda: Label("block"))
    statements: list[Statement] = field(default_factory=list)
    following: "_Block | None" = None  # where it falls through to
    target: "_Block | None" = None  # of the branch that ends it
    sources: list["_Block"] = field(default_factory=list)

    def successors(self) -> list["_Block"]:
        return [block for block in (self.following, self.target) if block]


def _blocks(body: Body) -> _Block:
    """Cut the body into blocks, and give the first."""
    targets = {x.operands[0] for x in body if isinstance(x, Statement) and x.opcode == "bra"}
    starting = {label: _Block() for label in targets}
    first = block = _Block()
    for item in body:
        if isinstance(item, Label):
            if item in starting:
                block.following = block = starting[item]
            continue
        block.statements.append(item)
        if item.opcode in _ENDS:
            block.target = starting[item.operands[0]] if item.opcode == "bra" else None
            after = _Block()
            block.following, block = after if item.guard else None, after
    return first


def _reverse_postorder(first: _Block) -> list[_Block]:
    order, seen, path = [], {first}, [(first, first.successors())]
    while path:
        block, unvisited = path[-1]
        if not unvisited:
            order.append(path.pop()[0])
            continue
        successor = unvisited.pop()
        successor.sources.append(block)
        if successor not in seen:
            seen.add(successor)
            path.append((successor, successor.successors()))
    return order[::-1]


def _loop(header: _Block, ends: list[_Block], rank: dict[_Block, float]) -> set[_Block]:
    """The blocks from which those ends are reached without passing the header."""
    members, waiting = {header}, list(ends)
    while waiting:
        block = waiting.pop()
        if block not in members and rank[block] > rank[header]:
            members.add(block)
            waiting += block.sources
    return members


def _one_latch(header: _Block, ends: list[_Block]) -> _Block:
    """Lanes that `continue` early must wait at the loop's end, or they would run turns ahead."""
    latch = _Block(following=header, sources=ends)
    for end in ends:
        end.following = latch if end.following is header else end.following
        end.target = latch if end.target is header else end.target
    return latch


def ordered(body: Body, start: Location) -> Body:
    blocks = _reverse_postorder(_blocks([*body, Statement("ret", (), [], start, is_counted=False)]))
    rank: dict[_Block, float] = {block: k for k, block in enumerate(blocks)}
    headers: dict[_Block, list[float]] = {block: [] for block in blocks}  # of the loops around each
    for header in blocks:
        ends = [block for block in header.sources if rank[block] >= rank[header]]
        for member in _loop(header, ends, rank) if ends else ():
            headers[member].append(rank[header])
        if len(ends) > 1:
            latch = _one_latch(header, ends)
            rank[latch], headers[latch] = float("inf"), headers[header]
    order = sorted(rank, key=lambda block: [*headers[block], rank[block]])
    result: Body = []
    location = start
    for block, after in zip(order, [*order[1:], None], strict=True):
        result += [block.label, *block.statements]
        location = block.statements[-1].location if block.statements else location
        if block.target:
            block.statements[-1].operands = [block.target.label]
        if block.following and block.following is not after:
            result.append(Statement("bra", (), [block.following.label], location, is_counted=False))
    return result
