"""An operator that another library computes, in the place of a kernel."""

from typing import Any

import numpy as np

from workbench.compiler.fuse import Group
from workbench.compiler.kernels.base import Kernel, named
from workbench.compiler.options import Options
from workbench.ir.dtypes import Array
from workbench.ir.graph import Node
from workbench.ir.kinds import FOREIGN, Foreign


class ForeignKernel(Kernel):
    kind = FOREIGN

    def __init__(self, group: Group, options: Options) -> None:
        [operation] = self.operations = group.operations
        self.inputs = list(map(named, operation.op.inputs, operation.args))
        self.scalars, self.outputs, self.numbers = [], [named("out", operation)], {}

    def run(self, arrays: list[Any]) -> None:
        """On the host's arrays in which the operands lie."""
        kind = self.operations[0].op.kind
        assert isinstance(kind, Foreign)
        *inputs, out = (_view(x.node, each) for x, each in zip(self.operands, arrays, strict=True))
        out[...] = kind.compute(*inputs)


def _view(node: Node, array: Array) -> Array:
    size, strided = array.itemsize, np.lib.stride_tricks.as_strided
    bits = array.view(f"u{size}")  # `as_strided` knows none of ml_dtypes' types
    start = strided(bits, (2,), (node.offset * size,))[1:]
    return strided(start, node.shape, [n * size for n in node.strides]).view(array.dtype)
