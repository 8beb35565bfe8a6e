import functools

import numpy as np
import pytest

import workbench as wb
from tests.support import (
    FLOATS,
    MODES,
    as_float64,
    assert_same_bits,
    inputs_for,
    name_of,
    rounded,
    run_in,
)
from workbench import ops


def left_to_right(terms):
    compute = np.float64 if terms[0].dtype == np.float64 else np.float32
    with np.errstate(all="ignore"):
        return functools.reduce(np.add, [x.astype(compute) for x in terms]).astype(terms[0].dtype)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("dtype", "count"),
    [*((dtype, 10) for dtype in FLOATS), *((wb.float16, count) for count in (1, 31, 32, 1000))],
    ids=name_of,
)
def test_addn_adds_left_to_right_and_rounds_once(dtype, count, mode):
    random = np.random.default_rng(count)
    terms = [rounded(random.normal(0, 10 ** (k % 3), (3, 15)), dtype) for k in range(count)]
    assert_same_bits(run_in(mode, ops.addn, terms), left_to_right(terms))


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=name_of)
def test_addn_on_every_16_bit_input(dtype):
    terms = [np.random.default_rng(k).permutation(inputs_for(dtype)) for k in range(10)]
    assert_same_bits(ops.addn(terms), left_to_right(terms))


def test_addn_on_the_gpu_or_its_simulator():
    terms = list(np.random.default_rng(0).normal(0, 9, (70, 21)).astype(np.float16))
    assert_same_bits(run_in("fused", ops.addn, terms, device_target="GPU"), left_to_right(terms))


def test_addn_does_not_overflow_midway_in_16_bits():
    terms = [np.float16([60000])] * 40 + [np.float16([-60000])] * 39
    assert ops.addn(terms).item() == 60000


@pytest.mark.parametrize("equal_nan", [False, True])
@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_isclose_is_numpys_very_answer(dtype, equal_nan):
    y = inputs_for(dtype)
    compute = np.float64 if dtype == wb.float64 else np.float32
    wobble = 1 + np.random.default_rng(0).integers(-3, 4, y.size) * float(np.finfo(compute).eps)
    for rtol, atol in [(1e-5, 1e-8), (0.0, 0.0), (0.25, 0.0), (2**-9, 1e-3), (0.0, np.inf)]:
        with np.errstate(all="ignore"):
            edge = (as_float64(y) + (atol + rtol * np.abs(as_float64(y)))) * wobble
            for x in (rounded(edge, dtype), y, np.roll(y, 1)):
                expected = np.isclose(x.astype(compute), y.astype(compute), rtol, atol, equal_nan)
                np.testing.assert_array_equal(ops.isclose(x, y, rtol, atol, equal_nan), expected)


@pytest.mark.parametrize("target", ["CPU", "GPU"])
def test_isclose_takes_an_exact_difference_of_integers(target):
    def close(x, y, dtype, rtol, atol):
        with wb.settings(device_target=target):
            return ops.isclose(np.array([x], dtype), np.array([y], dtype), rtol, atol).item()

    assert not close(2**62 + 2, 2**62, np.int64, 0, 1)
    assert close(2**62 + 1, 2**62, np.int64, 0, 1)
    assert not close(2**63 - 1, -(2**63), np.int64, 0, 5)  # the difference would wrap to -1
    assert not close(2**60 + 1, 0, np.int64, 0, 2.0**60)
    assert not close(0, 2**64 - 1, np.uint64, 0, 5)
    assert not close(127, -128, np.int8, 0, 254.9)
    assert close(0, -128, np.int8, 1, 0)  # |y| would wrap
    assert close(9, 12, np.uint8, 0.25, 0)
    assert not close(12, 9, np.uint8, 0.25, 0)
