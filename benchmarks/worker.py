"""One library in a process of its own. It answers the driver's requests, one JSON line each."""

import functools
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks.cases import CHECKED, Case, make_input
from benchmarks.libraries import LIBRARIES

ROUND_SECONDS = 0.03


def median_seconds(run: Callable[[], Any], batch: int = 1, seconds: float = ROUND_SECONDS) -> float:
    """Of the calls that fit into one round. Each result is freed before the next call."""
    times: list[float] = []
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 3 * seconds):
        start = time.perf_counter()
        for _ in range(batch):
            run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) / batch


class Worker:
    def __init__(self, name: str) -> None:
        self.library = LIBRARIES[name]()
        self.array = functools.lru_cache(maxsize=12)(
            lambda *what: self.library.array(make_input(*what))
        )

    def version(self) -> str:
        return self.library.version

    def prepare(self, *fields: Any) -> Any:
        """Compile and warm up. The answer is the start of the result, or why there is none."""
        case = Case(*fields)
        try:
            inputs = [self.array(*each) for each in case.inputs()]
            self.run = self.library.prepare(case, inputs)
            return self.library.head(self.run().reshape(-1), CHECKED).tolist()
        except Exception as error:  # each library refuses in its own way
            return f"{type(error).__name__}: {error}".splitlines()[0][:120]

    def round(self) -> float:
        """Short, since the memory's speed drifts between one library's turn and the next's."""
        return median_seconds(self.run, seconds=0.008)


def _wait_until_idle() -> None:
    """A library's threads spin on after a call, and would take a core from the next library."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.008)
        if time.process_time() - before < 0.002:
            return


def serve(make: Callable[[str], Any]) -> None:
    # The libraries print, so the answers go through a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    worker = make(sys.argv[1])
    for line in sys.stdin:
        method, *args = json.loads(line)
        answer = getattr(worker, method)(*args)
        _wait_until_idle()
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve(Worker)
