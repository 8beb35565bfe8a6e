"""What CUDA's map and row kernels share: finding a row with no division, which a GPU lacks."""

from collections.abc import Iterable

from workbench.compiler.codegen.loops import LoopPrinter
from workbench.compiler.codegen.statements import Lines
from workbench.compiler.codegen.targets import Target
from workbench.compiler.kernels.loops import LoopKernel


def inverse_of(size: int) -> int:
    """What `lanes.divide` multiplies by."""
    return ((1 << 63) - 1) // max(size, 1)


class CudaLoopPrinter(LoopPrinter):
    def __init__(self, kernel: LoopKernel, target: Target) -> None:
        super().__init__(kernel, target)
        for axis in self._inner_axes():
            self.numbers[f"inverse{axis}"] = inverse_of(kernel.layout.outer[axis])

    def reserved(self) -> Iterable[str]:
        return ["inverse", *(f"inverse{axis}" for axis in self._inner_axes())]

    def _inner_axes(self) -> range:
        """All outer axes but the first, from the last."""
        return range(len(self.kernel.layout.outer) - 1, 0, -1)

    def find_row(self) -> Lines:
        """Where each array's `row` begins, and the inputs that do not change along it."""
        rank = len(self.kernel.layout.outer)
        if rank <= 1 or not self.kernel.layout.offsets:
            return self.row_at(["row"] * rank)
        lines = [
            f"i0, i{axis} = divide({'i0' if k else 'row'}, size{axis}, inverse{axis})"
            for k, axis in enumerate(self._inner_axes())
        ]
        return lines + self.row_at([f"i{axis}" for axis in range(rank)])
