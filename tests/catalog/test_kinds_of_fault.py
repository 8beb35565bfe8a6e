"""One or more cases for each way in which operators go wrong. Right values are from mpmath."""

import numpy as np
import pytest

import workbench as wb
from tests.support import SWEPT_TARGETS, as_float64, rounded, run_in
from workbench import ops

INF, NAN = np.inf, np.nan


def slope(function):
    return wb.grad(function)


def picked(k):
    """The gradient of one entry of the result."""
    return lambda function: wb.grad(lambda x: function(x) * np.eye(3, dtype=x.dtype)[k])


# kind: (function, dtype, input, right result)
CASES = {
    "cancellation near zero": (ops.celu, "float32", [-1e-10], [-1e-10]),
    "cancellation in a tail": (ops.gelu, "float32", [-5.75, -10], [-2.565749e-8, -7.619853e-23]),
    "cancellation in the tanh form": (
        lambda x: ops.gelu(x, "tanh"),
        "float32",
        [-6],
        [-8.439646e-11],
    ),
    "one plus tiny": (ops.softplus, "float32", [-21, -60], [7.582561e-10, 8.756511e-27]),
    "one plus tiny, mirrored": (ops.logsigmoid, "float32", [21], [-7.582561e-10]),
    "a dominant entry": (ops.log_softmax, "float32", [0, 30], [-30, -9.357623e-14]),
    "its gradient": (
        picked(1)(ops.log_softmax),
        "float32",
        [0, 30, -INF],
        [-9.357623e-14, 9.357623e-14, 0],
    ),
    "softmax's gradient there": (
        picked(1)(ops.softmax),
        "float32",
        [0, 30, -INF],
        [-9.357623e-14, 9.357623e-14, 0],
    ),
    "a saturated output": (slope(ops.sigmoid), "float32", [19, -44], [5.602796e-9, 7.781132e-20]),
    "a saturated tanh": (slope(ops.tanh), "float32", [20], [1.699342e-17]),
    "a saturated celu": (slope(ops.celu), "float32", [-20], [2.061154e-9]),
    "a large mean": (
        lambda x: ops.layer_norm(x, 2, eps=0),
        "float32",
        [2**24 - 2, 2**24 - 1],
        [-1, 1],
    ),
    "overflow midway in mish": (ops.mish, "float32", [95, 1e30], [95, 1e30]),
    "overflow midway in celu": (lambda x: ops.celu(x, -0.5), "float32", [-44.5], [-2.244806e38]),
    "overflow from a rounded constant": (ops.selu, "float32", [3.2386221e38], [3.4028235e38]),
    "overflow midway in hardswish": (ops.hardswish, "float16", [60000], [60000]),
    "overflow midway in a sum": (ops.sum, "float16", [6e4, 6e4, -6e4], 6e4),
    "overflow midway in a float32 mean": (ops.mean, "float32", [3e38, 3e38], 3e38),
    "overflow midway in a float64 mean": (ops.mean, "float64", [1.5e308] * 70, 1.5e308),
    "overflow of a variance": (lambda x: ops.layer_norm(x, 2), "bfloat16", [-1e38, 1e38], [-1, 1]),
    "the same in float64": (lambda x: ops.layer_norm(x, 2), "float64", [-1e300, 1e300], [-1, 1]),
    "a huge constant row": (lambda x: ops.layer_norm(x, 3), "float64", [1.1e300] * 3, [0, 0, 0]),
    "overflow in a quotient's gradient": (slope(lambda y: 1e30 / y), "float32", [1e25], [-1e-20]),
    "NaN at infinity": (ops.softsign, "float32", [INF, -INF], [1, -1]),
    "NaN at minus infinity": (ops.silu, "bfloat16", [-INF, INF], [0, INF]),
    "NaN in a gradient at infinity": (slope(ops.gelu), "float32", [-INF, INF], [0, 1]),
    "a zero slope at infinity": (lambda x: ops.leaky_relu(x, 0.0), "float32", [-INF], [0]),
    "an infinite score": (ops.softmax, "float32", [INF, 1], [1, 0]),
    "NaN beside an infinite score": (ops.softmax, "float32", [INF, NAN], [NAN, NAN]),
    "NaN among the scores": (ops.log_softmax, "float16", [NAN, 1], [NAN, NAN]),
    "NaN from the unused branch": (slope(ops.elu), "float32", [200], [1]),
    "NaN swallowed": (ops.relu, "float32", [NAN, -1], [NAN, 0]),
    "NaN swallowed by maximum": (lambda x: ops.maximum(1.0, x), "float32", [NAN, 0], [NAN, 1]),
    "a negative alpha": (lambda x: ops.celu(x, -1.5), "float32", [-2.25, 3], [-5.222534, 3]),
    "lost subnormals": (ops.silu, "float32", [-100, 2.0**-140], [-3.720076e-42, 2.0**-141]),
    "a subnormal rounded twice": (ops.gelu, "float32", [-14.34, -14.4], [-(2.0**-149), 0]),
    "masks": (ops.softmax, "float32", [-INF, -3.4e38, -3.4e38], [0, 0.5, 0.5]),
    "masks in the log": (ops.log_softmax, "float16", [-INF, 2], [-INF, 0]),
    "a row of masks only": (ops.softmax, "float32", [-INF, -INF], [NAN, NAN]),
    "NaN times zero": (lambda x: x * 0 + 1, "float32", [NAN, INF, 2], [NAN, NAN, 1]),
}


@pytest.mark.parametrize("target", SWEPT_TARGETS)
@pytest.mark.parametrize("kind", CASES)
def test_right_when_eager_strided_and_fused(kind, target):
    function, dtype, values, right = CASES[kind]
    x = rounded(values, getattr(wb, dtype))
    for mode, given in (("eager", x), ("fused", x), ("fused", np.repeat(x, 2)[::2])):
        actual = run_in(mode, function, given, device_target=target)
        assert actual.dtype == x.dtype
        np.testing.assert_allclose(
            as_float64(actual), as_float64(rounded(right, x.dtype)), rtol=5e-7
        )
