"""Dtypes by name, so that bfloat16 need not be loaded until it is used.

It comes from ml_dtypes, whose release 0.7 takes longer to import than all of this package.
"""

import functools
from collections.abc import Collection, Iterator
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]


@functools.cache
def named(name: str) -> DType:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401  # which teaches NumPy the name

    return np.dtype(name)


class _LoadingName(str):
    """Keeps `array.astype("bfloat16")` working before anything else has loaded ml_dtypes.

    NumPy looks names up in a dict. This key matches nothing, but being compared with the name
    loads the real entry, which the same lookup then finds.
    """

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) and str(other) == "bfloat16":
            import ml_dtypes  # noqa: F401
        return False


if "bfloat16" not in np.sctypeDict:
    np.sctypeDict[_LoadingName("bfloat16")] = np.void

# Quicker than `dtype.name`, and unlike it tells a dtype from the same with swapped bytes.
name_of = functools.cache(str)


class Family(Collection[DType]):
    """Some dtypes. They are held by name, so that `dtype in family` does not load bfloat16."""

    def __init__(self, *names: str) -> None:
        self.names = names

    def __contains__(self, dtype: Any) -> bool:
        return name_of(dtype) in self.names

    def __iter__(self) -> Iterator[DType]:
        return map(named, self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return repr(self.names)
