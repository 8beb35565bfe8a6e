"""Every small change to a piece of Python. Nothing here knows any exercise."""

import ast
import copy
import itertools
from typing import NamedTuple

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div, ast.Mod],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.LShift: [ast.RShift],
    ast.RShift: [ast.LShift],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd, ast.BitXor],
    ast.BitXor: [ast.BitOr],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt, ast.NotEq],
    ast.LtE: [ast.Lt, ast.GtE, ast.Eq],
    ast.Gt: [ast.GtE, ast.Lt, ast.NotEq],
    ast.GtE: [ast.Gt, ast.LtE, ast.Eq],
    ast.Eq: [ast.NotEq, ast.LtE, ast.GtE],
    ast.NotEq: [ast.Eq, ast.Lt, ast.Gt],
}
# A name in one of these groups is replaced by each of the others.
FAMILIES = [
    "max min",
    "maximum minimum",
    "amax amin",
    "argmax argmin",
    "any all",
    "sum mean",
    "mean median",
    "floor ceil",
    "rint floor trunc",
    "exp expm1",
    "log log1p",
    "isinf isnan isfinite isposinf",
    "repeat tile",
    "zeros ones",
    "zeros_like ones_like",
    "float16 float32",
    "float32 float64",
    "inf nan",
    "x y",
]


class Mutant(NamedTuple):
    change: str  # such as "line 3: a + b -> a - b"
    code: str


def mutants(code):
    """Each differs from `code` in one place, and from all the others."""
    tree = ast.parse(code)
    seen, siblings = {ast.unparse(tree)}, _siblings(tree)
    for parent, put, node in _places(tree):
        for change, new in _replacements(node, parent, siblings):
            put(new)
            text = ast.unparse(ast.fix_missing_locations(tree))
            put(node)
            if text not in seen:
                seen.add(text)
                yield Mutant(change, text)


def _places(tree):
    """Each expression and statement, with its parent and a function that puts another there."""
    for parent in list(ast.walk(tree)):
        for field, value in ast.iter_fields(parent):
            holder = value if isinstance(value, list) else vars(parent)
            for key in range(len(value)) if isinstance(value, list) else [field]:
                if isinstance(holder[key], ast.expr | ast.stmt):
                    yield parent, lambda x, h=holder, k=key: h.__setitem__(k, x), holder[key]


def _replacements(node, parent, siblings):
    if _is_source(node):  # such as the text of a pytest file
        return [(x.change, ast.Constant(x.code)) for x in mutants(node.value)]
    found = itertools.chain(
        _other_operators(node),
        _parts(node),
        _other_constants(node, parent),
        _other_bounds(node, parent),
        _other_arguments(node),
        _other_names(node, siblings),
    )
    return [
        (f"line {node.lineno}:{node.col_offset}: {_head(node)} -> {_head(x)}", x) for x in found
    ]


def _head(node):
    return ast.unparse(node).partition("\n")[0]


def _is_source(node):
    return isinstance(node, ast.Constant) and "\ndef " in str(node.value)


def _with(node, **fields):
    new = copy.copy(node)
    vars(new).update(fields)
    return new


def _other_operators(node):
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        yield from (_with(node, op=op()) for op in OPERATORS.get(type(node.op), []))
    if isinstance(node, ast.AugAssign):
        yield ast.copy_location(ast.Assign([node.target], node.value), node)
    if isinstance(node, ast.Compare):
        for k, old in enumerate(node.ops):
            for op in OPERATORS.get(type(old), []):
                yield _with(node, ops=[*node.ops[:k], op(), *node.ops[k + 1 :]])


def _parts(node):
    """What is left when a term, a call, a guard, a transpose or a step is forgotten."""
    match node:
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            yield from (left, right)
        case ast.BoolOp(_, parts):
            yield from parts
        case ast.UnaryOp(_, part) | ast.Attribute(part, "T"):
            yield part
        case ast.Call(function, parts):
            yield from (part for part in parts if not isinstance(part, ast.Starred))
            if isinstance(function, ast.Attribute) and function.attr in ("astype", "copy"):
                yield function.value
        case ast.If():
            yield from (_with(node, test=ast.Constant(value)) for value in (True, False))
        case ast.Expr() | ast.AugAssign() | ast.Assign([ast.Subscript()]):
            yield ast.Pass()


def _other_constants(node, parent):
    """An axis is an integer too, so it moves by one here."""
    match node:
        case ast.Constant(bool(value)):
            values = [not value]
        case ast.Constant(int(value)):
            is_threshold = value == 0 and isinstance(parent, ast.Compare)
            values = [value - 1, value + 1, *[1e-30] * is_threshold]
        case ast.Constant(float(value)):
            values = [value / 2, value * 2, value * 1.01] if value else [1e-30, 1e-3, 1.0]
        case ast.Attribute(_, "inf"):
            values = [1e9, 1e30]
        case _:
            values = []
    # Parsed, a negative number gets the parentheses that it needs.
    return [ast.parse(repr(value), mode="eval").body for value in values]


def _other_bounds(node, parent):
    is_range = isinstance(parent, ast.Call) and ast.unparse(parent.func).endswith("range")
    is_bound = isinstance(parent, ast.Slice) or (is_range and node in parent.args)
    if is_bound and not isinstance(node, ast.Constant):
        yield from (ast.BinOp(node, op(), ast.Constant(1)) for op in (ast.Add, ast.Sub))
    if isinstance(node, ast.Slice):
        yield from (_with(node, **{end: None}) for end in ("lower", "upper"))


def _other_arguments(node):
    """An axis or an option is left out, or two neighbours change places."""
    if isinstance(node, ast.Call):
        yield _with(node, args=node.args[:-1])
        for keyword in node.keywords:
            yield _with(node, keywords=[x for x in node.keywords if x is not keyword])
    for field in {ast.Call: ["args"], ast.Tuple: ["elts"], ast.Dict: ["values"]}.get(
        type(node), []
    ):
        items = getattr(node, field)
        for k in range(len(items) - 1):
            yield _with(node, **{field: [*items[:k], items[k + 1], items[k], *items[k + 2 :]]})


def _siblings(tree):
    """Pairs of variables that are easy to mix up: neighbours in a signature or in an unpacking."""
    groups = [[x.arg for x in node.args] for node in ast.walk(tree) if type(node) is ast.arguments]
    groups += [
        [x.id for x in node.elts if isinstance(x, ast.Name)]
        for node in ast.walk(tree)
        if isinstance(node, ast.Tuple) and isinstance(node.ctx, ast.Store)
    ]
    return [pair for group in groups for pair in itertools.pairwise(group)]


def _other_names(node, siblings):
    families = [family.split() for family in FAMILIES]
    if isinstance(node, ast.Attribute):
        return [_with(node, attr=name) for name in _relatives(node.attr, families)]
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        return [_with(node, id=name) for name in _relatives(node.id, [*siblings, ("max", "min")])]
    return []


def _relatives(name, groups):
    return [other for group in groups if name in group for other in group if other != name]
