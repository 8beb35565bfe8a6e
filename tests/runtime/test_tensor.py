import copy
import pickle

import numpy as np
import pytest

import workbench as wb
from tests.support import MODES, assert_same_bits, run_in
from workbench import Tensor, ops


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1.5, wb.float32),
        ([1, 2.5], wb.float32),
        ([], wb.float32),
        (3, wb.int64),
        ([[1], [2]], wb.int64),
        ([True], wb.bool_),
        (np.float64(1), wb.float64),
        (np.zeros(2, ">i2"), wb.int16),
        ([np.zeros(2, np.float16)] * 2, wb.float16),
    ],
)
def test_the_dtype_that_data_gets(data, dtype):
    tensor = Tensor(data)
    assert tensor.dtype == dtype
    assert (tensor.shape, tensor.tolist()) == (np.shape(data), np.array(data).tolist())


def test_large_integers_keep_every_digit():
    assert Tensor([2**64 - 1, 1], wb.uint64).tolist() == [2**64 - 1, 1]
    assert Tensor([2**53 + 1]).item() == 2**53 + 1


def test_what_copies_and_what_shares():
    array = np.float32([1, 2])
    copied, shared = Tensor(array), Tensor.from_numpy(array)
    again = Tensor(shared)
    array[0] = 9
    assert [t.tolist() for t in (copied, shared, again)] == [[1, 2], [9, 2], [1, 2]]
    for target in ("CPU", "GPU"):
        with wb.settings(device_target=target):
            ops.relu(copied)
            copied.asnumpy()[1] += 1
            assert_same_bits(ops.relu(copied), copied.asnumpy())
    assert copied.tolist() == [1, 4]


def test_it_passes_for_an_array():
    tensor = Tensor([[1.0, 2.5]])
    assert np.array_equal(tensor, [[1, 2.5]])
    assert np.allclose(tensor, tensor)
    assert str(tensor) == str(np.float32([[1, 2.5]]))
    assert repr(tensor[0]) == "Tensor(shape=[2], dtype=float32, value=[1.  2.5])"
    assert [f"{x:.2f}" for x in tensor[0]] == ["1.00", "2.50"]
    assert isinstance(np.ones(2, np.float32) + tensor, Tensor)
    assert (tensor == None) is False  # noqa: E711
    for clone in (copy.deepcopy(tensor), pickle.loads(pickle.dumps(tensor))):
        assert_same_bits(clone, tensor)


def test_each_python_operator():
    a, b = np.float32([-2, 0.5, 3]), np.float32([2, 0.5, 1])
    expressions = [
        lambda x, y: (x + y) * (2 - x) / y - 1 / y + 3 * -abs(x) + x**2 + 4**y,
        lambda x, y: x < y,
        lambda x, y: x <= y,
        lambda x, y: x > y,
        lambda x, y: x >= 1,
        lambda x, y: x == y,
        lambda x, y: x != y,
    ]
    for expression in expressions:
        assert_same_bits(expression(Tensor(a), Tensor(b)), expression(a, b))


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        (wb.bool_, wb.int8, wb.int8),
        (wb.int8, wb.int32, wb.int32),
        (wb.uint8, wb.int8, wb.int16),
        (wb.int64, wb.float16, wb.float16),
        (wb.uint32, wb.float32, wb.float32),
        (wb.bfloat16, wb.float32, wb.float32),
        (wb.float16, 2.0, wb.float16),
        (wb.float16, np.sqrt(4.0), wb.float16),
        (wb.int8, 2, wb.int8),
        (wb.int8, 2.0, wb.float32),
        (wb.bool_, 2, wb.int64),
    ],
)
def test_promotion(a, b, result):
    other = Tensor([2], b) if isinstance(b, np.dtype) else b
    assert_same_bits(Tensor([1], a) + other, np.array([3], result))


def test_a_python_scalar_takes_the_compute_dtype():
    # As a float16, 100000 would be infinite.
    assert (Tensor([0.25], wb.float16) * 100_000).item() == np.float16(25_000)
    assert (Tensor([3]) / Tensor([2])).dtype == wb.float32


BASE = np.random.default_rng(0).normal(size=(4, 6, 70)).astype(np.float32)
BASE.flags.writeable = False
UNALIGNED = np.frombuffer(b"\0" + BASE.tobytes(), np.float32, offset=1)
LAYOUTS = {
    "0-d": BASE[0, 0, 0, ...],
    "empty": BASE[:, :0],
    "transposed": BASE.transpose(2, 0, 1),
    "reversed": BASE[::-1, :, ::-1],
    "gaps": BASE[::2, 1::3, 5:],
    "column": BASE[0, :, :1],
    "broadcast": np.broadcast_to(BASE[0, :, :1], (3, 6, 40)),
    "overlapping": np.lib.stride_tricks.sliding_window_view(BASE[0, 0], 35),
    "unaligned": UNALIGNED,
    "offset": BASE.ravel()[1:],
    "byte-swapped": BASE.astype(">f4"),
    "field": np.rec.fromarrays([BASE[0, 0], BASE[0, 0] > 0])["f0"],
    "matrix": BASE[0].view(np.matrix),
}


@pytest.mark.parametrize("target", ["CPU", "GPU"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_and_never_written_or_shared(layout, target):
    x = LAYOUTS[layout]
    plain = np.array(x, np.float32, order="C")

    def function(x):
        return [x * 2 + plain, x.reshape(-1), x.astype(wb.float32), x.astype(wb.float32)]

    for mode in MODES:
        results = run_in(mode, function, x, device_target=target)
        for actual, expected in zip(
            results, [plain * 2 + plain, plain.ravel(), plain, plain], strict=True
        ):
            assert_same_bits(actual, np.asarray(expected, np.float32))
        arrays = [x, *results]
        assert not any(np.shares_memory(a, b) for k, a in enumerate(arrays) for b in arrays[:k])
    np.testing.assert_array_equal(x, plain)


@pytest.mark.slow
def test_more_than_2_to_the_31_elements():
    count = 2**31 + 70
    x = np.zeros(count, np.int8)  # untouched pages take no memory
    x[[5, 2**31 + 1, -1]] = [7, -8, 9]
    y = ops.relu(x).asnumpy()
    assert y[[5, 2**31 + 1, -1]].tolist() == [7, 0, 9]
    assert np.count_nonzero(y) == 2
    del y
    assert ops.sum(x.reshape(2, -1), -1).tolist() == [7, 1]
    assert ops.neg(x[:: 2**31 + 1]).tolist() == [0, 8]


def test_a_list_of_floats_keeps_its_digits_beside_float64():
    one = Tensor(np.ones(1))
    assert (one * [0.1]).item() == ([0.1] * one).item() == 0.1
    assert ops.where([True], (0.1,), one).item() == 0.1
    assert ops.prelu(-one, [0.1]).item() == -0.1
    assert ops.layer_norm(one, 1, [1.0], [0.1]).item() == 0.1
    assert ops.GradOperation(sens_param=True)(ops.neg)(one, [0.1]).item() == -0.1
    assert (one.astype("float16") * [0.1]).dtype == wb.float32


@pytest.mark.parametrize("name", "sum mean max amin prod std all any cumsum argmax shape".split())
def test_numpy_functions_take_a_tensor_as_an_array(name):
    x, function = np.float32([[1, 5, 2], [0, 3, 4]]), getattr(np, name)
    np.testing.assert_array_equal(function(Tensor(x)), function(x), strict=True)
    assert np.mean(Tensor(x), axis=0, keepdims=True).tolist() == [[0.5, 4, 3]]
    assert np.concatenate([Tensor(x), x]).shape == (4, 3)
