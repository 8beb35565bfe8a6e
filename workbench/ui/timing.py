"""Timing for the widgets: quick enough to wait for, and so only a guide."""

from collections.abc import Callable
from time import perf_counter


def best_time(run: Callable[[], object], budget: float = 0.04) -> float:
    """The shortest of at least three runs, in seconds. Other programs can only add to a time."""
    run()  # this may compile
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = perf_counter()
        run()
        times.append(perf_counter() - start)
    return min(times)
