"""The references, and the float64 kernels that no reference can judge, against mpmath."""

import mpmath as mp
import numpy as np
import pytest

from scripts import fit_polynomials
from tests.catalog.bounds import floor_for_derivative
from tests.catalog.textbook import DIGITS, derivatives, float64_ulps, in_mpmath
from tests.support import backward, calls, has_scalar_gradient, is_unary, name_of, run
from workbench.catalog import OPERATORS
from workbench.ir.kinds import MAP

RANDOM = np.random.default_rng(0)
POINTS = np.concatenate(
    [
        RANDOM.normal(0, 1, 40),
        RANDOM.normal(0, 8, 20),
        RANDOM.choice([-1, 1], 20) * 10 ** RANDOM.uniform(-30, 0, 20),
        [-20.5, 20.5, -26.7, 26.7, -37.9, -100.0, -430.0, 700.0, -709.0, -730.0, 709.7],
    ]
)


def is_smooth_pair(op):
    return op.kind is MAP and len(op.inputs) == 2 and not op.name.startswith(COMPARISONS)


COMPARISONS = ("equal", "not_equal", "less", "greater", "isclose")


@pytest.mark.parametrize("call", list(calls(is_unary)), ids=name_of)
def test_float64_kernels_and_references(call):
    x = POINTS[~np.isnan(call.exact(POINTS))]
    gradient, ones = backward(call), np.ones_like(x)
    values = run(call, x), call.exact(x)
    slopes = run(gradient, ones, x), gradient.exact(ones, x)
    floors = np.broadcast_to(floor_for_derivative(call, x), x.shape)
    with mp.workdps(DIGITS):
        for k, point in enumerate(x):
            value, slope, curvature = derivatives(in_mpmath(call), point)
            value_bound = 4 * max(1, abs(point * slope / value) if value else 0)
            slope_bound = 8 * max(1, abs(point * curvature / slope) if slope else 0)
            for ours in values:
                assert float64_ulps(ours[k], value) <= value_bound, point
            for ours in slopes:
                assert float64_ulps(ours[k], slope, floors[k]) <= slope_bound, point


@pytest.mark.parametrize("call", list(calls(is_smooth_pair)), ids=name_of)
def test_references_of_two_inputs(call):
    x, y = np.random.default_rng(1).normal(0, 2, (2, 40))
    x = np.abs(x) if call.op.name == "pow" else x
    with mp.workdps(50):
        exact = [float(in_mpmath(call)(mp.mpf(a), mp.mpf(b))) for a, b in zip(x, y, strict=True)]
    np.testing.assert_allclose(call.exact(x, y), exact, rtol=5e-16)


def test_references_along_a_row():
    x, gamma, beta = np.random.default_rng(2).normal(0, 9, (3, 11))
    with mp.workdps(50):
        row = list(map(mp.mpf, x))
        mean = mp.fsum(row) / 11
        variance = mp.fsum((v - mean) ** 2 for v in row) / 11
        softmax = [mp.exp(v) / mp.fsum(map(mp.exp, row)) for v in row]
        spread = mp.sqrt(variance + 1e-5)
        with mp.workprec(4):  # e4m3's digits; with this scale, nothing is clipped or subnormal
            narrow = [+v for v in row]
        expected = {
            "fake_quantize": narrow,
            "sum": mp.fsum(row),
            "mean": mean,
            "variance": variance,
            "prod": mp.fprod(row),
            "all": all(row),
            "any": any(row),
            "amax": max(row),
            "amin": min(row),
            "softmax": softmax,
            "var": variance,
            "logsumexp": mp.log(mp.fsum(map(mp.exp, row))),
            "cross_entropy": -mp.fsum(mp.log(softmax[k]) * gamma[k] * beta[k] for k in range(11)),
            "rms_norm": [
                row[k] / mp.sqrt(mp.fdot(row, row) / 11 + 1e-6) * gamma[k] for k in range(11)
            ],
            "log_softmax": list(map(mp.log, softmax)),
            "layer_norm": [(row[k] - mean) / spread * gamma[k] + beta[k] for k in range(11)],
        }
    assert set(expected) == {name for name, op in OPERATORS.items() if op.kind is not MAP}
    for name, exact in expected.items():
        inputs = (x, gamma, beta)[: len(OPERATORS[name].inputs)]
        actual = OPERATORS[name].bind().exact(*inputs)
        np.testing.assert_allclose(actual, np.array(exact, float), rtol=1e-14, err_msg=name)


@pytest.mark.parametrize("call", list(calls(has_scalar_gradient)), ids=name_of)
def test_gradient_references_are_differences_of_the_references(call):
    random = np.random.default_rng(3)
    inputs = [
        random.random((2, 5)) < 0.5 if name in call.op.masks else random.uniform(0.6, 2.9, (2, 5))
        for name in call.op.inputs
    ]
    if np.isnan(call.exact(*inputs)).any():  # its domain ends at 1
        inputs = [x / 3 for x in inputs]
    y = call.exact(*inputs)
    assert call.op.has_reference
    if y.dtype == bool:
        assert call.op.name.startswith((*COMPARISONS, "all", "any"))
        return
    dy = random.normal(size=y.shape)
    if call.op.name == "fake_quantize":  # it passes straight through, by design
        assert np.array_equal(backward(call, 0).exact(dy, *inputs), dy)
        return
    for k, x in enumerate(inputs):
        if x.dtype == bool:
            continue
        assert call.op.backward(k).has_reference
        nudge = 1e-6 * random.normal(size=x.shape)
        above, below = (call.exact(*inputs[:k], x + d, *inputs[k + 1 :]) for d in (nudge, -nudge))
        gradient = backward(call, k).exact(dy.reshape(2, -1), *inputs)
        assert np.sum(gradient * nudge) == pytest.approx(
            np.sum(dy * (above - below) / 2), 1e-6, 1e-14
        )


def test_the_coefficients_are_what_the_script_writes():
    assert fit_polynomials.TARGET.read_text(encoding="utf-8") == fit_polynomials.text()
