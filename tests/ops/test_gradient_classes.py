"""Each class of `_grad_ops` gives the gradient of its operator, from MindSpore's arguments."""

import functools

import numpy as np
import pytest

import workbench as wb
from workbench import ops
from workbench.ops import operations as P
from workbench.ops.operations import _grad_ops as G

X, DY, OTHER = np.random.default_rng(0).normal(0, 2, (3, 2, 3, 4))

# The class: its forward function, and what it takes.
OF_ONE_INPUT = {
    "AbsGrad": (ops.abs, "x dy"),
    "EluGrad": (ops.elu, "dy y"),
    "FastGeLUGrad": (ops.fast_gelu, "dy x"),
    "GeLUGrad": (P.GeLU(), "dy x y"),
    "HShrinkGrad": (ops.hardshrink, "dy x"),
    "HSigmoidGrad": (ops.hardsigmoid, "dy x"),
    "HSwishGrad": (ops.hardswish, "dy x"),
    "InvGrad": (ops.inv, "y dy"),
    "LogSoftmaxGrad": (ops.log_softmax, "y dy"),
    "ReLU6Grad": (ops.relu6, "dy x"),
    "ReciprocalGrad": (ops.reciprocal, "y dy"),
    "ReluGrad": (ops.relu, "dy x"),
    "RsqrtGrad": (ops.rsqrt, "y dy"),
    "SeluGrad": (ops.selu, "dy y"),
    "SiLUGrad": (ops.silu, "dy x"),
    "SigmoidGrad": (ops.sigmoid, "y dy"),
    "SoftShrinkGrad": (ops.softshrink, "dy x"),
    "SoftmaxGrad": (ops.softmax, "y dy"),
    "SoftplusGrad": (ops.softplus, "dy x"),
    "SqrtGrad": (ops.sqrt, "y dy"),
    "TanhGrad": (ops.tanh, "y dy"),
}


def exact_gradients(forward, *inputs):
    """From the float64 references, which share nothing with the classes."""
    positions = tuple(range(len(inputs)))
    return wb.exact(wb.grad(lambda *x: forward(*x) * DY, positions), *inputs)


def assert_all_close(actual, expected):
    for ours, exact in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours.asnumpy(), exact, rtol=1e-9, strict=True)


@pytest.mark.parametrize("name", OF_ONE_INPUT)
def test_a_class_of_one_input(name):
    forward, order = OF_ONE_INPUT[name]
    x = np.abs(X) if "qrt" in name else X
    known = {"x": x, "dy": DY, "y": wb.exact(forward, x)}
    actual = getattr(G, name)()(*(known[each] for each in order.split()))
    assert_all_close([actual], exact_gradients(forward, x))


def test_classes_with_attributes():
    shrink, along = functools.partial(ops.softshrink, lambd=2), P.LogSoftmax(1)
    assert_all_close([G.SoftShrinkGrad(2.0)(DY, X)], exact_gradients(shrink, X))
    assert_all_close([G.LogSoftmaxGrad(1)(wb.exact(along, X), DY)], exact_gradients(along, X))


def test_classes_of_two_inputs_sum_what_was_broadcast():
    x, y, slopes = X[:, :1], OTHER[0], OTHER[0, :, 0]
    assert_all_close(G.MaximumGrad()(x, y, DY), exact_gradients(ops.maximum, x, y))
    assert_all_close(G.MinimumGrad()(x, y, DY), exact_gradients(ops.minimum, x, y))
    assert_all_close(G.PReLUGrad()(DY, X, slopes), exact_gradients(ops.prelu, X, slopes))


@pytest.mark.parametrize(("norm", "params"), [(1, 1), (-1, 1), (1, 2)])
def test_layer_norm_from_its_statistics(norm, params):
    forward, gamma = P.LayerNorm(norm, params, 0.25), OTHER[(0,) * params]
    _, mean, variance = wb.exact(forward, X, gamma, gamma)
    actual = G.LayerNormGrad(norm, params, 0.25)(X, DY, variance, mean, gamma)
    assert_all_close(actual, exact_gradients(lambda *x: forward(*x)[0], X, gamma, gamma))


def test_a_class_of_several_steps_rounds_once_and_keeps_the_dtype():
    y, dy = wb.exact(ops.softmax, X).astype(np.float16), DY.astype(np.float16)
    actual = G.SoftmaxGrad()(y, dy)
    assert actual.dtype == wb.float16
    assert wb.ulp_error(actual, wb.exact(G.SoftmaxGrad(), y, dy)).max() <= 0.501


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda: G.SoftmaxGrad()(X, DY[0]), ValueError, r"dy must have shape \(2, 3, 4\)"),
        (lambda: G.MaximumGrad()(X, X, DY[0]), ValueError, "dy must have shape"),
        (lambda: G.PReLUGrad()(DY, X, X[0, 0]), ValueError, "weight must have shape"),
        (lambda: G.LayerNormGrad()(X, DY, X, X, X[0]), ValueError, "variance must have shape"),
        (lambda: G.SoftmaxGrad()(X > 0, DY), TypeError, "y must have a float dtype"),
        (lambda: G.HShrinkGrad(-1.0), ValueError, "lambd must be 0 or more"),
    ],
)
def test_bad_arguments(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt()
