"""The source of a CUDA kernel that works element by element."""

from workbench.compiler.codegen.loops import LoopPrinter
from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.statements import Lines, indent
from workbench.compiler.codegen.targets import MAX_BLOCK
from workbench.ir import dtypes


class CudaMapPrinter(LoopPrinter):
    @property
    def width(self) -> int:
        """Enough lanes for a 128-bit access to the narrowest array that is not bool."""
        arrays = self.kernel.inputs + self.kernel.outputs
        sizes = [x.node.dtype.itemsize for x in arrays if x.node.dtype != dtypes.bool_]
        return 16 // min(sizes, default=1)

    def loops(self) -> Lines:
        """A grid-stride loop: a launch of any size covers all elements."""
        width = self.width
        row_start = self.row_start("size") + self.uniform_steps(self.steps)
        body = self.inner([], self.kernel.outputs)
        if not self.kernel.layout.outer:
            head = f"for i in range(cuda.grid(1) * {width}, size, cuda.gridsize(1) * {width}):"
            return [*row_start, head, *indent([f"n = lanes(size - i, {width})", *body])]
        place = [
            "row = piece // pieces",
            f"i = (piece - row * pieces) * {width}",
            f"n = lanes(length - i, {width})",
        ]
        return [
            f"pieces = (length + {width - 1}) // {width}  # in each row",
            "for piece in range(cuda.grid(1), size * pieces, cuda.gridsize(1)):",
            *indent([*place, *row_start, *body]),
        ]

    def work(self) -> Work:
        kernel, layout = self.kernel, self.kernel.layout
        vectors = layout.rows * -(-layout.length // self.width)
        size = layout.rows if layout.outer else layout.length
        return Work(size, kernel.elements // size, MAX_BLOCK, -(-vectors // MAX_BLOCK))
