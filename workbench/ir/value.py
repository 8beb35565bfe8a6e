"""What a formula computes with.

A formula is not run on numbers but on Values. Each stands for one step, applied to every element at
once, and remembers its Primitive and its arguments. So the result is a record of the whole formula.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, NoReturn, TypeAlias

from workbench.ir.dtypes import DType
from workbench.ir.spelling import Text

Operand: TypeAlias = "Value | float"

PRIMITIVES: dict[str, "Primitive"] = {}  # by name, which is how Python's operators find theirs
VOCABULARY: list[str] = []  # the functions of wb.primitives, for the advice in an error


@dataclass(frozen=True, eq=False, repr=False)
class Primitive:
    """A kind of step, with all that the later stages ask about it. Call it to take that step."""

    name: str  # in a kernel's source and in wb.explain
    typing: Callable[..., "Value"]  # makes the step from (the primitive, *operands)
    numpy: Callable[..., Any]  # evaluates it on arrays
    _: KW_ONLY
    # Its derivative is a rule for each argument: (that argument's slope, the result, *arguments).
    slopes: tuple[Callable[..., "Value"], ...] = ()
    # Where that will not do, one rule for all: (the result, the slope of each value so far).
    derive: Callable[["Value", dict["Value", "Value"]], "Value"] | None = None
    # Its source, from (the result, *the arguments' source). By default it is a call of `name`.
    spell: Callable[..., Text] | None = None
    cost: int = 1  # about how many instructions it takes
    flops: int = 0  # what it counts for on a roofline; an elementary function counts its steps
    rounds: bool = False  # a float result is not always exact
    is_elementary: bool = False  # a polynomial stands in for it, so libraries differ
    is_linear: bool = False
    converts: bool = False  # `numpy` also takes the result's dtype
    passes_on: tuple[int, ...] = ()  # the result has the digits of one of these arguments
    reads_row: bool = False  # it needs the whole last axis
    contracts: bool = False  # it reads its arguments from memory, and sums an axis away
    variant_of: "Primitive | None" = None  # what it is a cheaper or a more careful form of

    def __post_init__(self) -> None:
        PRIMITIVES.setdefault(self.name, self)

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"

    def __call__(self, *operands: Any) -> "Value":
        return self.typing(self, *operands)

    @property
    def plain(self) -> "Primitive":
        return self.variant_of or self


def _unary(name: str) -> Callable[["Value"], "Value"]:
    return lambda x: PRIMITIVES[name](x)


def _binary(name: str) -> Callable[["Value", Operand], "Value"]:
    return lambda a, b: PRIMITIVES[name](a, b)


def _reflected(name: str) -> Callable[["Value", Operand], "Value"]:
    return lambda b, a: PRIMITIVES[name](a, b)


class Value:
    """The result of one step, for every element at once."""

    __slots__ = ("args", "dtype", "name", "number", "primitive")

    def __init__(
        self, primitive: Primitive, args: tuple["Value", ...], dtype: DType, number: Any = None
    ) -> None:
        self.primitive = primitive
        self.args = args
        self.dtype = dtype
        self.number = number  # of a constant
        self.name: str | None = None

    def __repr__(self) -> str:
        return f"<traced {self.dtype} value>"

    def named(self, name: str) -> "Value":
        """The same value. The kernel's source calls it by this name, unless it has one already."""
        self.name = self.name or name
        return self

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("div")
    __and__, __rand__ = _binary("and"), _reflected("and")
    __or__, __ror__ = _binary("or"), _reflected("or")
    __lshift__, __rshift__ = _binary("shift_left"), _binary("shift_right")
    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("invert")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __rpow__ = _reflected("power")

    def __pow__(self, other: Operand) -> "Value":
        if isinstance(other, int) and 1 <= other <= 4:
            return self if other == 1 else self ** (other - 1) * self
        return PRIMITIVES["power"](self, other)

    def __pos__(self) -> "Value":
        return self

    def __eq__(self, other: Operand) -> "Value":  # type: ignore[override]
        return PRIMITIVES["eq"](self, other)

    def __ne__(self, other: Operand) -> "Value":  # type: ignore[override]
        return PRIMITIVES["ne"](self, other)

    __hash__ = object.__hash__

    def __mod__(self, other: Operand) -> NoReturn:
        raise TypeError("wb.primitives has no primitive for % or //")

    __floordiv__ = __mod__

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "A formula is traced once for all elements, so a value in it is neither true nor "
            "false. In place of `if`, use wb.primitives.where(condition, a, b); in place of max() "
            "and min(), maximum and minimum; in place of `and`, `or` and `not`, the operators &, | "
            "and ~."
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "A traced value is not a number yet, so Python's math module cannot take it. Use the "
            "function of the same name in wb.primitives: exp, expm1, log, log1p, sqrt, tanh, erf..."
        )

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse_numpy("asarray")

    def __array_function__(self, function: Any, *args: Any) -> NoReturn:
        _refuse_numpy(function.__name__)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> "Value":
        # A NumPy scalar on the left, as in np.sqrt(2) * x, arrives here too.
        reflected = _REFLECTED.get(ufunc.__name__)
        if reflected is None or not isinstance(args[0], Real):
            _refuse_numpy(ufunc.__name__)
        result: Value = getattr(self, reflected)(args[0])
        return result


_REFLECTED = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "power": "__rpow__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
}
_NUMPY_SPELLINGS = {"absolute": "abs", "fabs": "abs", "power": "pow", "fmax": "maximum"}


def _refuse_numpy(name: str) -> NoReturn:
    primitive = _NUMPY_SPELLINGS.get(name, name)
    advice = (
        f"Use wb.primitives.{primitive} in its place."
        if primitive in VOCABULARY
        else f"Build it from operators and wb.primitives: {', '.join(VOCABULARY)}."
    )
    raise TypeError(f"np.{name} cannot run inside a kernel's formula. {advice}")
