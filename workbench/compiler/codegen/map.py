"""The source of a kernel that works element by element."""

from workbench.compiler.codegen import targets
from workbench.compiler.codegen.loops import LoopPrinter
from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.statements import Lines, indent
from workbench.compiler.codegen.targets import CPU, CUDA, MAX_BLOCK
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir import dtypes

_LAST_ROW = "(stop - 1) // length + 1"  # of a CPU thread's share; exclusive


def _cpu_width(kernel: LoopKernel) -> int:
    """Several registers' worth, so that the CPU has independent chains to overlap."""
    if narrow := targets.short_row_width(kernel):
        return narrow
    if kernel.cost > 300:
        return 8  # long enough to overlap with itself, and slow to compile otherwise
    # Converting 16-bit floats makes a long chain longer still.
    is_long = kernel.cost > 20 and any(x.node.dtype in dtypes.HALVES for x in kernel.inputs)
    return 64 if targets.has_whole_vectors(kernel) and is_long and not kernel.uses_64_bits else 32


def _cpu_loops(kernel: LoopKernel, width: int, row_start: Lines, body: Lines) -> Lines:
    """A thread's share is a range of elements, which may begin and end inside a row."""
    if not kernel.layout.outer:
        return row_start + targets.cpu_vectors(kernel, width, "start", "stop", body)
    bounds = ["begin = max(start - row * length, 0)", "end = min(stop - row * length, length)"]
    return [
        f"for row in range(start // length, {_LAST_ROW}):",
        *indent([*row_start, *bounds, *targets.cpu_vectors(kernel, width, "begin", "end", body)]),
    ]


def _cuda_width(kernel: LoopKernel) -> int:
    """Enough lanes for a 128-bit access to the narrowest array that is not bool."""
    arrays = kernel.inputs + kernel.outputs
    sizes = [x.node.dtype.itemsize for x in arrays if x.node.dtype != dtypes.bool_]
    return 16 // min(sizes, default=1)


def _cuda_loops(kernel: LoopKernel, width: int, row_start: Lines, body: Lines) -> Lines:
    """A grid-stride loop: a launch of any size covers all elements."""
    if not kernel.layout.outer:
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


_WIDTHS = {CPU: _cpu_width, CUDA: _cuda_width}
_LOOPS = {CPU: _cpu_loops, CUDA: _cuda_loops}


class MapPrinter(LoopPrinter):
    @property
    def width(self) -> int:
        return _WIDTHS[self.target](self.kernel)

    def loops(self) -> Lines:
        start = self.row_start(_LAST_ROW) + self.uniform_steps(self.steps)
        body = self.inner([], self.kernel.outputs)
        return _LOOPS[self.target](self.kernel, self.width, start, body)

    def work(self) -> Work:
        kernel, layout = self.kernel, self.kernel.layout
        if self.target is CPU:
            return Work(kernel.elements, kernel.cost + 4, multiple=64)  # whole vectors and lines
        vectors = layout.rows * -(-layout.length // self.width)
        size = layout.rows if layout.outer else layout.length
        return Work(size, kernel.elements // size, MAX_BLOCK, -(-vectors // MAX_BLOCK))
