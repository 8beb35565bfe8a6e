"""torch's and jax's narrowest dtypes, and the files that safetensors writes for them."""

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.torch
import torch

import workbench as wb
from workbench.cli import main

BYTES = torch.arange(256, dtype=torch.uint8)
NAMES = ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]


@pytest.mark.parametrize("name", NAMES)
def test_every_code_is_torchs(name):
    tensor = BYTES.view(getattr(torch, name))
    format_ = wb.formats.get(tensor.dtype)
    assert format_ is wb.formats.get(getattr(jnp, name))
    np.testing.assert_array_equal(format_.decode(np.arange(256)), tensor.double())
    assert wb.compare(tensor, tensor.double(), 0, 0, equal_nan=True)
    assert wb.audit(lambda x: x.double().sqrt(), "sqrt", format_, via="torch")


def test_dtypes_of_a_like_name_are_refused():
    assert wb.formats.get(jnp.float8_e4m3fn) is wb.formats.float8_e4m3
    with pytest.raises(TypeError, match="ends at 240"):
        wb.formats.get(jnp.float8_e4m3)
    with pytest.raises(TypeError, match="a pair of"):
        wb.formats.get(torch.float4_e2m1fn_x2)
    with pytest.raises(TypeError, match="torch has no arrays of float6_e2m3"):
        wb.audit(torch.tanh, "tanh", "float6_e2m3", via="torch")


def test_files_that_torch_and_safetensors_write(tmp_path):
    tensors = {name: BYTES.clone().view(getattr(torch, name)) for name in NAMES}
    values = {name: tensor.double().numpy() for name, tensor in tensors.items()}
    pairs = torch.tensor([[0x21, 0x43], [0x65, 0xF7]], dtype=torch.uint8)
    tensors["x"] = pairs.view(torch.float4_e2m1fn_x2)
    np.savez(tmp_path / "values.npz", x=[[0.5, 1, 1.5, 2], [3, 4, 6, -6]], **values)
    safetensors.torch.save_file(tensors, tmp_path / "a.safetensors")
    torch.save(tensors, tmp_path / "a.pt")
    for name in ("a.safetensors", "a.pt"):
        paths = str(tmp_path / name), str(tmp_path / "values.npz")
        assert main(["compare", *paths, "--rtol", "0", "--atol", "0", "--equal-nan"]) == 0
