"""Every operator of one input, against its reference. A new one is tested by being defined."""

import numpy as np
import pytest

import workbench as wb
from tests.catalog.bounds import check_derivative, check_value
from tests.support import (
    FLOATS,
    GPU_FLOATS,
    as_float64,
    assert_same_bits,
    backward,
    calls,
    inputs_for,
    is_unary,
    name_of,
    rounded,
    run,
    special_values,
    with_neighbours,
)
from workbench.catalog import OPERATORS

UNARY = list(calls(is_unary))
ACTIVATIONS = [call for call in UNARY if call.op.family == "activation"]
every_operator = pytest.mark.parametrize("call", UNARY, ids=name_of)
every_activation = pytest.mark.parametrize("call", ACTIVATIONS, ids=name_of)
every_float = pytest.mark.parametrize("dtype", FLOATS, ids=name_of)

# The worst inputs of plainer formulas, which pass 1 ULP there, and those of the present ones.
HARDEST = {
    "softsign": [2047.3749, 0.33317056],
    "tanh": [0.62610734, 0.90113163, 0.9138815, 1.0],
    "softplus": [0.00046762824],
    "logsigmoid": [0.00046762824],
    "hardsigmoid": [1.0000012, 2.9843752],
    "hardswish": [1.5000002],
}


def with_kinks(call, x):
    return np.concatenate([x, with_neighbours([0, *call.op.kinks], x.dtype)])


@every_float
@every_operator
def test_value_and_derivative_on_the_cpu(call, dtype):
    x = with_kinks(call, inputs_for(dtype))
    check_value(call, x)
    check_derivative(call, x)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", GPU_FLOATS, ids=name_of)
@every_operator
def test_value_and_derivative_on_the_gpu_or_its_simulator(call, dtype):
    x = np.random.default_rng(1).choice(inputs_for(dtype), 301)
    x = with_kinks(call, np.concatenate([x, special_values(dtype)]))
    with wb.settings(device_target="GPU"):
        check_value(call, x)
        check_derivative(call, x)


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=name_of)
@pytest.mark.parametrize("name", ["relu", "softsign", "celu"])
def test_every_16_bit_input_on_the_gpu_or_its_simulator(name, dtype):
    with wb.settings(device_target="GPU"):
        check_value(OPERATORS[name].bind(), inputs_for(dtype))


@pytest.mark.parametrize("target", ["CPU", "GPU"])
@pytest.mark.parametrize("name", HARDEST)
def test_float32_inputs_at_which_the_roundings_add_up(name, target):
    x = with_neighbours(HARDEST[name], wb.float32)
    with wb.settings(device_target=target):
        check_value(OPERATORS[name].bind(), np.concatenate([x, -x]))


@pytest.mark.parametrize("name", ["softsign", "tanh"])
@pytest.mark.parametrize("dtype", FLOATS[:3], ids=name_of)
def test_an_s_curve_never_passes_its_limits(name, dtype):
    assert not (np.abs(as_float64(run(OPERATORS[name].bind(), inputs_for(dtype)))) > 1).any()


@every_float
@every_operator
def test_a_result_does_not_depend_on_the_length(call, dtype):
    x = rounded(np.random.default_rng(2).normal(0, 3, 200), dtype)
    whole = run(call, x)
    for length in (0, 1, 7, 31, 32, 33, 65):
        assert_same_bits(run(call, x[5 : 5 + length]), whole[5 : 5 + length])


@every_float
@every_activation
def test_nan_stays_nan_and_infinity_gives_the_limit(call, dtype):
    x = rounded([np.nan, np.inf, -np.inf], dtype)
    far = call.exact(np.array([np.nan, 1e200, -1e200]), dtype=dtype)
    limits = rounded(np.where(np.abs(far) > 1e100, np.copysign(np.inf, far), far), dtype)
    np.testing.assert_allclose(as_float64(run(call, x)), as_float64(limits), rtol=2e-7)
    slopes = as_float64(run(backward(call), np.ones_like(x), x))
    assert np.isnan(slopes[0])
    assert np.isfinite(slopes[1:]).all()


@every_float
def test_odd_operators_keep_the_sign_of_zero(dtype):
    probe = np.array([0.25, 1.5, 4.0])
    odd = [call for call in UNARY if np.array_equal(call.exact(-probe), -call.exact(probe))]
    assert {"tanh", "softsign", "softshrink", "hardshrink", "erf"} <= {c.op.name for c in odd}
    zeros = rounded([0.0, -0.0] * 20, dtype)
    for call in odd:
        sign = np.signbit(call.exact(probe)[1])
        assert list(np.signbit(as_float64(run(call, zeros)))) == [sign, not sign] * 20, call.op


@pytest.mark.parametrize("call", [call for call in UNARY if call.op.kinks], ids=name_of)
def test_the_derivative_at_each_kink_is_the_documented_one(call):
    x = np.array(list(call.op.kinks), np.float64)
    assert list(run(backward(call), np.ones_like(x), x)) == list(call.op.kinks.values())


@every_float
@pytest.mark.parametrize(
    ("name", "attribute", "values"),
    [
        ("celu", "alpha", [1.5, 0.3, -0.5, -2.0, 1e-3]),
        ("elu", "alpha", [0.0, 0.7, -2.0]),
        ("leaky_relu", "alpha", [0.0, 0.01, -3.0]),
        ("hardshrink", "lambd", [0.0, 0.1, 7.0]),
        ("softshrink", "lambd", [0.0, 0.1, 7.0]),
    ],
)
def test_other_attributes(name, attribute, values, dtype):
    x = inputs_for(dtype, 20_000)
    size = np.abs(as_float64(x))
    # Subnormal intermediates are exempt.
    x = x[~((size > 0) & (size < (1e-300 if dtype == wb.float64 else 1e-34)))]
    for value in values:
        call = OPERATORS[name].bind(**{attribute: value})
        check_value(call, x, conditioned=True)
        check_derivative(call, x, conditioned=True)
