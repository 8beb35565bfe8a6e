"""The source of a CPU kernel that shares a few long rows among the threads, piece by piece.

The kernel is launched once for each pass. A stage leaves each piece's result in an array, and the
later stages merge those in order, as one thread would have.
"""

from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.rows.accumulator import Accumulator
from workbench.compiler.codegen.rows.passes import Keeping, RowPrinter, can_run_in_stages
from workbench.compiler.codegen.rows.pieces import PIECE_BOUNDS, PartialResults
from workbench.compiler.codegen.rows.runs import along_row
from workbench.compiler.codegen.targets import LANES, LARGE, PIECE, Target
from workbench.compiler.codegen.tree import Assign, Block, For, If
from workbench.compiler.kernels.base import Operand
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir.value import Value

_MOST_ROWS = 15  # with more, whole rows keep the threads busy
_MOST_KEPT = 32 << 20  # bytes, for all rows


class LongRowPrinter(RowPrinter):
    width = LANES

    def __init__(self, kernel: LoopKernel, target: Target) -> None:
        super().__init__(kernel, target, tiled=False)
        self.pieces = -(-kernel.layout.length // PIECE)
        self.numbers["pieces"] = self.pieces
        self.parts = PartialResults(self, self.reductions, kernel.layout.rows * self.pieces)
        self.keeping = Keeping(least_costs=(20,), most_bytes=_MOST_KEPT // kernel.layout.rows)

    @staticmethod
    def suits(kernel: LoopKernel) -> bool:
        layout = kernel.layout
        is_long = layout.length > PIECE and layout.rows <= _MOST_ROWS and kernel.elements >= LARGE
        return is_long and can_run_in_stages(kernel)

    def loops(self) -> Block:
        share = Assign(
            "low, high", "max(start - row * pieces, 0), min(stop - row * pieces, pieces)"
        )
        body = [share, *self.row_start("stop"), *self.rounds()]
        return [For("row", "range(start // pieces, (stop - 1) // pieces + 1)", body)]

    def stages(self) -> list[Work]:
        cost = PIECE * (self.kernel.cost + 4) // len(self.levels)
        passes = (self.reductions_of(k) or self.outputs_of(k, False) for k in self.levels)
        return [Work(self.kernel.layout.rows * self.pieces, cost if x else 1) for x in passes]

    def store_once(self, x: Operand) -> Block:
        return [If("low == 0", super().store_once(x))]

    def one_pass(
        self, accumulators: list[Accumulator], outputs: list[Operand], level: int
    ) -> Block:
        inner = self.terms(accumulators, outputs, level)
        inner += [each for a in accumulators for each in a.update()]
        at = "row * pieces + piece"
        piece = [
            PIECE_BOUNDS,
            *(each for a in accumulators for each in a.start()),
            *along_row(self.kernel, self.width, "begin", "end", inner, accumulators),
            *(self.parts.leave(a.value, at, a.across_lanes()) for a in accumulators),
        ]
        first_stage = If(f"stage == {level}", [For("piece", "range(low, high)", piece), "continue"])
        return [first_stage, *(self.parts.merged(accumulators, at) if accumulators else [])]

    def place_to_keep(self, value: Value) -> tuple[str, str]:
        array = self.speller.numbered("kept")
        self.partials[array] = value.dtype, self.kernel.elements
        return array, "row * length + i"
