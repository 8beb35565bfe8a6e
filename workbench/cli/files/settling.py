"""Settling what a file leaves open, its dtype or its shape, from the options and its partner."""

import itertools
import operator
from dataclasses import replace

import numpy as np

from workbench.cli.files.dumps import Dump, DumpError, Hints, Members, resolved
from workbench.ir import formats
from workbench.ir.dtypes import DType
from workbench.numerics.accuracy.ulp import overflow

Pair = tuple[Dump, Dump]


def with_bit_patterns(
    pairs: dict[str | None, Pair], files: list[Members], hints: tuple[Hints, Hints]
) -> dict[str | None, Pair]:
    """Read integers as the bits of the --dtype, where that is what the option must mean.

    People save bfloat16 as 16-bit integers, beside indices that really are integers. So integers
    are bits only in a file that holds nothing else of that dtype. Then those opposite floats are
    bits; those opposite integers are bits only if the option has found no other use.
    """
    wanted = [_bit_format(*each) for each in zip(files, hints, strict=True)]

    def as_bits(pair: Pair) -> Pair:
        a, b = map(_as_bits, pair, wanted, hints)
        return (a, b) if _may_be_float(a) and _may_be_float(b) else pair

    settled = {
        name: as_bits(pair) if any(map(_may_be_float, pair)) else pair
        for name, pair in pairs.items()
    }
    if any(dump.is_hinted and formats.of(dump.dtype) for pair in settled.values() for dump in pair):
        return settled
    return {name: as_bits(pair) for name, pair in settled.items()}


def _may_be_float(dump: Dump) -> bool:
    return formats.of(dump.dtype) is not None or dump.kind == "text"


def _bit_format(members: Members, hints: Hints) -> DType | None:
    if hints.dtype is None or hints.dtype.itemsize > 2 or not formats.of(hints.dtype):
        return None
    is_held = any(isinstance(m, Dump) and m.dtype == hints.dtype for m in members.values())
    return None if is_held else hints.dtype


def _as_bits(dump: Dump, dtype: DType | None, hints: Hints) -> Dump:
    if dtype is None or dump.kind != "npy" or dump.dtype.kind not in "iu":
        return dump
    if dump.dtype.itemsize != dtype.itemsize:
        return dump
    if hints.is_packed:
        dump = replace(dump, shape=_unpacked_shape(dump), is_packed=True)
    return replace(dump, dtype=dtype, is_hinted=True)


def _unpacked_shape(dump: Dump) -> tuple[int, ...]:
    if dump.is_fortran and sum(n > 1 for n in dump.shape) > 1:
        raise DumpError(f"{dump.label}: packed values must be saved in C order")
    *rows, length = dump.shape or (1,)
    return (*rows, 2 * length)


def with_own_format(dump: Dump, hints: Hints) -> Dump:
    """Integers of the right width hold the patterns of the user's format, if one was named."""
    is_patterns = hints.own_format is not None and dump.dtype == hints.dtype
    return replace(dump, own_format=hints.own_format) if is_patterns else dump


def with_text_dtypes(pair: Pair, hints: tuple[Hints, Hints]) -> Pair:
    """Text takes the --dtype, unless the option is there for the other file."""
    is_shared = hints[0].dtype == hints[1].dtype
    if is_shared and any(dump.is_hinted for dump in pair):
        return pair
    return _in_dtype(pair[0], hints[0].dtype), _in_dtype(pair[1], hints[1].dtype)


def _in_dtype(dump: Dump, dtype: DType | None) -> Dump:
    """Printed floats are rounded back to their dtype. Any larger change could hide a gap."""
    if dtype is None or dump.values is None or dump.kind != "text":
        return dump
    given, format_ = dump.values, formats.of(dtype)
    with np.errstate(all="ignore"):
        values = format_.round(given) if format_ else given.astype(dtype)
        if not format_ or (given.dtype.kind != "f" and dtype.itemsize <= 2):
            is_lost = values != given
        elif format_.has_nan:
            is_lost = np.isfinite(given) != np.isfinite(values)
        else:
            is_lost = ~(np.abs(given) < overflow(format_))
    if is_lost.any():
        raise DumpError(f"{dump.label}: has {given[is_lost][0]}, which {dtype} cannot hold")
    values = format_.cast(values) if format_ else values
    return replace(dump, dtype=dtype, values=values, is_hinted=True)


def with_shapes(pair: Pair, hints: tuple[Hints, Hints]) -> Pair:
    """Raw values and text take the --shape, or else the other file's."""
    a, b = _in_column_order(pair[0], pair[1].columns), pair[1]
    a = _reshaped(a, hints[0], b.shape)
    b = _reshaped(b, hints[1], a.shape)
    if a.shape == b.shape:
        return a, b
    message = f"the shapes differ: {a.label} is {a.shape}, and {b.label} is {b.shape}"
    if "text" in (a.kind, b.kind):
        message += "; a header of numbers counts as data unless it starts with #"
    raise DumpError(message)


def _in_column_order(dump: Dump, names: tuple[str, ...]) -> Dump:
    """Two tables whose headers have the same names are paired by name."""
    if dump.values is None or not names or sorted(dump.columns) != sorted(set(names)):
        return dump
    order = [dump.columns.index(name) for name in names]
    return (
        replace(dump, values=dump.values[..., order]) if 1 < len(order) == dump.shape[-1] else dump
    )


def _reshaped(dump: Dump, hints: Hints, other: tuple[int, ...]) -> Dump:
    shape = other if hints.shape is None else resolved(hints.shape, dump.size)
    if dump.kind not in ("raw", "text") or np.prod(shape) != dump.size:
        return dump
    if dump.values is None:
        return replace(dump, shape=shape)
    is_flat = len(dump.shape) == 1
    # A table's rows may stand for several leading axes, but (2, 3) is not (3, 2).
    if is_flat or hints.shape or dump.shape[0] in itertools.accumulate(shape[:-1], operator.mul):
        values = dump.values.reshape(shape, order="F" if is_flat and hints.is_fortran else "C")
        return replace(dump, shape=shape, values=values)
    return dump


def check_hints(pairs: list[Pair], hints: tuple[Hints, Hints]) -> None:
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


def alone(dump: Dump, hints: Hints) -> Dump:
    """An array that has no partner, whose integers can only be bits if they are as wide."""
    return with_own_format(_as_bits(dump, _bit_format({None: dump}, hints), hints), hints)
