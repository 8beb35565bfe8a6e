"""The source of a CPU kernel that takes a bundle of rows, one in each lane, through all its passes.

That suits rows that begin side by side, as in a softmax over channels. It also suits short rows,
which would leave lanes unused; those are first transposed so that they do lie side by side.
"""

from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.rows.accumulator import Accumulator
from workbench.compiler.codegen.rows.across import (
    AcrossPrinter,
    across,
    arrays_of,
    is_a_column,
    lies_across,
)
from workbench.compiler.codegen.rows.passes import Keeping, reductions_in
from workbench.compiler.codegen.rows.pieces import in_pieces
from workbench.compiler.codegen.targets import LANES, LARGE, PIECE, Target
from workbench.compiler.codegen.tree import Assign, Block, For, If
from workbench.compiler.kernels.base import Operand
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir import dtypes
from workbench.ir.spelling import type_name
from workbench.ir.value import Value

_BUNDLE = 16  # rows
MANY_ROWS = 128  # from which even a small kernel gains
_AHEAD = 8  # elements down a column
_LONGEST_TRANSPOSED, _LONGEST_UNROLLED = 96, 16
_MOST_TRANSPOSED, _MOST_REDUCTIONS = 8, 16  # each takes space on the stack


def _is_transposed(kernel: LoopKernel, x: Operand) -> bool:
    return x.access is not None and x.access.along_row == "contiguous" and across(kernel, x) > 1


class BundlePrinter(AcrossPrinter):
    width, skips_standbys = _BUNDLE, True
    keeping = Keeping(least_costs=(2,), most_bytes=(512 << 10) // _BUNDLE)

    def __init__(self, kernel: LoopKernel, target: Target) -> None:
        super().__init__(kernel, target)
        self.bundles = self.cut_runs(self.width)
        if kernel.layout.length <= _LONGEST_UNROLLED and kernel.elements >= LARGE:
            del self.numbers["length"]
        transposed = (x for x in arrays_of(kernel) if _is_transposed(kernel, x))
        self.transposed = {x: self.speller.numbered("tile") for x in transposed}
        self.scratch: Block = [
            self._scratch(name, dtypes.storage_dtype(x.node.dtype), _LONGEST_TRANSPOSED)
            for x, name in self.transposed.items()
        ]

    @staticmethod
    def suits(kernel: LoopKernel) -> bool:
        layout, reductions = kernel.layout, reductions_in(kernel.live)
        if (kernel.elements < LARGE and layout.rows < MANY_ROWS) or layout.outer[-1] < _BUNDLE:
            return False
        transposed = [x for x in arrays_of(kernel) if _is_transposed(kernel, x)]
        others = [x for x in arrays_of(kernel) if x not in transposed]
        is_short = layout.length <= _LONGEST_TRANSPOSED and len(transposed) <= _MOST_TRANSPOSED
        has_columns = any(
            is_a_column(kernel, x) or lies_across(kernel, x) for x in arrays_of(kernel)
        )
        return (
            (is_short or not transposed)
            and (has_columns or (is_short and layout.length % LANES != 0))
            and all(_is_read_across(kernel, x) for x in others)
            and all(across(kernel, x) == 1 for x in kernel.outputs if x not in transposed)
            and len(reductions) <= _MOST_REDUCTIONS
            and (layout.length <= PIECE or all(map(Accumulator.can_be_split, reductions)))
        )

    def work(self) -> Work:
        elements = self.kernel.layout.length * self.width
        size = 0 if self.workspace is None else elements * self.workspace.itemsize
        return Work(self.bundles, elements * (self.kernel.cost + 4), workspace=size)

    def loops(self) -> Block:
        width, inputs, outputs = self.width, self.kernel.inputs, self.kernel.outputs
        run_start, indices = self.run_start("task")
        body = [
            "# The last bundle of a run moves back to end with it, and does some rows again.",
            Assign("row", f"min(task % strips * {width}, run - {width})"),
            *run_start,
            *self.row_at(indices),
            *(f"transpose({self._tile_and_rows(x)})" for x in inputs if x in self.transposed),
            *self.rounds(),
            *(f"transpose_back({self._tile_and_rows(x)})" for x in outputs if x in self.transposed),
        ]
        before = [*self._fixed_length(), *self.scratch, Assign("n", f"lanes({width}, {width})")]
        return [*before, For("task", "range(start, stop)", body)]

    def _fixed_length(self) -> Block:
        """Such short loops cost more than their work. Each length then has a kernel of its own."""
        if "length" in self.numbers:
            return []
        return [Assign("length", str(self.kernel.layout.length), "so that the loops are unrolled")]

    def one_pass(
        self, accumulators: list[Accumulator], outputs: list[Operand], level: int
    ) -> Block:
        body = self._look_ahead([a.term for a in accumulators], outputs)
        body += self.terms(accumulators, outputs, level)
        in_any_order = [a for a in accumulators if a.reduction.takes_any_order]
        starts = [Assign(a.result, a.nothing()) for a in in_any_order]
        body += [Assign(a.result, a.taken(a.result)) for a in in_any_order]
        in_slots = [a for a in accumulators if a not in in_any_order]
        if not in_slots:
            return [*starts, For("i", "range(length)", body)]
        body += [each for a in in_slots for each in self._take(a)]
        piece = [
            For("i", "range(begin, end)", body),
            *(self._correct(a, a.lost) for a in in_slots if a.lost),
            *self.merge_lanes(in_slots, "end - begin", self.width),
        ]
        return [*starts, *in_pieces(in_slots, piece, lambda a: self.running(a, "0"), self.width)]

    def standby(self, a: Accumulator, condition: str, level: int) -> Block:
        any_needs_it = f"first(lane_min(cast({condition}, int32))) == 0"
        return [Assign(a.result, a.nothing()), If(any_needs_it, self.one_pass([a], [], level))]

    def _take(self, a: Accumulator) -> Block:
        """The first term of a lane finds nothing in scratch memory."""
        place = f"i % {LANES} * {self.width}"
        now = {array: a.in_registers(array) for array in (a.name, a.lost) if array}
        results = {a.name: a.taken(now[a.name])}
        if a.lost:
            results[a.lost] = a.lost_with_term(now[a.lost], now[a.name])
        self.scratch += [self._scratch(array, a.value.dtype, LANES) for array in now]
        if_first = f"{a.nothing()} if i - begin < {LANES}"
        return [
            *(Assign(y, f"{if_first} else {self.load_kept(x, place)}") for x, y in now.items()),
            *(f"store_whole({array}, {place}, {text})" for array, text in results.items()),
        ]

    def _correct(self, a: Accumulator, lost: str) -> For:
        better = a.corrected(self.running(a, "place"), self.load_kept(lost, "place"))
        places = f"range(0, min(end - begin, {LANES}) * {self.width}, {self.width})"
        return For("place", places, [f"store_whole({a.name}, place, {better})"])

    def _look_ahead(self, targets: list[Value], outputs: list[Operand]) -> Block:
        needed = set(self.needed([*targets, *(x.value for x in outputs)]))
        read = [x for x in self.looped if x.value in needed and x.value not in self.kept]
        return self.prefetches(read + outputs, _AHEAD)

    def loaded(self, x: Operand) -> str:
        if x in self.transposed:
            return f"load_whole({self.transposed[x]}, i * {self.width}, {self.width})"
        return super().loaded(x)

    def stored(self, x: Operand) -> str:
        if x in self.transposed:
            return f"store({self.transposed[x]}, i * {self.width}, n, {self.stored_text(x)})"
        return super().stored(x)

    def _scratch(self, name: str, dtype: dtypes.DType, vectors: int) -> Assign:
        return Assign(name, f"scratch({type_name(dtype)}, {vectors * self.width})")

    def place_to_keep(self, value: Value) -> tuple[str, str]:
        self.workspace = value.dtype
        return "workspace", f"i * {self.width}"

    def _tile_and_rows(self, x: Operand) -> str:
        assert x.access
        rows = f"{self.parameters[x]}, at{x.access.offset}, {self.stride(x)}"
        return f"{self.transposed[x]}, {self.width}, {rows}, length, {self.width}"


def _is_read_across(kernel: LoopKernel, x: Operand) -> bool:
    is_constant_along = x.access is not None and x.access.along_row == "repeated"
    return across(kernel, x) in (0, 1) or is_constant_along or lies_across(kernel, x)
