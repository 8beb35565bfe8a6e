"""Three ways to judge a kernel's output. Each gives "rounding", "bug" or "inconclusive"."""

from typing import Any

import numpy as np
import torch

import workbench as wb
from benchmarks.verdicts.cases import Case, Function, Tensor, Trial


def outputs(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple) else [result]


def exact(case: Case, trial: Trial) -> list[Tensor]:
    """The reference's outputs or gradients, in float64."""
    reference = case.problem.reference
    if trial.grad_output is None:
        result = wb.exact(reference, *trial.inputs)
    else:
        gradient = wb.grad(lambda *args: reference(*args[:-1]) * args[-1], trial.grad_position)
        result = wb.exact(gradient, *trial.inputs, trial.grad_output)
    return [torch.from_numpy(np.asarray(each)) for each in outputs(result)]


def by_diagnose(reference: Function, trial: Trial) -> str:
    diagnose: Function = wb.diagnose
    if trial.grad_output is None:
        return str(diagnose(reference, trial.inputs, trial.actual).verdict)
    backward = {"grad_output": trial.grad_output, "grad_position": trial.grad_position}
    return str(diagnose(reference, trial.inputs, trial.actual, **backward).verdict)


def by_assert_close(trial: Trial, truth: list[Tensor]) -> str:
    """torch's default tolerances, against the true result rounded to the dtype."""
    try:
        for actual, expected in zip(outputs(trial.actual), truth, strict=True):
            torch.testing.assert_close(actual, expected.to(actual.dtype))
    except AssertionError:
        return "bug"
    return "rounding"


def by_twice_the_baseline(trial: Trial, baseline: Trial, truth: list[Tensor]) -> str:
    """FlashAttention's rule: the largest error is at most twice that of plain torch code."""
    triples = zip(outputs(trial.actual), outputs(baseline.actual), truth, strict=True)
    for actual, plain, expected in triples:
        error, allowed = ((y.double() - expected).abs().max() for y in (actual, plain))
        if not error.isfinite() or error > 2 * allowed:
            return "bug"
    return "rounding"
