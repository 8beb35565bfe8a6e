"""Parameters, and the Cells that hold them or other Cells."""

import copy
import pickle

import numpy as np
import pytest

import workbench as wb
from tests.support import MODES, assert_same_bits, run_in
from workbench import Parameter, Tensor, nn, ops

X = np.float32([[-1.5, 0.25, 2], [3, -4, 0.5]])


class Scale(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter([1.0, 2.0, 3.0], "w")
        self.shift = Parameter(0.5, requires_grad=False)

    def construct(self, x):
        return x * self.w + self.shift


def test_a_parameter_is_a_named_copy_and_gives_plain_tensors():
    values = X.copy()
    w = Parameter(values, name="w")
    values[:] = 0
    assert_same_bits(w, X)
    assert repr(w) == "Parameter(name='w', shape=[2, 3], dtype=float32, requires_grad=True)"
    assert {type(y) for y in (w * w, w[0], Tensor(w), wb.grad(ops.square)(w))} == {Tensor}
    assert_same_bits(wb.grad(ops.square)(w), 2 * X)


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))]
)
def test_a_copy_of_a_parameter_keeps_all_about_it(again):
    w = Parameter(Tensor(X, wb.bfloat16), "w", False)
    other = again(w)
    assert repr(other) == repr(w)
    assert_same_bits(other, w)
    assert not np.shares_memory(other.asnumpy(), w.asnumpy())


@pytest.mark.parametrize("mode", MODES)
def test_a_sequence_runs_in_order_and_is_differentiated(mode):
    net = pickle.loads(pickle.dumps(nn.SequentialCell(Scale(), nn.ReLU())))
    inner = X * np.float32([1, 2, 3]) + 0.5
    assert_same_bits(run_in(mode, net, X), np.maximum(inner, 0))
    assert_same_bits(run_in(mode, wb.grad(net), X), (inner > 0) * np.float32([1, 2, 3]))


def test_a_sequence_is_a_list_of_cells():
    cells = [nn.ReLU(), nn.Tanh(), nn.Mish()]
    net = nn.SequentialCell(cells)
    assert (len(net), net[-1], list(net[1:])) == (3, cells[2], cells[1:])
    tail = net[1:]
    tail.append(cells[0])
    assert list(tail) == [*cells[1:], cells[0]]
    assert_same_bits(nn.SequentialCell()(X), X)


def test_cells_and_parameters_are_found_once_by_their_paths():
    net, shared = Scale(), Scale()
    net.body = nn.SequentialCell({"a": shared, "b": nn.ReLU(), "c": shared})
    net.tied, shared.owner = net.w, net
    assert [name for name, _ in net.cells_and_names()] == ["", "body", "body.a", "body.b"]
    assert list(dict(net.parameters_and_names())) == ["w", "shift", "body.a.w", "body.a.shift"]
    assert list(map(id, net.trainable_params())) == [id(net.w), id(shared.w)]


def test_layer_norm_has_parameters():
    plain = nn.LayerNorm((3,))
    assert [w.tolist() for w in plain.trainable_params()] == [[1, 1, 1], [0, 0, 0]]
    assert (plain.gamma.dtype, plain(X.astype(wb.float16)).dtype) == (wb.float32, wb.float16)
    given = nn.LayerNorm((3,), gamma_init=2, beta_init=Tensor([1.0, 2.0, 3.0]))
    assert [w.name for w in given.get_parameters()] == ["gamma", "beta"]
    wb.assert_close(given(X), 2 * plain(X).asnumpy() + np.float32([1, 2, 3]), check_dtype=True)
    assert_same_bits(nn.LayerNorm((3,), dtype=wb.float16).gamma, np.ones(3, np.float16))


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda: Parameter(X, 3), ValueError, "name must be a str"),
        (lambda: Parameter(X, requires_grad=1), TypeError, "requires_grad must be a bool"),
        (lambda: nn.SequentialCell(ops.relu), TypeError, "must be a Cell"),
        (lambda: nn.SequentialCell(nn.ReLU())[1], IndexError, "no Cell 1 among 1"),
        (lambda: nn.LayerNorm((3,), gamma_init="sparse"), ValueError, "gamma_init must be"),
        (lambda: nn.LayerNorm((3,), beta_init=X), ValueError, r"beta_init must have shape \(3,\)"),
    ],
)
def test_bad_arguments(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt()
