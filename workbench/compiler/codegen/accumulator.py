"""The lines of a reduction: before the loop along a row, inside it, and after it."""

from workbench.compiler.codegen.statements import Lines, Speller
from workbench.ir.primitives import MUL
from workbench.ir.rows import SUM_OF_SQUARES, Reduction
from workbench.ir.tracing import constant
from workbench.ir.value import Value


class Accumulator:
    """Each lane keeps its own running result, and the lanes are combined at the end."""

    def __init__(self, value: Value, speller: Speller, width: int) -> None:
        assert isinstance(value.primitive, Reduction)
        self.value, self.reduction = value, value.primitive
        self.speller, self.width = speller, width
        self.name = speller.numbered("acc")
        self.lost = speller.numbered("lost") if self.reduction.is_compensated else None
        self.term, self.take = value.args[0], self.reduction.take or self.reduction.merge
        # With rounding="primitive", a cast stands between the square and the sum.
        if self.reduction is SUM_OF_SQUARES and self.term.primitive is MUL:
            self.term, self.take = self.term.args[0], "fma({1}, {1}, {0})"

    def nothing(self) -> str:
        """The running results before the first element."""
        dtype = self.value.dtype
        one_lane = self.speller.text_of(constant(self.reduction.start(dtype), dtype))
        return f"{one_lane[:-1]}, {self.width})"

    def start(self) -> Lines:
        return [f"{name} = {self.nothing()}" for name in filter(None, [self.name, self.lost])]

    def update(self) -> Lines:
        term, name, lost = self.speller.text_of(self.term), self.name, self.lost
        lines = [f"{name} = where_used(n, {self.take.format(name, term)}, {name})"]
        if lost:
            error = f"rounding_error({name}, {term})"
            lines.insert(0, f"{lost} = where_used(n, {lost} + {error}, {lost})")
        return lines

    def finish(self) -> Lines:
        lanes = self.name
        if self.lost:
            lanes = f"where(abs({lanes}) < inf, {lanes} + {self.lost}, {lanes})"
        return [f"{self.speller.name_of(self.value)} = {self.reduction.across_lanes}({lanes})"]
