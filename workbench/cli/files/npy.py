"""Reading the headers of .npy and .npz files, with NumPy's own readers."""

import hashlib
import io
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from workbench.cli.files.dumps import (
    PICKLED,
    Dump,
    DumpError,
    Hints,
    Members,
    Odd,
    checked_size,
    damage_named,
    named_once,
)
from workbench.ir import formats
from workbench.ir.dtypes import DType

_LONGEST_HEADER = 1 << 14  # NumPy refuses more than 10,000 characters
_E5M2 = b"'descr': '<f1'"  # np.save writes this for float8_e5m2, but NumPy cannot read it back
# Version 3 only changes the encoding, for the names of a record's fields.
_HEADER_READERS = {
    1: npy_format.read_array_header_1_0,
    2: npy_format.read_array_header_2_0,
    3: npy_format.read_array_header_2_0,
}


class _NotRealNumbers(DumpError):
    """The header is sound, but its dtype is not one to compare."""

    def __init__(self, label: str, reason: str, is_note: bool = False) -> None:
        super().__init__(f"{label}: {reason}")
        self.is_note = is_note


def read(path: Path, hints: Hints) -> Dump:
    with path.open("rb") as stream:
        return _array(stream, path.stat().st_size, path, str(path), hints)


def read_archive(archive: zipfile.ZipFile, path: Path, hints: Hints) -> Members:
    files = [
        (info.filename[:-4] if _is_npy(info) else info.filename, info)
        for info in archive.infolist()
        if not info.is_dir() and not info.filename.startswith("__MACOSX/")
    ]
    return {
        name: _member(archive, info, path, f"{path}[{name}]", hints)
        for name, info in named_once(files, path).items()
    }


def _is_npy(info: zipfile.ZipInfo) -> bool:
    return info.filename.lower().endswith(".npy")


def _member(
    archive: zipfile.ZipFile, info: zipfile.ZipInfo, path: Path, label: str, hints: Hints
) -> Dump | Odd:
    try:
        with damage_named(label), archive.open(info) as stream:
            if not _is_npy(info):
                return Odd(label, "is not an .npy file", _digest(stream), is_note=True)
            try:
                return _array(stream, info.file_size, path, label, hints, info.filename)
            except _NotRealNumbers as error:
                return Odd(label, error.reason(label), _digest(stream), error.is_note)
    except DumpError as error:
        return Odd(label, error.reason(label))


def _digest(stream: Any) -> str:
    stream.seek(0)
    return hashlib.file_digest(stream, "sha256").hexdigest()


def _array(
    stream: IO[bytes], size: int, path: Path, label: str, hints: Hints, member: str | None = None
) -> Dump:
    start = stream.read(_LONGEST_HEADER)
    is_e5m2 = _E5M2 in start[:32]
    header = io.BytesIO(start.replace(_E5M2, b"'descr': '|V1'", 1) if is_e5m2 else start)
    try:
        # NumPy warns that a header from Python 2 is slow to parse.
        with warnings.catch_warnings(action="ignore"):
            major, _ = npy_format.read_magic(header)
            shape, is_fortran, stored = _HEADER_READERS[major](header)
    except Exception:  # NumPy lets through whatever Python's parser raises
        raise DumpError(f"{label}: its .npy header is truncated or damaged") from None
    is_bare = stored.kind == "V" and stored.names is None and stored.itemsize <= 2
    dtype = _hinted(stored, label, hints) if is_bare else _real(stored, label)
    dtype = formats.float8_e5m2.dtype if is_e5m2 else dtype
    is_big = hints.is_big_endian if is_bare else stored.str[0] == ">"
    dump = Dump(
        path,
        label,
        dtype,
        shape,
        header.tell(),
        is_big,
        is_fortran,
        member,
        kind="npy",
        is_hinted=is_bare,
    )
    return checked_size(dump, size - dump.offset)


def _hinted(stored: DType, label: str, hints: Hints) -> DType:
    """np.save writes bfloat16, float8 and narrower floats as bare bytes."""
    is_as_wide = hints.dtype is not None and hints.dtype.itemsize == stored.itemsize
    if hints.dtype is not None and is_as_wide and not hints.is_packed:
        return hints.dtype
    example = "bfloat16" if stored.itemsize == 2 else "float8_e4m3 or float8_e5m2"
    raise _NotRealNumbers(
        label,
        f"np.save kept only that its items have {stored.itemsize} byte(s); "
        f"say what they are with --dtype, such as {example}",
    )


def _real(stored: DType, label: str) -> DType:
    if stored.hasobject:
        raise _NotRealNumbers(label, PICKLED)
    if stored.kind not in "biu" and not formats.of(stored):
        reason = f"its dtype {stored} is not one of real numbers up to 64 bits"
        raise _NotRealNumbers(label, reason, is_note=stored.kind in "SUM")
    return np.dtype(stored.name)
