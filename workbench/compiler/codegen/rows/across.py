"""What the CPU kernels share whose vectors lie across the rows: one element of each of many rows.

What would be a row's lanes are running results in scratch memory. They take the same terms and are
merged in the same order, so the results have the same bits.
"""

from workbench.backends.lanes import SMALL_STEPS
from workbench.compiler.codegen.rows.accumulator import Accumulator
from workbench.compiler.codegen.rows.passes import RowPrinter
from workbench.compiler.codegen.statements import unravelled
from workbench.compiler.codegen.targets import LANES, LARGE, Target
from workbench.compiler.codegen.tree import Assign, Block, For
from workbench.compiler.kernels.base import Operand
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir.rows import ROW_INDEX
from workbench.ir.spelling import type_name

_SHORT = 16  # elements of a row, which leave most of its lanes unused
_LINE = 64  # bytes in a cache line


def across(kernel: LoopKernel, x: Operand) -> int:
    """From one row to the next."""
    assert x.access
    return 0 if x.access.offset is None else kernel.layout.offsets[x.access.offset][-1]


def arrays_of(kernel: LoopKernel) -> list[Operand]:
    return [x for x in kernel.inputs + kernel.outputs if x.access]


def lies_across(kernel: LoopKernel, x: Operand) -> bool:
    """Its elements lie apart, and those of neighbouring rows are not much further apart."""
    assert x.access
    if x.access.step is None:
        return False
    step, length = abs(kernel.layout.steps[x.access.step]), kernel.layout.length
    return abs(across(kernel, x)) < step or length < _SHORT


def is_a_column(kernel: LoopKernel, x: Operand) -> bool:
    """Its rows begin side by side, and their elements lie apart."""
    return across(kernel, x) == 1 and x.access is not None and x.access.along_row == "strided"


class AcrossPrinter(RowPrinter):
    """A `run` is the rows along the last of the outer axes. It is cut into `strips`."""

    branches = False  # the lanes are different rows, so no condition holds for all

    def __init__(self, kernel: LoopKernel, target: Target) -> None:
        super().__init__(kernel, target, tiled=False)
        self.run = kernel.layout.outer[-1]
        self.numbers["run"] = self.run
        for value in self.steps:
            if value.primitive is ROW_INDEX:
                self.kept[value] = f"splat({type_name(value.dtype)}(i))"

    def cut_runs(self, strip: int) -> int:
        """Into strips of so many rows. Returns how many there are in all."""
        self.numbers["strips"] = -(-self.run // strip)
        return self.kernel.layout.rows // self.run * self.numbers["strips"]

    def run_start(self, strip: str) -> tuple[Block, list[str]]:
        """The statements that find a strip's run, and the indices of that run's `row`."""
        rank = len(self.kernel.layout.outer) - 1
        return unravelled(f"{strip} // strips", rank), [*(f"i{k}" for k in range(rank)), "row"]

    def index(self, x: Operand, i: str = "i") -> str:
        """Where element i of the vector's first row is."""
        assert x.access
        along = {"repeated": "", "contiguous": i, "strided": f"{i} * step{x.access.step}"}
        start = "" if x.access.offset is None else f"at{x.access.offset}"
        return " + ".join(filter(None, [start, along[x.access.along_row]])) or "0"

    def loaded(self, x: Operand) -> str:
        array, index = self.parameters[x], self.index(x)
        if across(self.kernel, x) == 0:
            return f"splat({array}[{index}])"
        if across(self.kernel, x) == 1:
            return f"load_whole({array}, {index}, {self.width})"
        step = across(self.kernel, x)
        is_fitted = self.kernel.elements >= LARGE and step in SMALL_STEPS
        return f"gather({array}, {index}, {step if is_fitted else self.stride(x)}, n)"

    def load_kept(self, array: str, at: str) -> str:
        return f"load_whole({array}, {at}, {self.width})"

    def loaded_once(self, x: Operand) -> str:
        return self.loaded(x)

    def stride(self, x: Operand) -> str:
        assert x.access
        return f"stride{x.access.offset}_{len(self.kernel.layout.outer) - 1}"

    def stored(self, x: Operand) -> str:
        return f"store({self.parameters[x]}, {self.index(x)}, n, {self.stored_text(x)})"

    def store_once(self, x: Operand) -> Block:
        return [self.stored(x)]

    def prefetches(self, operands: list[Operand], ahead: int) -> Block:
        """The CPU does not foresee a walk down a column, so a later element is asked for."""
        later = f"(i + {ahead})"
        return [
            f"prefetch({self.parameters[x]}, {self.index(x, later)}{f' + {k}' * bool(k)})"
            for x in operands
            if is_a_column(self.kernel, x)
            for k in range(0, self.width, _LINE // x.node.dtype.itemsize)
        ]

    def running(self, a: Accumulator, place: str) -> str:
        return f"load_whole({a.name}, {place}, {self.width})"

    def merge_lanes(self, accumulators: list[Accumulator], used: str, pitch: object) -> Block:
        """Each lane's running results lie `pitch` apart. Lanes that took no term are left out."""
        upper = f"place + half * {pitch}"
        merges: Block = [
            f"store_whole({a.name}, place, "
            f"{a.merged(self.running(a, 'place'), self.running(a, upper))})"
            for a in accumulators
        ]
        each_level: Block = [
            Assign("half", f"{LANES // 2} >> level"),
            For("place", f"range(0, min({used} - half, half) * {pitch}, {self.width})", merges),
        ]
        return [
            "# Merge the upper half of the running results with the lower, until one is left.",
            For("level", f"range({LANES.bit_length() - 1})", each_level),
        ]
