"""`ops.cross_entropy` at its edges. tests/peers/ compares every option with torch."""

import mpmath as mp
import numpy as np
import pytest

import workbench as wb
from tests.catalog.bounds import DERIVATIVE, VALUE
from tests.support import (
    FLOATS,
    MODES,
    as_float64,
    assert_same_bits,
    assert_within,
    name_of,
    rounded,
    run_in,
)
from workbench import nn, ops

INF = np.inf


def losses_and_slopes(x, target, **options):
    loss, slope = wb.value_and_grad(ops.cross_entropy)(x, target, reduction="none", **options)
    return loss.asnumpy(), slope.asnumpy()


def by_mpmath(row, target):
    with mp.workdps(80):
        weights = [mp.exp(mp.mpf(each) - max(row)) for each in row]
        total = mp.fsum(weights)
        slopes = [each / total - (k == target) for k, each in enumerate(weights)]
        return float(mp.log(total / weights[target])), list(map(float, slopes))


@pytest.mark.parametrize("target", ["CPU", "GPU"])
@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_sure_wrong_far_and_masked_rows_keep_their_digits(dtype, target):
    rows = [[30.1, 0.3, -2.7], [0.3, 40.7, 3.3], [-900.3, -907.7, -931.1], [5e3, 4990.3, 4975.1]]
    rows += [[1.1, -INF, 0.7], [-6e4, 6e4, 0.1], [70.3, 41.7, 55.1], [-6e4, -6e4, -6e4]]
    x = rounded(rows, dtype)
    exact = [by_mpmath(row, 0) for row in as_float64(x).tolist()]
    with wb.settings(device_target=target):
        loss, slope = losses_and_slopes(x, np.zeros(len(x), int))
    # float64 has nothing wider to subtract the top in, and exp magnifies that rounding.
    condition = 41 if dtype == wb.float64 else 1
    assert_within(loss, np.array([y for y, _ in exact]), VALUE[dtype] * condition)
    assert_within(slope, np.array([dx for _, dx in exact]), DERIVATIVE[dtype] * condition)


@pytest.mark.parametrize("dtype", [wb.bfloat16, wb.float32], ids=name_of)
def test_128_000_classes(dtype):
    x = rounded(np.random.default_rng(0).normal(0, 4, (3, 128_000)), dtype)
    target = np.array([127_999, 0, 70_001])
    p = np.exp(as_float64(x))
    p /= p.sum(-1, keepdims=True)
    loss, slope = wb.value_and_grad(ops.cross_entropy)(x, target)
    assert_within(loss.asnumpy(), -np.log(p[range(3), target]).mean(), VALUE[dtype])
    p[range(3), target] -= 1
    assert_within(slope.asnumpy(), p / 3, DERIVATIVE[dtype])


def test_the_mean_of_a_large_float16_batch_neither_overflows_nor_underflows():
    x, target = np.tile(np.float16([0, 9]), (70_001, 1)), np.zeros(70_001, int)
    loss, slope = wb.value_and_grad(lambda x: ops.cross_entropy(x, target) * 1024)(x)
    assert loss.item() == 9 * 1024
    assert_within(slope.asnumpy()[0], np.array([-1, 1]) * 1024 / 70_001 / (1 + np.exp(-9)), 0.501)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("probabilities", [False, True])
def test_nothing_as_large_as_the_logits_is_stored_but_their_gradient(mode, probabilities):
    x = np.ones((8, 1000), np.float16)
    target = x / 1000 if probabilities else np.arange(8)
    with wb.settings(**MODES[mode]):
        kernels = wb.explain(wb.value_and_grad(ops.cross_entropy), x, target).kernels
    assert x.nbytes <= sum(each.bytes_written for each in kernels) < x.nbytes + 200


def test_a_row_has_the_same_bits_alone_in_any_layout_and_in_any_mode():
    random = np.random.default_rng(1)
    x, target = random.normal(0, 5, (9, 9001)).astype(np.float32), random.integers(0, 9001, 9)
    loss, slope = losses_and_slopes(x, target)
    for actual, expected in zip(losses_and_slopes(x[4], target[4]), (loss, slope), strict=True):
        assert_same_bits(actual, expected[4])
    assert_same_bits(ops.cross_entropy(x.T[None], target[None], reduction="none"), loss[None])
    both = run_in("fused", wb.value_and_grad(ops.cross_entropy), x, target, None, -100, "none")
    assert_same_bits(both[0], loss)
    assert_same_bits(both[1], slope)


def test_rows_that_are_ignored_or_not_finite():
    x = np.float32([[np.nan, 1], [1, np.nan], [-INF, -INF], [-INF, 1], [INF, 1], [np.nan, INF]])
    loss, slope = losses_and_slopes(x, np.array([0, 0, 0, 0, 0, -100]))
    np.testing.assert_array_equal(loss, [np.nan, np.nan, np.nan, INF, 0, 0])
    np.testing.assert_array_equal(slope, [[np.nan] * 2] * 3 + [[-1, 1], [0, 0], [0, 0]])
    assert np.isnan(ops.cross_entropy(x, np.full(6, -100)).item())
    assert ops.cross_entropy(x[:0], np.zeros(0, int), reduction="sum").item() == 0
    assert ops.cross_entropy(x[3], np.float32([0, 1])).item() == 0  # 0 times log 0


def test_the_cell_is_the_function():
    x, target, weight = np.float32([[1, 2, 4], [0, 3, 1]]), [2, 1], [1.0, 2.0, 3.0]
    options = weight, 1, "sum", 0.25
    expected = ops.cross_entropy(x, target, *options).asnumpy()
    assert_same_bits(nn.CrossEntropyLoss(*options)(x, target), expected)
    np.testing.assert_allclose(expected, wb.exact(ops.cross_entropy, x, target, *options), 1e-6)


X = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((X, [0, 3]), IndexError, "index 3 is out of bounds for axis 1 with size 3"),
        ((X, [0, -1]), IndexError, "index -1 is out of bounds"),
        ((X, [0, 2**32]), IndexError, "index 4294967296 is out of bounds"),
        ((X, [0, 1, 2]), ValueError, r"shape \(2, 3\), .* shape \(2,\); got \(3,\)"),
        ((X, X[0]), ValueError, r"input, \(2, 3\); got float32 in the shape \(3,\)"),
        ((X, X > 0), TypeError, "class indices, or probabilities.*got bool"),
        ((X, [0, 1], [1.0, 2.0]), ValueError, r"the 3 classes .* shape \(2,\)"),
        ((X.astype(int), [0, 1]), TypeError, "input must have a float dtype"),
        ((X[:, :0], [0, 1]), ValueError, "one class or more"),
        ((X, [0, 1], None, 0.5), TypeError, "ignore_index must be an int"),
        ((X, [0, 1], None, 0, "avg"), ValueError, "reduction must be one of"),
        ((X, [0, 1], None, 0, "sum", 2), ValueError, "label_smoothing must be from 0 to 1"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=f"cross_entropy: .*{message}"):
        ops.cross_entropy(*arguments)
