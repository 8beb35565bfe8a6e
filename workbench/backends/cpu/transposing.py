"""The LLVM instructions of `lanes.transpose`: squares are turned in registers, edges one by one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from workbench.backends.llvm.instructions import I64
from workbench.backends.llvm.numba_internals import cgutils
from workbench.backends.llvm.squares import load_turned
from workbench.compiler.codegen.targets import TURNED

_SIDE = TURNED


def copy(
    builder: Any, tile: Any, pitch: Any, source: Any, step: Any, rows: Any, length: Any
) -> None:
    """tile[row * pitch + column] = source[column * step + row]."""

    def corners(row: Any, column: Any) -> tuple[Any, Any]:
        target = builder.gep(tile, [builder.add(builder.mul(row, pitch), column)])
        return target, builder.gep(source, [builder.add(builder.mul(column, step), row)])

    zero, (last_row, last_column) = I64(0), (builder.and_(n, I64(-_SIDE)) for n in (rows, length))
    with _grid(builder, (zero, last_row), (zero, last_column), _SIDE) as corner:
        _turn_square(builder, *corners(*corner), pitch, step)
    for edge in ((last_row, rows), (zero, length)), ((zero, last_row), (last_column, length)):
        with _grid(builder, *edge, 1) as corner:
            target, origin = corners(*corner)
            builder.store(builder.load(origin), target)


@contextmanager
def _grid(builder: Any, rows: Any, columns: Any, side: int) -> Iterator[tuple[Any, Any]]:
    """Rows are the inner loop, as they share the source's cache lines."""
    with (
        cgutils.for_range_slice(builder, *columns, I64(side)) as (column, _),
        cgutils.for_range_slice(builder, *rows, I64(side)) as (row, _),
    ):
        yield row, column


def _turn_square(builder: Any, target: Any, origin: Any, pitch: Any, step: Any) -> None:
    element = target.type.pointee
    itemsize = {"float": 4, "double": 8}.get(str(element)) or element.width // 8
    for k, line in enumerate(load_turned(builder, origin, step, _SIDE, itemsize)):
        at = builder.gep(target, [builder.mul(pitch, I64(k))])
        builder.store(line, builder.bitcast(at, line.type.as_pointer()), align=1)
