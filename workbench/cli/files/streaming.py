"""Reading two arrays on disk side by side, a chunk at a time."""

import contextlib
import dataclasses
import itertools
import math
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal

import numpy as np

from workbench.cli.files.dumps import PACKED_FLOAT4, Dump, DumpError, damage_named
from workbench.ir import formats
from workbench.ir.dtypes import Array
from workbench.ir.formats import Format
from workbench.ir.packing import unpack_nibbles
from workbench.numerics.accuracy.closeness import CHUNK, Chunk

TILE = 1 << 18


def _decoded(bits: Array, dump: Dump) -> Array:
    is_swapped = dump.is_big_endian != (sys.byteorder == "big")
    bits = bits.byteswap() if is_swapped else bits
    _check_width(bits, formats.of(dump.dtype), dump)
    return bits != 0 if dump.dtype == np.bool_ else _as_own(bits.view(dump.dtype), dump)


def _as_own(values: Array, dump: Dump) -> Array:
    if dump.own_format is None:
        return values
    _check_width(values, dump.own_format, dump)
    return np.asarray(dump.own_format.decode(values))


def _check_width(bits: Array, format_: Format | None, dump: Dump) -> None:
    """ml_dtypes would make some number of any byte, so packed data could pass for unpacked."""
    if format_ and format_.bits < 8 * bits.itemsize and int(bits.max(initial=0)) >> format_.bits:
        is_float4 = format_ is formats.float4_e2m1
        advice = f"; for two values to a byte, give --dtype {PACKED_FLOAT4}" if is_float4 else ""
        raise DumpError(f"{dump.label}: {bits.max()} is no pattern of {format_.name}{advice}")


def _read(stream: IO[bytes], dump: Dump, count: int) -> Array:
    needed = -(-count // 2) if dump.is_packed else count * dump.dtype.itemsize
    with damage_named(dump.label):
        data = stream.read(needed)
    if len(data) < needed:
        raise DumpError(f"{dump.label}: truncated while it was being read")
    bits = np.frombuffer(data, f"u{dump.dtype.itemsize}")
    return _decoded(unpack_nibbles(bits)[:count] if dump.is_packed else bits, dump)


def load(dump: Dump) -> Array:
    """The whole array."""
    if dump.values is not None:
        return _as_own(dump.values, dump)
    with dump.open() as stream:
        return _read(stream, dump, dump.size).reshape(
            dump.shape, order="F" if dump.is_fortran else "C"
        )


def chunks(a: Dump, b: Dump) -> Iterator[Chunk]:
    """The elements of two arrays of one shape, side by side."""
    is_flat = sum(n > 1 for n in a.shape) <= 1 or a.size == 0
    if a.is_fortran != b.is_fortran and not is_flat:
        yield from _tiles(a, b)
        return
    for start, ours, theirs in zip(range(0, a.size, CHUNK), _pieces(a), _pieces(b), strict=True):
        positions = np.arange(start, start + ours.size)
        if a.is_fortran and not is_flat:
            positions = np.ravel_multi_index(np.unravel_index(positions, a.shape, "F"), a.shape)
        yield ours, theirs, positions


def _pieces(dump: Dump) -> Iterator[Array]:
    starts = range(0, dump.size, CHUNK)
    if dump.values is not None:
        yield from (_as_own(dump.values.flat[at : at + CHUNK], dump) for at in starts)
        return
    with dump.open() as stream:
        yield from (_read(stream, dump, min(CHUNK, dump.size - start)) for start in starts)


def _tiles(a: Dump, b: Dump) -> Iterator[Chunk]:
    """One is in C order and one in Fortran order: go by boxes that are compact in both."""
    shape, tile = a.shape, list(a.shape)
    while math.prod(tile) > TILE:  # the first and last axes are the contiguous ones: cut them last
        axes = [k for k in range(1, len(tile) - 1) if tile[k] > 1] or [0, len(tile) - 1]
        longest = max(axes, key=tile.__getitem__)
        tile[longest] = (tile[longest] + 1) // 2
    with _unpacked(a) as a, _unpacked(b) as b:
        for corner in itertools.product(
            *(range(0, n, k) for n, k in zip(shape, tile, strict=True))
        ):
            box = tuple(
                slice(c, min(c + k, n)) for c, k, n in zip(corner, tile, shape, strict=True)
            )
            positions = np.ravel_multi_index(np.ogrid[box], shape).ravel()
            yield _box(a, box), _box(b, box), positions


def _box(dump: Dump, box: tuple[slice, ...]) -> Array:
    if dump.values is not None:
        return _as_own(dump.values[box].ravel(), dump)
    # Mapped afresh each time, so that the pages that were read do not stay in this process.
    bits = f"u{dump.dtype.itemsize}"
    order: Literal["C", "F"] = "F" if dump.is_fortran else "C"
    if dump.is_packed:
        places = np.ravel_multi_index(np.ogrid[box], dump.shape, order=order).ravel()
        pairs = np.memmap(dump.path, bits, "r", dump.offset)[places // 2]
        return _decoded(unpack_nibbles(pairs)[2 * np.arange(places.size) + places % 2], dump)
    mapped = np.memmap(dump.path, bits, "r", dump.offset, dump.shape, order)
    return _decoded(np.array(mapped[box], order="C").ravel(), dump)


@contextlib.contextmanager
def _unpacked(dump: Dump) -> Iterator[Dump]:
    """The array in a plain file, which can be read in any order."""
    if dump.member is None:
        yield dump
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "array"
        with damage_named(dump.label), dump.open() as packed, path.open("wb") as plain:
            shutil.copyfileobj(packed, plain)
        yield dataclasses.replace(dump, path=path, offset=0, member=None)
