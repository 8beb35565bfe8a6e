import math

import numpy as np
import pytest
import scipy.special

import workbench as wb
from tests.catalog.bounds import DERIVATIVE, VALUE
from tests.support import (
    FLOATS,
    INTEGERS,
    MODES,
    as_float64,
    assert_same_bits,
    assert_within,
    backward,
    calls,
    every_float_on_each_target,
    name_of,
    rounded,
    run,
    run_in,
)
from workbench import nn, ops
from workbench.ir.kinds import MAP
from workbench.ops import operations as P

ROWS = list(calls(lambda op: op.kind is not MAP))


@every_float_on_each_target
@pytest.mark.parametrize("call", ROWS, ids=name_of)
def test_values_and_gradients_against_the_references(call, dtype, target):
    random = np.random.default_rng(0)
    for length in (2, 31, 32, 33, 1000) if target == "CPU" else (19,):
        inputs = [rounded(random.normal(1, 3, (3, length)), dtype) for _ in call.op.inputs]
        exact = call.exact(*inputs, dtype=dtype)
        if exact.dtype == bool:
            with wb.settings(device_target=target):
                assert_same_bits(run(call, *inputs), exact)
            continue
        dy = rounded(random.normal(0, 1, exact.shape), dtype).reshape(3, -1)
        # Sums of terms of both signs are judged by the size of the terms. The subtraction in
        # float64 softmax has nothing wider to be made in, and exp magnifies its rounding.
        floor = 0 if "softmax" in call.op.name else 1
        if call.op.name == "layer_norm":
            floor = np.abs(as_float64(inputs[1])) + np.abs(as_float64(inputs[2]))
        slack = 8 if dtype == wb.float64 and "softmax" in call.op.name else 1
        if dtype == wb.float64 and call.op.name == "prod":  # each factor brings a rounding
            slack = max(1, math.sqrt(length) / 2)
        with wb.settings(device_target=target):
            assert_within(run(call, *inputs), exact, slack * VALUE[dtype], floor=floor)
            for k in range(len(inputs)):
                gradient = backward(call, k)
                exact = gradient.exact(dy, *inputs, dtype=dtype)
                scale = np.abs(exact).max(axis=-1, keepdims=True)
                scale = np.maximum(scale, call.op.name in ("layer_norm", "log_softmax"))
                assert_within(
                    run(gradient, dy, *inputs), exact, slack * DERIVATIVE[dtype], floor=scale
                )


@pytest.mark.parametrize("axis", [None, (), 0, 1, -1, (0, 2), (2, 1), [0, 1, 2]])
@pytest.mark.parametrize("keep", [False, True])
def test_reductions_along_any_axes(axis, keep):
    x = np.random.default_rng(1).integers(-9, 9, (4, 3, 8)).astype(np.float32)
    theirs = None if axis in (None, ()) else tuple(np.atleast_1d(axis))
    for ours, numpy in [
        (ops.sum, np.sum),
        (ops.mean, np.mean),
        (ops.amax, np.max),
        (ops.amin, np.min),
    ]:
        assert_same_bits(ours(x, axis, keep), numpy(x, theirs, keepdims=keep))
    assert_same_bits(P.ReduceSum(keep)(x, axis), x.sum(theirs, keepdims=keep))


@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2)])
def test_softmax_along_any_axes(axis):
    x = np.random.default_rng(2).normal(0, 3, (4, 3, 5)).astype(np.float32)
    for ours, theirs in [
        (ops.softmax, scipy.special.softmax),
        (ops.log_softmax, scipy.special.log_softmax),
    ]:
        y = ours(x, axis).asnumpy()
        assert y.flags.c_contiguous
        assert_within(y, theirs(as_float64(x), axis), 2)


@pytest.mark.parametrize(("norm", "params"), [(1, 1), (2, 2), (1, 2), (2, 1), (-1, -1), (0, 2)])
def test_layer_norm_over_any_trailing_axes(norm, params):
    random = np.random.default_rng(3)
    x = random.normal(2, 3, (2, 3, 4))
    gamma, beta = random.normal(size=(2, *x.shape[params:]))
    over = tuple(range(norm % 3, 3))
    mean, variance = x.mean(over, keepdims=True), x.var(over, keepdims=True)
    expected = (x - mean) / np.sqrt(variance + 1e-7) * gamma + beta, mean, variance
    for ours, theirs in zip(P.LayerNorm(norm, params)(x, gamma, beta), expected, strict=True):
        np.testing.assert_allclose(ours.asnumpy(), theirs, rtol=1e-12, strict=True)


def test_layer_norm_without_parameters():
    x = np.array([[1.0, 3.0], [5.0, 5.0]])
    expected = [[-1, 1], [0, 0]]
    np.testing.assert_allclose(ops.layer_norm(x, (2,), eps=1e-14), expected)
    np.testing.assert_allclose(nn.LayerNorm((2,))(x), expected, rtol=1e-7)


@pytest.mark.parametrize("target", ["CPU", "GPU"])
@pytest.mark.parametrize("dtype", INTEGERS[::3], ids=name_of)
def test_integer_reductions(dtype, target):
    x = np.random.default_rng(4).integers(-128, 128, (3, 45)).astype(dtype)
    every = (ops.sum, ops.mean, ops.amax, ops.amin)
    ours = run_in("fused", lambda x: [f(x, -1) for f in every], x, device_target=target)
    means = [int(sum(row) / 45) for row in x.tolist()]
    theirs = [x.sum(-1, dtype), np.array(means, dtype), x.max(-1), x.min(-1)]
    for actual, expected in zip(ours, theirs, strict=True):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("target", ["CPU", "GPU"])
def test_empty_single_and_0d(target):
    with wb.settings(device_target=target):
        empty = np.zeros((3, 0), np.float32)
        assert_same_bits(ops.sum(empty, -1), np.zeros(3, np.float32))
        assert_same_bits(ops.sum(empty, 0), np.zeros(0, np.float32))
        assert np.isnan(ops.mean(empty).item())
        assert ops.softmax(empty).shape == (3, 0)
        assert wb.jit(lambda x, y: ops.sum(x, -1) + y)(empty, np.float32([1, 2, 3])).tolist() == [
            1,
            2,
            3,
        ]
        assert_same_bits(ops.softmax(np.float32([[5], [-7]])), np.float32([[1], [1]]))
        assert ops.sum(np.float32(2.5)).item() == 2.5
        assert ops.log_softmax(np.float32(2.5)).item() == 0
        assert ops.amax(np.array([False, True, False])).item() is True


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_a_long_sum_neither_drifts_nor_stalls(dtype, mode):
    x = np.tile(rounded([0.011, 0.0007, 0.03], dtype), 1_000_000)
    exact = math.fsum(as_float64(x[:3]) * 1_000_000)
    assert_within(run_in(mode, ops.sum, x), np.array(exact), 2 if dtype == wb.float64 else 0.501)


def test_a_row_longer_than_the_scratch_gives_the_same_softmax():
    x = np.random.default_rng(5).normal(0, 2, (2, 8192)).astype(np.float32)
    masked = np.concatenate([x, np.full((2, 64), -np.inf, np.float32)], axis=1)
    assert_same_bits(ops.softmax(masked).asnumpy()[:, :8192], ops.softmax(x).asnumpy())


def test_nan_reaches_its_own_row_only():
    x = np.ones((2, 70), np.float32)
    x[0, 37] = np.nan
    for function in (ops.sum, ops.mean, ops.amax, ops.amin, ops.softmax, ops.log_softmax):
        y = function(x, -1).asnumpy()
        assert np.isnan(y[0]).all()
        assert np.isfinite(y[1]).all()
