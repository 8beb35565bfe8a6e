"""Telling several outputs from one array, and pairing the outputs of two sides."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from workbench.numerics.frameworks import to_numpy

SEQUENCES = (tuple, list, deque)
_PYTHON_NUMBERS = {bool, int, float}
_LARGE_INTEGER = 10**6  # below this, float64's default tolerance tells any two integers apart


class ShapeMismatch(AssertionError, ValueError):
    """A failed assertion to a test, and a bad argument to anything else."""


def is_several(x: Any) -> bool:
    """Whether x holds outputs to take one by one, because one array of them would lose something.

    NumPy gives a list a single dtype, which would judge float32 or an index by a neighbour's
    tolerance. So a list is one array only if it is a block of numbers of one type.
    """
    if not isinstance(x, SEQUENCES):
        return isinstance(x, Mapping)
    types = set(map(type, _leaves(x)))
    is_numpy = len(types) == 1 and all(issubclass(each, np.generic) for each in types)
    if not (is_numpy or types <= _PYTHON_NUMBERS):
        return True
    try:
        is_float = np.asarray(x).dtype.kind == "f"
    except ValueError:  # the rows have different lengths
        return True
    if not (is_float and int in types):
        return False
    return any(type(n) is int and abs(n) >= _LARGE_INTEGER for n in _leaves(x))


def _leaves(sequence: Any) -> Iterator[Any]:
    for item in sequence:
        if isinstance(item, SEQUENCES):
            yield from _leaves(item)
        else:
            yield item


def by_key(outputs: Any) -> dict[Any, Any]:
    """A dict's items by name, or a sequence's by position."""
    return dict(outputs.items() if isinstance(outputs, Mapping) else enumerate(outputs))


def paired(actual: Any, expected: Any, who: str, where: str) -> dict[Any, tuple[Any, Any]]:
    """Both sides' outputs by key. `where` is the way to them so far, such as "[0]['grads']"."""
    __tracebackhide__ = True
    ours, theirs = f"actual{where}", f"expected{where}"
    if isinstance(actual, Mapping) != isinstance(expected, Mapping):
        kinds = type(actual).__name__, type(expected).__name__
        raise ShapeMismatch(f"{who}: {ours} is of type {kinds[0]}, but {theirs} of type {kinds[1]}")
    a, e = _outputs(actual, f"{who}: {ours}"), _outputs(expected, f"{who}: {theirs}")
    if a.keys() == e.keys():
        return {key: (a[key], e[key]) for key in a}
    if not isinstance(actual, Mapping):
        raise ShapeMismatch(f"{who}: {ours} has {len(a)} outputs, but {theirs} has {len(e)}")
    lacks = [
        f"{name} lacks {', '.join(repr(key) for key in other if key not in own)}"
        for name, own, other in ((ours, a, e), (theirs, e, a))
        if other.keys() - own.keys()
    ]
    raise ShapeMismatch(f"{who}: {', and '.join(lacks)}")


def _outputs(x: Any, who: str) -> dict[Any, Any]:
    """Opposite a sequence, an array is a stack of outputs along its first axis."""
    if isinstance(x, (Mapping, *SEQUENCES)):
        return by_key(x)
    array = to_numpy(x, who)
    if array.ndim == 0:
        raise ShapeMismatch(f"{who} is one number, but the other side has several outputs")
    return by_key(array)
