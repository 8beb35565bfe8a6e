import numpy as np
import pytest

import workbench as wb
from tests.support import MODES, Net, assert_same_bits, run_in
from workbench import Tensor, ops
from workbench.ops import operations as P
from workbench.ops.composite import GradOperation

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(2, 3, 4))

# name: (function, the shapes of its inputs)
FUNCTIONS = {
    "broadcast": (lambda x, b, c: ops.gelu(x * b + c), [(2, 3, 4), (3, 1), ()]),
    "reused": (lambda x: ops.addn([x, ops.tanh(x) * x, x]), [(5,)]),
    "softmax": (lambda x: ops.softmax(x, 1) * WEIGHTS + ops.log_softmax(x), [(2, 3, 4)]),
    "reductions": (
        lambda x: ops.amax(x, (0, 2)) * ops.mean(x) + ops.sum(x * x, 0).amin(1),
        [(2, 3, 4)],
    ),
    "layer_norm": (lambda *x: P.LayerNorm(1, 2)(*x)[0] * WEIGHTS, [(2, 3, 4), (4,), (4,)]),
    "its statistics": (lambda x: P.LayerNorm()(x, WEIGHTS[0], WEIGHTS[1])[1:], [(2, 3, 4)]),
    "prelu": (ops.prelu, [(2, 3, 4), (3,)]),
    "reshape": (lambda x: ops.reshape(x, (2, 3, -1)) * WEIGHTS, [(6, 4)]),
    "where": (lambda x, y: ops.where(x > y, x / y, 2**y), [(7,), (7,)]),
    "branch": (lambda x: x * x if ops.sum(x * x) > 0 else -x, [(3,)]),
}


def total(function, inputs):
    y = function(*map(Tensor, inputs))
    return sum(each.asnumpy().sum() for each in (y if isinstance(y, tuple) else [y]))


@pytest.mark.parametrize(("mode", "target"), [("eager", "CPU"), ("fused", "CPU"), ("fused", "GPU")])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_against_central_differences(name, mode, target):
    function, shapes = FUNCTIONS[name]
    random = np.random.default_rng(1)
    inputs = [random.normal(size=shape) for shape in shapes]
    positions = tuple(range(len(inputs)))
    gradients = run_in(mode, wb.grad(function, positions), *inputs, device_target=target)
    for k, gradient in enumerate(gradients):
        assert gradient.shape == shapes[k]
        nudge = 1e-6 * random.normal(size=shapes[k])
        above, below = (
            total(function, [*inputs[:k], inputs[k] + d, *inputs[k + 1 :]]) for d in (nudge, -nudge)
        )
        assert np.sum(gradient * nudge) == pytest.approx((above - below) / 2, rel=1e-6)


@pytest.mark.parametrize("mode", MODES)
def test_each_gradient_has_its_inputs_dtype_and_memory_of_its_own(mode):
    x, y = np.float16([1, 2]), np.float32([3, 4])
    with wb.settings(**MODES[mode]):
        value, gradients = wb.value_and_grad(lambda x, y, z, unused: x + y + z, (0, 1, 2, 3))(
            x, y, y, y
        )
        same, one = wb.value_and_grad(lambda y: y)(y)
    assert [g.tolist() for g in gradients] == [[1, 1], [1, 1], [1, 1], [0, 0]]
    assert [g.dtype for g in gradients] == [wb.float16, wb.float32, wb.float32, wb.float32]
    arrays = [x, y, *(t.asnumpy() for t in (value, same, one, *gradients))]
    assert all(a.flags.writeable and a.flags.c_contiguous for a in arrays)
    assert not any(np.shares_memory(a, b) for k, a in enumerate(arrays) for b in arrays[:k])


def test_one_tensor_in_two_roles():
    x = Tensor([3.0])
    assert [g.item() for g in wb.grad(lambda a, b: a * b * b, (0, 1))(x, x)] == [9, 18]
    assert wb.grad(lambda a: a * x)(x).item() == 3
    assert wb.jit(lambda x: wb.grad(ops.square)(x + 1) + x)(x).item() == 11


def test_ties_share_the_gradient():
    x = np.float32([2, 2, 1])
    assert wb.grad(ops.amax)(x).tolist() == [0.5, 0.5, 0]
    assert wb.grad(ops.maximum)(x, np.float32([2, 0, 5])).tolist() == [0.5, 1, 0]


def test_the_gradient_of_a_jitted_function_fuses():
    gradient = wb.grad(wb.jit(lambda x: ops.silu(ops.celu(x))))
    [kernel] = wb.explain(gradient, np.float32([1, 2])).kernels
    assert kernel.ops == ["celu", "silu_grad", "celu_grad"]


def test_grad_operation():
    x, y, sens = Tensor([1.0, 2.0]), Tensor([3.0, 4.0]), Tensor([10.0, 100.0])
    net = Net(P.Mul())
    assert GradOperation()(net)(x, y).tolist() == [3, 4]
    both = GradOperation(get_all=True, sens_param=True)(net)(x, y, sens)
    assert [g.tolist() for g in both] == [[30, 400], [10, 200]]
    chosen = GradOperation(get_all=True)(P.Select())(Tensor([True, False]), x, y)
    assert [g.tolist() for g in chosen] == [[False, False], [1, 0], [0, 1]]
    [terms] = GradOperation(get_all=True, sens_param=True)(P.AddN())((x, y), sens)
    for term in terms:
        assert_same_bits(term, sens)
        assert not np.shares_memory(term.asnumpy(), sens.asnumpy())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: wb.grad(wb.grad(ops.tanh))(x), NotImplementedError, "second derivative"),
        (lambda x: wb.grad(ops.relu)(np.int32([1])), TypeError, "input 0 must have a float dtype"),
        (lambda x: wb.grad(ops.relu, 1)(x), ValueError, "grad_position 1"),
        (lambda x: wb.grad(ops.relu, "0"), TypeError, "grad_position"),
        (lambda x: wb.grad(lambda x: x > 0)(x), TypeError, "must return a float Tensor"),
        (lambda x: wb.grad(lambda x: x.asnumpy())(x), TypeError, "must return Tensors"),
        (lambda x: wb.grad(P.ReLU), TypeError, "the class ReLU"),
        (
            lambda x: GradOperation(sens_param=True)(ops.relu)(x, x[:1]),
            ValueError,
            "sens must have",
        ),
    ],
)
def test_errors(call, error, message):
    x = np.float32([1, 2])
    with pytest.raises(error, match=message):
        call(x)
    assert wb.grad(ops.square)(x).tolist() == [2, 4]
