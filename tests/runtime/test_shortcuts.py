"""Work that a kernel or a recording leaves out, because it could not change the result."""

import numpy as np
import pytest

import workbench as wb
from tests.support import FLOATS, MODES, assert_same_bits, inputs_for, name_of, run_in
from workbench import ops
from workbench import primitives as p
from workbench.runtime import recording

X = np.linspace(-3, 3, 74, dtype=np.float32).reshape(2, 37)


def source_of(function, *inputs):
    [kernel] = wb.explain(wb.jit(function), *inputs).kernels
    return kernel.source


@wb.operator
def either(x, knob):
    shared = x * x
    nested = p.where(knob > 2, shared * 3 + x, shared * 5 - x)
    return p.where(knob > 0, nested + 1, shared / 7 - 2) + shared


def either_in_numpy(x, knob):
    return (
        np.where(knob > 0, np.where(knob > 2, x * x * 3 + x, x * x * 5 - x) + 1, x * x / 7 - 2)
        + x * x
    )


@pytest.mark.parametrize("target", ["CPU", "GPU"])
@pytest.mark.parametrize("knob", [3.0, 1.0, -1.0, np.float32([[3], [-1]]), X], ids=np.shape)
def test_a_condition_that_holds_for_a_whole_row_is_a_branch(knob, target):
    def function(x):
        y = either(x, knob)
        return y, y - ops.amax(y, -1, keepdims=True)

    expected = either_in_numpy(X, knob)
    y, below = run_in("fused", function, X, device_target=target)
    assert_same_bits(y, expected)
    assert_same_bits(below, expected - expected.max(-1, keepdims=True))
    assert ("if first(" in source_of(function, X)) == (knob is not X)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", FLOATS[:2], ids=name_of)
def test_a_16_bit_number_that_is_only_chosen_needs_no_rounding(dtype, mode):
    @wb.operator
    def floor_at_a_tenth(x):
        return p.where(x < 0.1, 0.1, -abs(x))

    x = inputs_for(dtype)
    wide = x.astype(np.float32)
    with np.errstate(invalid="ignore"):
        chosen = (-np.where(wide <= 0, 0, np.minimum(wide, 6))).astype(dtype)
        floored = np.where(wide < np.float32(0.1), np.float32(0.1), -abs(wide)).astype(dtype)
    assert_same_bits(run_in(mode, lambda x: -ops.relu6(x), x), chosen)
    # 0.1 is no 16-bit number, so this one is rounded before it is tripled.
    with np.errstate(all="ignore"):
        tripled = (floored.astype(np.float32) * 3).astype(dtype)
    assert_same_bits(run_in(mode, lambda x: floor_at_a_tenth(x) * 3, x), tripled)
    assert "to_bfloat16" not in source_of(lambda x: -ops.relu6(x), x)


def test_calls_of_one_function_share_nodes_but_no_values():
    @wb.jit
    def function(x, y, a, b):
        return ops.leaky_relu(x, a) * b - ops.leaky_relu(y, b) * a

    def leak(x, slope):
        return np.where(x < 0, np.float32(slope) * x, x)

    for x, y in ((X, X), (X, -X), (X, X), (X[:, ::2], X[0, ::2]), (X.T, -X.T)):
        for a, b in ((0.5, 0.5), (0.5, 0.25), (0.25, 0.25), (3.0, 0.5)):
            assert_same_bits(function(x, y, a, b), leak(x, a) * b - leak(y, b) * a)


def test_the_shared_nodes_are_bounded(monkeypatch):
    monkeypatch.setattr(recording, "MOST_NODES", 10)
    function = wb.jit(lambda x: -x * x)
    for n in range(1, 30):
        assert_same_bits(function(X[0, :n]), -X[0, :n] * X[0, :n])
        assert len(recording._known.nodes) <= 13


@pytest.mark.parametrize("fuses", [False, True])
def test_a_value_of_which_only_the_shape_is_used_is_not_computed(fuses):
    gradient = wb.grad(lambda x: ops.relu(x).sum())
    with wb.context.settings(mode=wb.GRAPH_MODE, enable_graph_kernel=fuses):
        assert_same_bits(gradient(X), np.float32(X > 0))
        explanation = wb.explain(gradient, X)
    assert [kernel.ops for kernel in explanation.kernels] == [["sum_grad"], ["relu_grad"]]
    explanation.plot()
