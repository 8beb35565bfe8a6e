"""A row that lies in several runs of memory needs no copy, and keeps its bits."""

import numpy as np
import pytest

import workbench as wb
from tests.support import assert_same_bits
from workbench import ops

# Whole vectors; ragged runs; runs across the pieces of a long row; few rows, which threads share
SHAPES = [(5, 70, 16, 16), (4, 61, 17, 17), (3, 17, 57, 59), (9, 2, 71, 73)]


def draw(shape, dtype, seed=0):
    random = np.random.default_rng(seed)
    return (random.normal(size=shape) * 10.0 ** random.integers(-3, 3, shape)).astype(dtype)


def in_rows(x):
    """The same values with a row for each channel, copied by NumPy."""
    return np.ascontiguousarray(x.swapaxes(0, 1)).reshape(x.shape[1], -1)


def kernels_in(function, *inputs):
    return len(wb.explain(wb.jit(function), *inputs).kernels)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
def test_a_sum_over_images_and_pixels(shape, dtype):
    x = draw(shape, dtype)
    assert kernels_in(lambda x: x.sum((0, 2, 3)), x) == 1
    assert_same_bits(ops.sum(x, (0, 2, 3)), ops.sum(in_rows(x), 1))


@pytest.mark.parametrize("name", ["amax", "logsumexp", "prod", "all"])
def test_other_reductions_of_a_part_of_an_array(name):
    x = 1 + draw((6, 70, 19, 17), np.float32) / 1000
    x[1, 5, 3, 3], x[2, 6, 18, 16], x[5, 7, 0, 0] = np.nan, np.inf, 0
    x = (x > 0 if name == "all" else x)[1:, ::-1]
    assert_same_bits(getattr(ops, name)(x, (0, 2, 3)), getattr(ops, name)(in_rows(x), 1))


@pytest.mark.parametrize("shape", SHAPES)
def test_batch_norm_and_its_gradients(shape):
    x, dy = draw(shape, np.float32), draw(shape, np.float32, 1)
    gamma, beta = draw((2, shape[1]), np.float32, 2)

    def norm(x, gamma, beta):
        return ops.batch_norm(x, None, None, gamma, beta, training=True)

    def of_one_image(x, gamma, beta):
        return norm(x[None], gamma, beta)[0]

    assert kernels_in(norm, x, gamma, beta) == 1
    assert_same_bits(in_rows(norm(x, gamma, beta).asnumpy()), of_one_image(in_rows(x), gamma, beta))
    gradients = ops.GradOperation(get_all=True, sens_param=True)
    expected = gradients(of_one_image)(in_rows(x), gamma, beta, in_rows(dy))
    for function in (gradients(norm), wb.jit(gradients(norm))):
        dx, *others = function(x, gamma, beta, dy)
        for ours, wanted in zip([in_rows(dx.asnumpy()), *others], expected, strict=True):
            assert_same_bits(ours, wanted)


@pytest.mark.parametrize("side", [16, 17])
def test_group_norm_reads_each_weight_where_it_is(side):
    x = draw((4, 72, side, side), np.float32)
    gamma, beta = draw((2, 72), np.float32, 2)
    assert kernels_in(lambda x, g, b: ops.group_norm(x, 8, g, b), x, gamma, beta) == 1
    alone = [ops.group_norm(image[None], 8, gamma, beta).asnumpy() for image in x]  # too small
    assert_same_bits(ops.group_norm(x, 8, gamma, beta), np.concatenate(alone))


def test_a_copy_that_is_needed_anyway_is_still_made():
    x = draw(SHAPES[0], np.float32)

    def both(x):
        rows = x.swapaxes(0, 1).reshape(70, -1)
        return rows.sum(1), ops.cumsum(rows, 1), rows

    expected = ops.sum(in_rows(x), 1), ops.cumsum(in_rows(x), 1), in_rows(x)
    for ours, wanted in zip(wb.jit(both)(x), expected, strict=True):
        assert_same_bits(ours, wanted)
