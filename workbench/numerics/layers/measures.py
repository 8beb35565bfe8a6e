"""How far a result is from the precise one, and whether it has left its format's range."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import log_softmax

from workbench.ir import formats
from workbench.ir.dtypes import Array, DType, widened

_BLOCK = 1 << 18  # elements that are widened to float64 at one time


def _in_blocks(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """Some whole rows at a time, in float64."""
    length = max(arrays[0].shape[-1], 1) if arrays[0].ndim else 1
    count = max(_BLOCK // length, 1)

    def blocks(rows: Array) -> Iterator[Array]:
        return (widened(rows[k : k + count]) for k in range(0, len(rows), count))

    return zip(*(blocks(x.reshape(-1, length)) for x in arrays), strict=True)


def overflows(low: Array, precise: Array) -> bool:
    return bool((~np.isfinite(low) & np.isfinite(precise)).any())


def relative_rms(low: Array, precise: Array) -> float:
    """The root mean square of the error, over that of the precise values."""
    error = size = 0.0
    for ours, right in _in_blocks(low, precise):
        counts = np.isfinite(right)
        error += float(np.square(ours - right).sum(where=counts))
        size += float(np.square(right).sum(where=counts))
    if error == 0:
        return 0.0
    return math.sqrt(error / size) if size and math.isfinite(error) else math.inf


def kl_divergence(low: Array, precise: Array) -> float:
    """Of the softmax of `low` from that of `precise`, in nats, averaged over the rows."""
    total = 0.0
    for ours, right in _in_blocks(low, precise):
        log_p, log_q = log_softmax(right, -1), log_softmax(ours, -1)
        p = np.exp(log_p)
        total += float((p * (log_p - log_q)).sum(where=p > 0))
    return max(total, 0) * low.shape[-1] / low.size if math.isfinite(total) else math.inf


METRICS: dict[str, Callable[[Array, Array], float]] = {"rms": relative_rms, "kl": kl_divergence}


def largest(x: Array) -> float:
    """The largest finite size."""
    return float(np.abs(x).max(where=np.isfinite(x), initial=0))


def underflows(precise: Array, dtype: DType) -> bool:
    """Even its typical value is subnormal. A few tiny values, as in a softmax, do no harm."""
    normal = formats.get(dtype).smallest_normal
    if not 0 < largest(precise) < normal * math.sqrt(precise.size):
        return False
    return sum(float(np.square(x / normal).sum()) for (x,) in _in_blocks(precise)) < precise.size


def mostly_flushed(quantised: Array, precise: Array) -> bool:
    """Outliers have taken the scales, and most other values have become zero."""
    return bool(2 * np.count_nonzero(quantised) < np.count_nonzero(precise))
