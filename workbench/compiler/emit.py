"""A kernel as Python source. The arithmetic is the same for each target; the loops differ."""

import re
import textwrap
from collections.abc import Iterable

from workbench import dtypes
from workbench.compiler.accumulate import Accumulator
from workbench.compiler.kernel import Kernel, Operand, step_cost
from workbench.compiler.loops import LOOPS, Lines
from workbench.compiler.spell import FUNCTIONS, NUMPY_NAMES, Speller, indent, type_name
from workbench.compiler.tiles import Tiles
from workbench.ir.graph import Scalar
from workbench.ir.primitives import REDUCTIONS
from workbench.ir.trace import Value, in_order

# The cost from which a value is kept for the next pass, not computed again. Each further scratch
# row crowds the cache, and has to save more.
_WORTH_KEEPING = (2, 20, 20)


def emit(kernel: Kernel, target: str) -> str:
    """The text of a module whose last function is the kernel."""
    return _Emitter(kernel, target).module()


class _Emitter:
    def __init__(self, kernel: Kernel, target: str) -> None:
        self.kernel = kernel
        self.loops = LOOPS[target](kernel)
        self.speller = Speller(kernel.origin, kernel.results.values())
        self.steps = [v for v in kernel.origin if v in kernel.live and v.primitive != "constant"]
        self.parameters = {x: self.speller.numbered("in") for x in kernel.inputs}
        self.parameters |= {x: self.speller.numbered("out") for x in kernel.outputs}
        for operand in kernel.inputs:
            self.speller.names[operand.value] = self.speller.numbered("x")
        for operand in kernel.scalars:
            assert isinstance(operand.node, Scalar)
            name = self.speller.names[operand.value] = self.speller.fresh(operand.node.name, "t")
            self.parameters[operand] = f"{name}_in"
        self.loaded = {operand.value: operand for operand in kernel.inputs}
        self.kept: dict[Value, str] = {}
        self.tiles = Tiles(kernel, self.parameters if self.loops.has_tiles else {})
        self._classify()

    def _classify(self) -> None:
        """Find what changes along a row, and how many passes over the row each value waits for."""
        self.varying = {
            x.value for x in self.kernel.inputs if x.access and x.access.along_row != "repeated"
        }
        self.level: dict[Value, int] = {}
        for value in self.steps:
            reduces = value.primitive in REDUCTIONS
            self.level[value] = reduces + max((self.level.get(x, 0) for x in value.args), default=0)
            if not reduces and self.varying.intersection(value.args):
                self.varying.add(value)

    def module(self) -> str:
        body = self._body()
        function = "\n".join([*self._signature(), *indent(body)])
        words = set(re.findall(r"\w+", re.sub(r"#.*", "", function))) | {"Array"}
        imports = [
            *self.loops.imports,
            _import("numpy", [name for name in NUMPY_NAMES if name in words]),
            "",
            f"from workbench.backends.{self.loops.module} import kernel",
            _import("workbench.backends.lanes", sorted(words & {*FUNCTIONS, "Array", "Layout"})),
        ]
        return "\n".join([*imports, "", "", function, ""])

    def _signature(self) -> Lines:
        labels = [operation.form.op.label for operation in self.kernel.operations]
        name = labels[0] if len(labels) == 1 and labels[0][0].isalpha() else "fused"
        parameters = list(self.loops.range_parameters)
        if numbers := self.kernel.layout.named_numbers():
            parameters.append(f"layout: Layout[{len(numbers)}]")
        for operand in self.kernel.operands:
            element = type_name(dtypes.storage_dtype(operand.node.dtype))
            by_value = operand.access is None and self.loops.scalars_by_value
            hint = element if by_value else f"Array[{element}]"
            parameters.append(f"{self.parameters[operand]}: {hint}")
        lines = [f"def {name}_kernel({', '.join(parameters)}):"]
        if len(lines[0]) > 100:
            lines = [f"def {name}_kernel(", *indent(f"{each}," for each in parameters), "):"]
        return [f"@kernel  # {self.loops.about}", *lines]

    def _body(self) -> Lines:
        numbers = self.kernel.layout.named_numbers()
        lines = [f"{name} = layout[{k}]" for k, name in enumerate(numbers)]
        for operand in self.kernel.scalars:
            source = self.parameters[operand] + ("" if self.loops.scalars_by_value else "[0]")
            lines.append(self._assign(operand, f"splat({source})"))
        lines += self.tiles.before_rows()
        start = self._row_start() + self.tiles.at_row_start(self.loops.last_row)
        if not self.kernel.by_rows:
            start += self._uniform_steps(0)
            return lines + self.loops.map(start, self._inner([], self.kernel.outputs))
        passes = self._passes()
        lines += [f"{name} = scratch({type_name(v.dtype)})" for v, name in self.kept.items()]
        reductions = [value for value in self.steps if value.primitive in REDUCTIONS]
        return lines + self.loops.rows(start + passes, reductions)

    def _row_start(self) -> Lines:
        """Where each array's row begins, and the inputs that do not change along it."""
        layout = self.kernel.layout
        axes = range(len(layout.outer))
        indices = ["row"] if len(axes) == 1 else [f"i{axis}" for axis in axes]
        lines = []
        for axis in axes if len(axes) > 1 and layout.offsets else ():
            inner = "".join(f" // size{later}" for later in reversed(axes[axis + 1 :]))
            lines.append(f"i{axis} = row{inner}" + (f" % size{axis}" if axis else ""))
        for k in range(len(layout.offsets)):
            terms = (f"{index} * stride{k}_{axis}" for axis, index in enumerate(indices))
            lines.append(f"at{k} = {' + '.join(terms)}")
        for operand in self.kernel.inputs:
            if operand.value not in self.varying:
                element = f"{self.parameters[operand]}[{_offset(operand) or 0}]"
                lines.append(self._assign(operand, f"splat({element})"))
        return lines

    def _assign(self, operand: Operand, source: str) -> str:
        test = " != 0" if operand.node.dtype == dtypes.bool_ else ""
        return f"{self.speller.names[operand.value]} = {source}{test}"

    def _uniform_steps(self, level: int) -> Lines:
        values = [
            value
            for value in self.steps
            if value not in self.varying
            and self.level[value] == level
            and value.primitive not in REDUCTIONS
        ]
        inside = set(values)
        wanted = {arg for value in self.steps if value not in inside for arg in value.args}
        return self.speller.statements(values, wanted | {x.value for x in self.kernel.outputs})

    def _passes(self) -> Lines:
        """One loop over the row for each round of reductions, and one to store what follows."""
        last = max(self.level.values(), default=0)
        lines: Lines = []
        for level in range(last + 1):
            lines += self._uniform_steps(level)
            sums = [
                v for v in self.steps if v.primitive in REDUCTIONS and self.level[v] == level + 1
            ]
            ready = [x for x in self.kernel.outputs if self.level.get(x.value, 0) == level]
            for operand in (x for x in ready if x.once_a_row):
                target = f"{self.parameters[operand]}[{_offset(operand) or 0}]"
                lines += self.loops.once([f"{target} = first({self._stored_text(operand)})"])
            if sums or any(not x.once_a_row for x in ready):
                lines += self._pass(sums, [x for x in ready if not x.once_a_row], level)
        return lines

    def _pass(self, reductions: list[Value], outputs: list[Operand], level: int) -> Lines:
        accumulators = [Accumulator(v, self.speller, self.loops.width) for v in reductions]
        terms = [each.term for each in accumulators]
        keep = self._worth_keeping(terms, level)
        inner = self._inner(terms + keep, outputs)
        for value in keep:
            self.kept[value] = self.speller.numbered("kept")
            inner.append(f"store({self.kept[value]}, i, n, {self.speller.names[value]})")
        lines = [line for each in accumulators for line in each.start()]
        lines += self.loops.along_row(inner + [x for each in accumulators for x in each.update()])
        for each in accumulators:
            lines += each.finish() + self.loops.combine(each.value, self.speller.names[each.value])
        return lines

    def _worth_keeping(self, targets: list[Value], level: int) -> list[Value]:
        """Costly values of this pass that a later pass needs again."""
        if not self.loops.has_scratch:
            return []
        now = set(self._needed(targets)) - self.kept.keys()
        later = [v for v in self.steps if v in self.varying and self.level[v] > level]
        shared = dict.fromkeys(arg for value in later for arg in value.args if arg in now)
        costs = {
            value: sum(map(step_cost, self._needed([value])))
            for value in shared
            if value.dtype in (dtypes.float32, dtypes.float64)
        }
        dearest = sorted(costs, key=lambda value: -costs[value])
        limits = zip(dearest, _WORTH_KEEPING[len(self.kept) :], strict=False)
        return [value for value, least in limits if costs[value] >= least]

    def _needed(self, targets: Iterable[Value]) -> list[Value]:
        """What has to be loaded or computed inside the loop, to have the targets."""

        def inner_args(value: Value) -> list[Value]:
            return [] if value in self.kept else [x for x in value.args if x in self.varying]

        return in_order([value for value in targets if value in self.varying], inner_args)

    def _inner(self, targets: list[Value], outputs: list[Operand]) -> Lines:
        targets = [*targets, *(operand.value for operand in outputs)]
        needed = set(self._needed(targets))
        lines = [self._load(x) for x in self.kernel.inputs if x.value in needed]
        for value, name in self.kept.items():
            if value in needed:
                lines.append(f"{self.speller.names[value]} = load({name}, i, n)")
        values = [value for value in self.steps if value in needed and value not in self.kept]
        lines += self.speller.statements(values, set(targets), self.varying)
        for x in outputs:
            lines.append(
                f"{self.loops.store}({self.parameters[x]}, {_index(x)}, n, {self._stored_text(x)})"
            )
        return lines

    def _load(self, operand: Operand) -> str:
        array = self.parameters[operand]
        if operand in self.tiles.names:
            return self._assign(operand, self.tiles.load(operand))
        if operand.access and (k := operand.access.step) is not None:
            return self._assign(
                operand, f"gather({array}, {_index(operand)} * step{k}, step{k}, n)"
            )
        return self._assign(operand, f"load({array}, {_index(operand)}, n)")

    def _stored_text(self, operand: Operand) -> str:
        text = self.speller.text_of(operand.value)
        return f"cast({text}, uint8)" if operand.node.dtype == dtypes.bool_ else text


def _offset(operand: Operand) -> str | None:
    offset = operand.access.offset if operand.access else None
    return None if offset is None else f"at{offset}"


def _index(operand: Operand) -> str:
    return f"{offset} + i" if (offset := _offset(operand)) else "i"


def _import(module: str, names: list[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    if len(line) <= 100:
        return line
    return "\n".join([f"from {module} import (", *indent(textwrap.wrap(", ".join(names), 92)), ")"])
