"""The source of traced steps in a loop: loads, arithmetic and stores."""

from collections.abc import Iterable

from workbench.backends.lanes import SMALL_STEPS
from workbench.compiler.codegen.printer import Printer
from workbench.compiler.codegen.statements import Speller, unravelled
from workbench.compiler.codegen.targets import CPU, LANES, LARGE, Target
from workbench.compiler.codegen.tiles import Tiles
from workbench.compiler.codegen.tree import Assign, Block, Statement, unmarked
from workbench.compiler.kernels.base import Operand
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir import dtypes
from workbench.ir.graph import Scalar
from workbench.ir.rows import ROW_INDEX, Reduction
from workbench.ir.tracing import CONSTANT, in_order
from workbench.ir.value import Value


class LoopPrinter(Printer):
    """A subclass gives the `loops`."""

    kernel: LoopKernel
    branches = True  # whether a `where` that is the same for a whole row may become an `if`

    def __init__(self, kernel: LoopKernel, target: Target, tiled: bool = True) -> None:
        super().__init__(kernel, target)
        self.looped = [x for x in kernel.inputs if x.access]
        self.speller = Speller(kernel.origin, kernel.results.values(), self.scope)
        self.steps = [v for v in kernel.origin if v in kernel.live and v.primitive is not CONSTANT]
        self._name_operands()
        self.tiles = Tiles(kernel, self.parameters if tiled and target.has_stack else {})
        self.kept: dict[Value, str] = {}  # values that an earlier loop left, and how to load them
        self.varying = self._find_varying()

    def loops(self) -> Block:
        raise NotImplementedError

    def _name_operands(self) -> None:
        kernel, speller = self.kernel, self.speller
        self.parameters |= {x: speller.numbered("in") for x in self.looped}
        self.parameters |= {x: speller.numbered("out") for x in kernel.outputs}
        for operand in self.looped:
            speller.names[operand.value] = speller.numbered("x")
        for operand in kernel.scalars:
            assert isinstance(operand.node, Scalar)
            name = speller.names[operand.value] = speller.fresh(operand.node.name, "t")
            self.parameters[operand] = self.scope.variable(f"{unmarked(name)}_in")

    def varies(self, operand: Operand) -> bool:
        return operand.access is not None and operand.access.along_row != "repeated"

    def _find_varying(self) -> set[Value]:
        """What changes along a row. The rest is computed outside the innermost loop."""
        varying = {x.value for x in self.looped if self.varies(x)}
        varying |= {v for v in self.steps if v.primitive is ROW_INDEX or v.primitive.contracts}
        for value in self.steps:
            if not isinstance(value.primitive, Reduction) and varying.intersection(value.args):
                varying.add(value)
        return varying

    def body(self) -> Block:
        block: Block = []
        for operand in self.kernel.scalars:
            number = self.target.scalar_value.format(self.parameters[operand])
            block.append(self._assign(operand, f"splat({number})"))
        return block + self.tiles.before_rows() + self.loops()

    def row_start(self, last_row: str, is_counted: bool = False) -> Block:
        """Where each array's row begins, and the inputs that do not change along it."""
        layout, rank = self.kernel.layout, len(self.kernel.layout.outer)
        indices = ["row"] if rank == 1 else [f"i{axis}" for axis in range(rank)]
        block = unravelled("row", rank) if rank > 1 and layout.offsets and not is_counted else []
        return block + self.row_at(indices) + self.tiles.at_row_start(last_row)

    def row_at(self, indices: list[str]) -> Block:
        block: Block = []
        for k, start in enumerate(self.kernel.layout.starts):
            terms = [f"{index} * stride{k}_{axis}" for axis, index in enumerate(indices)]
            block.append(Assign(f"at{k}", " + ".join([f"start{k}"] * bool(start) + terms)))
        for operand in self.looped:
            if operand.value not in self.varying:
                block.append(self._assign(operand, self.loaded_once(operand)))
        return block

    def loaded_once(self, operand: Operand) -> str:
        return f"splat({self.first_of_row(operand)})"

    def first_of_row(self, operand: Operand) -> str:
        return f"{self.parameters[operand]}[{_offset(operand) or 0}]"

    def _assign(self, operand: Operand, source: str) -> Assign:
        test = " != 0" if operand.node.dtype == dtypes.bool_ else ""
        return Assign(self.speller.names[operand.value], source + test)

    def uniform_steps(self, among: Iterable[Value]) -> Block:
        """Those of the steps that are the same all along a row."""
        values = [
            v for v in among if v not in self.varying and not isinstance(v.primitive, Reduction)
        ]
        inside = set(values)
        wanted = {arg for value in self.steps if value not in inside for arg in value.args}
        return self.speller.statements(values, wanted | {x.value for x in self.kernel.outputs})

    def needed(self, targets: Iterable[Value]) -> list[Value]:
        """What has to be loaded or computed inside the loop, to have the targets."""

        def inner_args(value: Value) -> list[Value]:
            return [] if value in self.kept else [x for x in value.args if x in self.varying]

        return in_order([value for value in targets if value in self.varying], inner_args)

    def inner(
        self, targets: list[Value], outputs: list[Operand], after_loads: Iterable[Statement] = ()
    ) -> Block:
        """The body of an innermost loop, which computes the targets and stores the outputs."""
        targets = [*targets, *(operand.value for operand in outputs)]
        needed = set(self.needed(targets))
        block: Block = [self._assign(x, self.loaded(x)) for x in self.looped if x.value in needed]
        block += after_loads
        block += [Assign(self.speller.name_of(x), y) for x, y in self.kept.items() if x in needed]
        values = [value for value in self.steps if value in needed and value not in self.kept]
        varying = self.varying if self.branches else ()
        block += self.speller.statements(values, set(targets), varying)
        return [*block, *map(self.stored, outputs)]

    def begin_row(self, *indices: str) -> Block:
        """A placeholder of a template, for the row with these positions along the outer axes."""
        return self.row_at(list(indices)) + self.uniform_steps(self.steps)

    def epilogue(self, total: str, i: str, n: str) -> Block:
        """A placeholder that takes a product's finished sums through the maps, and stores them."""
        assert (i, n) == ("i", "n"), "loads and stores know their place in the row by these names"
        [dot] = [value for value in self.kernel.origin if value.primitive.contracts]
        # A sum that underflows is -0 or 0, by how its loop starts and pads. This makes it 0.
        self.kept[dot.named("total")] = f"{total} + 0.0"
        return self.inner([], self.kernel.outputs)

    def index(self, operand: Operand) -> str:
        """Where element i of the row is, unless its elements lie apart."""
        terms = [_offset(operand), "i"]
        if runs := operand.runs:
            jump = self.kernel.jumps[runs.jump]
            terms[1] = f"k * {jump}" if runs.is_repeated else f"k * ({jump} - run) + i"
        return " + ".join(filter(None, terms))

    @property
    def store_call(self) -> str:
        moved = self.kernel.bytes_read + self.kernel.bytes_written
        return "stream" if moved >= self.target.streams_from else "store"

    def stored(self, operand: Operand) -> str:
        """The call that writes an output's vector."""
        array, text = self.parameters[operand], self.stored_text(operand)
        if operand.access and (k := operand.access.step) is not None:
            step = self._step(k)
            return f"scatter({array}, {self.index(operand)} * {step}, {step}, n, {text})"
        return f"{self.store_call}({array}, {self.index(operand)}, n, {text})"

    def loaded(self, operand: Operand) -> str:
        """The source of an input's vector."""
        array = self.parameters[operand]
        if operand.runs and operand.runs.is_repeated:
            return f"splat({array}[{self.index(operand)}], {LANES})"
        if operand in self.tiles.names:
            return self.tiles.load(operand)
        if operand.access and (k := operand.access.step) is not None:
            return f"gather({array}, {self.index(operand)} * {self._step(k)}, {self._step(k)}, n)"
        return f"load({array}, {self.index(operand)}, n)"

    def _step(self, k: int) -> int | str:
        step, is_fitted = self.kernel.layout.steps[k], self.kernel.elements >= LARGE
        return step if self.target is CPU and is_fitted and step in SMALL_STEPS else f"step{k}"

    def stored_text(self, operand: Operand) -> str:
        text = self.speller.text_of(operand.value)
        return f"cast({text}, uint8)" if operand.node.dtype == dtypes.bool_ else text


def _offset(operand: Operand) -> str | None:
    offset = operand.access.offset if operand.access else None
    return None if offset is None else f"at{offset}"
