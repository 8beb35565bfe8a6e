"""Finding what an answer has changed in the arguments that it was given."""

import dataclasses
import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import workbench as wb
from workbench.ir.dtypes import Array


class Change(NamedTuple):
    place: str  # such as "x[0, 3]"
    before: Any
    after: Any


def first_change(answer: Any, before: tuple[Any, ...], after: tuple[Any, ...]) -> Change | None:
    """Compare the arguments with the copies of them that the answer has worked on."""
    for position, (old, new) in enumerate(zip(before, after, strict=True)):
        for change in _changes(old, new, ""):
            return change._replace(place=parameter(answer, position) + change.place)
    return None


def _changes(old: Any, new: Any, place: str) -> Iterator[Change]:
    if old is new:
        return
    if type(old) is not type(new):
        yield Change(place, old, new)
    elif isinstance(old, np.ndarray | wb.Tensor):
        yield from _array_changes(np.asarray(old), np.asarray(new), place)
    elif isinstance(old, list | tuple):
        if len(old) != len(new):
            yield Change(f"{place}'s length", len(old), len(new))
        for k, items in enumerate(zip(old, new, strict=False)):
            yield from _changes(*items, f"{place}[{k}]")
    elif dataclasses.is_dataclass(old):
        for name in (field.name for field in dataclasses.fields(old)):
            yield from _changes(getattr(old, name), getattr(new, name), f"{place}.{name}")
    elif isinstance(old, int | float | str | np.generic) and repr(old) != repr(new):
        yield Change(place, old, new)


def _array_changes(old: Array, new: Array, place: str) -> Iterator[Change]:
    if old.shape != new.shape:
        yield Change(f"{place}.shape", old.shape, new.shape)
    elif old.tobytes() != new.tobytes():  # by their bytes, a NaN equals itself
        differs = np.frombuffer(old.tobytes(), np.uint8) != np.frombuffer(new.tobytes(), np.uint8)
        at = np.unravel_index(differs.argmax() // old.itemsize, old.shape)
        yield Change(f"{place}[{', '.join(map(str, at))}]", old[at], new[at])


def parameter(answer: Any, position: int) -> str:
    """What the learner calls this argument."""
    try:
        return inspect.getfullargspec(answer).args[position]
    except (TypeError, IndexError):
        return f"argument {position + 1}"
