"""A bounded cache whose values are made by the caller."""

import contextlib
from collections import OrderedDict
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Lru(Generic[T]):
    """Past the limit, the least recently used goes. Threads may share it without a lock."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._entries: OrderedDict[Any, T] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: Any) -> T | None:
        try:
            self._entries.move_to_end(key)
            return self._entries[key]
        except KeyError:
            return None

    def put(self, key: Any, value: T) -> T:
        self._entries[key] = value
        with contextlib.suppress(KeyError):  # another thread was quicker
            while len(self._entries) > self.limit:
                self._entries.popitem(last=False)
        return value
