"""Finding the arrays in .npy, .npz, .safetensors and raw files. Only headers are read here.

Nothing is ever unpickled, and a dtype is never guessed.
"""

import ast
import contextlib
import json
import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from workbench.dtypes import DType
from workbench.numerics import formats

RAW_SUFFIXES = (".bin", ".raw", ".dat")
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt")
_NPY_MAGIC = b"\x93NUMPY"
_OLD_TORCH_MAGIC = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"  # a pickle, though often named .bin
_LONGEST_HEADER = 100_000_000  # the limit of the safetensors format

_SAFETENSORS = {
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{"BF16": "bfloat16", "F8_E4M3": "float8_e4m3", "F8_E5M2": "float8_e5m2", "BOOL": "bool"},
}


class DumpError(ValueError):
    """A file cannot be read as asked. The message is one line."""


@dataclass(frozen=True)
class Hints:
    """What the user has said of a file, for where the file itself does not say."""

    dtype: DType | None = None
    shape: tuple[int, ...] | None = None
    is_big_endian: bool = False
    is_fortran: bool = False


@dataclass(frozen=True)
class Dump:
    """Where one array's bytes are, and how to read them."""

    path: Path
    label: str  # for messages
    dtype: DType  # in native byte order
    shape: tuple[int, ...]
    offset: int = 0
    is_big_endian: bool = False
    is_fortran: bool = False
    member: str | None = None  # the file inside an .npz
    is_raw: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A stream at the first element."""
        with contextlib.ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(self.member))
            stream.seek(self.offset)
            yield stream


def parse_dtype(text: str) -> tuple[DType, bool]:
    """The native dtype, and whether the text asks for big-endian, as ">f4" does."""
    name = text.strip().lstrip("<>=|")
    with contextlib.suppress(ValueError):
        return formats.get(name).dtype, text.strip().startswith(">")
    # "float" and "int" are 32 bits in C and 64 in NumPy, so the width must be spelled out.
    if name.lower() in ("bool", "half", "double") or name[-1:].isdigit():
        with contextlib.suppress(TypeError, ValueError, SyntaxError):
            dtype = np.dtype(name.lower().removeprefix("torch."))
            if dtype.kind in "biu" or formats.of(dtype):
                return dtype, text.strip().startswith(">")
    raise DumpError(f"unknown dtype {text!r}; use {', '.join(formats.FORMATS)}, int32 or the like")


def find_arrays(path: Path, hints: Hints, key: str | None = None) -> dict[str | None, Dump]:
    """The file's arrays by name, or just the one named `key`. A lone array has the name None."""
    with path.open("rb") as stream:
        start, size = stream.read(40), path.stat().st_size
        suffix = path.suffix.lower()
        stream.seek(0)
        if size == 0:
            raise DumpError(f"{path}: the file is empty")
        if start.startswith(b"version https://git-lfs"):
            raise DumpError(f"{path}: this is a Git LFS pointer, not the data; run git lfs pull")
        if start.startswith(_NPY_MAGIC):
            return {None: _npy(stream, size, path, str(path), hints)}
        if start.startswith(b"PK") and (suffix == ".npz" or zipfile.is_zipfile(stream)):
            return _npz(path, hints, key)
        if suffix == ".safetensors":
            return _safetensors(stream, size, path, key)
    if suffix in RAW_SUFFIXES and not start.startswith(_OLD_TORCH_MAGIC):
        return {None: _raw(path, size, hints)}
    if suffix in _PICKLE_SUFFIXES or start[:2] in (
        b"\x80\x02",
        b"\x80\x03",
        b"\x80\x04",
        b"\x80\x05",
    ):
        raise _pickle_error(path)
    if suffix in (".npy", ".npz"):
        raise DumpError(f"{path}: truncated, or not a {suffix} file: it does not start like one")
    raise DumpError(f"{path}: unknown kind of file; use .npy, .npz, .safetensors or raw .bin")


def _pickle_error(label: object) -> DumpError:
    return DumpError(f"{label}: holds pickled objects, which are never loaded; save plain arrays")


def _chosen(names: list[str], key: str | None, path: Path) -> list[str]:
    if not names:
        raise DumpError(f"{path}: holds no arrays")
    if key is not None and key not in names:
        raise DumpError(f"{path}: has no array {key!r}; it has {listing(names)}")
    return names if key is None else [key]


def listing(names: Any) -> str:
    shown = sorted(map(str, names))
    return ", ".join(shown[:6]) + (f" and {len(shown) - 6} more" if len(shown) > 6 else "")


def _check_size(dump: Dump, found: int) -> Dump:
    needed = dump.size * dump.dtype.itemsize
    if found != needed:
        cause = "truncated" if found < needed else "too long"
        raise DumpError(
            f"{dump.label}: {cause}: shape {dump.shape} of {dump.dtype.name} needs "
            f"{needed:,} bytes, but there are {found:,}"
        )
    return dump


def _shape(sizes: Any) -> tuple[int, ...]:
    if not isinstance(sizes, tuple | list) or not all(type(n) is int and n >= 0 for n in sizes):
        raise ValueError("not a shape")
    return tuple(sizes)


def _npy(
    stream: IO[bytes], size: int, path: Path, label: str, hints: Hints, member: str | None = None
) -> Dump:
    version = stream.read(8)[6:7]
    width = 2 if version == b"\x01" else 4
    length = int.from_bytes(stream.read(width), "little")
    offset = 8 + width + length
    if offset > size:
        raise DumpError(f"{label}: truncated inside its header")
    try:
        header = ast.literal_eval(stream.read(min(length, 10_000)).decode("latin1"))
        descr, is_fortran, shape = header["descr"], header["fortran_order"], _shape(header["shape"])
    except (ValueError, SyntaxError, TypeError, KeyError, RecursionError, MemoryError):
        raise DumpError(f"{label}: its .npy header is damaged") from None
    dtype = _npy_dtype(descr, label, hints)
    is_big = descr[0] == ">" or (descr[1] == "V" and hints.is_big_endian)
    dump = Dump(path, label, dtype, shape, offset, is_big, bool(is_fortran), member)
    return _check_size(dump, size - offset)


def _npy_dtype(descr: Any, label: str, hints: Hints) -> DType:
    code = descr[1:] if isinstance(descr, str) else ""
    if code.startswith("O"):
        raise _pickle_error(label)
    # np.save writes bfloat16 and float8 as bare bytes; so people also save their bits as integers.
    if code in ("V1", "V2", "f1"):
        if hints.dtype is None or hints.dtype.itemsize != int(code[1]):
            example = "bfloat16" if code == "V2" else "float8_e4m3 or float8_e5m2"
            raise DumpError(
                f"{label}: np.save kept only that its items have {code[1]} byte(s); "
                f"say what they are with --dtype, such as {example}"
            )
        return hints.dtype
    if code not in "b1 f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8".split():
        raise DumpError(f"{label}: its dtype {descr!r} is not one of real numbers")
    dtype = np.dtype(code)
    if hints.dtype is not None and formats.of(hints.dtype) and dtype.kind in "iu":
        return hints.dtype if dtype.itemsize == hints.dtype.itemsize <= 2 else dtype
    return dtype


def _npz(path: Path, hints: Hints, key: str | None) -> dict[str | None, Dump]:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise DumpError(f"{path}: truncated or damaged: its zip directory is missing") from None
    with archive:
        if any(name.endswith(".pkl") for name in archive.namelist()):
            raise _pickle_error(path)
        members = {
            info.filename[:-4]: info
            for info in archive.infolist()
            if info.filename.lower().endswith(".npy") and not info.filename.startswith("__MACOSX/")
        }
        found: dict[str | None, Dump] = {}
        for name in _chosen(list(members), key, path):
            info, label = members[name], f"{path}[{name}]"
            with damage_named(label), archive.open(info) as stream:
                found[name] = _npy(stream, info.file_size, path, label, hints, info.filename)
        return found


@contextlib.contextmanager
def damage_named(label: str) -> Iterator[None]:
    """zipfile and its decompressors each raise exceptions of their own."""
    try:
        yield
    except (DumpError, MemoryError):
        raise
    except Exception as error:
        raise DumpError(f"{label}: cannot be read: {error}") from None


def _safetensors(
    stream: IO[bytes], size: int, path: Path, key: str | None
) -> dict[str | None, Dump]:
    length = int.from_bytes(stream.read(8), "little")
    if length > min(size - 8, _LONGEST_HEADER):
        raise DumpError(
            f"{path}: truncated, or not safetensors: its header is longer than the file"
        )
    try:
        entries: dict[str, tuple[Any, ...]] = {
            name: (str(entry["dtype"]), _shape(entry["shape"]), *_shape(entry["data_offsets"]))
            for name, entry in json.loads(stream.read(length)).items()
            if name != "__metadata__"
        }
        end = max((stop for _, _, _, stop in entries.values()), default=0)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise DumpError(f"{path}: its safetensors header is damaged") from None
    if 8 + length + end > size:
        raise DumpError(
            f"{path}: truncated: it should have {8 + length + end:,} bytes, not {size:,}"
        )
    found: dict[str | None, Dump] = {}
    for name in _chosen(list(entries), key, path):
        code, shape, start, stop = entries[name]
        if code not in _SAFETENSORS:
            raise DumpError(f"{path}[{name}]: its dtype {code} is not supported")
        dtype, _ = parse_dtype(_SAFETENSORS[code])
        dump = Dump(path, f"{path}[{name}]", dtype, shape, 8 + length + start)
        found[name] = _check_size(dump, stop - start)
    return found


def _raw(path: Path, size: int, hints: Hints) -> Dump:
    if hints.dtype is None:
        raise DumpError(f"{path}: a raw file does not say what it holds; give --dtype")
    count, rest = divmod(size, hints.dtype.itemsize)
    if rest:
        raise DumpError(f"{path}: truncated, or not {hints.dtype.name}: it has {size:,} bytes")
    shape = (count,) if hints.shape is None else resolved(hints.shape, count)
    dump = Dump(
        path, str(path), hints.dtype, shape, 0, hints.is_big_endian, hints.is_fortran, is_raw=True
    )
    return _check_size(dump, size)


def resolved(shape: tuple[int, ...], count: int) -> tuple[int, ...]:
    """With its -1, if it has one, made the size that holds all the elements."""
    known = max(abs(math.prod(shape)), 1)
    return tuple(-(-count // known) if n == -1 else n for n in shape)
