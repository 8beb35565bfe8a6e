"""From an audit's tally to ranges of inputs, each with the likely kind of fault."""

import math
from typing import NamedTuple

import numpy as np

from workbench.dtypes import Array
from workbench.numerics import formats
from workbench.numerics import tally as t
from workbench.numerics.formats import Format
from workbench.numerics.tally import Tally

ADVICE = {
    "overflow": "an intermediate, such as exp(x) or x * x, is too large for its dtype",
    "no limit at infinity": "inf / inf or inf * 0 gives NaN where the function has a limit",
    "invalid operation": "0 / 0, inf - inf, or a root or log of a negative number",
    "lost NaN": "a comparison, max or clip has turned NaN into a number",
    "saturation": "the result stays finite where it should be infinite",
    "flush to zero": "subnormal inputs, intermediates or results are taken as 0",
    "near a root": "the exact value crosses 0 here, so a tiny error is many ULPs",
    "cancellation": "nearly equal terms are subtracted, as in exp(x) - 1 or 1 + tanh(x)",
    "accumulated rounding": "several roundings add up, or one is magnified",
    "truncation": "results are rounded toward zero, not to the nearest",
    "wrong formula": "too large for rounding: another approximation, a wrong constant or a clamp",
}

_GAP = 3  # failing bins this close together make one range
_SMALL = 8  # an error of up to this many times the limit can be plain rounding


class Finding(NamedTuple):
    """A range of inputs with one kind of fault, and its worst element."""

    kind: str
    low: float
    high: float
    wrong: int
    max_ulp: float  # infinite for a wrong NaN or infinity
    max_abs: float
    input: float
    actual: float
    exact: float


def findings(tally: Tally, format_: Format, limit: float) -> list[Finding]:
    """In ascending order of input."""
    found = _not_finite(tally, format_)
    is_inexact = np.isin(tally.kinds, (t.INACCURATE, t.WRONG_ZERO)) & (tally.rows[:, t.ULP] > limit)
    roots = _roots(tally)
    ranges = [
        _finding(_kind_of(part, roots, format_, limit), part)
        for part in _ranges(tally.only(is_inexact), tally)
    ]
    found += _joined(ranges)
    short, long, rounded = (tally.total(kind) for kind in (t.SHORT, t.LONG, t.ROUNDED))
    if short > max(20 * long, rounded / 50, 10) and _truncates(tally):
        found.append(_finding("truncation", tally.only(tally.kinds == t.SHORT)))
    return sorted(found, key=lambda each: (math.isnan(each.low), each.low))


def _truncates(tally: Tally) -> bool:
    """Truncation reaches a whole ULP in most bins that it touches, and never much more."""
    errors = tally.rows[tally.kinds == t.SHORT, t.ULP]
    return bool(errors.max() < 1.01 and np.median(errors) > 0.85)


def _finding(kind: str, part: Tally) -> Finding:
    rows, worst = part.rows, part.worst()
    is_finite = part.kinds[0] < t.WRONG_INF
    if not is_finite:  # the input nearest to 0 says the most
        worst = rows[np.argmin(np.abs(rows[:, t.INPUT]))]
    errors = (worst[t.ULP], rows[:, t.MAX_ABS].max()) if is_finite else (math.inf, math.inf)
    span = float(rows[:, t.LOW].min()), float(rows[:, t.HIGH].max())
    example = float(worst[t.INPUT]), float(worst[t.ACTUAL]), float(worst[t.EXACT])
    return Finding(kind, *span, part.total(), float(errors[0]), float(errors[1]), *example)


def _ranges(failing: Tally, everything: Tally) -> list[Tally]:
    """Split where the sign changes, or where several bins of tested inputs all pass."""
    order = np.argsort(failing.places, kind="stable")
    places = failing.places[order]
    ranks = np.searchsorted(np.unique(everything.places), places)
    breaks = np.flatnonzero((np.diff(ranks) > _GAP) | np.diff(places < 0)) + 1
    return [failing.only(run) for run in np.split(order, breaks) if run.size]


def _joined(ranges: list[Finding]) -> list[Finding]:
    """Neighbours of one kind and one sign become one."""
    joined: list[Finding] = []
    for each in ranges:
        if joined and joined[-1].kind == each.kind and (joined[-1].low < 0) == (each.low < 0):
            last = joined.pop()
            each = max(last, each, key=lambda finding: finding.max_ulp)._replace(
                low=last.low,
                high=each.high,
                wrong=last.wrong + each.wrong,
                max_abs=max(last.max_abs, each.max_abs),
            )
        joined.append(each)
    return joined


def _not_finite(tally: Tally, format_: Format) -> list[Finding]:
    wrong = tally.only(tally.kinds >= t.WRONG_INF)
    x, actual = wrong.rows[:, t.INPUT], wrong.rows[:, t.ACTUAL]
    # Nothing that is computed from a modest input overflows, short of a pole.
    is_large = np.abs(x) > math.log(format_.max) / 4
    rules = {
        "lost NaN": np.isnan(wrong.rows[:, t.EXACT]),
        "saturation": np.isfinite(actual),
        "no limit at infinity": np.isinf(x) & np.isnan(actual),
        "overflow": np.isinf(actual) | (is_large & np.isnan(actual)),
        "invalid operation": np.isnan(actual),
    }
    kinds = np.select(list(rules.values()), range(len(rules)))
    found = []
    for k, kind in enumerate(rules):
        chosen = wrong.only(kinds == k)
        if kind == "lost NaN" and (is_nan := np.isnan(chosen.rows[:, t.INPUT])).any():
            found.append(_finding(kind, chosen.only(is_nan)))
            chosen = chosen.only(~is_nan)
        found += _joined([_finding(kind, part) for part in _ranges(chosen, tally)])
    return found


def _roots(tally: Tally) -> Array:
    """The places where the exact value changes sign, apart from x = 0."""
    rows, places = tally.rows, tally.places
    below = np.unique(places[rows[:, t.MIN_EXACT] < 0])
    above = np.unique(places[rows[:, t.MAX_EXACT] > 0])
    crossings = np.concatenate([np.intersect1d(below, above + step) for step in (-1, 0, 1)])
    return crossings[np.abs(crossings) > 2]


def _kind_of(part: Tally, roots: Array, format_: Format, limit: float) -> str:
    rows = part.rows
    x, exact = np.abs(rows[:, [t.LOW, t.HIGH]]), np.abs(rows[:, [t.MIN_EXACT, t.MAX_EXACT]])
    zeros = part.only(part.kinds == t.WRONG_ZERO)
    # An error that would be a rounding or two of a term the size of x, or of 1.
    term = np.maximum(np.minimum(x.max(axis=1), 16), 1)
    is_tiny = bool((rows[:, t.MAX_ABS] <= 4 * format_.eps * term).all())
    if _starts_at_overflow(part, zeros, format_):
        return "overflow"
    is_subnormal = (exact.max(axis=1) < 16 * format_.smallest_normal) | (
        x.max(axis=1) < format_.smallest_normal
    )
    # A subnormal gate, times an x of a hundred or so, is a small normal number.
    was_subnormal = exact.max(axis=1) < 128 * format_.smallest_normal
    if zeros.total() == part.total() and (is_subnormal | (was_subnormal & (term > 8))).all():
        return "flush to zero"
    # Subtraction leaves a result that is small beside the terms, and keeps their error.
    if is_tiny and np.isin(roots, part.places).any() and np.ptp(part.places) <= 12:
        return "near a root"
    if rows[:, t.ULP].max() <= _SMALL * limit:
        return "accumulated rounding"
    if is_tiny and _shrinks_with_the_error(part):
        return "cancellation"
    return "accumulated rounding" if is_tiny else "wrong formula"


def _shrinks_with_the_error(part: Tally) -> bool:
    """In cancellation the worst error in ULPs is where the result is small, not the largest."""
    largest = np.abs(part.rows[:, [t.MIN_EXACT, t.MAX_EXACT]]).max()
    return bool(abs(part.worst()[t.EXACT]) < min(largest, 1) / 2)


def _starts_at_overflow(part: Tally, zeros: Tally, format_: Format) -> bool:
    """1 / (1 + exp(x)) and its kin go wrong, while staying finite, just where exp overflows."""
    chosen = zeros if zeros.total() else part
    start = np.abs(chosen.rows[:, [t.LOW, t.HIGH]]).min()
    for largest in {format_.max, formats.float32.max}:
        edges = [math.log(largest) / scale for scale in (1, 2, 1.702)] + [math.sqrt(largest)]
        if any(0 <= start / edge - 1 < max(2 * format_.eps, 0.002) for edge in edges):
            return True
    return False
