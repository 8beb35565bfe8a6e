"""The lines of a reduction: before the loop along a row, inside it, and after it."""

from workbench import dtypes
from workbench.compiler.loops import Lines
from workbench.compiler.spell import Speller
from workbench.ir.trace import Value, constant


class Accumulator:
    """Each lane keeps its own running result, and the lanes are combined at the end.

    The number of lanes is fixed, so the order of the additions is the same in every kernel.
    """

    def __init__(self, value: Value, speller: Speller, width: int) -> None:
        self.value = value
        self.speller = speller
        self.width = width
        self.kind = value.primitive.removeprefix("row_")
        self.name = speller.numbered("acc")
        self.lost = speller.numbered("lost") if value.param == "compensated" else None
        [self.term] = value.args
        # With rounding="primitive", a cast stands between the square and the sum.
        self.squares = value.param == "squares" and self.term.primitive == "mul"
        if self.squares:
            self.term = self.term.args[0]

    def start(self) -> Lines:
        neutral = self.speller.text_of(constant(self._neutral(), self.value.dtype))
        names = filter(None, [self.name, self.lost])
        return [f"{name} = {neutral[:-1]}, {self.width})" for name in names]

    def _neutral(self) -> float:
        low, high = dtypes.extremes(self.value.dtype)
        return {"sum": 0, "max": low, "min": high}[self.kind]

    def update(self) -> Lines:
        term, name, lost = self.speller.text_of(self.term), self.name, self.lost
        lines = [f"{name} = where_used(n, {self._joined(name, term)}, {name})"]
        if lost:
            error = f"rounding_error({name}, {term})"
            lines.insert(0, f"{lost} = where_used(n, {lost} + {error}, {lost})")
        return lines

    def _joined(self, name: str, term: str) -> str:
        if self.value.param == "may skip NaN":
            return f"where({term} > {name}, {term}, {name})"
        if self.kind != "sum":
            return f"{self.kind}imum({name}, {term})"
        return f"fma({term}, {term}, {name})" if self.squares else f"{name} + {term}"

    def finish(self) -> Lines:
        lanes = self.name
        if self.lost:
            lanes = f"where(abs({lanes}) < inf, {lanes} + {self.lost}, {lanes})"
        return [f"{self.speller.name_of(self.value)} = lane_{self.kind}({lanes})"]
