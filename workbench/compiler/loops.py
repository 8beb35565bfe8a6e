"""The loops around a kernel's arithmetic, for each target, and how work is shared among threads.

Both targets compute on short vectors. `n = lanes(left, width)` says how many of a vector's lanes
are in use: all of them, except at the end of a row.
"""

from typing import TypeAlias

from workbench import dtypes
from workbench.compiler.kernel import Kernel
from workbench.compiler.spell import indent, type_name
from workbench.ir.trace import Value

Lines: TypeAlias = list[str]

SCRATCH_LENGTH = 8192  # the longest row for which the CPU keeps values between passes
STREAM_FROM = 40 << 20  # bytes moved; the result would not stay in a CPU's cache anyway
LARGE = 1 << 16  # elements, from which a kernel is worth fitting to its lengths
MAX_BLOCK = 256  # CUDA threads in a block


class CpuLoops:
    """Each thread is given ranges from `start` to `stop`: of elements, or of rows."""

    module = "cpu"
    about = "compiled by numba; each thread calls it on its own share, from start to stop"
    imports: tuple[str, ...] = ()
    range_parameters: tuple[str, ...] = ("start: int64", "stop: int64")
    scalars_by_value = False
    has_tiles = True

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.has_scratch = kernel.layout.length <= SCRATCH_LENGTH
        is_large = kernel.bytes_read + kernel.bytes_written >= STREAM_FROM
        self.store = "stream" if is_large else "store"
        self.is_whole = kernel.elements >= LARGE and kernel.layout.length % 64 == 0
        self.width = self._choose_width()
        self.last_row = "stop" if kernel.by_rows else "(stop - 1) // length + 1"  # exclusive

    def _choose_width(self) -> int:
        """Several registers' worth, so that the CPU has independent chains to overlap."""
        kernel = self.kernel
        if kernel.elements >= LARGE and kernel.layout.length <= 16:
            # A sum does not change by this: the lanes that are left out would all hold zero.
            return 8 if kernel.layout.length <= 8 else 16
        if kernel.by_rows:
            return 32
        if kernel.cost > 300:
            return 8  # long enough to overlap with itself, and slow to compile otherwise
        # Converting 16-bit floats makes a long chain longer still.
        is_long = kernel.cost > 20 and any(x.node.dtype in dtypes.HALVES for x in kernel.inputs)
        return 64 if self.is_whole and is_long and not kernel.uses_64_bits else 32

    def _vectors(self, begin: str, end: str, body: Lines) -> Lines:
        head = f"for i in range({begin}, {end}, {self.width}):"
        count = f"n = lanes({end} - i, {self.width})"
        if self.is_whole:
            count = f"n = lanes({self.width}, {self.width})  # the length leaves no remainder"
        return [head, *indent([count, *body])]

    def map(self, row_start: Lines, body: Lines) -> Lines:
        if not self.kernel.layout.outer:
            return row_start + self._vectors("start", "stop", body)
        bounds = ["begin = max(start - row * length, 0)", "end = min(stop - row * length, length)"]
        return [
            f"for row in range(start // length, {self.last_row}):",
            *indent([*row_start, *bounds, *self._vectors("begin", "end", body)]),
        ]

    def rows(self, body: Lines, reductions: list[Value]) -> Lines:
        return ["for row in range(start, stop):", *indent(body)]

    def along_row(self, body: Lines) -> Lines:
        return self._vectors("0", "length", body)

    def once(self, lines: Lines) -> Lines:
        return lines

    def combine(self, reduction: Value, name: str) -> Lines:
        return []


class CudaLoops(CpuLoops):
    """Grid-stride loops: a launch of any size covers all elements. A row belongs to one block."""

    module = "cuda"
    about = "compiled by numba.cuda.jit, or run on numba's CUDA simulator"
    imports = ("from numba import cuda",)
    range_parameters = ("size: int64",)
    scalars_by_value = True
    has_tiles = False

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self.has_scratch = False
        self.store = "store"

    def _choose_width(self) -> int:
        """Enough lanes for a 128-bit access to the narrowest array that is not bool."""
        if self.kernel.by_rows:
            return 8
        arrays = self.kernel.inputs + self.kernel.outputs
        sizes = [x.node.dtype.itemsize for x in arrays if x.node.dtype != dtypes.bool_]
        return 16 // min(sizes, default=1)

    def map(self, row_start: Lines, body: Lines) -> Lines:
        width = self.width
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

    def rows(self, body: Lines, reductions: list[Value]) -> Lines:
        kinds = dict.fromkeys(type_name(value.dtype) for value in reductions)
        return [
            *(f"shared_{kind} = cuda.shared.array({MAX_BLOCK}, {kind})" for kind in kinds),
            "thread = cuda.threadIdx.x",
            "for row in range(int64(cuda.blockIdx.x), size, cuda.gridDim.x):",
            *indent(body),
        ]

    def along_row(self, body: Lines) -> Lines:
        head = f"for i in range(thread * {self.width}, length, cuda.blockDim.x * {self.width}):"
        return [head, *indent([f"n = lanes(length - i, {self.width})", *body])]

    def once(self, lines: Lines) -> Lines:
        return ["if thread == 0:", *indent(lines)]

    def combine(self, reduction: Value, name: str) -> Lines:
        shared = f"shared_{type_name(reduction.dtype)}"
        theirs = f"splat({shared}[thread ^ partner])"
        kind = reduction.primitive.removeprefix("row_")
        merged = f"{name} + {theirs}" if kind == "sum" else f"{kind}imum({name}, {theirs})"
        exchange = [
            f"{shared}[thread] = first({name})",
            "cuda.syncthreads()",
            f"{name} = {merged}",
            "cuda.syncthreads()",
            "partner //= 2",
        ]
        return [
            "# Threads swap results in pairs, until each has that of the whole block.",
            "partner = cuda.blockDim.x // 2",
            "while partner > 0:",
            *indent(exchange),
        ]


LOOPS = {"CPU": CpuLoops, "GPU": CudaLoops}
