"""What the source of every kernel has: imports, a signature, loads, arithmetic and stores."""

import re
import textwrap
from collections.abc import Callable, Iterable
from typing import ClassVar

from workbench.compiler.codegen.statements import FUNCTIONS, NUMPY_NAMES, Lines, Speller, indent
from workbench.compiler.codegen.targets import Target
from workbench.compiler.codegen.tiles import Tiles
from workbench.compiler.kernel import Kernel, Operand
from workbench.ir import dtypes
from workbench.ir.graph import Scalar
from workbench.ir.rows import Reduction
from workbench.ir.spelling import type_name
from workbench.ir.tracing import CONSTANT, in_order
from workbench.ir.value import Value


class Printer:
    """A subclass gives the `loops`, and the width of the vectors on each target."""

    widths: ClassVar[dict[Target, Callable[[Kernel], int]]]

    def __init__(self, kernel: Kernel, target: Target) -> None:
        self.kernel, self.target = kernel, target
        self.width = self.widths[target](kernel)
        self.speller = Speller(kernel.origin, kernel.results.values())
        self.steps = [v for v in kernel.origin if v in kernel.live and v.primitive is not CONSTANT]
        self.parameters = self._name_operands()
        self.tiles = Tiles(kernel, self.parameters if target.has_stack else {})
        self.kept: dict[Value, str] = {}  # values that an earlier loop left in a scratch row
        self.varying = self._find_varying()

    def loops(self) -> Lines:
        raise NotImplementedError

    def _name_operands(self) -> dict[Operand, str]:
        kernel, speller = self.kernel, self.speller
        parameters = {x: speller.numbered("in") for x in kernel.inputs}
        parameters |= {x: speller.numbered("out") for x in kernel.outputs}
        for operand in kernel.inputs:
            speller.names[operand.value] = speller.numbered("x")
        for operand in kernel.scalars:
            assert isinstance(operand.node, Scalar)
            name = speller.names[operand.value] = speller.fresh(operand.node.name, "t")
            parameters[operand] = f"{name}_in"
        return parameters

    def _find_varying(self) -> set[Value]:
        """What changes along a row. The rest is computed outside the innermost loop."""
        inputs = self.kernel.inputs
        varying = {x.value for x in inputs if x.access and x.access.along_row != "repeated"}
        for value in self.steps:
            if not isinstance(value.primitive, Reduction) and varying.intersection(value.args):
                varying.add(value)
        return varying

    def module(self) -> str:
        body = self._prologue() + self.loops()
        function = "\n".join([*self._signature(), *indent(body)])
        words = set(re.findall(r"\w+", re.sub(r"#.*", "", function))) | {"Array"}
        imports = [
            *self.target.imports,
            _import("numpy", [name for name in NUMPY_NAMES if name in words]),
            "",
            f"from workbench.backends.{self.target.module} import kernel",
            _import("workbench.backends.lanes", sorted(words & {*FUNCTIONS, "Array", "Layout"})),
        ]
        return "\n".join([*imports, "", "", function, ""])

    def _signature(self) -> Lines:
        labels = [operation.op.label for operation in self.kernel.operations]
        name = labels[0] if len(labels) == 1 and labels[0][0].isalpha() else "fused"
        parameters = list(self.target.share)
        if numbers := self.kernel.layout.named_numbers():
            parameters.append(f"layout: Layout[{len(numbers)}]")
        for operand in self.kernel.operands:
            element = type_name(dtypes.storage_dtype(operand.node.dtype))
            hint = (self.target.scalar_type if operand.access is None else "Array[{}]").format(
                element
            )
            parameters.append(f"{self.parameters[operand]}: {hint}")
        lines = [f"def {name}_kernel({', '.join(parameters)}):"]
        if len(lines[0]) > 100:
            lines = [f"def {name}_kernel(", *indent(f"{each}," for each in parameters), "):"]
        return [f"@kernel  # {self.target.about}", *lines]

    def _prologue(self) -> Lines:
        numbers = self.kernel.layout.named_numbers()
        lines = [f"{name} = layout[{k}]" for k, name in enumerate(numbers)]
        for operand in self.kernel.scalars:
            number = self.target.scalar_value.format(self.parameters[operand])
            lines.append(self._assign(operand, f"splat({number})"))
        return lines + self.tiles.before_rows()

    def row_start(self, last_row: str) -> Lines:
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
                lines.append(self._assign(operand, f"splat({self.first_of_row(operand)})"))
        return lines + self.tiles.at_row_start(last_row)

    def first_of_row(self, operand: Operand) -> str:
        return f"{self.parameters[operand]}[{_offset(operand) or 0}]"

    def _assign(self, operand: Operand, source: str) -> str:
        test = " != 0" if operand.node.dtype == dtypes.bool_ else ""
        return f"{self.speller.names[operand.value]} = {source}{test}"

    def uniform_steps(self, among: Iterable[Value]) -> Lines:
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

    def inner(self, targets: list[Value], outputs: list[Operand]) -> Lines:
        """The body of an innermost loop, which computes the targets and stores the outputs."""
        targets = [*targets, *(operand.value for operand in outputs)]
        needed = set(self.needed(targets))
        lines = [self._load(x) for x in self.kernel.inputs if x.value in needed]
        for value, name in self.kept.items():
            if value in needed:
                lines.append(f"{self.speller.names[value]} = load({name}, i, n)")
        values = [value for value in self.steps if value in needed and value not in self.kept]
        lines += self.speller.statements(values, set(targets), self.varying)
        moved = self.kernel.bytes_read + self.kernel.bytes_written
        store = "stream" if moved >= self.target.streams_from else "store"
        for x in outputs:
            lines.append(f"{store}({self.parameters[x]}, {_index(x)}, n, {self.stored_text(x)})")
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

    def stored_text(self, operand: Operand) -> str:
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
