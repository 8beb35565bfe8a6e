"""What a report says of one side: the cause of its bug, or what it has of a sound kernel."""

import numpy as np

from workbench.ir import formats
from workbench.ir.dtypes import Array
from workbench.numerics.diagnosis import causes, patterns, suspects
from workbench.numerics.diagnosis.allowance import Allowance
from workbench.numerics.diagnosis.judge import TRUNCATES, Finding, Judge
from workbench.numerics.diagnosis.overflow import overflow
from workbench.numerics.formatting import unravel
from workbench.numerics.replay.excerpts import picked, sample

TRIED_ON = 1 << 12  # elements, which are enough to tell one fault from another
AFFORDABLE = 1 << 23


def of_bug(judge: Judge, found: Finding, values: Array, everywhere: Array) -> list[str]:
    """`values` may be a sample. `everywhere` has the unexplained elements of the whole result."""
    if found.lean == TRUNCATES:
        return [TRUNCATES]
    wrong, is_cheap = np.atleast_1d(found.wrong), judge.program.cost <= AFFORDABLE
    got, wanted = (np.atleast_1d(x)[wrong] for x in (values, judge.store.round(judge.exact)))
    places = list(patterns.positions(np.atleast_1d(everywhere)))
    cause = _overflow(judge, found, values)
    if is_cheap and not cause:
        cause = _cause(judge, found, values, is_local=bool(places))
    clues = [*filter(None, [cause]), *patterns.special_values(got), *places]
    clues += _lean(found, got, wanted, is_named=bool(cause))
    return clues + list(patterns.input_ranges(judge.program, wrong) if is_cheap else ())


def of_sound(judge: Judge, found: Finding, values: Array) -> list[str]:
    """Errors beyond float32's, but below those of 16 bits, may be a tensor core's."""
    is_fine = found.fits[0].share > 0.5 or judge.store.bits > 16
    if found.habit != "mixed" or not is_fine or judge.program.cost > AFFORDABLE:
        return []
    trial = _trial(judge, found, values)[0]
    return list(filter(None, [trial.best_of(suspects.tensor_cores(trial.program))]))


def _cause(judge: Judge, found: Finding, values: Array, is_local: bool) -> str | None:
    trial, fine = _trial(judge, found, values)
    if (cause := causes.shown(trial)) or is_local or not np.isfinite(values[found.wrong]).all():
        return cause
    if (values != judge.store.round(judge.exact)).mean() < 0.01:
        return None
    cause = causes.wrong_curve(judge.program, values, judge.fine)
    cause = cause or patterns.by_rows(values, judge.exact, judge.store)
    return cause or causes.guessed(trial, fine)


def _trial(judge: Judge, found: Finding, values: Array) -> tuple[causes.Trial, Allowance]:
    """A few of the elements, with the worst among them."""
    allowance = judge.coarse if judge.narrow else judge.fine
    gaps = np.nan_to_num(np.abs(values - judge.exact) / allowance.unit, posinf=0) * found.wrong
    program, picks = sample(judge.program, [unravel(int(gaps.argmax()), values.shape)], TRIED_ON)
    return causes.Trial(program, picked(values, picks), allowance.part(picks)), judge.fine.part(
        picks
    )


def _overflow(judge: Judge, found: Finding, values: Array) -> str | None:
    """An overflow leaves NaN, infinity, or a result that has lost all its size."""
    lost = judge.lost(values)
    gone = lost | (found.wrong & (np.abs(values - judge.exact) > np.abs(judge.exact) / 2))
    narrow = judge.narrow or formats.get(judge.program.output.dtype)
    is_likely = lost.any() or gone.sum() > found.wrong.sum() / 2
    if is_likely and (text := overflow(judge.program, judge.exact, narrow, gone)):
        return text
    if lost.any():
        return (
            "the true result is finite and fits, so look for an overflow on the way, as in an exp "
            "with no maximum taken off, or for 0 / 0, inf - inf or 0 * inf"
        )
    return None


def _lean(found: Finding, got: Array, wanted: Array, is_named: bool) -> list[str]:
    said = list(patterns.direction(got, wanted))
    if found.lean and not is_named:
        return [*said, found.lean] if said else [f"the departure is systematic: {found.lean}"]
    return said


def advice(judge: Judge) -> str:
    """For inputs on which zeros would pass."""
    if not judge.store.round(judge.exact).any():
        return (
            f"The true result is 0 everywhere, in {judge.store.name}. Use inputs whose results are "
            "near 1 in size and, for a gradient, a random grad_output."
        )
    return (
        "On these inputs rounding alone can be as large as the result, because large terms cancel "
        "or are magnified. Use inputs with a mean near 0 and a spread near 1, a random grad_output "
        "for a gradient, or a wider dtype."
    )
