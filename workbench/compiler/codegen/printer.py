"""What the source of every kernel has: imports, a signature, and names for its sizes."""

import re
import textwrap
from typing import NamedTuple

from workbench.compiler.codegen.statements import FUNCTIONS, NUMPY_NAMES, Lines, indent
from workbench.compiler.codegen.targets import Target
from workbench.compiler.kernels.base import Kernel, Operand
from workbench.ir import dtypes
from workbench.ir.graph import Scalar
from workbench.ir.spelling import type_name


class Work(NamedTuple):
    """How a kernel's source expects to be launched."""

    size: int  # the pieces that threads can do apart
    cost: int  # of each, in steps on one element
    threads: int | tuple[int, int] = 0  # on CUDA, in a block
    blocks: int = 0
    multiple: int = 1  # on the CPU, a thread's share starts at a multiple of this
    workspace: int = 0  # on the CPU, the bytes that each thread needs for itself


class Printer:
    """A subclass gives the `body`, and the `work` that goes with it."""

    def __init__(self, kernel: Kernel, target: Target) -> None:
        self.kernel, self.target = kernel, target
        self.parameters: dict[Operand, str] = {x: x.name for x in kernel.operands if x.name}
        self.numbers = dict(kernel.numbers)
        self.helpers: list[str] = []  # functions that come before the kernel's own
        self.workspace: dtypes.DType | None = None  # if the kernel has one, what it holds
        # Arrays that one stage leaves for the next, by name: their dtypes and lengths.
        self.partials: dict[str, tuple[dtypes.DType, int]] = {}

    def body(self) -> Lines:
        raise NotImplementedError

    def work(self) -> Work:
        raise NotImplementedError

    def stages(self) -> list[Work]:
        """One for each launch. A kernel with several is told which is its own by `stage`."""
        return [self.work()]

    def layout_at(self, stage: int) -> list[int]:
        """The kernel's `layout` argument."""
        return [stage if name == "stage" else number for name, number in self.numbers.items()]

    def module(self) -> str:
        body = self._unpacked_numbers() + self.body()
        code = "\n\n\n".join([*self.helpers, "\n".join([*self._signature(), *indent(body)])])
        words = set(re.findall(r"\w+", re.sub(r'#.*|""".*"""', "", code))) | {"Array"}
        decorators = ["helper", "kernel"] if self.helpers else ["kernel"]
        imports = [
            *self.target.imports,
            _import("numpy", [name for name in NUMPY_NAMES if name in words]),
            "",
            _import(f"workbench.backends.{self.target.module}", decorators),
            _import("workbench.backends.lanes", sorted(words & {*FUNCTIONS, "Array", "Layout"})),
        ]
        return "\n".join([*imports, "", "", code, ""])

    def _unpacked_numbers(self) -> Lines:
        if len(self.numbers) <= 8:
            return [f"{name} = layout[{k}]" for k, name in enumerate(self.numbers)]
        names = list(self.numbers)
        groups = (range(k, min(k + 3, len(names))) for k in range(0, len(names), 3))
        return [
            f"{', '.join(names[k] for k in each)} = {', '.join(f'layout[{k}]' for k in each)}"
            for each in groups
        ]

    def _signature(self) -> Lines:
        labels = [operation.op.label for operation in self.kernel.operations]
        name = labels[0] if len(labels) == 1 and labels[0][0].isalpha() else "fused"
        parameters = list(self.target.share)
        if self.workspace is not None:
            parameters.append(f"room: Array[{type_name(self.workspace)}]")
        if self.numbers:
            parameters.append(f"layout: Layout[{len(self.numbers)}]")
        parameters += [f"{name}: Array[{type_name(x)}]" for name, (x, _) in self.partials.items()]
        for operand in self.kernel.operands:
            element = type_name(dtypes.storage_dtype(operand.node.dtype))
            hint = self.target.scalar_type if isinstance(operand.node, Scalar) else "Array[{}]"
            parameters.append(f"{self.parameters[operand]}: {hint.format(element)}")
        lines = [f"def {name}_kernel({', '.join(parameters)}):"]
        if len(lines[0]) > 100:
            lines = [f"def {name}_kernel(", *indent(f"{each}," for each in parameters), "):"]
        return [f"@kernel  # {self.target.about}", *lines]


def _import(module: str, names: list[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    if len(line) <= 100:
        return line
    return "\n".join([f"from {module} import (", *indent(textwrap.wrap(", ".join(names), 92)), ")"])
