"""DLPack on the host, with NumPy as the other library. The peers' tests have torch and jax."""

import gc
import weakref

import numpy as np
import pytest

import workbench as wb
from tests.support import FLOATS, INTEGERS, assert_same_bits, name_of
from workbench import Tensor, ops
from workbench.backends import dlpack

X = np.arange(-12, 12, dtype=np.float32).reshape(4, 6)
VIEWS = [lambda x: x, lambda x: x.T, lambda x: x[1:, ::2], lambda x: x[2, 3, ...], lambda x: x[:0]]


class Producer:
    """An array of some library that offers DLPack and nothing else."""

    def __init__(self, array, device=(1, 0), **forced):
        self.array, self.device, self.forced = array, device, forced

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options | self.forced)

    def __dlpack_device__(self):
        return self.device


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.mark.parametrize("dtype", [wb.float16, wb.float64, *INTEGERS, wb.bool_], ids=name_of)
def test_numpy_shares_a_tensors_memory(dtype):
    x = np.abs(X).astype(dtype)
    for view in VIEWS:
        theirs = np.from_dlpack(Tensor.from_numpy(view(x)))
        assert_same_bits(theirs, view(x))
        assert np.shares_memory(theirs, x) or theirs.size == 0


@pytest.mark.parametrize("producer", [Producer, OldProducer])
@pytest.mark.parametrize("dtype", [*FLOATS, wb.int8, wb.uint64, wb.bool_], ids=name_of)
def test_a_producer_is_an_input(dtype, producer):
    x = np.abs(X).astype(dtype)
    for view in [*VIEWS, lambda x: x[::-1], lambda x: np.broadcast_to(x[0], (3, 6))]:
        source = Tensor.from_numpy(view(x))
        assert_same_bits(Tensor(producer(source)), view(x))
        assert not np.shares_memory(Tensor(producer(source)).asnumpy(), x)
    assert_same_bits(Tensor(producer(X[::-1, 1:])), X[::-1, 1:])


def test_a_producer_reaches_operators_and_functions():
    assert_same_bits(ops.relu(Producer(X)), np.maximum(X, 0))
    assert_same_bits(wb.jit(lambda x, ys: x + ys[0])(Producer(X), [Producer(X)]), X + X)
    assert_same_bits(wb.grad(lambda x: (x * x).sum())(Producer(X)), X + X)


@pytest.mark.parametrize("max_version", [None, (1, 0)])
@pytest.mark.parametrize("hold", [lambda x: x.__dlpack__(), np.from_dlpack])
def test_memory_lives_as_long_as_its_borrower_and_no_longer(hold, max_version):
    array = X.copy()
    alive, held = (
        weakref.ref(array),
        hold(Producer(Tensor.from_numpy(array), max_version=max_version)),
    )
    del array
    gc.collect()
    assert alive() is not None
    del held
    assert alive() is None


def test_a_producers_memory_is_released_after_reading():
    array = X.copy()
    alive, copy = weakref.ref(array), Tensor(Producer(array))
    del array
    assert alive() is None
    assert_same_bits(copy, X)


def test_a_result_that_was_lent_is_not_handed_out_again():
    x = np.ones(1 << 18, np.float32)
    theirs = np.from_dlpack(ops.neg(x))
    others = [ops.relu(x) for _ in range(20)]
    assert not any(np.shares_memory(theirs, y.asnumpy()) for y in others)
    assert (theirs == -1).all()


def test_a_copy_is_made_when_asked_for_or_needed_and_never_when_forbidden():
    frozen = np.broadcast_to(X, X.shape)
    assert not np.shares_memory(np.from_dlpack(Producer(Tensor.from_numpy(X), copy=True)), X)
    for array, cause in [(X[::-1], "negative strides"), (frozen, "read-only")]:
        tensor = Tensor.from_numpy(array)
        theirs = np.from_dlpack(OldProducer(tensor))
        assert_same_bits(theirs, array)
        assert not np.shares_memory(theirs, X)
        with pytest.raises(BufferError, match=cause):
            tensor.__dlpack__(copy=False)


def test_read_only_memory_is_never_lent_as_writable():
    tensor = Tensor.from_numpy(np.broadcast_to(X, X.shape))
    theirs = np.from_dlpack(tensor)
    assert np.shares_memory(theirs, X) == dlpack.carries_flags((1, 0))
    assert not (np.shares_memory(theirs, X) and theirs.flags.writeable)


def test_a_recorded_or_simulated_result_is_computed_first():
    assert_same_bits(wb.jit(lambda x: Tensor(np.from_dlpack(-x)))(X), -X)
    with wb.settings(device_target="GPU"):
        y = ops.neg(X)
    assert_same_bits(np.from_dlpack(Producer(y, dl_device=(1, 0))), -X)


def test_a_gradient_warns_of_values_that_leave_by_dlpack():
    with pytest.warns(UserWarning, match="DLPack takes values out of a function"):
        slope = wb.grad(lambda x: (x * np.from_dlpack(Producer(x * 2))).sum())(X)
    assert_same_bits(slope, X * 2)


def test_what_cannot_be_exchanged_is_refused():
    with pytest.raises(TypeError, match=r"relu: x must have a dtype among .*; got complex64"):
        ops.relu(Producer(X.astype(np.complex64)))
    with pytest.raises(TypeError, match="relu: x is on a device of DLPack's kind 8"):
        ops.relu(Producer(X, device=(8, 0)))
    with pytest.raises(BufferError, match=r"cannot move to DLPack's device \(2, 0\)"):
        Tensor(X).__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="stream must be None"):
        Tensor(X).__dlpack__(stream=1)
    with pytest.raises(ValueError, match="no values"):
        np.from_dlpack(Tensor(shape=[None, 2], dtype=wb.float32))
