"""A tape of a repeated form skips its Python, and still gives what the first one gave."""

import gc
import weakref

import numpy as np
import pytest

import workbench as wb
from tests.support import assert_same_bits
from workbench import Tensor, nn, ops
from workbench.catalog.examples import EXAMPLES, arguments_for
from workbench.runtime import repeats, staging, trees

X = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
OFTEN = 2 * repeats.USUAL_CALLS + 5  # first the calls are remembered, and then the way back


def taped(function, position=0):
    """The gradient of a function that is not pure, since what a list holds may change."""
    box = [function]
    return wb.grad(lambda *xs: box[0](*xs), position)


def often(function, *args):
    return [function(*args) for _ in range(OFTEN)][-1]


def ways_back():
    return sum(map(callable, staging.plans.calls.values()))


@pytest.fixture(autouse=True)
def _nothing_remembered():
    staging.plans.calls.clear()


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_function_on_other_values_than_were_recorded(name):
    given = arguments_for(name, wb.float32, 13)
    floats = [x for x in trees.leaves(given) if isinstance(x, np.ndarray) and x.dtype == wb.float32]

    def loss(*tensors):
        each = iter(tensors)
        args = trees.mapped(given, lambda x: next(each) if any(x is y for y in floats) else x)
        args = trees.mapped(args, lambda x: Tensor(x) if isinstance(x, np.ndarray) else x)
        results = [y for y in trees.leaves(getattr(ops, name)(*args)) if y.dtype == wb.float32]
        return sum([(y * y).sum() for y in results], tensors[0].sum())

    gradient = taped(lambda first, *rest: loss(*rest) * first, tuple(range(len(floats) + 1)))

    def at(scale):
        return gradient(Tensor(np.float32(scale)), *(Tensor(x * scale) for x in floats))

    if not floats:
        gradient = taped(lambda x: x * getattr(ops, name)(*given).sum(), (0,))
    expected = at(0.5)
    often(at, 1)
    for pair in zip(at(0.5), expected, strict=True):
        assert_same_bits(*pair)


def test_a_cell_sees_its_new_attributes_weights_and_branches():
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight, self.scale, self.is_curved = wb.Parameter(X.T), 2.0, False

        def construct(self, x):
            y = (x @ self.weight)[:, 1:] * self.scale
            return y * y if self.is_curved else y

    net = Net()
    gradient, rest = wb.grad(net), np.tile(X[1:].sum(0), (3, 1))
    np.testing.assert_allclose(often(gradient, Tensor(X)).asnumpy(), 2 * rest, 1e-6)
    assert ways_back() == 1
    net.scale = 3.0
    np.testing.assert_allclose(often(gradient, Tensor(X)).asnumpy(), 3 * rest, 1e-6)
    net.weight = wb.Parameter(-X.T)
    np.testing.assert_allclose(gradient(Tensor(X)).asnumpy(), -3 * rest, 1e-6)
    net.is_curved = True
    np.testing.assert_allclose(gradient(Tensor(X)).asnumpy(), 18 * (X @ X[1:].T) @ X[1:], 1e-5)


def test_which_tensors_are_the_same_is_part_of_the_form():
    x, other, picks = Tensor(X[:, :3]), Tensor(X[:, 1:]), [0, 1]
    gradient = taped(lambda x: ops.matmul(*[[x, other][k] for k in picks]))
    for picks[:] in ([0, 1], [1, 0], [0, 0]):
        staging.plans.calls, kept = {}, staging.plans.calls
        expected, staging.plans.calls = gradient(x), kept
        assert_same_bits(gradient(x), expected)
        assert_same_bits(often(gradient, x), expected)


def test_a_write_after_a_call_does_not_reach_its_gradient():
    array = np.empty((4, 2), np.float32)

    def function(x):
        array[:] = 1
        y = ops.matmul(x, Tensor.from_numpy(array))
        array[:] = 5
        return y

    assert_same_bits(often(taped(function), Tensor(X)), np.full_like(X, 2))


def test_a_result_that_comes_by_way_of_integers_is_a_constant():
    def function(x):
        return x * float(ops.clamp(x.argmax(), 1.0, 1.0)) * x.astype("int32")

    assert_same_bits(often(taped(function), Tensor(X)), np.trunc(X) + 0)


def test_the_gradient_of_a_users_operator_runs_at_each_call():
    factor = [1.0]

    @wb.operator
    def scaled_back(x):
        return x + 0

    @scaled_back.vjp
    def _(dy, x):
        return dy * factor[0]

    gradient = taped(scaled_back)
    often(gradient, Tensor(X))
    factor[0] = 7.0
    assert_same_bits(gradient(Tensor(X)), np.full_like(X, 7))


def test_each_gradient_has_memory_of_its_own():
    x, seed = Tensor(X), Tensor(X + 1)
    box = [lambda a, b, unused: a + b]
    gradient = ops.GradOperation(get_all=True, sens_param=True)(lambda *xs: box[0](*xs))
    results = [each.asnumpy() for each in (*often(gradient, x, x, x, seed), seed)]
    assert_same_bits(np.stack(results), np.stack([X + 1, X + 1, abs(0 * X), X + 1]))
    assert not any(np.shares_memory(a, b) for k, a in enumerate(results) for b in results[:k])


def test_no_tensor_is_kept_alive():
    gradient, alive = taped(lambda x: ops.softmax(x @ x.T).mean(0)), []
    for _ in range(OFTEN):
        gradient(x := Tensor(X))
        alive.append(weakref.ref(x._data))
    del x
    gc.collect()
    assert ways_back() == 1
    assert not any(each() is not None for each in alive)
