"""The helper functions of matmul and attention, which work on blocks of a kernel's own `room`.

On the CPU the room belongs to one thread. On CUDA it is shared memory: all threads of a block call
a helper together, each does its share, and they wait for one another at its end.
"""

from workbench.compiler.codegen.registers import registers
from workbench.compiler.codegen.statements import Lines, converted, filled
from workbench.compiler.codegen.targets import CPU, TURNED, Target
from workbench.ir import dtypes
from workbench.ir.dtypes import DType
from workbench.ir.products import RUN

_MULTIPLY = '''
    @helper
    def {name}(room, c, c_row, {source}a, a_row, a_step, b, b_row, rows, columns, depth, adds):
        """c = a @ b, or c += a @ b, with {rows} x {width} sums in registers.{note}"""
        across = (columns + {last_lane}) // {width}
        for piece in {tiles}:
            r, j = piece // across * {rows}, piece % across * {width}
            for run in range(0, max(depth, 1), {run}):
                {sums} = splat({dtype}(0), {width})
                for k in range(run, min(run + {run}, depth)):
                    line = load_whole(room, b + k * b_row + j, {width})
                    at = a + r * a_row + k * a_step
                    {steps}
                at = c + r * c_row + j
                if adds or run > 0:
                    {additions}
                {stores}
        {barrier}
'''
_PACK = '''
    @helper
    def {name}(room, to, pitch, source, at, row_step, step, rows, columns):
        """Copy a block into rows that lie `pitch` apart{how}."""
        {loops}
'''
_ALONG_ROWS = """
    whole = columns - columns % {width}
    for r in range(rows):
        for j in range(0, whole, {width}):
            prefetch(source, at + (r + {ahead}) * row_step + j)
            x = load_whole(source, at + r * row_step + j, {width})
            store_whole(room, to + r * pitch + j, {widened})
        if whole < columns:
            x = load(source, at + r * row_step + whole, lanes(columns - whole, {width}))
            store_whole(room, to + r * pitch + whole, {widened})
"""
_TURNED = """
    whole_rows, whole = rows - rows % {turned}, columns - columns % {width}
    for j in range(0, whole, {width}):
        for r in range(0, whole_rows, {turned}):
            {lines} = load_turned(source, at + r + j * step, step, {width})
            {stores}
    for r in range(rows):  # the edges
        for j in range(whole if r < whole_rows else 0, columns, {width}):
            x = gather(source, at + r * row_step + j * step, step, lanes(columns - j, {width}))
            store_whole(room, to + r * pitch + j, {widened})
"""
_STRIDED = """
    for r in range(rows):
        for j in range(0, columns, {width}):
            x = gather(source, at + r * row_step + j * step, step, lanes(columns - j, {width}))
            store_whole(room, to + r * pitch + j, {widened})
"""
_TOGETHER = """
    for piece in {each}:
        {place}  # neighbouring threads read neighbouring elements
        x = load_whole(source, at + r * row_step + j * step, 1)
        store_whole(room, to + r * pitch + j, {widened})
    cuda.syncthreads()
"""
_FILL = """
    @helper
    def fill(room, at, count, number):
        for i in {each}:
            store_whole(room, at + i, splat(number, {width}))
        {barrier}
"""
_SEARCH = """
    @helper
    def {name}(room, at, pitch, rows, columns):
        found = splat({dtype}(0), {width})
        for r in {each}:
            for j in range(0, columns, {width}):
                x = load_whole(room, at + r * pitch + j, {width})
                found = where_used(lanes(columns - j, {width}), where({test}, found, 1), found)
        return {verdict}
"""
_UNPACK = '''
    @helper
    def unpack(out, to, room, at, pitch, rows, columns):
        """Copy a block out of the room, rounded once."""
        for r in range(rows):
            for j in {each}:
                y = load_whole(room, at + r * pitch + j, {width})
                store(out, to + r * columns + j, lanes(columns - j, {width}), {rounded})
        {barrier}
'''
_SUFFIXES = {"rows": "", "columns": "_turned", "elements": "_apart"}
AHEAD = 8


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def rows_down(count: int, pitch: str) -> str:
    """The source of what that adds to a position."""
    return "" if count == 0 else f" + {pitch}" if count == 1 else f" + {count} * {pitch}"


class Blocks:
    """Each method adds a helper, unless it is there already, and gives its name."""

    def __init__(self, target: Target, dtype: DType) -> None:
        self.target, self.dtype = target, dtype
        self.lanes = registers().size // dtype.itemsize if target is CPU else 1
        self.barrier: Lines = [] if target is CPU else ["cuda.syncthreads()"]
        self.helpers: dict[str, str] = {}

    def each(self, count: str, step: int = 1) -> str:
        """A range over all of it on the CPU, and on CUDA over this thread's share."""
        if self.target is CPU:
            return f"range({count})" if step == 1 else f"range(0, {count}, {step})"
        assert step == 1
        return f"in_strides(cuda.threadIdx.x, {count}, cuda.blockDim.x)"

    def _add(self, template: str, name: str, **parts: object) -> str:
        shared = {"dtype": self.dtype.name, "width": self.lanes, "barrier": self.barrier}
        self.helpers[name] = "\n".join(filled(template, name=name, **(shared | parts)))
        return name

    def multiply(self, rows: int, width: int, skips_zeros: bool = False, a_in: str = "room") -> str:
        """It computes whole tiles, so c must have room for the next multiple of their size.

        If a may lie outside the room, `a_in` names a further parameter: the array that holds it.
        """
        step = f"fma(load_whole({a_in}, at{{0}}, 1), line, s{{1}})"
        step = f"where(line == 0, s{{1}}, {step})" if skips_zeros else step

        each = range(rows)
        return self._add(
            _MULTIPLY,
            "multiply_but_zeros" if skips_zeros else "multiply",
            note=" Here NaN * 0 is 0." if skips_zeros else "",
            source="" if a_in == "room" else f"{a_in}, ",
            rows=rows,
            width=width,
            last_lane=width - 1,
            run=RUN,
            tiles=self.each(
                f"(rows + {rows - 1}) // {rows} * across" if rows > 1 else "rows * across"
            ),
            sums=" = ".join(f"s{r}" for r in each),
            steps=[f"s{r} = {step.format(rows_down(r, 'a_row'), r)}" for r in each],
            additions=[
                f"s{r} = load_whole(room, at{rows_down(r, 'c_row')}, {width}) + s{r}" for r in each
            ],
            stores=[f"store_whole(room, at{rows_down(r, 'c_row')}, s{r})" for r in each],
        )

    def pack(self, source: DType, row_step: int, step: int, is_mask: bool = False) -> str:
        """For a block with these strides. On the CPU it writes whole vectors past a row's end.

        The bools of a mask become 0 and -inf, to be added to scores. Any others become 1 and 0.
        """
        order = "rows" if step == 1 else "columns" if row_step == 1 else "elements"
        how = ", turning it in registers" if order == "columns" and self.target is CPU else ""
        name, widened = source.name, self.widened("{0}", source)
        if is_mask and source == dtypes.bool_:
            name, widened = "mask", converted("from_mask({0})", dtypes.float32, self.dtype)
        loops = (self._pack_on_cpu if self.target is CPU else self._pack_on_cuda)(widened, order)
        return self._add(_PACK, f"pack_{name}{_SUFFIXES[order]}", how=how, loops=loops)

    def widened(self, code: str, source: DType) -> str:
        """A bool is loaded as a byte."""
        return converted(f"{code} != 0" if source == dtypes.bool_ else code, source, self.dtype)

    def _pack_on_cpu(self, widened: str, order: str) -> Lines:
        return filled(
            {"rows": _ALONG_ROWS, "columns": _TURNED, "elements": _STRIDED}[order],
            width=self.lanes,
            ahead=AHEAD,
            turned=TURNED,
            lines=", ".join(f"x{k}" for k in range(TURNED)),
            stores=[
                f"store_whole(room, to + (r + {k}) * pitch + j, {widened.format(f'x{k}')})"
                for k in range(TURNED)
            ],
            widened=widened.format("x"),
        )

    def _pack_on_cuda(self, widened: str, order: str) -> Lines:
        by_rows, by_columns = (
            "r, j = piece // columns, piece % columns",
            "r, j = piece % rows, piece // rows",
        )
        return filled(
            _TOGETHER,
            each=self.each("rows * columns"),
            place=by_columns if order == "columns" else by_rows,
            widened=widened.format("x"),
        )

    def unpack(self, dtype: DType) -> str:
        rounded = converted("y", self.dtype, dtype)
        return self._add(_UNPACK, "unpack", each=self.each("columns", self.lanes), rounded=rounded)

    def fill(self) -> str:
        return self._add(_FILL, "fill", each=self.each("count", self.lanes))

    def search(self, name: str, unless: str) -> str:
        """Whether a block has an element x for which `unless` does not hold."""
        verdict = "first(lane_max(found)) > 0"
        if self.target is not CPU:
            verdict = "cuda.syncthreads_or(int32(first(found) > 0)) != 0"
        return self._add(_SEARCH, name, each=self.each("rows"), test=unless, verdict=verdict)
