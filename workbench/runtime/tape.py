"""The tape: the operator calls that a function makes, kept for a gradient or an exact replay.

A value must not slip off it unnoticed. So a tape follows its tensors into other threads, and keeps
a copy of any array that could be written to before the tape is read.
"""

import contextlib
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from workbench.catalog.moving import shaping
from workbench.ir.dtypes import FLOATS
from workbench.runtime import paths
from workbench.runtime.recording import Handle, Recording

T = TypeVar("T")

OPEN: list["Tape"] = []  # those of all threads
_COPY = shaping.copy.bind()


class Event(NamedTuple):
    """One call of an operator. The inputs are Tensors and Python scalars."""

    call: Any  # a Call; or for a gradient, a public function that `repeats.py` has run as a whole
    inputs: Sequence[Any]
    output: Any
    values: list[Any]  # the inputs as they were at the time
    path: str = ""  # of the Module or Cell that made the call


class Tape:
    """Notes each call that depends on the `sources`. It keeps all their tensors alive."""

    def __init__(
        self, sources: Iterable[Handle], unwritten: Iterable[Handle] | None = None
    ) -> None:
        """Nothing will write to the `unwritten`, by default the sources, so they need no copy."""
        self.events: list[Event] = []
        self.followed = set(sources)
        self.thread = threading.get_ident()
        self.gave_floats = False  # to Python or NumPy, where nothing is noted
        self._unwritten = set(self.followed if unwritten is None else unwritten)
        self._uses: dict[Handle, list[tuple[list[Any], int]]] = {}

    def run(self, function: Callable[..., T], /, *args: Any) -> T:
        OPEN.append(self)
        try:
            return function(*args)
        finally:
            OPEN.remove(self)
            self._uses.clear()

    def wants(self, inputs: Sequence[Any], output: Any) -> bool:
        """An exact replay also takes the work on constants that its own thread does."""
        return self.thread == threading.get_ident() or self.follows_any(inputs)

    def follows_any(self, inputs: Iterable[Any]) -> bool:
        return not self.followed.isdisjoint([x for x in inputs if isinstance(x, Handle)])

    def note(self, call: Any, inputs: Sequence[Any], output: Any) -> None:
        if not self.wants(inputs, output):
            return
        values = list(inputs)
        self.events.append(Event(call, inputs, output, values, paths.this_thread.path))
        self.followed.add(output)
        for k, x in enumerate(inputs):
            if isinstance(x, Handle):
                self._uses.setdefault(x, []).append((values, k))
                if x._shared and x not in self._unwritten:
                    self.keep_values_of(x)

    def keep_values_of(self, x: Handle) -> None:
        """Someone can write to this tensor from now on, so give its earlier uses a copy."""
        self._unwritten.discard(x)
        if uses := self._uses.pop(x, None):
            copy = x._snapshot()
            for values, k in uses:
                values[k] = copy
            for other in following(x):  # a tape that is around this one goes on following
                other.events.append(Event(_COPY, [x], copy, [x]))
                other.followed.add(copy)


class GradientTape(Tape):
    def __init__(self, sources: Iterable[Handle], unwritten: Iterable[Handle]) -> None:
        super().__init__(sources, unwritten)
        self.calls: dict[int, int] = {}  # from where a public function's events end to their start
        self.unstored: set[Handle] = set()

    def note_call(self, first: int, results: Iterable[Any], recording: Recording) -> None:
        """The events from `first` on are one function of the catalogue, which is yet to run.

        Nobody but the tape holds the views on its way, so they need not be copied to memory.
        """
        kept = {id(y) for y in results}
        outputs = (x.output for x in self.events[first:] if not x.call.op.kind.has_kernel)
        views = {y for y in outputs if y._data is None and y._recording is recording}
        if views := {y for y in views if id(y) not in kept}:
            recording.forget(views)
            self.unstored |= views
            self.calls[len(self.events)] = first

    def wants(self, inputs: Sequence[Any], output: Any) -> bool:
        return self.follows_any(inputs) and output.dtype in FLOATS


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """For work on the side, of which this thread's tapes should take no note."""
    here = [tape for tape in tuple(OPEN) if tape.thread == threading.get_ident()]
    for tape in here:
        tape.thread = 0
    try:
        yield
    finally:
        for tape in here:
            tape.thread = threading.get_ident()


def only_gradient() -> GradientTape | None:
    """The one tape that is open, if it is this thread's and for a gradient."""
    tapes = tuple(OPEN)
    if len(tapes) == 1 and type(only := tapes[0]) is GradientTape:
        return only if only.thread == threading.get_ident() else None
    return None


def following(x: Handle) -> list[Tape]:
    return [tape for tape in tuple(OPEN) if x in tape.followed]


def note_reading(x: Any, by: str | None = None) -> None:
    """Values are leaving for Python or NumPy. `by` names a way that is easily taken unawares."""
    for tape in following(x) if OPEN and x.dtype in FLOATS else ():
        tape.gave_floats = True
        if by and isinstance(tape, GradientTape):
            warnings.warn(
                f"{by} takes values out of a function that is being differentiated, so the "
                "gradient treats them as constants. Compute with wb.ops to keep the gradient, "
                "or call asnumpy() or item() to say that a constant is meant.",
                stacklevel=3,
            )
