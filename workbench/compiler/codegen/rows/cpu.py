"""The source of a CPU kernel that reduces rows. A row belongs to one thread."""

from workbench.backends.lanes import SCRATCH_LENGTH
from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.rows.accumulator import Accumulator
from workbench.compiler.codegen.rows.passes import Keeping, RowPrinter
from workbench.compiler.codegen.rows.pieces import in_pieces
from workbench.compiler.codegen.rows.runs import along_row
from workbench.compiler.codegen.targets import LANES, PIECE, Target, short_row_width
from workbench.compiler.codegen.tree import Assign, Block, For, If
from workbench.compiler.kernels.base import Operand
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir.spelling import type_name
from workbench.ir.value import Value

# Each further scratch row crowds the cache, and has to save more.
_ON_THE_STACK = Keeping(least_costs=(2, 20, 20), most_bytes=8 * SCRATCH_LENGTH)
_IN_THE_WORKSPACE = Keeping(least_costs=(20,), most_bytes=512 << 10)  # for a longer row


class CpuRowPrinter(RowPrinter):
    skips_standbys = True

    def __init__(self, kernel: LoopKernel, target: Target) -> None:
        super().__init__(kernel, target)
        self.width = short_row_width(kernel) or LANES
        self.scratch: Block = []
        self.keeping = _IN_THE_WORKSPACE if kernel.layout.length > SCRATCH_LENGTH else _ON_THE_STACK

    def loops(self) -> Block:
        body = self.row_start("stop") + self.rounds()
        return [*self.scratch, For("row", "range(start, stop)", body)]

    def work(self) -> Work:
        rows, length = self.kernel.layout.rows, self.kernel.layout.length
        cost = max(length, 1) * (self.kernel.cost + 4)
        size = 0 if self.workspace is None else length * self.workspace.itemsize
        return Work(rows, cost, workspace=size)

    def one_pass(
        self, accumulators: list[Accumulator], outputs: list[Operand], level: int
    ) -> Block:
        inner = self.terms(accumulators, outputs, level)
        inner += [each for a in accumulators for each in a.update()]
        is_long = self.kernel.layout.length > PIECE
        split = [a for a in accumulators if is_long and a.can_be_split(a.value)]
        whole = [a for a in accumulators if a not in split]
        if split:  # in the order in which threads that share a row add it up
            piece = [each for a in split for each in a.start()]
            piece += along_row(self.kernel, self.width, "begin", "end", inner, accumulators)
            loop = in_pieces(split, piece, Accumulator.across_lanes)
        else:
            loop = along_row(self.kernel, self.width, "0", "length", inner, accumulators)
        starts = [each for a in whole for each in a.start()]
        return starts + loop + [each for a in whole for each in a.finish()]

    def standby(self, a: Accumulator, condition: str, level: int) -> Block:
        if_needed = If(f"not first({condition})", self.one_pass([a], [], level))
        return [Assign(a.result, a.nothing(1)), if_needed]

    def place_to_keep(self, value: Value) -> tuple[str, str]:
        if self.keeping is _IN_THE_WORKSPACE:
            self.workspace = value.dtype
            return "workspace", "i"
        row = self.speller.numbered("kept")
        self.scratch.append(Assign(row, f"scratch({type_name(value.dtype)})"))
        return row, "i"
