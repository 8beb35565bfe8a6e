"""Large reductions over the first axis go across rows on the CPU. That changes no bit."""

import numpy as np
import pytest

import workbench as wb
from tests.support import assert_same_bits, rounded
from workbench import ops

FUNCTIONS = {
    "sum": lambda x, row, column, axis: ops.sum(x, axis),
    "extremes": lambda x, row, column, axis: ops.amax(x, axis) - ops.amin(x * row, axis),
    "masked": lambda x, row, column, axis: ops.mean(ops.where(x > column, x * row, 0), axis).exp(),
}


@pytest.mark.parametrize(
    ("name", "dtype"), [("sum", wb.float32), ("extremes", wb.float32), ("masked", wb.float16)]
)
def test_the_same_bits_as_along_contiguous_rows(name, dtype):
    random = np.random.default_rng(0)
    # Sizes so far apart that even a sum in float64 depends on its order.
    whole = random.normal(size=(137, 600)) * 2.0 ** random.integers(-20, 1, (137, 600))
    whole[[5, 70]] = [[2.0 ** (12 if dtype == wb.float16 else 45)]] * np.array([[1], [-1]])
    whole[9, 9] = np.nan
    whole, row, column = (rounded(x, dtype) for x in (whole, whole[1, 3:-6], whole[:, 2]))

    @wb.jit
    def across(whole, row, column):
        return FUNCTIONS[name](whole.T[3:-6], row[:, None], column, -1)

    along = FUNCTIONS[name](np.ascontiguousarray(whole.T[3:-6]), row[:, None], column, -1)
    inputs = [wb.Tensor(x) for x in (whole, row, column)]
    [kernel] = wb.explain(across, *inputs).kernels
    assert "for i in range(length):" in kernel.source
    assert_same_bits(across(*inputs), along.asnumpy())


def test_a_row_beyond_the_stack_keeps_its_exponentials_in_the_workspace():
    x = np.random.default_rng(1).normal(0, 2, (40, 9001)).astype(np.float32)
    [kernel] = wb.explain(ops.softmax, x).kernels
    assert kernel.source.count("exp_short(") == 1
    too_long = np.pad(x, [(0, 0), (0, 60_000)], constant_values=-np.inf)
    assert wb.explain(ops.softmax, too_long).kernels[0].source.count("exp_short(") == 2
    assert_same_bits(ops.softmax(x), ops.softmax(too_long).asnumpy()[:, :9001])
