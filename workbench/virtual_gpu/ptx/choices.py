"""Finding the branches that only choose a value, as those inside libdevice's functions do.

Such a branch is a long way of writing a select. If an undefined value decides it, that is not yet a
fault: the registers that it sets become undefined where its paths join.
"""

from workbench.virtual_gpu.ptx.syntax import Body, Label, Operand, Register, Statement

_HAVE_EFFECTS = frozenset("atom cp exit return host trap bar barrier".split())
MOST_JOINED = 32  # registers in one `join`


def _has_effect(statement: Statement) -> bool:
    is_store = statement.opcode == "st" and statement.words[0] not in ("local", "param")
    return is_store or statement.opcode in _HAVE_EFFECTS or "sync" in statement.words


def _end_of_choice(body: Body, start: int, places: dict[Label, int]) -> int | None:
    """The label at which all paths from that branch join, unless one of them has an effect."""
    end = start + 1
    for k in range(start, len(body)):
        item = body[k]
        if k == end:
            return end
        if isinstance(item, Label):
            continue
        if _has_effect(item) or (item.opcode == "bra" and places[item.operands[0]] < start):
            return None
        if item.opcode == "bra":
            end = max(end, places[item.operands[0]])
    return None


def _spans(body: Body) -> dict[Operand, tuple[int, int]]:
    """The first and last place at which each operand appears."""
    spans: dict[Operand, tuple[int, int]] = {}
    for k, item in enumerate(body):
        if isinstance(item, Statement):
            results, sources = item.sides()
            for x in (*results, *sources, item.guard):
                spans[x] = spans.get(x, (k, k))[0], k
    return spans


def with_joins(body: Body) -> Body:
    places = {item: k for k, item in enumerate(body) if isinstance(item, Label)}
    choices, end = [], 0
    for k, item in enumerate(body):
        is_branch = isinstance(item, Statement) and item.opcode == "bra" and item.guard
        if k > end and is_branch and (found := _end_of_choice(body, k, places)):
            choices.append((k, end := found))
    spans, result = _spans(body) if choices else {}, list(body)
    for start, end in reversed(choices):
        inside = [item for item in body[start:end] if isinstance(item, Statement)]
        written = dict.fromkeys(x for s in inside for x in s.sides()[0] if isinstance(x, Register))
        kept = [x for x in written if spans[x][0] < start or spans[x][1] > end]
        for statement in inside:
            statement.only_chooses = True
        groups = [kept[k : k + MOST_JOINED] for k in range(0, max(len(kept), 1), MOST_JOINED)]
        joins = [Statement("join", (), [x], inside[0].location, is_counted=False) for x in groups]
        joins[-1].words = ("last",)
        result[end + 1 : end + 1] = joins
    return result
