"""`jit` records a function only once where that provably changes nothing."""

import functools
import gc
import types
import weakref

import cloudpickle
import numpy as np
import pytest

import workbench as wb
from tests.support import assert_same_bits
from workbench import ops
from workbench.runtime import recording, tape

X = np.linspace(-3, 3, 74, dtype=np.float32).reshape(2, 37)
SCALE = 2.0


@pytest.fixture
def is_recorded(monkeypatch):
    """Whether a function's fourth call records any operator."""
    calls, record = [], recording.Recording.record
    monkeypatch.setattr(recording.Recording, "record", lambda *x: calls.append(record(*x)))

    def check(function, *args):
        first = function(*args)
        function(*args), function(*args)
        calls.clear()
        assert_same_bits(function(*args), first)
        return bool(calls)

    return check


def scaled(x, by=3.0):
    return x * by * SCALE


@pytest.mark.parametrize(
    "function",
    [
        ops.relu,
        scaled,
        lambda x: wb.ops.relu(scaled(x)) if x.ndim == 2 else x,
        lambda x: (x * np.pi).astype(wb.float32).T[::2],
        wb.grad(ops.relu),
        wb.grad(wb.jit(ops.relu)),
        ops.GradOperation()(ops.relu),
    ],
)
def test_a_pure_function_is_not_recorded_again(function, is_recorded):
    assert not is_recorded(wb.jit(function), X)


def test_nor_is_an_operator_along_another_axis(is_recorded):
    assert not is_recorded(lambda x: ops.sum(x, 0), X)


def test_other_values_shapes_strides_and_dtypes():
    function = wb.jit(lambda x, y: (x * y, -x))
    for x in (X, -X, X + 1, X[:1], X[:, ::2], X.T, X.astype(np.float64), X):
        for y in (x, x + 1):
            product, negated = function(x, y)
            assert_same_bits(product, x * y)
            assert_same_bits(negated, -x)


def test_each_change_to_what_it_reads_takes_effect(monkeypatch):
    module, sign = types.ModuleType("module"), 1.0
    module.scaled = scaled

    def function(x):
        return module.scaled(x) * sign

    def flip():
        nonlocal sign
        sign = -sign

    for change in [
        flip,
        lambda: monkeypatch.setitem(globals(), "SCALE", 5.0),
        lambda: monkeypatch.setattr(scaled, "__defaults__", (7.0,)),
        lambda: monkeypatch.setattr(scaled, "__code__", (lambda x, by: x * by * by).__code__),
        lambda: setattr(module, "scaled", lambda x: x * 11.0 * 13.0),
    ]:
        fused = wb.jit(function)
        before = [fused(X) for _ in range(3)][-1]
        change()
        assert_same_bits(fused(X), function(X))
        assert not np.array_equal(before, function(X))


def test_a_changed_option_of_a_gradient_takes_effect():
    operation = ops.GradOperation()
    gradient = wb.jit(operation(ops.mul))
    for _ in range(3):
        assert_same_bits(gradient(X, -X), -X)
    operation.get_all = True
    assert len(gradient(X, -X)) == 2
    assert_same_bits(gradient(X, -X)[1], X)


def test_whatever_could_change_or_have_an_effect_is_always_run(is_recorded):
    log, table, array, weight = [], {"by": 2.0}, X.copy(), wb.Parameter(X)
    shared = wb.Tensor.from_numpy(array)
    box = types.SimpleNamespace(size=2.0)

    @functools.wraps(wb.jit(ops.relu))
    def logged(x):
        log.append(1)
        return ops.relu(x)

    def counted(x):
        nonlocal count
        count += 1
        return ops.relu(x)

    count = 0
    for function in (
        logged,
        counted,
        lambda x: print(end="") or ops.relu(x),
        lambda x: x * table["by"],
        lambda x: x * box.size,
        lambda x: x * array,
        lambda x: x * weight,
        lambda x: x * shared,
        functools.partial(scaled, by=2.0),
    ):
        assert is_recorded(wb.jit(function), X)
    assert len(log) == count == 4


@pytest.mark.parametrize("name", ["sin", "softmax", "cumsum", "sum"])
def test_an_eager_gradient_of_a_pure_function_needs_no_tape(name, monkeypatch):
    operator, picks = getattr(ops, name), wb.Tensor([3, 3, 0])
    operator = (lambda x, axis: ops.sin(x)) if name == "sin" else operator
    wb.Tensor(X)[:, picks]  # which must not leave `picks` open to writes

    def loss(x, w):
        return (operator(x[:, picks] * w, 1) ** 2).mean()

    step, w = wb.value_and_grad(loss, (0, 1)), np.float32([1, 2, 3])
    expected = wb.value_and_grad(loss, (0, 1))(X + 1, -w)
    for _ in range(3):
        step(X, w)
    monkeypatch.setattr(tape.Tape, "run", None)
    value, gradients = step(X + 1, -w)
    for y, wanted in zip([value, *gradients], [expected[0], *expected[1]], strict=True):
        assert_same_bits(y, wanted)


def test_a_tensor_that_a_function_closes_over_may_be_written_to_or_replaced():
    weight = wb.Tensor(X)
    slope = wb.grad(lambda x: x * weight * weight[0, 0].item())
    for _ in range(4):
        assert_same_bits(slope(X), X * X[0, 0])
    weight.asnumpy()[:] = 2
    assert_same_bits(slope(X), np.full_like(X, 4))
    slope = wb.grad(lambda x: x * weight)
    for k in [1, 1, 1, 1, 5]:
        weight = weight if k == weight[0, 0] else wb.Tensor(np.full_like(X, k))
        assert_same_bits(slope(X), np.full_like(X, k))


def test_a_gradient_keeps_no_tensor_alive_beyond_itself():
    weight = wb.Tensor(X)
    slope = wb.grad(functools.partial(ops.mul, weight))
    for _ in range(4):
        slope(X)
    memory = weakref.ref(weight._data)
    del weight, slope
    gc.collect()
    assert memory() is None


def test_a_repeated_gradient_still_checks_its_indices_and_its_seeds():
    slope = ops.GradOperation(sens_param=True)(lambda x, i: ops.split(x[i], 1))
    seeds = wb.Tensor(X[:1]), wb.Tensor(X[1:])
    for _ in range(4):
        assert_same_bits(slope(X, np.array([1, 0]), seeds), X[::-1])
    with pytest.raises(IndexError, match="2"):
        slope(X, np.array([2, 0]), seeds)
    with pytest.raises(ValueError, match="shapes of the outputs"):
        slope(X, np.array([1, 0]), seeds[:1])


def test_a_branch_on_values_is_taken_anew():
    function = wb.jit(lambda x: -x if x.sum() > 0 else x * x)
    for x in (X + 1, X + 1, X + 1, X - 1, X + 1):
        assert_same_bits(function(x), -x if x.sum() > 0 else x * x)


def test_what_is_not_a_new_tensor_is_returned_as_it_is():
    x, function = wb.Tensor(X), wb.jit(lambda x: (x, -x, x.ndim))
    for _ in range(3):
        same, _, rank = function(x)
        assert (same is x, rank) == (True, 2)


def test_gradients_explain_errors_and_pickles_still_see_the_function():
    function = wb.jit(lambda x, y: x * y)
    for _ in range(3):
        function(X, -X)
    assert_same_bits(wb.grad(lambda x: function(x, -X))(X), -X)
    assert len(wb.explain(function, X, -X).kernels) == 1
    assert_same_bits(cloudpickle.loads(cloudpickle.dumps(function))(X, -X), X * -X)
    with pytest.raises(ValueError, match="do not broadcast"):
        function(X, X.T)
