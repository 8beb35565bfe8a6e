"""Maps on either side of a row kernel over blocks share that kernel."""

import numpy as np
import pytest

import workbench as wb
from tests.support import assert_same_bits, run_in
from workbench import ops

X, Y = np.random.default_rng(0).normal(size=(2, 6, 64)).astype(np.float16)


def quantised(x):
    return ops.fake_quantize(x, "mxfp4")


def also_returned(x, y):
    h = x * y
    q = quantised(h)
    return h, q, q + h


CASES = {
    "maps on both sides": (1, lambda x, y: ops.celu(quantised(ops.relu(x) * 3), 1.5) - x),
    "broadcast inputs": (1, lambda x, y: quantised(x + Y[0]) * Y[:, :1].copy() + Y[1:2]),
    "a second chain joins": (1, lambda x, y: quantised(x * 2) * ops.sigmoid(y + 1)),
    "two in a row": (1, lambda x, y: quantised(quantised(x) + y)),
    "a user's own blocks": (
        1,
        lambda x, y: ops.softmax((x + y).reshape(6, 4, 16)).reshape(6, 64) * y,
    ),
    "other blocks": (2, lambda x, y: quantised(x) + ops.fake_quantize(y, "int4", block=16)),
    "a row kernel before": (2, lambda x, y: quantised(ops.softmax(x) * y)),
    "a row kernel after": (2, lambda x, y: ops.softmax(quantised(x) * ops.relu(y))),
    "strided input": (2, lambda x, y: quantised(x) + y[::-1]),
    "values that are also returned": (2, also_returned),
    "the gradient": (2, wb.grad(lambda x, y: quantised(x * y) * x)),
}


@pytest.mark.parametrize("name", CASES)
def test_few_kernels_and_the_same_bits(name):
    count, function = CASES[name]
    assert len(wb.explain(wb.jit(function), X, Y).kernels) == count
    assert_same_bits(run_in("fused", function, X, Y), run_in("eager", function, X, Y))
