"""The Tensor's methods, the aliases and the optional parameters, each against NumPy."""

import numpy as np
import pytest

import workbench as wb
from workbench import Tensor, ops
from workbench.ops import operations as P

A = np.float32([[-1.5, 0.25, 2], [3, -4, 0.5]])
B = np.float32([2, 0.25, -3])
SCOPE = {"ops": ops, "P": P, "wb": wb, "np": np, "Tensor": Tensor, "a": A, "b": B}
SCOPE |= {"x": Tensor(A), "y": Tensor(B), "i": Tensor(A, wb.int32)}

SAME = {
    "x.add(y, alpha=2)": "a + 2 * b",
    "ops.subtract(x, 3, alpha=0.5)": "a - 1.5",
    "x.sub(other=y).multiply(value=y).negative()": "(b - a) * b",
    "x.divide(y, rounding_mode='floor')": "a // b",
    "ops.true_divide(dividend=i, divisor=2)": "np.trunc(a) / 2",
    "ops.inv(i)": "np.int32([[-1, 0, 0], [0, 0, 0]])",
    "x.inv()": "1 / a",
    "x.remainder(y)": "a % b",
    "x.maximum(y).ge(2)": "np.maximum(a, b) >= 2",
    "x.where(x > 0, y)": "np.where(a > 0, a, b)",
    "x.isclose(y, atol=3)": "np.isclose(a, b, atol=3)",
    "x.sum(1, True)": "a.sum(1, keepdims=True)",
    "x.sum(dim=1, dtype=wb.int32)": "a.astype(np.int32).sum(1, np.int32)",
    "i.mean(dim=1, keepdim=True, dtype=wb.float32)": "np.trunc(a).mean(1, keepdims=True)",
    "x.prod(1, True)": "a.prod(1, keepdims=True)",
    "P.ReduceSum()(x, Tensor([1]))": "a.sum(1)",
    "P.ReduceSum(skip_mode=True)(x)": "a",
    "P.ReduceSum(skip_mode=True)(x, 1)": "a.sum(1)",
    "x.max()": "a.max()",
    "x.min(axis=Tensor(1), keepdims=True)": "a.min(1, keepdims=True)",
    "x.amax(1, initial=-2, where=x < 0)": "a.max(1, initial=-2, where=a < 0)",
    "ops.amin(i, 1, initial=0, where=y < 0)": "np.int32([0, 0])",
    "ops.amax(a[:, :0], 1, initial=7)": "np.float32([7, 7])",
    "i.softmax(1, wb.float32)": "np.exp(np.trunc(a)) / np.exp(np.trunc(a)).sum(1, keepdims=True)",
    "x.to(i).to(wb.float32)": "np.trunc(a)",
    "x.int().type_as(y)": "np.trunc(a)",
    "x.half()": "a.astype(np.float16)",
    "x.reshape_as(a.T)": "a.reshape(3, 2)",
    "wb.grad(lambda x: x.copy().amax(initial=0, where=x < 3))(x)": "np.float32(a == 2)",
}


@pytest.mark.parametrize("line", SAME)
def test_a_line_gives_what_numpy_does(line):
    actual, expected = eval(line, SCOPE), eval(SAME[line], SCOPE)
    np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-6, strict=True)


def test_a_copy_has_its_own_memory_and_numpy_shares():
    x = Tensor(A)
    assert np.shares_memory(x.numpy(), x.asnumpy())
    assert not np.shares_memory(x.copy().numpy(), x.numpy())


def test_numpys_functions_do_not_take_the_new_methods_for_their_own():
    x = Tensor(A)
    assert (np.max(x), np.prod(x), np.all(x, axis=1).tolist()) == (3, 4.5, [True, True])


@pytest.mark.parametrize(
    ("line", "error", "words"),
    [
        ("ops.relu(x, inplace=True)", ValueError, "no operator writes to a Tensor"),
        ("ops.div(x, y, rounding_mode='up')", ValueError, "rounding_mode must be"),
        ("ops.softplus(x, 0)", ValueError, "beta must be finite and not 0"),
        ("x.add(y, alpha=y)", TypeError, "alpha must be a number"),
        ("x.sum(0, dim=1)", TypeError, "give only one"),
        ("x.max(1)", TypeError, r"x.max\(axis=1\) gives the values"),
        ("x.amax(where=x > 0)", ValueError, "where needs initial"),
        ("y.amax(initial=0, where=x > 0)", ValueError, "where must broadcast"),
        ("x.amax(initial=y)", ValueError, "initial must be one number"),
        ("x.to('GPU')", TypeError, "dtype"),
        ("(x > 0) % True", TypeError, "got bool"),
    ],
)
def test_bad_arguments(line, error, words):
    with pytest.raises(error, match=words):
        eval(line, SCOPE)
