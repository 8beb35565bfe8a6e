"""What the tests driven by the catalogue cannot know about whole division, prod, all and any."""

import math
from fractions import Fraction

import numpy as np
import pytest

import workbench as wb
from tests.support import as_float64, assert_same_bits, assert_within, name_of, rounded, run_in
from workbench import Tensor, ops
from workbench.ops import operations as P

every_target = pytest.mark.parametrize("target", ["CPU", "GPU"])


def divisions(x, y):
    return [x // y, ops.div(x, y, rounding_mode="trunc"), x % y, ops.fmod(x, y)]


@every_target
@pytest.mark.parametrize("dtype", [wb.float32, wb.float64], ids=name_of)
def test_a_quotient_next_to_a_whole_number_falls_on_its_true_side(dtype, target):
    random, digits = np.random.default_rng(0), np.finfo(dtype).nmant + 1
    y = rounded(random.normal(size=400), dtype)
    x = rounded(y * np.round(2 ** random.uniform(0, digits - 0.01, 400)), dtype)
    x[::2] *= -1
    pairs = [(Fraction(a), Fraction(b)) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    exact = [[a // b, int(a / b), a % b, a - b * int(a / b)] for a, b in pairs]
    actual = run_in("fused", divisions, x, y, device_target=target)
    np.testing.assert_array_equal(np.transpose(actual), rounded(exact, dtype))
    assert (np.floor(x / y) != actual[0]).sum() > 100  # the plain formula is often one too high


@every_target
def test_integer_division_never_traps(target):
    lowest = np.iinfo(np.int64).min
    x, y = np.array([[7, -7, 7, -7, 5, lowest], [2, 2, -2, -2, 0, -1]])
    assert [each.tolist() for each in run_in("fused", divisions, x, y, device_target=target)] == [
        [3, -4, -4, 3, 0, lowest],
        [3, -3, -3, 3, 0, lowest],
        [1, 1, -1, -1, 0, 0],
        [1, -1, 1, -1, 0, 0],
    ]


def test_zeros_and_infinities_have_numpys_signs():
    x, y = np.float32([[0, -0.0, 4, -4, 4, -1, 1, 1], [-2, 2, -2, 2, np.inf, np.inf, 0, -0.0]])
    floor, _, floor_rest, rest = run_in("fused", divisions, x, y)
    with np.errstate(all="ignore"):
        for actual, expected in [(floor, x // y), (floor_rest, x % y), (rest, np.fmod(x, y))]:
            assert_same_bits(actual, expected)


def test_a_number_on_the_left_and_the_references_of_truncation():
    x = Tensor([2.5, -2.5])
    assert ((7 // x).tolist(), (7 % x).tolist()) == ([2, -3], [2, -0.5])
    for values in (x, x.astype(wb.int32)):
        exact = wb.exact(lambda x: x.div(2, rounding_mode="trunc"), values)
        assert exact.tolist() == [1, -1]


SPECIAL_ROWS = [
    ([2, -3, 4], -24, [-12, 8, -6]),
    ([2, 0, -4], -0.0, [-0.0, -8, 0]),
    ([0, 5, 0], 0, [0, 0, 0]),
    ([np.inf, -2, 3], -np.inf, [-6, np.inf, -np.inf]),
    ([np.inf, 0, 3], np.nan, [0, np.inf, np.nan]),
    ([np.nan, 2, 3], np.nan, [6, np.nan, np.nan]),
]


@every_target
def test_a_product_and_its_gradient_at_zeros_infinities_and_nan(target):
    x, product, gradient = (np.float32(each) for each in zip(*SPECIAL_ROWS, strict=True))
    function = wb.value_and_grad(lambda x: x.prod(-1))
    actual = run_in("eager", function, x, device_target=target)
    assert_same_bits(actual[0], product)
    assert_same_bits(actual[1], gradient)
    np.testing.assert_array_equal(wb.exact(function, x)[1], gradient)


def test_a_product_whose_lanes_leave_the_range():
    x = np.tile(np.float32([2**20, 2**-20]), 5000)
    x[0] *= -3
    value, gradient = wb.value_and_grad(ops.prod)(x)
    assert value.item() == -3
    assert_same_bits(gradient, -3 / x)


def test_a_gradient_is_right_where_the_product_itself_is_out_of_range():
    x = np.array([[1e-200, 3e-200], [1e200, -3e200]])
    value, gradient = wb.value_and_grad(lambda x: x.prod(1))(x)
    assert value.tolist() == [0, -math.inf]
    np.testing.assert_allclose(gradient, x[:, ::-1], rtol=1e-12)


@every_target
def test_products_of_integers_and_of_nothing(target):
    x = np.random.default_rng(0).choice(np.int8([-3, -1, 1, 5]), (3, 45))
    with wb.settings(device_target=target):
        assert_same_bits(P.ReduceProd()(x, 1), x.prod(1, np.int8))
        assert_same_bits(ops.prod(x, 1), x.prod(1, np.int64))
        assert_same_bits(ops.prod(np.zeros((2, 0), np.float32), 1), np.ones(2, np.float32))


def test_a_plain_product_is_rounding_and_a_dropped_factor_is_not():
    x = np.random.default_rng(0).uniform(0.6, 1.5, (200, 300)).astype(np.float32)
    verdicts = [
        wb.diagnose(lambda x: x.prod(1), [x], np.cumprod(x, 1)[:, last]).verdict
        for last in (-1, -2)
    ]
    assert verdicts == ["rounding", "bug"]


@every_target
@pytest.mark.parametrize("dtype", [wb.bool_, wb.int8, wb.float32], ids=name_of)
def test_all_and_any(dtype, target):
    x = np.repeat([[0], [0], [1], [1]], 70, axis=1).astype(dtype)
    x[1, 69], x[2, 33] = np.nan if dtype == wb.float32 else 1, -0.0
    actual = run_in("fused", lambda x: [x.all(1), x.any(dim=1)], x, device_target=target)
    assert [each.tolist() for each in actual] == [[0, 0, 0, 1], [0, 1, 1, 1]]
    assert {each.dtype for each in actual} == {wb.bool_}


def test_all_and_any_of_nothing():
    assert (ops.all(np.zeros(0, bool)).item(), ops.any(np.zeros(0, bool)).item()) == (True, False)


@pytest.mark.parametrize("dtype", [wb.bfloat16, wb.float32], ids=name_of)
@pytest.mark.parametrize(("beta", "threshold"), [(0.375, None), (-2, 20), (1, 1.5)])
def test_softplus_with_beta_and_a_threshold(dtype, beta, threshold):
    x = rounded(np.concatenate([np.linspace(-90, 90, 999), [np.inf, -np.inf, np.nan]]), dtype)
    function = wb.value_and_grad(lambda x: ops.softplus(x, beta, threshold))
    t = beta * as_float64(x)
    with np.errstate(all="ignore"):
        is_straight = t > (np.inf if threshold is None else threshold)
        value = np.where(is_straight, t, np.logaddexp(0, t)) / beta
        slope = np.where(is_straight, 1, 1 / (1 + np.exp(-t)))
    actual = run_in("eager", function, x)
    for ours, reference, exact in zip(actual, wb.exact(function, x), (value, slope), strict=True):
        assert_within(ours, exact, 0.501, x)
        np.testing.assert_allclose(reference, exact, rtol=1e-14)
