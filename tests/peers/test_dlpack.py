"""Exchanging arrays with torch and jax by DLPack, which is how bfloat16 gets across."""

import gc

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import workbench as wb
from tests.support import FLOATS, INTEGERS, assert_same_bits, inputs_for, name_of
from workbench import Tensor, ops

X = np.arange(24).reshape(4, 6)


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, wb.bool_], ids=name_of)
def test_torch_shares_a_tensors_memory_and_is_read_back(dtype):
    x = X.astype(dtype)
    for view in (x, x.T, x[1:, ::2], x[2, 3, ...]):
        theirs = torch.from_dlpack(Tensor.from_numpy(view))
        assert theirs.dtype == getattr(torch, dtype.name)
        assert (theirs.data_ptr(), theirs.tolist()) == (view.ctypes.data, view.tolist())
        assert_same_bits(Tensor(theirs), view)
    assert torch.from_dlpack(Tensor(x[:0])).shape == (0, 6)


def test_every_bfloat16_keeps_its_bits():
    x = inputs_for(wb.bfloat16)
    theirs = torch.from_dlpack(Tensor(x))
    gc.collect()
    assert theirs.view(torch.int16).numpy().tobytes() == x.tobytes()
    assert Tensor(theirs).asnumpy().tobytes() == x.tobytes()
    assert np.asarray(jnp.from_dlpack(Tensor(x))).tobytes() == x.tobytes()


@pytest.mark.parametrize("target", ["CPU", "GPU"])
def test_what_torch_writes_is_what_operators_read(target):
    with wb.settings(device_target=target):
        y = ops.relu(torch.tensor([-1.0, 2.0], dtype=torch.bfloat16))
        theirs = torch.from_dlpack(y)
        for value in (5, 7):
            theirs[0] = value
            assert (y.dtype, (y + y).tolist()) == (wb.bfloat16, [2 * value, 4])


def test_torch_gets_a_copy_when_it_asks_or_could_not_take_the_strides():
    x = X.astype(wb.bfloat16)
    assert torch.from_dlpack(Tensor.from_numpy(x), copy=True).data_ptr() != x.ctypes.data
    assert torch.from_dlpack(Tensor.from_numpy(x[::-1])).tolist() == X[::-1].tolist()


def test_the_ways_in_that_need_no_dlpack_still_work():
    tensor = Tensor(X.astype(np.float32))
    for convert in (torch.as_tensor, torch.tensor, torch.asarray, jnp.asarray):
        assert convert(tensor).tolist() == X.tolist()


def test_what_torch_cannot_lend_as_it_is_is_refused():
    x = torch.ones(3, dtype=torch.bfloat16)
    with pytest.raises(TypeError, match=r"relu: x must have a dtype among .*DLPack's type 10"):
        ops.relu(x.to(torch.float8_e4m3fn))
    with pytest.raises((RuntimeError, ValueError), match="resolve_neg"):
        ops.relu(torch._neg_view(x))
    with pytest.raises((RuntimeError, BufferError), match="detach"):
        ops.relu(x.requires_grad_())
