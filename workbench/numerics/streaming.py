"""Comparing two arrays on disk, a chunk at a time."""

import contextlib
import dataclasses
import itertools
import math
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from workbench.dtypes import Array
from workbench.numerics.closeness import CHUNK, Chunk, Comparer
from workbench.numerics.comparison_report import Comparison
from workbench.numerics.dumps import (
    Dump,
    DumpError,
    Hints,
    damage_named,
    find_arrays,
    listing,
    resolved,
)

TILE = 1 << 18


def compare_files(
    paths: tuple[Path, Path],
    hints: tuple[Hints, Hints],
    key: str | None,
    rtol: float | None,
    atol: float | None,
) -> dict[str | None, Comparison]:
    """A comparison for each name. Every header is checked before any data is read."""
    found = [find_arrays(path, hint, key) for path, hint in zip(paths, hints, strict=True)]
    if key is not None and all(None in arrays for arrays in found):
        raise DumpError("--key needs an .npz or .safetensors file")
    pairs = {name: _aligned(*pair, hints[0]) for name, pair in _paired(paths, *found).items()}
    _check_hints(hints, list(pairs.values()))
    return {
        name: Comparer(a.shape, (a.dtype, b.dtype), rtol, atol, "compare").run(_chunks(a, b))
        for name, (a, b) in pairs.items()
    }


def _paired(
    paths: tuple[Path, Path], ours: dict[str | None, Dump], theirs: dict[str | None, Dump]
) -> dict[str | None, tuple[Dump, Dump]]:
    names = {*ours, *theirs}
    if len(ours) == len(theirs) == 1 and (len(names) == 1 or names & {None, "arr_0"}):
        name = None if None in names else min(map(str, names))
        return {name: (*ours.values(), *theirs.values())}  # type: ignore[dict-item]
    if None in names:
        path = paths[0] if None in theirs else paths[1]
        raise DumpError(
            f"{path}: holds several arrays ({listing(names - {None})}); choose with --key"
        )
    for path, arrays in zip(paths, (ours, theirs), strict=True):
        if missing := names - arrays.keys():
            raise DumpError(
                f"{path}: lacks {listing(missing)}, which the other file has; see --key"
            )
    return {name: (ours[name], theirs[name]) for name in ours}


def _aligned(a: Dump, b: Dump, hints: Hints) -> tuple[Dump, Dump]:
    """A raw file with no --shape takes the other's."""
    if hints.shape is None and a.size == b.size:
        a = dataclasses.replace(a, shape=b.shape) if a.is_raw else a
        b = dataclasses.replace(b, shape=a.shape) if b.is_raw else b
    if a.shape != b.shape:
        raise DumpError(f"the shapes differ: {a.label} is {a.shape}, and {b.label} is {b.shape}")
    return a, b


def _check_hints(hints: tuple[Hints, Hints], pairs: list[tuple[Dump, Dump]]) -> None:
    """An option that applies to nothing, and contradicts the files, is a mistake."""
    is_shared = hints[0].dtype == hints[1].dtype
    for side, hint in enumerate(hints):
        dumps = [dump for pair in pairs for dump in (pair if is_shared else [pair[side]])]
        if hint.dtype is not None and all(dump.dtype != hint.dtype for dump in dumps):
            raise DumpError(
                f"{dumps[0].label}: holds {dumps[0].dtype}, not the {hint.dtype} of --dtype"
            )
        for dump in dumps:
            if hint.shape is not None and resolved(hint.shape, dump.size) != dump.shape:
                raise DumpError(
                    f"{dump.label}: has shape {dump.shape}, not the {hint.shape} of --shape"
                )


def _decoded(bits: Array, dump: Dump) -> Array:
    is_swapped = dump.is_big_endian != (sys.byteorder == "big")
    bits = bits.byteswap() if is_swapped else bits
    return bits != 0 if dump.dtype == np.bool_ else bits.view(dump.dtype)


def _read(stream: IO[bytes], dump: Dump, count: int) -> Array:
    with damage_named(dump.label):
        data = stream.read(count * dump.dtype.itemsize)
    if len(data) < count * dump.dtype.itemsize:
        raise DumpError(f"{dump.label}: truncated while it was being read")
    return _decoded(np.frombuffer(data, f"u{dump.dtype.itemsize}"), dump)


def load(dump: Dump) -> Array:
    """The whole array."""
    with dump.open() as stream:
        return _read(stream, dump, dump.size).reshape(
            dump.shape, order="F" if dump.is_fortran else "C"
        )


def _chunks(a: Dump, b: Dump) -> Iterator[Chunk]:
    is_flat = sum(n > 1 for n in a.shape) <= 1 or a.size == 0
    if a.is_fortran != b.is_fortran and not is_flat:
        yield from _tiles(a, b)
        return
    with a.open() as ours, b.open() as theirs:
        for start in range(0, a.size, CHUNK):
            count = min(CHUNK, a.size - start)
            positions = np.arange(start, start + count)
            if a.is_fortran and not is_flat:
                positions = np.ravel_multi_index(np.unravel_index(positions, a.shape, "F"), a.shape)
            yield _read(ours, a, count), _read(theirs, b, count), positions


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
    # Mapped afresh each time, so that the pages that were read do not stay in this process.
    bits = f"u{dump.dtype.itemsize}"
    mapped = np.memmap(
        dump.path, bits, "r", dump.offset, dump.shape, "F" if dump.is_fortran else "C"
    )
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
