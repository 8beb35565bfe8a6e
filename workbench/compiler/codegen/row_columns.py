"""Reducing the rows of a transposed array on the CPU, as in a sum over the first axis.

Neighbouring rows lie side by side in memory, so a vector holds one element of each of 32 rows. What
would be a row's lanes are running results in scratch memory. They take the same terms and are
merged in the same order, so the result has the same bits.
"""

from workbench.compiler.codegen.accumulator import Accumulator
from workbench.compiler.codegen.loops import LoopPrinter
from workbench.compiler.codegen.statements import Lines, filled
from workbench.compiler.codegen.targets import LARGE, SCRATCH_LENGTH
from workbench.compiler.kernels.base import Operand
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir.rows import ROW_INDEX, Reduction
from workbench.ir.spelling import type_name
from workbench.ir.tracing import in_order
from workbench.ir.value import Value

LANES = 32
STRIP = SCRATCH_LENGTH // LANES  # the rows that are under way together
_MOST_REDUCTIONS = 4  # each has a scratch row on the stack
_AHEAD = 4  # how many elements along the rows memory is asked for in advance

_LOOPS = """
    for begin in range(start, stop, {strip}):
        end = min(begin + {strip}, stop)
        for place in range(0, {room}, {lanes}):
            {starts}
        for i in range(length):
            for row in range(begin, end, {lanes}):
                n = lanes(end - row, {lanes})
                place = i % {lanes} * {strip} + row - begin
                {takes}
        # Merge the upper half of each row's running results with the lower, until one is left.
        half = {room} // 2
        while half >= {strip}:
            for place in range(0, half, {lanes}):
                {merges}
            half //= 2
        for row in range(begin, end, {lanes}):
            n = lanes(end - row, {lanes})
            {ends}
"""


def _across(kernel: LoopKernel, x: Operand) -> int:
    """From one row to the next."""
    assert x.access
    return 0 if x.access.offset is None else kernel.layout.offsets[x.access.offset][0]


def _reductions(values: list[Value] | set[Value]) -> list[Value]:
    return [value for value in values if isinstance(value.primitive, Reduction)]


def suits(kernel: LoopKernel) -> bool:
    """One plain round of reductions, of large arrays whose rows all begin side by side."""
    layout, reductions = kernel.layout, _reductions(kernel.live)
    if len(layout.outer) != 1 or min(layout.rows, layout.length) < LANES or kernel.elements < LARGE:
        return False
    terms = in_order(value.args[0] for value in reductions)
    return (
        0 < len(reductions) <= _MOST_REDUCTIONS
        and not _reductions(terms)
        and not any(getattr(value.primitive, "is_compensated", False) for value in reductions)
        and not any(value.primitive is ROW_INDEX for value in kernel.live)
        and all(x.once_a_row and _across(kernel, x) == 1 for x in kernel.outputs)
        and all(_across(kernel, x) in (0, 1) for x in kernel.inputs)
        and any(_across(kernel, x) and _along(x).startswith("i * ") for x in kernel.inputs)
        and all(value.dtype.kind == "f" for value in reductions)
    )


def _along(x: Operand) -> str:
    """Where element i of a row is."""
    assert x.access
    if x.access.step is not None:
        return f"i * step{x.access.step}"
    return "i" if x.access.along_row == "contiguous" else ""


class Columns:
    def __init__(self, printer: LoopPrinter) -> None:
        self.printer, self.kernel, self.speller = printer, printer.kernel, printer.speller
        self.accumulators = [
            Accumulator(v, self.speller, LANES) for v in _reductions(printer.steps)
        ]

    def loops(self) -> Lines:
        each = self.accumulators
        scratch = [f"{a.name} = scratch({type_name(a.value.dtype)})" for a in each]
        return scratch + filled(
            _LOOPS,
            lanes=LANES,
            strip=STRIP,
            room=SCRATCH_LENGTH,
            starts=[f"store_whole({a.name}, place, {a.nothing()})" for a in each],
            takes=self._steps([a.term for a in each]) + list(map(self._take, each)),
            merges=list(map(self._merge, each)),
            ends=self._ends(),
        )

    def _take(self, a: Accumulator) -> str:
        taken = a.take.format(_running(a, "place"), self.speller.text_of(a.term))
        return f"store_whole({a.name}, place, {taken})"

    def _merge(self, a: Accumulator) -> str:
        merged = a.reduction.merge.format(_running(a, "place"), _running(a, "place + half"))
        return f"store_whole({a.name}, place, {merged})"

    def _ends(self) -> Lines:
        printer, outputs = self.printer, self.kernel.outputs
        lines = [
            f"{self.speller.name_of(a.value)} = {_running(a, 'row - begin')}"
            for a in self.accumulators
        ]
        lines += self._steps([x.value for x in outputs])
        return lines + [
            f"store({printer.parameters[x]}, {self._index(x)}, n, {printer.stored_text(x)})"
            for x in outputs
        ]

    def _steps(self, targets: list[Value]) -> Lines:
        """All that the targets need, back to the inputs and the reductions."""
        done = {a.value for a in self.accumulators}
        needed = set(in_order(targets, lambda value: () if value in done else value.args)) - done
        lines = [line for x in self.printer.looped if x.value in needed for line in self._load(x)]
        steps = [value for value in self.printer.steps if value in needed]
        return lines + self.speller.statements(steps, set(targets))

    def _index(self, x: Operand) -> str:
        assert x.access
        k = x.access.offset
        start = f"start{k}" if k is not None and self.kernel.layout.starts[k] else ""
        parts = start, "" if x.once_a_row else _along(x), "row" * _across(self.kernel, x)
        return " + ".join(filter(None, parts)) or "0"

    def _load(self, x: Operand) -> Lines:
        array, index, name = self.printer.parameters[x], self._index(x), self.speller.names[x.value]
        test = [f"{name} = {name} != 0"] if x.node.dtype.kind == "b" else []
        if not _across(self.kernel, x):
            return [f"{name} = splat({array}[{index}])", *test]
        # `load` would ask in advance for what lies beside the strip, which is not needed yet.
        ahead = index.replace("i * ", f"(i + {_AHEAD}) * ")
        lines = range(0, LANES, max(64 // x.node.dtype.itemsize, 1))
        return [
            *(f"prefetch({array}, {ahead}{f' + {k}' * bool(k)})" for k in lines),
            f"if end - row >= {LANES}:",
            f"    {name} = load_whole({array}, {index}, {LANES})",
            "else:",
            f"    {name} = load({array}, {index}, n)",
            *test,
        ]


def _running(a: Accumulator, place: str) -> str:
    return f"load_whole({a.name}, {place}, {LANES})"
