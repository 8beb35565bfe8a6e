"""No value slips off the tape unnoticed."""

import collections
import copy
import math
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb
from tests.support import MODES, run_in
from workbench import Tensor, ops

X = np.float32([1, 2, 3])
pytestmark = pytest.mark.filterwarnings("error")


def in_a_thread(function, *args):
    with ThreadPoolExecutor(1) as worker:
        return worker.submit(function, *args).result()


SQUARES = {
    "list": lambda a: ops.sum([a * a, a * 0]),
    "tuple with a number": lambda a: ops.sum(((a * a).sum(), 5.0)),
    "nested list": lambda a: ops.sum([[a * a, X], [a - a, X]]),
    "Tensor of a list": lambda a: Tensor([a * a]),
    "cast of a list": lambda a: ops.cast([a * a, a.astype("float16") * 0], wb.float64),
    "list as an operand": lambda a: a * [a],
    "copy": lambda a: copy.copy(a) * a,
    "deep copy": lambda a: copy.deepcopy({"a": a})["a"] * a,
    "thread": lambda a: in_a_thread(ops.square, a + 0),
    "jit in a thread": lambda a: in_a_thread(wb.jit(lambda b: b * a), a),
    "indexed constant": lambda a: a * a * Tensor(X)[0],
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("square", SQUARES.values(), ids=SQUARES)
def test_the_gradient_follows_the_value(square, mode):
    assert run_in(mode, wb.grad(square), X).tolist() == [2, 4, 6]


@pytest.mark.parametrize("square", SQUARES.values(), ids=SQUARES)
def test_exact_follows_it_too(square):
    x = np.float16([0.1, 0.2, 0.3])
    np.testing.assert_array_equal(wb.exact(wb.grad(square), x), 2 * x.astype(float))


def test_a_list_of_tensors_is_the_same_on_the_tape_as_off_it():
    def stacked(a):
        return Tensor([a.sum(), 0.1, a.astype("float16").mean()])

    value, _ = wb.value_and_grad(stacked)(X)
    assert (value.dtype, value.tolist()) == (stacked(Tensor(X)).dtype, stacked(Tensor(X)).tolist())
    with pytest.raises(ValueError, match="ragged"):
        wb.grad(lambda a: Tensor([a, a.sum()]))(X)


def test_gradients_come_in_the_container_of_their_input():
    pair = collections.namedtuple("Pair", "u v")(X, Tensor(2 * X))
    slopes = wb.grad(lambda p: p.u * p.v)(pair)
    assert (slopes.u.tolist(), slopes.v.tolist()) == ([2, 4, 6], [1, 2, 3])
    slopes = wb.grad(lambda d: d["w"] * d["p"].u)({"w": 3 * X, "p": pair})
    assert (slopes["w"].tolist(), slopes["p"].u.tolist()) == ([1, 2, 3], [3, 6, 9])


def test_a_second_derivative_is_refused_in_another_thread_too():
    with pytest.raises(NotImplementedError, match="first order"):
        wb.grad(lambda a: in_a_thread(wb.grad(ops.square), a))(X)
    with pytest.raises(NotImplementedError, match="first order"):
        wb.grad(lambda a: in_a_thread(wb.grad(lambda b: b * a), X))(X)


def test_threads_differentiate_side_by_side():
    with ThreadPoolExecutor(4) as workers:
        slopes = workers.map(lambda k: wb.grad(lambda a: a * a * k)(X).tolist(), range(40))
    assert list(slopes) == [(2 * k * X).tolist() for k in range(40)]


def with_one_buffer(a, share=lambda buffer: buffer):
    buffer, total = np.empty(3, np.float32), 0
    for k in (1, 10, 100):
        buffer[:] = k
        total = total + a * share(buffer)
    return total


@pytest.mark.parametrize("mode", MODES)
def test_an_array_counts_as_it_was_when_it_was_used(mode):
    assert run_in(mode, with_one_buffer, X).tolist() == [111, 222, 333]
    assert run_in(mode, wb.grad(with_one_buffer), X).tolist() == [111] * 3
    assert wb.exact(with_one_buffer, X).tolist() == [111, 222, 333]


def test_so_does_a_tensor_that_shares_an_array():
    def overwritten(a):
        twice = a + a
        result = twice * twice
        twice.asnumpy()[:] = 0
        return result

    assert wb.grad(lambda a: with_one_buffer(a, Tensor.from_numpy))(X).tolist() == [111] * 3
    assert wb.grad(overwritten)(X).tolist() == [8, 16, 24]


@pytest.mark.parametrize(
    "leave",
    [
        np.exp,
        np.sum,
        lambda a: np.stack([a]),
        lambda a: math.exp(a.sum()),
        lambda a: pickle.loads(pickle.dumps(a)),
    ],
)
def test_a_value_that_leaves_unawares_is_warned_of(leave):
    with pytest.warns(UserWarning, match="treats them as constants"):
        wb.grad(lambda a: a + leave(a))(X)


def test_asnumpy_and_item_give_constants_and_no_warning():
    def scaled(a):
        assert a.sum() > 0, f"{a.sum():.1f} {np.shape(a)}"
        return a * a.asnumpy() * a.sum().item() * np.exp(Tensor([0.0]))

    assert wb.grad(scaled)(X).tolist() == [6, 12, 18]


@pytest.mark.parametrize(
    "use",
    [
        lambda a: a - a.mean().item(),
        lambda a: a - float(a.mean()),
        lambda a: a - (a / 3).tolist(),
        lambda a: ops.celu(a, a.mean().item()),
    ],
)
def test_exact_warns_of_a_rounded_value_that_comes_back(use):
    with pytest.warns(UserWarning, match="taken as exact"):
        wb.exact(use, X)


def test_exact_does_not_warn_of_a_branch():
    with warnings.catch_warnings(action="error"):
        assert wb.exact(lambda a: a * 2 if a.sum() > 0 else a, X).tolist() == [2, 4, 6]
