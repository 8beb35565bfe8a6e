"""The kernels that work along the middle axis of three: gather, its gradient, and running sums."""

from workbench.compiler.fuse import Group
from workbench.compiler.kernels.base import Kernel, named
from workbench.compiler.options import Options


class AxisKernel(Kernel):
    """The lists of positions are contiguous, and have been checked."""

    def __init__(self, group: Group, options: Options) -> None:
        [operation] = self.operations = group.operations
        self.kind = operation.typed.kind
        self.inputs = list(map(named, operation.op.inputs, operation.args))
        self.scalars, self.outputs = [], [named("out", operation)]
        self.outer, count, self.inner = operation.shape
        x = operation.args[0]
        steps = dict(zip(["outer_step", "step", "inner_step"], x.strides, strict=True))
        self.numbers = {"count": count, "inner": self.inner, "x_start": x.offset, **steps}
