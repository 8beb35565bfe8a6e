"""The promised accuracy, as checks on any target."""

import functools

import numpy as np

import workbench as wb
from tests.support import as_float64, assert_within, backward, run

VALUE = {wb.float16: 0.501, wb.bfloat16: 0.501, wb.float32: 2, wb.float64: 4}
ACTIVATION = VALUE | {wb.float32: 1}  # at the default attributes
DERIVATIVE = {wb.float16: 0.501, wb.bfloat16: 0.501, wb.float32: 4, wb.float64: 8}


@functools.cache
def _turning_points(call):
    """Where the derivative passes through zero; not where it jumps, as that of abs does."""
    x = np.linspace(-8, 8, 16_000)
    slope = backward(call).exact(np.ones_like(x), x)
    crosses = (slope[:-1] * slope[1:] < 0) & (np.abs(slope[1:]) < 0.01)
    return x[1:][crosses] if call.op.family == "activation" else []


def floor_for_derivative(call, x):
    """No relative bound can hold at a root, so near one the spacing is taken at 1/8."""
    x = as_float64(x)
    near = [(x >= root - 0.5) & (x <= root + 0.5) for root in _turning_points(call)]
    return np.where(np.any(near, axis=0), 1 / 8, 0)


def condition(function, x):
    """|x f'(x) / f(x)|, from the side on which it is smaller, so that a jump does not count."""
    x = as_float64(x)
    step = 2.0**-10  # large enough to change a subnormal result
    with np.errstate(all="ignore"):
        sides = [np.abs(function(x * (1 + s)) / function(x) - 1) / step for s in (step, -step)]
        return np.nan_to_num(np.fmin(*sides), nan=1.0, posinf=1.0)


def _bound(table, function, x, conditioned):
    # In float64 the reference is no better than the kernel, and each gets the full allowance.
    # The bound itself is tested against mpmath.
    if x.dtype == wb.float64:
        return 2 * table[x.dtype] * np.maximum(1, condition(function, x))
    if conditioned and x.dtype == wb.float32:
        return table[x.dtype] + condition(function, x)
    return table[x.dtype]


def check_value(call, x, conditioned=False):
    exact = functools.partial(call.exact, dtype=x.dtype)
    table = ACTIVATION if call.op.family == "activation" and not conditioned else VALUE
    assert_within(run(call, x), exact(x), _bound(table, exact, x, conditioned), x)


def check_derivative(call, x, conditioned=False):
    gradient, ones = backward(call), np.ones_like(x)

    def exact(x):
        return gradient.exact(ones, x, dtype=ones.dtype)

    bound = _bound(DERIVATIVE, exact, x, conditioned)
    assert_within(run(gradient, ones, x), exact(x), bound, x, floor=floor_for_derivative(call, x))
