"""Timing for the widgets: quick enough to wait for, and so only a guide."""

import time
from collections.abc import Callable


def best_time(run: Callable[[], object], budget: float = 0.04) -> float:
    """The shortest of at least three runs, in seconds. Other programs can only add to a time."""
    run()  # this may compile
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)
