"""Slices, gathers and joins, against NumPy. A gradient must send each weight back to its source."""

import itertools

import numpy as np
import pytest

import workbench as wb
from tests.support import MODES, SWEPT_TARGETS, assert_same_bits, assert_within, rounded, run_in
from workbench import Tensor, ops
from workbench.ops import operations as P

X = np.arange(4 * 5 * 6, dtype=np.float32).reshape(4, 5, 6)
SOME, MORE = np.array([3, 0, 3]), np.array([[1, -1, 0], [2, 2, -4]])
S = np.s_
INDICES = [
    *(1, -1, S[1:3], S[::-1], S[..., 1::2], S[:, ::-2, 4:0:-3], S[2, 3, 4], S[..., 2], S[3:1]),
    *(S[None, :, None, -2], S[()], S[...], S[:, 100:], S[-100:100, :, np.int8(2)], True, False),
    *(SOME, [1, 1], S[:, MORE], S[SOME, MORE], S[SOME, :, MORE], S[1, :, SOME], S[:, 1, SOME], []),
    *(S[::-1, SOME, None, MORE], S[:, SOME, ..., MORE], X[:, :, 0] % 4 == 0, S[..., X[0, 0] > 1]),
    S[1 :: 2**62, :: -(2**70)],
]
MOVES = {
    **{f"index {k}": (lambda x, i=i: x[i],) * 2 for k, i in enumerate(INDICES)},
    "T": (lambda x: x.T,) * 2,
    "slice of a slice": (lambda x: x[1:, ::-1].T[2:, 1][::-1],) * 2,
    "reshape of a slice": (lambda x: x[..., 2:].reshape(2, 10, 2, 2)[1],) * 2,
    "transpose": (lambda x: ops.transpose(x, (1, -1, 0)), lambda x: x.transpose(1, 2, 0)),
    "swap": (lambda x: x.transpose(0, 2), lambda x: x.swapaxes(0, 2)),
    "squeeze": (lambda x: ops.expand_dims(x[:1], -1).squeeze(), lambda x: x[0]),
    "broadcast": (
        lambda x: ops.broadcast_to(x[:, :1], (2, -1, 3, 6)),
        lambda x: np.broadcast_to(x[:, :1], (2, 4, 3, 6)),
    ),
    "concat": (
        lambda x: ops.concat([x[:, 3:], x, x[:, :0]], 1),
        lambda x: np.concatenate([x[:, 3:], x], 1),
    ),
    "stack": (lambda x: P.Stack(-1)([x, x[::-1]]), lambda x: np.stack([x, x[::-1]], -1)),
    "split": (lambda x: ops.split(x, 4, -1)[1], lambda x: x[..., 4:]),
    "sections": (lambda x: P.Concat()(x.split([1, 3])[::-1]), lambda x: np.roll(x, -1, 0)),
    "gather": (lambda x: ops.gather(x, MORE % 5, 1), lambda x: x[:, MORE]),
    "gather last": (lambda x: P.Gather()(x.T, SOME, -1), lambda x: x.T[..., SOME]),
    "gather batches": (
        lambda x: ops.gather(x[:2], MORE % 6, 2, batch_dims=1),
        lambda x: np.stack([x[k][:, MORE[k]] for k in range(2)]),
    ),
    "embedding": (lambda x: ops.embedding(MORE % 5, x[0]), lambda x: x[0][MORE]),
}


@pytest.mark.parametrize("target", SWEPT_TARGETS)
@pytest.mark.parametrize("name", MOVES)
def test_values_and_gradients(name, target):
    ours, numpys = MOVES[name]
    expected = np.array(numpys(X))
    weights = np.arange(1, expected.size + 1, dtype=np.float32).reshape(expected.shape)
    gradient = np.bincount(expected.astype(int).ravel(), weights.ravel(), X.size).reshape(X.shape)
    backward = ops.GradOperation(sens_param=True)(ours)
    for mode in MODES if target == "CPU" else ["fused"]:
        assert_same_bits(run_in(mode, ours, X, device_target=target), expected)
        actual = run_in(mode, backward, X, weights, device_target=target)
        assert_same_bits(actual, gradient.astype(np.float32))
    np.testing.assert_array_equal(wb.exact(ours, X), expected)
    np.testing.assert_array_equal(wb.exact(backward, X, weights), gradient)


@pytest.mark.parametrize("dtype", [wb.bfloat16, wb.int8, wb.bool_, wb.float64], ids=str)
def test_other_dtypes_and_large_sizes(dtype):
    x = (np.random.default_rng(0).normal(size=(700, 300)) * 9).round().astype(dtype)
    rows = np.random.default_rng(1).integers(0, 700, 2000)
    y = wb.jit(lambda x: ops.concat([x[rows, 7:], x[::-1, 7:]]))(x)
    assert_same_bits(y.asnumpy(), np.concatenate([x[rows, 7:], x[::-1, 7:]]))


def test_a_view_costs_no_kernel_unless_it_is_an_output():
    def heads(x):
        q, k = (part.reshape(4, 5, 1, 3).transpose(1, 2) for part in ops.split(x, 3, -1))
        return q * k[..., ::-1]

    assert [kernel.ops for kernel in wb.explain(wb.jit(heads), X).kernels] == [["mul"]]
    whole, part = wb.jit(lambda x: (y := x + 1, y[0]))(X)
    assert not np.shares_memory(whole.asnumpy(), part.asnumpy())
    assert wb.jit(lambda x: (x + 1)[0])(X).asnumpy().base is None


def test_reshape_takes_a_view_whenever_numpy_does():
    random = np.random.default_rng(0)
    sizes = itertools.product([1, 2, 3, 4, 6, 8, 12, 24], repeat=3)
    shapes = [shape for shape in sizes if np.prod(shape) == 24]
    for x in (X[:2, :3, :4], X[:, :1], X[::-1, 0], X[:, 0].T, np.broadcast_to(X[0, 0], (2, 2, 6))):
        for k in random.choice(len(shapes), 12):
            shape = shapes[k]
            kernels = wb.explain(wb.jit(lambda x, s=shape: -x.reshape(s)), x).kernels
            assert (len(kernels) == 1) == np.shares_memory(x, x.reshape(shape))
            assert_same_bits(ops.reshape(x, shape).asnumpy(), x.reshape(shape))


def test_repeated_indices_add_up_in_their_own_order_and_round_once():
    dy = rounded([2048, 1, 1, 1e-3, -2048, 5], wb.float16)[:, None]
    table = np.zeros((3, 1), np.float16)
    backward = ops.GradOperation(sens_param=True)(lambda w: ops.embedding([2, 2, 2, 0, 2, 0], w))
    assert backward(table, dy).tolist() == [[5], [0], [2]]
    padded = wb.grad(lambda w: ops.embedding([0, 2, 2], w, padding_idx=-3))
    assert padded(table).tolist() == [[0], [0], [2]]


@pytest.mark.parametrize("target", ["CPU", "GPU"])
@pytest.mark.parametrize("dtype", [wb.bfloat16, wb.float32, wb.float64], ids=str)
def test_cumsum_is_correctly_rounded(dtype, target):
    x = rounded(np.random.default_rng(0).normal(size=(3, 90, 5)), dtype)
    wide = x.astype(float).astype(np.longdouble)
    with wb.settings(device_target=target):
        assert_within(ops.cumsum(x, 1).asnumpy(), wide.cumsum(1).astype(float), 1.0, floor=1e-2)
        backward = wide[..., ::-1].cumsum(-1)[..., ::-1]
        gradient = ops.GradOperation(sens_param=True)(lambda x: x.cumsum(-1))(x, x)
        assert_within(gradient.asnumpy(), backward.astype(float), 1.0, floor=1e-2)


def test_cumsum_options_and_integers():
    assert P.CumSum(exclusive=True, reverse=True)(Tensor([1, 2, 3]), 0).tolist() == [5, 3, 0]
    assert ops.cumsum([True, False, True], 0).tolist() == [1, 1, 2]
    assert ops.cumsum(np.ones((2, 0), np.float32), 1).shape == (2, 0)


@pytest.mark.parametrize(
    ("fn", "error", "message"),
    [
        (lambda x: x[4], IndexError, "index 4 .* axis 0 with size 4"),
        (lambda x: x[:, [1, -6]], IndexError, "index -6 .* axis 1 with size 5"),
        (lambda x: x[0, 0, 0, 0], IndexError, "4 indices for 3 axes"),
        (lambda x: x[1.5], IndexError, "got float"),
        (lambda x: x[[True, False]], IndexError, r"\(2,\).*\(4,\)"),
        (lambda x: x[[0, 1], [0, 1, 2]], IndexError, r"\(2,\) and \(3,\)"),
        (lambda x: ops.gather(x, [-1], 2), IndexError, "index -1 .* size 6"),
        (lambda x: ops.gather(x, ops.add([2], [3]), 1), IndexError, "index 5 .* size 5"),
        (lambda x: ops.embedding(np.uint64([2**63]), x[0]), IndexError, f"index {2**63} .* size 5"),
        (lambda x: ops.gather(x, [0.0], 0), TypeError, "integer dtype"),
        (lambda x: ops.concat([x, x[:2]], 1), ValueError, r"\(4, 5, 6\).*\(2, 5, 6\)"),
        (lambda x: ops.stack([x, x[0]]), ValueError, r"\(4, 5, 6\).*\(5, 6\)"),
        (lambda x: ops.split(x, [1, 2]), ValueError, r"size 4 .*\[1, 2\]"),
        (lambda x: ops.transpose(x, (0, 1, 1)), ValueError, r"\(4, 5, 6\) once"),
        (lambda x: ops.broadcast_to(x, (5, 6)), ValueError, r"\(4, 5, 6\).*\(5, 6\)"),
    ],
)
def test_errors_name_the_cause(fn, error, message):
    with pytest.raises(error, match=message):
        wb.jit(fn)(X)
