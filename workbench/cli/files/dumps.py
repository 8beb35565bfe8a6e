"""What every reader gives: where an array's values are, and how to read them."""

import contextlib
import math
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from workbench.cli.importing import imported_format
from workbench.ir import formats
from workbench.ir.dtypes import Array, DType
from workbench.ir.formats import Format


class DumpError(ValueError):
    """A file cannot be read as asked. The message is one line."""

    def reason(self, label: str) -> str:
        """The message without the label that it starts with."""
        return str(self).removeprefix(f"{label}: ")


@dataclass(frozen=True)
class Hints:
    """What the user has said of a file, for where the file itself does not say."""

    dtype: DType | None = None
    shape: tuple[int, ...] | None = None
    is_big_endian: bool = False
    is_fortran: bool = False
    is_packed: bool = False  # two float4 values to a byte
    own_format: Format | None = None  # then `dtype` is the integer that holds its patterns


@dataclass(frozen=True, eq=False)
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
    values: Array | None = None  # if they are parsed or mapped already, and need no stream
    kind: str = "typed"  # or "npy", "raw" or "text", of which the options may say more
    columns: tuple[str, ...] = ()  # the names in a text file's header
    is_hinted: bool = False  # the dtype is the user's word, not the file's
    is_packed: bool = False  # two float4 values to a byte
    own_format: Format | None = None  # the integers are patterns of a user's format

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


@dataclass(frozen=True)
class Odd:
    """A member of a file that cannot be read as real numbers. The others still can."""

    label: str
    reason: str
    fingerprint: str | None = None  # the same for two members only if they hold the same
    is_note: bool = False  # text or the like, which needs no partner in the other file

    def __str__(self) -> str:
        return f"{self.label}: {self.reason}"


# What a file holds, by name. A lone array has the name None.
Members = dict[str | None, Dump | Odd]

PICKLED = "holds pickled objects, which are never loaded; save plain arrays"


PACKED_FLOAT4 = "float4_e2m1fn_x2"  # torch's name


def hints_for(text: str) -> Hints:
    """What a --dtype says: a dtype, packed float4, or MODULE:NAME for a user's format."""
    if text.strip().lower().removeprefix("torch.") == PACKED_FLOAT4:
        return Hints(formats.float4_e2m1.dtype, is_packed=True)
    if ":" in text:
        own = imported_format(text)
        return Hints(own.encode(0).dtype, own_format=own)
    dtype, is_big_endian = parse_dtype(text)
    return Hints(dtype, is_big_endian=is_big_endian)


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


def listing(names: Collection[Any]) -> str:
    shown = sorted(map(str, names))
    return ", ".join(shown[:6]) + (f" and {len(shown) - 6} more" if len(shown) > 6 else "")


def checked_size(dump: Dump, found: int) -> Dump:
    needed = -(-dump.size // 2) if dump.is_packed else dump.size * dump.dtype.itemsize
    if found != needed:
        cause = "truncated" if found < needed else "too long"
        raise DumpError(
            f"{dump.label}: {cause}: shape {dump.shape} of {dump.dtype.name} needs "
            f"{needed:,} bytes, but there are {found:,}"
        )
    return dump


def named_once(members: list[tuple[str, Any]], path: Path) -> dict[Any, Any]:
    """A dict of the members. One name for two would hide the first from the comparison."""
    found = {}
    for name, member in members:
        if name in found:
            raise DumpError(f"{path}: has two members named {name!r}")
        found[name] = member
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


def resolved(shape: tuple[int, ...], count: int) -> tuple[int, ...]:
    """With its -1, if it has one, made the size that holds all the elements."""
    known = max(abs(math.prod(shape)), 1)
    return tuple(-(-count // known) if n == -1 else n for n in shape)
