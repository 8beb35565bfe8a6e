"""What the attention lab says under its picture."""

import numpy as np

from workbench.plotting.drawing import number
from workbench.ui.labs.attention.steps import STALE_OUTPUT, STALE_SUM, Walk

COLUMNS = ["step", "keys", "their maximum", "m", "factor", "sum", "distance"]
ABOUT = (
    "The distance is the largest difference between the output so far and the textbook result, "
    "over all channels. Both are worked out in float64, so this shows the method, and not a "
    "kernel's rounding."
)
_RESCALED = {
    STALE_SUM: "undivided output, but by mistake not the sum, is",
    STALE_OUTPUT: "sum, but by mistake not the undivided output, is",
}


def spelled(value: float) -> str:
    digits = 6 if 100 <= abs(value) < 1e6 else 3  # large scores differ only in their last digits
    return number(value, digits).replace("-", "−").replace("nan", "NaN")


def recent_rows(walk: Walk, count: int) -> list[list[str]]:
    """The last four of the first `count` steps."""
    rows = []
    for n, step in list(enumerate(walk.steps[:count], 1))[-4:]:
        keys = f"{step.start:,}" + f" to {step.stop - 1:,}" * (step.stop - step.start > 1)
        values = step.block_top, step.top, step.factor, step.total, walk.distance(step)
        rows.append([str(n), keys, *map(spelled, values)])
    return rows


def story(walk: Walk, count: int, bug: str) -> str:
    """What happens at the last of the first `count` steps."""
    now = walk.steps[count - 1]
    before = walk.steps[count - 2].top if count > 1 else -np.inf
    if not now.top < np.inf:
        return "A score that is not masked is NaN or +inf, and so the whole result is NaN."
    if now.top == -np.inf and np.isnan(now.total):
        return "No key has been seen, so m is −inf. With no guard, exp(−inf − −inf) is NaN."
    if np.isnan(now.total):
        return "The sum became NaN at an earlier step, and no factor mends that: 0 × NaN is NaN."
    if not np.isfinite(now.output).all():
        return "A value that this query sees is NaN or infinite, and so is that channel's output."
    if walk.steps[-1].top == -np.inf:
        return "This query sees no key at all. Its sum stays 0, and its result is zeros."
    if walk.sees_nothing(0, len(walk.scores)):
        return (
            "Every key is masked, but by a number and not by −inf. A softmax's weights always add "
            "up to 1, so the result is an average of the masked values, and not zeros."
        )
    if now.top > -np.inf and walk.sees_nothing(0, now.stop):
        return (
            f"Every key so far is masked, but by a number and not by −inf. So m is "
            f"{spelled(now.top)}, and they count until the first key in sight gives a factor of 0."
        )
    if walk.sees_nothing(now.start, now.stop):
        return "The whole block is masked, so it changes nothing, and a kernel can skip it."
    if before == -np.inf:
        return f"These are the first keys that the query sees. They set m to {spelled(now.top)}."
    if now.top == before:
        return "No score in this block is above m. The factor is 1, and its terms are just added."
    return (
        f"The maximum m rises from {spelled(before)} to {spelled(now.top)}. So the "
        f"{_RESCALED.get(bug, 'sum and the undivided output are')} multiplied by the factor "
        f"exp(old m − new m) = {spelled(now.factor)}, and then the block's terms are added."
    )
