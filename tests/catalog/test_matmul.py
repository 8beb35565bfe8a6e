"""Products, against float64 and against their stated order of summation in plain NumPy."""

import numpy as np
import pytest

import workbench as wb
from tests.support import FLOATS, MODES, as_float64, assert_same_bits, rounded, run_in
from workbench import Tensor, nn, ops
from workbench.ops import operations as P

TARGETS = ["CPU", "GPU"]


def draw(*shape, dtype=wb.float32):
    return rounded(np.random.default_rng(shape).normal(size=shape), dtype)


def whole(*shape):
    """Small integers, whose sums are exact in any order."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


def in_the_stated_order(a, b):
    """Runs of 64 fused multiply-adds in float32, and then the runs one after another."""
    a, b = as_float64(a), as_float64(b)
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for start in range(0, len(b), 64):
        run = np.zeros_like(total)
        for k in range(start, min(start + 64, len(b))):
            run = (a[:, k, None] * b[k] + run).astype(np.float32)
        total += run
    return total


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [wb.float16, wb.bfloat16, wb.float32], ids=str)
def test_the_bits_are_those_of_the_stated_order(dtype, target):
    m, k, n = (101, 1100, 150) if target == "CPU" else (9, 150, 11)
    a, b = draw(m, k, dtype=dtype), draw(k, n, dtype=dtype)
    with wb.settings(device_target=target):
        assert_same_bits(Tensor(a) @ b, in_the_stated_order(a, b).astype(dtype))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        *(((7,), (7,)), ((7,), (7, 5)), ((9, 7), (7,)), ((2, 9, 7), (7,)), ((7,), (2, 7, 5))),
        *(
            ((2, 9, 7), (7, 5)),
            ((9, 7), (2, 7, 5)),
            ((3, 1, 9, 7), (2, 7, 5)),
            ((3, 1, 7), (3, 7, 1)),
        ),
        *(((0, 7), (7, 5)), ((9, 0), (0, 5)), ((9, 7), (7, 0)), ((0, 9, 7), (7, 5))),
    ],
    ids=str,
)
def test_numpys_shapes(left, right, target):
    a, b = whole(*left), whole(*right)
    with wb.settings(device_target=target):
        np.testing.assert_array_equal(ops.matmul(a, b).asnumpy(), a @ b, strict=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((2, 9, 7), (7,)),
        ((2, 9, 7), (7, 5)),
        ((3, 1, 9, 7), (2, 7, 5)),
        ((9, 0), (0, 5)),
    ],
    ids=str,
)
def test_gradients_are_the_adjoint(left, right):
    """A product is linear in each factor, so <dy, e @ b> is the gradient's element at e."""
    a, b = whole(*left), whole(*right)
    dy = whole(*np.shape(a @ b)) + np.float32(1)
    by_a, by_b = ops.GradOperation(get_all=True, sens_param=True)(ops.matmul)(a, b, dy)
    for x, gradient, product in ((a, by_a, lambda e: e @ b), (b, by_b, lambda e: a @ e)):
        units = np.eye(x.size).reshape(x.size, *x.shape)
        expected = np.reshape([np.sum(dy * product(e)) for e in units], x.shape)
        np.testing.assert_array_equal(gradient.asnumpy(), expected)


def test_a_shared_weights_gradient_is_one_product():
    gradient = wb.jit(wb.grad(ops.dense, 1))
    kernels = wb.explain(gradient, draw(3, 9, 7), draw(5, 7)).kernels
    assert [kernel.multiply_adds for kernel in kernels if kernel.multiply_adds] == [27 * 7 * 5]
    assert max(kernel.bytes_written for kernel in kernels) == 5 * 7 * 4


def test_every_edge_of_the_blocks_and_every_stride():
    big = whole(700, 700)
    for m, k, n in [(13, 1, 65), (49, 257, 64), (600, 65, 401), (97, 600, 129)]:
        for a in (big[:m, :k], big.T[1 : m + 1, :k]):
            for b in (big[:k, -n:], big.T[:k, :n]):
                np.testing.assert_array_equal(ops.matmul(a, b).asnumpy(), a @ b)
    a, b = big[::-3, ::2], np.broadcast_to(big[:350, :1], (350, 70))
    np.testing.assert_array_equal(ops.matmul(a, b).asnumpy(), a @ b)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [wb.bfloat16, wb.float64], ids=str)
def test_the_work_after_a_product_joins_its_kernel(dtype, target):
    def layer(x, weight, bias, gate):
        return ops.silu(ops.dense(x, weight, bias)) * gate * 0.5 + x

    inputs = [draw(*shape, dtype=dtype) for shape in [(2, 9, 20), (20, 20), (20,), (2, 1, 1)]]
    with wb.settings(device_target=target):
        [kernel] = wb.explain(wb.jit(layer), *inputs).kernels
    assert kernel.ops == ["matmul_add", "silu", "mul", "mul", "add"]
    eager, fused = (
        run_in(mode, layer, *inputs, device_target=target) for mode in ("eager", "fused")
    )
    assert_same_bits(fused, eager)
    close = 0.1 if dtype == wb.bfloat16 else 1e-13
    np.testing.assert_allclose(as_float64(fused), wb.exact(layer, *inputs), atol=close)


def test_what_a_product_reads_or_a_row_needs_is_stored_first():
    def block(x):
        y = ops.relu(x)
        z = y @ y + y
        return z, ops.softmax(z @ x), z * 2

    x = whole(20, 20)
    kernels = wb.explain(wb.jit(block), x).kernels
    assert [k.ops for k in kernels] == [["relu"], ["matmul", "add"], ["matmul"], ["softmax", "mul"]]
    results = [run_in(mode, block, x) for mode in MODES]
    for each in zip(*results, strict=True):
        assert_same_bits(np.stack(each), np.stack([each[0]] * 3))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("rows", [1, 9])
def test_a_factor_of_bools_is_ones_and_zeros_and_no_mask(rows, target):
    a, b = whole(rows, 20), whole(20, 7)
    for x, y in [(a > 0, b), (a, b > 0), (a.astype(np.int32), b)]:
        result = run_in("fused", ops.matmul, x, y, device_target=target)
        assert_same_bits(result, x.astype(np.float32) @ y.astype(np.float32))


def test_dense_rounds_once_and_nan_stays_in_its_row():
    x, weight = np.float16([[2048, 1], [np.nan, 0], [np.inf, 1]]), np.float16([[1, 1]])
    assert_same_bits(
        ops.dense(x, weight, np.float16([1])), np.float16([[2050], [np.nan], [np.inf]])
    )


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(9, 7), (7, 5)]),
        ("bhid, bhjd -> bihj", [(2, 3, 9, 7), (2, 1, 5, 7)]),
        ("...ij,...jk->...ki", [(3, 1, 9, 7), (2, 7, 5)]),
        ("ij,kl,jk->il", [(9, 7), (9, 5), (7, 9)]),
        ("i,j->ji", [(7,), (5,)]),
        ("ij,jk->i", [(9, 7), (7, 5)]),
        ("iij->ji", [(5, 5, 7)]),
        ("ii", [(5, 5)]),
        ("Ba", [(5, 7)]),
        (",ij->j", [(), (0, 5)]),
    ],
)
def test_einsum_is_numpys(equation, shapes):
    operands = [whole(*shape) for shape in shapes]
    expected = np.einsum(equation, *operands)
    np.testing.assert_array_equal(ops.einsum(equation, *operands).asnumpy(), expected, strict=True)


def test_the_classes_and_cells():
    a, b = whole(9, 7), whole(7, 5)
    dense = nn.Dense(7, 5, Tensor(b.T), 1, activation="relu")
    for actual, expected in [
        (P.MatMul(True, True)(a.T, b.T), a @ b),
        (P.BatchMatMul(transpose_b=True)(a[None], b.T[None]), (a @ b)[None]),
        (ops.bmm(a[None], b[None]), (a @ b)[None]),
        (a @ Tensor(b), a @ b),
        (P.Einsum("ij,jk")((a, b)), a @ b),
        (P.Dense()(a, b[:, 0]), a @ b[:, 0]),
        (dense(a), np.maximum(a @ b + 1, 0)),
        (nn.Embedding(9, 7, embedding_table=a, padding_idx=2)([1, 2]), a[1:3] * [[1], [0]]),
    ]:
        np.testing.assert_array_equal(actual.asnumpy(), expected)
    fresh = nn.Dense(400, 3, has_bias=False, dtype=wb.bfloat16)
    assert [(x.shape, x.dtype) for x in fresh.get_parameters()] == [((3, 400), wb.bfloat16)]
    assert 0.045 < np.abs(as_float64(fresh.weight)).max() < 0.0502
    assert ops.matmul(a.astype(np.float16), b).dtype in set(FLOATS) - {wb.float16}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x @ x, ValueError, r"a \(2, 3\) and b \(2, 3\) do not fit"),
        (
            lambda x: ops.matmul(draw(4, 3, 2), draw(5, 2, 3)),
            ValueError,
            r"\(4, 3, 2\).*\(5, 2, 3\)",
        ),
        (lambda x: x @ 2.0, ValueError, r"\(2, 3\) and b \(\)"),
        (lambda x: ops.dense(x, x.T), ValueError, r"\(2, 3\).*\(3, 2\)"),
        (lambda x: ops.dense(x, x, x[0]), ValueError, r"\(3,\).*\(2, 3\)"),
        (lambda x: ops.bmm(x, x.T), ValueError, r"\(2, 3\) and \(3, 2\)"),
        (lambda x: ops.matmul([[1]], [[1]]), TypeError, "got int64"),
        (lambda x: ops.einsum("ij,jk", x, x), ValueError, r"'j'.*\(2, 3\) and \(2, 3\)"),
        (lambda x: ops.einsum("ij->k", x), ValueError, "result 'k'"),
        (lambda x: ops.einsum("ijk", x), ValueError, r"'ijk'.*\(2, 3\)"),
        (lambda x: nn.Dense(3, 2, activation="rleu"), KeyError, "rleu"),
    ],
)
def test_errors_name_the_shapes(call, error, message):
    with pytest.raises(error, match=message):
        call(Tensor(draw(2, 3)))
