"""Lesson 1: the tour."""

from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import array_like, call, hint_for, number, run


def _terms(x: wb.Tensor, alpha: float) -> wb.Tensor:
    return ops.addn([ops.relu(x), ops.softsign(x), ops.celu(x, alpha)])


@exercise("blend", hint="Give ops.addn one list of the three activations, and divide by 3.")
def blend(answer: Any) -> str:
    x = np.arange(-16, 17, dtype=np.float32) / 2
    actual = array_like(call(answer, wb.Tensor(x)), x.shape, x.dtype)
    exact = wb.exact(lambda t: _terms(t, 2.0) / 3, x)
    for k in np.flatnonzero(~np.isclose(actual, exact, rtol=1e-6, atol=0)):
        mistakes = [
            (3 * exact[k], "That is the sum. The mean is a third of it."),
            (float(_terms(wb.Tensor(x[k]), 1.0)) / 3, "CeLU's alpha is 1 unless you pass another."),
        ]
        raise Mistake(
            f"At x = {x[k]:g} you get {actual[k]:.7g}, but the mean is {exact[k]:.7g}.",
            hint_for(actual[k], mistakes),
        )
    kernels = run(lambda x: wb.explain(answer, x), x).kernels
    if not any("addn" in kernel.ops for kernel in kernels):
        raise Mistake("The values are right, but the task is to add them with ops.addn.")
    return f"It matches the exact mean at {x.size} points from -8 to 8."


@exercise(
    "first-one",
    hint="Run ops.softsign on Tensor(np.arange(1000), wb.bfloat16), and print the first input "
    "whose result equals 1.",
)
def first_one(answer: Any) -> str:
    claimed = number(answer, "The answer")
    x = wb.Tensor(np.arange(1000), wb.bfloat16)
    is_one = ops.softsign(x).asnumpy() == 1
    first = float(x.asnumpy()[is_one][0])
    stored = wb.Tensor(claimed, wb.bfloat16)
    value = float(ops.softsign(stored))
    if value != 1:
        raise Mistake(f"softsign({claimed:g}) is {value:g} in bfloat16, not 1.")
    if float(stored) != claimed:
        raise Mistake(
            f"bfloat16 cannot hold {claimed:g}; it stores {float(stored):g} instead.",
            "Look at the inputs as the Tensor holds them, not as you typed them.",
        )
    if claimed > first:
        in_float16 = "That is float16's. bfloat16 has fewer digits, so it rounds to 1 sooner."
        raise Mistake(
            f"softsign({claimed:g}) is 1, but so is softsign of a smaller number.",
            hint_for(claimed, [(4096, in_float16)]),
        )
    return f"From {first:g} up, the exact value is nearer to 1 than to any other bfloat16."


@exercise(
    "tightest-rtol",
    hint="Call wb.sweep with atol 0 and several powers of ten, or move the explorer's rtol slider.",
)
def tightest_rtol(answer: Any) -> str:
    rtol = number(answer, "rtol")
    if not 0 < rtol < np.inf or abs(np.log10(rtol) - round(np.log10(rtol))) > 1e-6:
        raise Mistake(
            f"rtol should be a power of ten, such as 1e-4, not {rtol:g}.",
            "Give the tolerance itself, not its exponent, and round it up to a power of ten.",
        )
    x = wb.Tensor(np.linspace(-8, 8, 1001), wb.bfloat16)
    exact = wb.exact(ops.celu, x)
    error = np.abs(ops.celu(x).asnumpy().astype(np.float64) - exact)
    relative = error / np.where(exact == 0, 1, np.abs(exact))
    k = relative.argmax()
    worst = f"at x = {x.asnumpy()[k]}, where the relative error is {relative[k]:.2g}"
    if relative[k] > rtol:
        raise Mistake(f"rtol = {rtol:g} fails {worst}.")
    if relative[k] <= rtol / 10:
        raise Mistake(f"rtol = {rtol:g} passes, but so does {rtol / 10:g}, even {worst}.")
    return f"The worst point is {worst}."
