"""A repeated eager call skips its Python, and still gives what the first call gave."""

import numpy as np
import pytest

import workbench as wb
from tests.support import assert_same_bits
from workbench import Tensor, nn, ops
from workbench.catalog.examples import EXAMPLES, arguments_for
from workbench.runtime import repeats, staging, trees

X = np.arange(12, dtype=np.float32).reshape(3, 4)
OFTEN = repeats.USUAL_CALLS + 3


def often(function, *args):
    return [function(*args) for _ in range(OFTEN)][-1]


def remembered():
    return sum(not isinstance(x, int) for x in staging.plans.calls.values())


@pytest.fixture(autouse=True)
def _nothing_remembered():
    staging.plans.calls.clear()


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_function_on_other_values_than_were_recorded(name):
    def tensors(scale):
        def convert(x):
            is_array = isinstance(x, np.ndarray)
            return Tensor(x * scale if x.dtype.kind == "f" else x) if is_array else x

        return trees.mapped(arguments_for(name, wb.float32, 13), convert)

    function = getattr(ops, name)
    expected = function(*tensors(0.5))
    often(function, *tensors(1))
    actual = function(*tensors(0.5))
    assert type(actual) is type(expected)
    for pair in zip(trees.leaves(actual), trees.leaves(expected), strict=True):
        assert_same_bits(*pair)


def test_a_result_has_memory_of_its_own_and_sees_writes_to_its_input():
    array = X.copy()
    x = Tensor.from_numpy(array)
    before = often(x.reshape, 4, 3)
    assert remembered() == 1
    array += 1
    assert_same_bits(x.reshape(4, 3), X.reshape(4, 3) + 1)
    assert_same_bits(before, X.reshape(4, 3))


def test_equal_numbers_of_other_kinds_are_other_calls():
    x = Tensor(-X - 1)
    often(ops.clamp, x, 0.0)
    assert np.signbit(often(ops.clamp, x, -0.0).asnumpy()).all()
    often(ops.swapaxes, x, 0, 1)
    with pytest.raises(TypeError, match="must be an int"):
        ops.swapaxes(x, 0, True)


def test_strides_and_the_same_tensor_twice():
    x, y = Tensor(X[:, :3]), Tensor.from_numpy(X[:, :3].T)
    often(ops.matmul, x, x)
    for a, b in ((x, Tensor(y)), (x, y), (y, x)):
        assert_same_bits(often(ops.matmul, a, b), a.asnumpy() @ b.asnumpy())


def test_indices_are_checked_at_each_call():
    often(ops.gather, Tensor(X), Tensor([0, 2]), 0)
    assert remembered() == 1
    with pytest.raises(IndexError, match="index 3"):
        ops.gather(Tensor(X), Tensor([0, 3]), 0)


def test_running_statistics_move_at_each_call():
    norm = nn.BatchNorm2d(4, momentum=0.5).set_train()
    often(norm, Tensor(np.ones((2, 4, 1, 1), np.float32)))
    assert norm.moving_mean.tolist() == [1 - 0.5**OFTEN] * 4


def test_a_gradient_and_a_report_still_see_the_call():
    x = Tensor(X)
    often(ops.sum, x)
    assert (wb.grad(ops.sum)(x).asnumpy() == 1).all()
    assert wb.explain(ops.sum, x).kernels
