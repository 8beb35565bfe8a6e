"""The statements of a reduction: before the loop along a row, inside it, and after it."""

from workbench.compiler.codegen.statements import Speller
from workbench.compiler.codegen.tree import Assign, Block, unmarked
from workbench.ir.dtypes import float64
from workbench.ir.primitives import MUL
from workbench.ir.rows import ROW_SUM, SUM_OF_SQUARES, Reduction
from workbench.ir.spelling import literal, type_name
from workbench.ir.tracing import CAST, constant
from workbench.ir.value import Value


def _is_widened_float(term: Value) -> bool:
    return term.primitive is CAST and term.dtype == float64


class Accumulator:
    """Each lane keeps its own running result, and the lanes are combined at the end."""

    def __init__(self, value: Value, speller: Speller, width: int, is_large: bool) -> None:
        assert isinstance(value.primitive, Reduction)
        self.value, self.reduction = value, value.primitive
        self.speller, self.width = speller, width
        self.name = speller.numbered("acc")
        self.lost = speller.numbered("lost") if self.reduction.is_compensated else None
        self.term, self.take = value.args[0], self.reduction.take or self.reduction.merge
        # With rounding="primitive", a cast stands between the square and the sum.
        if self.reduction is SUM_OF_SQUARES and self.term.primitive is MUL:
            self.term, self.take = self.term.args[0], "fma({1}, {1}, {0})"
        elif is_large and self.reduction is ROW_SUM and _is_widened_float(self.term):
            self.take = "add_widened({0}, {1})"

    @staticmethod
    def can_be_split(reduction: Value) -> bool:
        """Whether each part of a row has one number for its result, which memory can hold."""
        assert isinstance(reduction.primitive, Reduction)
        return not reduction.primitive.is_compensated

    def nothing(self, width: int | None = None) -> str:
        """The running results before the first element."""
        dtype = self.value.dtype
        number = literal(constant(self.reduction.start(dtype), dtype).number, dtype)
        lanes = "" if width == 1 else f", {self.width}"
        return f"splat({type_name(dtype)}({number}){lanes})"

    @property
    def result(self) -> str:
        """The variable that holds the finished reduction."""
        return self.speller.name_of(self.value)

    def in_registers(self, array: str) -> str:
        """A variable for one vector of running results, where `name` or `lost` is an array."""
        return self.speller.scope.variable(f"{unmarked(array)}_now")

    def taken(self, so_far: str) -> str:
        """A running result with one more term."""
        return self.take.format(so_far, self.speller.text_of(self.term))

    def merged(self, earlier: str, later: str) -> str:
        """One running result from two, just as `across_lanes` makes it."""
        return (self.reduction.merge_lanes or self.reduction.merge).format(earlier, later)

    def lost_with_term(self, lost: str, so_far: str) -> str:
        """All that a compensated sum has rounded away, with one more term."""
        return f"{lost} + rounding_error({so_far}, {self.speller.text_of(self.term)})"

    def corrected(self, so_far: str, lost: str) -> str:
        return f"where(abs({so_far}) < inf, {so_far} + {lost}, {so_far})"

    def across_lanes(self) -> str:
        return f"{self.reduction.across_lanes}({self.name})"

    def start(self) -> Block:
        return [Assign(name, self.nothing()) for name in (self.name, self.lost) if name]

    def update(self) -> Block:
        name, lost = self.name, self.lost
        take = Assign(name, f"where_used(n, {self.taken(name)}, {name})")
        if not lost:
            return [take]
        return [Assign(lost, f"where_used(n, {self.lost_with_term(lost, name)}, {lost})"), take]

    def finish(self) -> Block:
        lanes = self.corrected(self.name, self.lost) if self.lost else self.name
        return [Assign(self.result, f"{self.reduction.across_lanes}({lanes})")]
