"""Rewriting the instructions that have many forms as a few plain steps, each with one handler."""

import struct
from collections.abc import Callable

from workbench.virtual_gpu.machine.spelling import Type, type_named
from workbench.virtual_gpu.ptx import wmma
from workbench.virtual_gpu.ptx.syntax import Body, Label, Not, Operand, Register, Statement

CARRY = Register("carry", 32)
Steps = list[Statement]


def lowered(body: Body) -> Body:
    result: Body = []
    for item in body:
        if isinstance(item, Label):
            result.append(item)
            continue
        result += _plain_operands(item)
        rule = _with_carry if "cc" in item.words else _RULES.get(item.opcode)
        result += (rule and rule(item)) or [item]
    return result


def _types(statement: Statement) -> list[Type]:
    return [found for word in statement.words if (found := type_named(word))]


def _predicate() -> Register:
    return Register("predicate", 1)


def _plain_operands(statement: Statement) -> Steps:
    """Change its operands to registers and integers. Returns the steps that must come first."""
    steps = []

    def plain(x: Operand) -> Operand:
        if type(x) is list:
            return plain(x[0]) if len(x) == 1 and statement.opcode == "mov" else list(map(plain, x))
        if type(x) is float:
            code = "<d" if "f64" in statement.words or "b64" in statement.words else "<f"
            return int.from_bytes(struct.pack(code, x), "little")
        if type(x) is Not:
            steps.append(statement.step("not.pred", negated := _predicate(), x.predicate))
            return negated
        return -1 if type(x) is int and x and statement.words == ("pred",) else x

    if "L2::cache_hint" in statement.words:
        statement.operands.pop()
    statement.operands = list(map(plain, statement.operands))
    return steps


def _move(s: Statement) -> Steps | None:
    target, source = s.operands
    if type(source) is list:
        return s.replaced_by(s.step(f"pack.{s.words[0]}", target, *source))
    if type(target) is not list:
        return None
    bits = _types(s)[0].bits // len(target)
    parts = [s.step(f"unpack.b{bits}", x, source, k * bits) for k, x in enumerate(target) if x]
    return s.replaced_by(*parts)


def _comparisons(s: Statement, results: list[Register]) -> Steps:
    """setp in full: a result for each half of a pair, or else a result and its opposite."""
    (_, a, b, *other), kind = s.operands, _types(s)[-1]
    logic = next((word for word in s.words if word in ("and", "or", "xor")), None)
    compare = ".".join(
        ["setp", *(w for w in s.words if w != logic and not type_named(w)), kind.name]
    )
    found = [_predicate(), _predicate()]
    steps = [s.step(compare, found[0], a, b)]
    if kind.is_pair:
        highs = [Register("half", 16), Register("half", 16)]
        steps += [s.step("unpack.b16", high, x, 16) for high, x in zip(highs, (a, b), strict=True)]
        steps.append(s.step(compare, found[1], *highs))
    else:
        steps.append(s.step("not.pred", found[1], found[0]))
    if logic:
        steps += [s.step(f"{logic}.pred", each, each, *other) for each in found]
    return steps + [
        s.step("mov.pred", *pair) for pair in zip(results, found, strict=False) if pair[0]
    ]


def _set_predicate(s: Statement) -> Steps | None:
    results = s.operands[0]
    if type(results) is not list and len(s.operands) == 3:
        return None
    return s.replaced_by(*_comparisons(s, results if type(results) is list else [results]))


_ONES = {"f32": 0x3F80_0000, "f16": 0x3C00, "bf16": 0x3F80}


def _set(s: Statement) -> Steps:
    """A comparison that gives 1.0 or all ones, in place of a predicate."""
    (to, of), target, found = _types(s), s.operands[0], [_predicate(), _predicate()]
    steps, one = _comparisons(s, found[: 1 + of.is_pair]), _ONES.get(to.name, -1)
    if not of.is_pair:
        return s.replaced_by(*steps, s.step("selp.b32", target, one, 0, found[0]))
    halves = [Register("half", 16), Register("half", 16)]
    steps += [s.step("selp.b32", half, one, 0, p) for half, p in zip(halves, found, strict=True)]
    return s.replaced_by(*steps, s.step("pack.b32", target, *halves))


def _select_by_sign(s: Statement) -> Steps:
    (target, a, b, c), (kind, of), sign = s.operands, _types(s), _predicate()
    compare = s.step(f"setp.ge{'.ftz' * ('ftz' in s.words)}.{of.name}", sign, c, 0)
    return s.replaced_by(compare, s.step(f"selp.b{kind.bits}", target, a, b, sign))


def _with_carry(s: Statement) -> Steps:
    """add, sub and mad, with a carry coming in, going out, or both."""
    (target, *terms), kind, steps = s.operands, _types(s)[0], []
    if s.opcode.startswith("mad"):
        product = Register("product", kind.bits)
        half = "hi" if "hi" in s.words else "lo"
        steps.append(s.step(f"mul.{half}.{kind.name}", product, *terms[:2]))
        terms = [product, terms[2]]
    total, carry = ("subc", "borrow") if s.opcode.startswith("sub") else ("addc", "carry")
    terms.append(CARRY if s.opcode.endswith("c") else 0)
    result = Register("total", kind.bits)
    steps.append(s.step(f"{total}.b{kind.bits}", result, *terms))
    if "cc" in s.words:
        steps.append(s.step(f"{carry}.b{kind.bits}", CARRY, *terms))
    return s.replaced_by(*steps, s.step(f"mov.b{kind.bits}", target, result))


def _shift(s: Statement) -> None:
    amount = s.operands[2]
    if type(amount) is int and amount % 8 == 0 and not s.words[0].startswith("s"):
        s.words += ("bytes",)


def _barrier(s: Statement) -> Steps | None:
    """Every barrier gets a number, a count of threads and a vote."""
    if "warp" in s.words:
        return None
    if "red" not in s.words:
        s.operands = [*s.operands, 0, 0][:3]
        return None
    target, number, *threads, vote = s.operands
    kind = next(word for word in s.words if word in ("popc", "and", "or"))
    name = s.spelling.replace(f".{kind}", "").rpartition(".")[0]
    wait = s.step(name, number, *(threads or [0]), vote)
    return s.replaced_by(wait, s.step(f"tally.{kind}", target))


def _copy(s: Statement) -> Steps | None:
    """Every cp.async gets the number of bytes that it reads."""
    if "wait_all" in s.words:
        return s.replaced_by(s.step("cp.async.commit_group"), s.step("cp.async.wait_group", 0))
    if len(s.operands) == 3:
        s.operands.append(s.operands[2])
    elif len(s.operands) == 4 and getattr(s.operands[3], "bits", 0) == 1:
        ignores, s.operands[3] = s.operands[3], Register("length", 32)
        return [s.step("selp.b32", s.operands[3], 0, s.operands[2], ignores), s]
    return None


def _branch_by_index(s: Statement) -> Steps:
    (index, labels), steps = s.operands, []
    for k, label in enumerate(labels):
        compare, branch = (
            s.step("setp.eq.b32", is_it := _predicate(), index, k),
            s.step("bra", label),
        )
        steps += [Statement("mov", ("pred",), [is_it, 0], s.location, is_counted=False)]
        branch.guard, branch.is_negated = is_it, False
        steps += [compare, branch]
    return s.replaced_by(*steps)


def _match(s: Statement) -> Steps | None:
    if type(s.operands[0]) is not list:
        return None
    mask, are_equal = s.operands[0]
    s.operands[0] = mask = mask or Register("mask", 32)
    return [s, s.step("setp.ne.b32", are_equal, mask, 0)]


def _hint(s: Statement) -> None:
    s.operands = []


_RULES: dict[str, Callable[[Statement], Steps | None]] = {
    "mov": _move,
    "setp": _set_predicate,
    "set": _set,
    "slct": _select_by_sign,
    **dict.fromkeys(["addc", "subc", "madc"], _with_carry),
    **dict.fromkeys(["shl", "shr"], _shift),
    **dict.fromkeys(["bar", "barrier"], _barrier),
    **dict.fromkeys(["prefetch", "prefetchu", "applypriority", "pmevent"], _hint),
    "red": lambda s: s.replaced_by(s.step(".".join(["atom", *s.words]), None, *s.operands)),
    "createpolicy": lambda s: s.replaced_by(s.step("mov.b64", s.operands[0], 0)),
    "cp": _copy,
    "brx": _branch_by_index,
    "match": _match,
    "wmma": wmma.lowered,
}
