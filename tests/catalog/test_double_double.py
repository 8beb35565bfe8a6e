"""The references' wide arithmetic against mpmath, and references that float64 alone would spoil."""

import itertools
import math
import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import workbench as wb
from tests.support import ROOT
from workbench import ops
from workbench.catalog.double_double import doubled

SPECIAL = np.array([0.0, -0.0, 1, -2, np.inf, -np.inf, np.nan])
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv]


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workprec(200):
        yield


def values(x):
    parts = zip(*(part.ravel().tolist() for part in x.parts), strict=True)
    return [mpmath.ldexp(mpmath.mpf(head) + tail, exponent) for head, tail, exponent in parts]


def assert_bits(x, true, bits):
    assert max(abs(a / b - 1) for a, b in zip(values(x), true, strict=True)) < 2.0**-bits


def draw(seed, size=200, decades=0):
    """Thirds have tails, and squares leave float64's range."""
    random = np.random.default_rng(seed)
    root = doubled(random.normal(size=size) * 10.0 ** random.uniform(-decades, decades, size))
    return root * root / 3


@pytest.mark.parametrize("decades", [0, 300])
@pytest.mark.parametrize("operation", ARITHMETIC)
def test_arithmetic(operation, decades):
    a, b = draw(0, decades=decades), draw(1, decades=decades)
    assert_bits(operation(a, b), map(operation, values(a), values(b)), 95)


def test_functions():
    x = draw(2, decades=300)
    assert_bits(np.sqrt(x), map(mpmath.sqrt, values(x)), 100)
    x = draw(3, decades=2) - 40
    assert_bits(np.exp(x), map(mpmath.exp, values(x)), 65)
    x = draw(4, decades=15)
    assert_bits(np.log1p(x), map(mpmath.log1p, values(x)), 52)


def test_special_values_are_those_of_float64():
    cases = [(f, SPECIAL[:, None], SPECIAL) for f in ARITHMETIC]
    cases += [(f, np.delete(SPECIAL, [2, 3])) for f in (np.exp, np.sqrt)]
    for function, first, *rest in cases:
        with np.errstate(all="ignore"):
            expected = function(first, *rest)
        assert str(function(doubled(first), *rest).astype(float)) == str(expected)


@pytest.mark.parametrize("length", [1, 2, 3, 7, 8, 100])
def test_sums_and_products(length):
    x = draw(length, length, 100)
    assert_bits(x.sum(-1, keepdims=False), [mpmath.fsum(values(x))], 85)
    for ufunc, operation in ((np.add, operator.add), (np.multiply, operator.mul)):
        assert_bits(ufunc.accumulate(x, axis=0), itertools.accumulate(values(x), operation), 95)


def test_a_large_array_gives_what_its_rows_do():
    x, y = doubled(np.random.default_rng(0).normal(size=(3000, 7)).T), draw(5, 3000)
    whole = (x / y - x).astype(float)
    np.testing.assert_array_equal(whole, [(x[k] / y - x[k]).astype(float) for k in range(7)])


THIRD = 1 / 3
BEYOND_FLOAT64 = {
    "sum that overflows on the way": (ops.sum, [1e308, 1e308, -1e308], 1e308),
    "sum that cancels": (ops.sum, [1e18, 1, -1e18], 1),
    "mean": (ops.mean, [1.5e308, 1.5e308], 1.5e308),
    "mean of integers": (ops.mean, [2**62 + 3, -4], 2**61 - 1),
    "prod": (ops.prod, [2.0**1000] * 40 + [2.0**-1000] * 40, 1),
    "prod's gradient": (wb.grad(ops.prod), [2.0**1000] * 3 + [2.0**-1000] * 3, 2.0**1000),
    "cumsum": (lambda x: ops.cumsum(x, 0), [0.1] * 30_000, math.fsum([0.1] * 30_000)),
    "rms_norm": (lambda x: ops.rms_norm(x, 2), [3e200, 3e200], 1),
    "layer_norm": (lambda x: ops.layer_norm(x, 2, eps=0.0), [1e-200, 3e-200], 1),
    "softmax": (
        ops.softmax,
        [THIRD, -600.1],
        lambda: 1 / (1 + mpmath.exp(mpmath.mpf(THIRD) + 600.1)),
    ),
    "floor_div": (lambda x: x // 0.1, [2.0**49 + 1], math.floor((2**49 + 1) / Fraction(0.1))),
}


@pytest.mark.parametrize("case", BEYOND_FLOAT64)
def test_the_last_element_of_a_reference_is_correctly_rounded(case):
    fn, x, true = BEYOND_FLOAT64[case]
    true = float(true()) if callable(true) else true
    assert wb.exact(fn, np.array(x)).ravel().tolist()[-1] == true


def test_nothing_asks_for_a_long_double():
    """It would pass every test here, and lose its digits on Apple silicon and on Windows."""
    files = (ROOT / "workbench").rglob("*.py")
    assert [file.name for file in files if "longdouble" in file.read_text("utf-8")] == []
