"""A progress bar for work that is long enough to need one."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

_UPDATE: ContextVar[Callable[[int], Any]] = ContextVar("update", default=lambda count: None)


@contextlib.contextmanager
def show(label: str, is_shown: bool, **options: Any) -> Iterator[None]:
    """While it is open, `advance` moves the bar. The options are tqdm's."""
    if not is_shown:
        yield
        return
    from tqdm.auto import tqdm

    with tqdm(desc=label, unit_scale=True, leave=False, **options) as bar:
        token = _UPDATE.set(bar.update)
        try:
            yield
        finally:
            _UPDATE.reset(token)


def advance(count: int) -> None:
    _UPDATE.get()(count)
