"""Steps as Python statements, with the formula's own variable names and few brackets.

This is the only way by which a user's words reach generated source. They are names of operators
and of variables, and each is reduced to letters, digits and underscores first.
"""

import builtins
import keyword
import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from workbench import dtypes
from workbench.compiler.branches import Branch, branched
from workbench.ir.graph import Operation
from workbench.ir.trace import Value

# Python's precedence, from the loosest.
_COMPARE, _OR, _AND, _SHIFT, _SUM, _PRODUCT, _UNARY, _ATOM = range(8)
_INFIX = {
    "lt": ("<", _COMPARE),
    "le": ("<=", _COMPARE),
    "gt": (">", _COMPARE),
    "ge": (">=", _COMPARE),
    "eq": ("==", _COMPARE),
    "ne": ("!=", _COMPARE),
    "or": ("|", _OR),
    "and": ("&", _AND),
    "shift_left": ("<<", _SHIFT),
    "shift_right": (">>", _SHIFT),
    "add": ("+", _SUM),
    "sub": ("-", _SUM),
    "mul": ("*", _PRODUCT),
    "div": ("/", _PRODUCT),
}
_PREFIX = {"neg": "-", "invert": "~"}
_LONGEST_INLINED = 40

# What a kernel may import from workbench.backends.lanes.
FUNCTIONS = """
    cast copysign erf erfc erfcx erfcx_short exp exp_short expm1 expm1_short first fma
    from_bfloat16 from_float16 gather lane_max lane_min lane_sum lanes load log log1p log1p_short
    maximum minimum power quotient round_to_odd rounding_error scratch splat sqrt store stream tanh
    tanh_short tile to_bfloat16 to_float16 top_half transpose where where_used
""".split()
NUMPY_NAMES = ["bool_", *sorted(dtypes.NUMBERS.names), "inf", "nan"]

_TAKEN = {
    *FUNCTIONS,
    *NUMPY_NAMES,
    *keyword.kwlist,
    *dir(builtins),
    *"Array Layout cuda kernel layout start stop size length row i n begin end".split(),
    *"piece pieces thread partner shared new pitch room held place".split(),
}
_NUMBERED = re.compile(
    r"(in|out|x|y|t|i|at|size|step|stride|acc|lost|kept|tile)[0-9_]+|.*_(in|kernel)|shared_.*"
)


class Text(NamedTuple):
    code: str
    binding: int = _ATOM

    def at_least(self, binding: int) -> str:
        return self.code if self.binding >= binding else f"({self.code})"


def indent(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def type_name(dtype: dtypes.DType) -> str:
    return "bool_" if dtype == dtypes.bool_ else dtype.name


def literal(value: Value) -> str:
    """A constant in the fewest digits that give back the same number in its dtype."""
    number = value.param
    if value.dtype == dtypes.float32 and math.isfinite(number):
        with np.errstate(over="ignore"):
            rounded = np.float32(number)
        shortest = float(str(rounded))
        number = shortest if np.float32(shortest) == rounded else float(rounded)
    return repr(number)


def typed_constant(value: Value) -> str:
    return f"splat({type_name(value.dtype)}({literal(value)}))"


def conversion(x: Text, source: dtypes.DType, target: dtypes.DType) -> Text:
    if source in dtypes.HALVES:
        return Text(f"from_{source.name}({x.code})")
    if target in dtypes.HALVES:
        near = x.code if source == dtypes.float32 else f"round_to_odd({x.code})"
        return Text(f"to_{target.name}({near})")
    return Text(f"cast({x.code}, {type_name(target)})")


def expression(value: Value, args: Sequence[Text]) -> Text:
    """One step, given the text of its arguments."""
    if value.primitive in _INFIX:
        symbol, binding = _INFIX[value.primitive]
        # Floating-point sums are not associative, and Python chains comparisons.
        left = args[0].at_least(_SHIFT if binding == _COMPARE else binding)
        right = args[1].at_least(_SHIFT if binding == _COMPARE else binding + 1)
        return Text(f"{left} {symbol} {right}", binding)
    if value.primitive in _PREFIX:
        return Text(_PREFIX[value.primitive] + args[0].at_least(_ATOM), _UNARY)
    if value.primitive == "cast" and value.param and dtypes.is_bfloat16(value.dtype):
        return Text(f"top_half({args[0].code})")
    if value.primitive == "cast":
        return conversion(args[0], value.args[0].dtype, value.dtype)
    if value.primitive == "row_length":
        return Text(f"splat({type_name(value.dtype)}(length))")
    return Text(f"{value.primitive}({', '.join(arg.code for arg in args)})")


class Speller:
    """Keeps the name of each value that a kernel has computed so far."""

    def __init__(self, origin: dict[Value, Operation], results: Iterable[Value]) -> None:
        self.names: dict[Value, str] = {}
        self._origin = origin
        self._results = set(results)
        self._operation: Operation | None = None
        self._used: set[str] = set()
        self._counts: Counter[str] = Counter()

    def numbered(self, prefix: str) -> str:
        self._counts[prefix] += 1
        return f"{prefix}{self._counts[prefix] - 1}"

    def fresh(self, wish: str | None, prefix: str) -> str:
        """A new variable: the name wished for if it is safe and free, or else a numbered one."""
        if not wish or not re.fullmatch(r"[a-z][a-z0-9_]{0,23}", wish) or _NUMBERED.fullmatch(wish):
            return self.numbered(prefix)
        name = wish
        while name in _TAKEN or name in self._used:
            name = f"{wish}_{self.numbered(wish + '_').rpartition('_')[2]}"
        if _NUMBERED.fullmatch(name):
            return self.numbered(prefix)
        self._used.add(name)
        return name

    def name_of(self, value: Value) -> str:
        if value not in self.names:
            is_result = value in self._results
            self.names[value] = self.numbered("y") if is_result else self.fresh(value.name, "t")
        return self.names[value]

    def text_of(self, value: Value) -> str:
        return typed_constant(value) if value.primitive == "constant" else self.names[value]

    def statements(
        self, values: Sequence[Value], wanted: set[Value], varying: Container[Value] = ()
    ) -> list[str]:
        """Lines that compute the values in order. Those in `wanted` are sure to get a name."""
        uses = Counter(arg for value in values for arg in value.args)
        named = {v for v in values if uses[v] != 1 or v.name or v in wanted or v in self._results}
        self._operation = None
        return self._lines(branched(values, wanted, varying), named, {})

    def _lines(
        self, steps: Sequence[Value | Branch], named: set[Value], inlined: dict[Value, Text]
    ) -> list[str]:
        lines: list[str] = []
        for step in steps:
            if isinstance(step, Branch):
                lines += self._heading(step.value) + self._branch(step, named, inlined)
                continue
            text = self._text(step, inlined)
            if step not in named and len(text.code) <= _LONGEST_INLINED:
                inlined[step] = text
            else:
                lines += [*self._heading(step), f"{self.name_of(step)} = {text.code}"]
        return lines

    def _heading(self, value: Value) -> list[str]:
        """A comment, where the steps of another operator begin."""
        before, self._operation = self._operation, self._origin[value]
        return [] if before is self._operation else [f"# {self._operation.form.op.label}"]

    def _branch(self, branch: Branch, named: set[Value], inlined: dict[Value, Text]) -> list[str]:
        condition, *choices = branch.value.args
        lines = []
        heads = f"if first({self.names[condition]}):", "else:"
        for head, steps, choice in zip(heads, branch.sides, choices, strict=True):
            is_last = bool(steps) and steps[-1] is choice
            body = self._lines(steps[:-1] if is_last else steps, named, inlined)
            result = self._text(choice, inlined).code if is_last else self.names[choice]
            lines += [head, *indent([*body, f"{self.name_of(branch.value)} = {result}"])]
        return lines

    def _text(self, value: Value, inlined: dict[Value, Text]) -> Text:
        return expression(value, self._arguments(value, inlined))

    def _arguments(self, value: Value, inlined: dict[Value, Text]) -> list[Text]:
        """A bare number takes the dtype of the vector beside it; with none, it gets its own."""
        numbers = value.args[1:] if value.primitive == "where" else value.args
        has_vector = any(arg.primitive != "constant" for arg in numbers)
        texts = []
        for arg in value.args:
            if arg.primitive != "constant":
                texts.append(inlined.get(arg) or Text(self.names[arg]))
            elif has_vector and arg.dtype != dtypes.bool_:
                texts.append(Text(literal(arg), _UNARY))
            else:
                texts.append(Text(typed_constant(arg)))
                has_vector = arg in set(numbers)
        return texts
