"""Huge arguments, and those that come nearest to a root. The rest is in test_unary.py."""

import mpmath as mp
import numpy as np
import pytest

import workbench as wb
from tests.catalog.textbook import DIGITS, float64_ulps
from tests.support import assert_same_bits, assert_within
from workbench import ops
from workbench import primitives as p

both = pytest.mark.parametrize("name", ["sin", "cos"])
every_target = pytest.mark.parametrize("target", ["CPU", "GPU"])


def nearest_to_roots():
    """For each exponent, the float32s m 2**e that are nearest to a multiple of π / 2.

    Those m are the denominators in the continued fraction of 2**e / (π / 2).
    """
    found = []
    with mp.workdps(100):
        for exponent in range(-23, 105):
            rest, before, m = mp.frac(mp.ldexp(2 / mp.pi, exponent)), 0, 1
            while m < 2**24:
                found.append(m * 2.0**exponent)
                rest, before, m = mp.frac(1 / rest), m, int(1 / rest) * m + before
    return np.unique(np.float32(found))


@both
@every_target
def test_float32_where_the_most_digits_cancel(name, target):
    x = nearest_to_roots()
    assert np.float32(16367173 * 2.0**72) in x  # the worst of all, 1.6e-9 from a root
    with mp.workdps(100):
        exact = np.array([float(getattr(mp, name)(float(each))) for each in x])
    with wb.settings(device_target=target):
        assert_within(getattr(ops, name)(x).asnumpy(), exact, 0.51, x)


@both
def test_float32_of_every_size(name):
    x = np.arange(0, 2**32, 4099).astype(np.uint32).view(np.float32)
    with np.errstate(invalid="ignore"):
        exact = getattr(np, name)(x.astype(float))
    assert_within(getattr(ops, name)(x).asnumpy(), exact, 0.51, x)


@both
@every_target
def test_huge_float64(name, target):
    x = np.array([1e22, -1e100, 5e15 * np.pi, 1.7e308, 6381956970095103 * 2.0**796])
    with wb.settings(device_target=target), mp.workdps(DIGITS):
        for point, actual in zip(x, getattr(ops, name)(x).asnumpy(), strict=True):
            assert float64_ulps(actual, getattr(mp, name)(point)) <= 4, point


def test_they_are_primitives_with_derivatives():
    @wb.operator
    def wave(x):
        return p.sin(x) + 2 * p.cos(x)

    x = np.float32([-2, 0.5, 1e30])
    assert_same_bits(wave(x), (ops.sin(x) + 2 * ops.cos(x)).asnumpy())
    slope = np.cos(x, dtype=float) - 2 * np.sin(x, dtype=float)
    assert_within(wb.grad(wave)(x).asnumpy(), slope, 4, floor=1)
