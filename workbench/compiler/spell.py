"""Steps as Python statements, with the formula's own variable names and few brackets.

This is the only way by which a user's words reach generated source. They are names of operators
and of variables, and each is reduced to letters, digits and underscores first.
"""

import builtins
import keyword
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from workbench import dtypes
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
    to_bfloat16 to_float16 where where_used
""".split()
NUMPY_NAMES = ["bool_", *sorted(dtypes.NUMBERS.names), "inf", "nan"]

_TAKEN = {
    *FUNCTIONS,
    *NUMPY_NAMES,
    *keyword.kwlist,
    *dir(builtins),
    *"Array Layout cuda kernel layout start stop size length row i n begin end".split(),
    *"piece pieces thread partner shared new".split(),
}
_NUMBERED = re.compile(
    r"(in|out|x|y|t|i|at|size|step|stride|acc|lost|kept)[0-9_]+|.*_(in|kernel)|shared_.*"
)


class Text(NamedTuple):
    code: str
    binding: int = _ATOM

    def at_least(self, binding: int) -> str:
        return self.code if self.binding >= binding else f"({self.code})"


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

    def statements(self, values: Sequence[Value], wanted: set[Value]) -> list[str]:
        """Lines that compute the values in order. Those in `wanted` are sure to get a name."""
        uses = Counter(arg for value in values for arg in value.args)
        inlined: dict[Value, Text] = {}
        lines: list[str] = []
        operation = None
        for value in values:
            text = expression(value, self._arguments(value, inlined))
            is_minor = uses[value] == 1 and not value.name and len(text.code) <= _LONGEST_INLINED
            if is_minor and value not in wanted and value not in self._results:
                inlined[value] = text
                continue
            if self._origin[value] is not operation:
                operation = self._origin[value]
                lines.append(f"# {operation.form.op.label}")
            lines.append(f"{self.name_of(value)} = {text.code}")
        return lines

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
