import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F

import workbench as wb
from scripts import accuracy_table
from tests.numerics.kernels import CASES, DTYPES, draw
from workbench.cli import main
from workbench.numerics import formats


def to_torch(x):
    return torch.from_numpy(x.astype(np.float32)).to(getattr(torch, x.dtype.name))


def torch_gradient(fn):
    return lambda x, w: torch.autograd.grad((fn(x.requires_grad_()) * w).sum(), x)[0]


TORCH = {
    "bias-gelu-residual": lambda x, b, c: F.gelu(x + b, approximate="tanh") + c,
    "swiglu": lambda a, b: F.silu(a) * b,
    "celu": lambda x: F.celu(x, 1.5),
    "gate": lambda x, y, z: torch.sigmoid(x) * torch.tanh(y) - z * 0.3,
    "mish": lambda x, b: F.mish(x - b),
    "relu-of-sum": lambda x, y, z: F.relu(x + y + z),
    "softmax": lambda x, m: F.softmax(x * 1.7 + m, -1),
    "log-softmax": lambda x: F.log_softmax(x.float(), -1).to(x.dtype),
    "add-layer-norm": lambda x, y, g, b: F.layer_norm(x + y, g.shape, g, b),
    "rms-norm": lambda x, g: (
        x * torch.rsqrt(((x * x).mean(-1, True) + 1e-6).float()).to(x.dtype) * g
    ),
    "column-dot": lambda x, y: (x * y).sum(0),
    "silu-gradient": torch_gradient(F.silu),
    "softmax-gradient": torch_gradient(lambda x: F.softmax(x.float(), -1)),
}
JAX = {
    "bias-gelu-residual": lambda x, b, c: jax.nn.gelu(x + b) + c,
    "swiglu": lambda a, b: jax.nn.silu(a) * b,
    "gate": lambda x, y, z: jax.nn.sigmoid(x) * jnp.tanh(y) - z * 0.3,
    "mish": lambda x, b: jax.nn.mish(x - b),
    "softmax": lambda x, m: jax.nn.softmax(x * 1.7 + m),
    "log-softmax": jax.nn.log_softmax,
    "column-dot": lambda x, y: (x * y).sum(0),
    "silu-gradient": jax.grad(lambda x, w: (jax.nn.silu(x) * w).sum()),
}


def fused_in_torch(name, inputs):
    return TORCH[name](*(to_torch(x).float() for x in inputs)).to(to_torch(inputs[0]).dtype)


def fused_in_jax(name, inputs):
    return jax.jit(JAX[name])(*(x.astype(np.float32) for x in inputs)).astype(inputs[0].dtype)


FUSED = [(name, fused_in_torch) for name in TORCH] + [(name, fused_in_jax) for name in JAX]


@pytest.mark.parametrize(("name", "fused"), FUSED)
@pytest.mark.parametrize("dtype", DTYPES)
def test_their_float32_kernels_are_rounding_and_within_the_tolerance(name, fused, dtype):
    case = CASES[name]
    for scale in (1, 3):
        found = wb.tolerance(case.fn, *draw(case, dtype, 0, scale))
        for seed in (1, 2, 3):
            inputs = draw(case, dtype, seed, scale)
            actual = fused(name, inputs)
            wb.assert_close(actual, wb.exact(case.fn, *inputs), found.rtol, found.atol)
        result = wb.diagnose(case.fn, inputs, actual)
        assert (result.verdict, result.actual.habit) == ("rounding", "kernel"), result


@pytest.mark.parametrize("name", TORCH)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_eager_torch_is_rounding(name, dtype):
    inputs = [to_torch(x) for x in draw(CASES[name], dtype, 0)]
    result = wb.diagnose(CASES[name].fn, inputs, TORCH[name](*inputs))
    assert result.verdict == "rounding", result


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_correct_kernel_against_eager_jax_is_rounding(dtype):
    name = "bias-gelu-residual"
    inputs = draw(CASES[name], dtype, 0)
    eager = JAX[name](*map(jnp.asarray, inputs))
    result = wb.diagnose(CASES[name].fn, inputs, fused_in_jax(name, inputs), eager)
    assert (result.verdict, result.closer) == ("rounding", "actual"), result


def test_the_correct_kernel_that_torch_s_assert_close_rejects():
    name = "bias-gelu-residual"
    inputs = draw(CASES[name], "float16", 0)
    fused, eager = fused_in_torch(name, inputs), TORCH[name](*map(to_torch, inputs))
    with pytest.raises(AssertionError, match=f"{wb.compare(fused, eager).mismatches} / 6288"):
        torch.testing.assert_close(fused.double(), eager.double(), rtol=1e-3, atol=1e-5)
    result = wb.diagnose(CASES[name].fn, inputs, fused, eager)
    assert (result.verdict, result.closer, result.expected.habit) == (
        "rounding",
        "actual",
        "operator",
    )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize(("via", "fn"), [("torch", torch.sigmoid), ("jax", jax.nn.sigmoid)])
def test_an_audit_measures_what_the_library_gives(via, fn, dtype, grad):
    x = formats.get(dtype).cast(np.linspace(-9, 9, 512))
    if via == "torch":
        given = torch.tensor(x.astype(np.float64)).to(getattr(torch, dtype)).requires_grad_()
        y = torch.autograd.grad(fn(given).sum(), given)[0] if grad else fn(given)
    else:
        with jax.enable_x64(True):
            y = jax.grad(lambda x: fn(x).sum())(jnp.asarray(x)) if grad else fn(jnp.asarray(x))
    exact = wb.exact(wb.grad(wb.ops.sigmoid) if grad else "sigmoid", x)
    result = wb.audit(fn, "sigmoid", dtype, via=via, grad=grad, inputs=x)
    assert (result.count, result.problem) == (512, None)
    assert result.max_ulp == wb.ulp_error(y, exact).max()
    assert not any("returned" in note for note in result.notes)


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize(("via", "fn"), [("torch", F.gelu), ("jax", jax.nn.gelu)])
def test_the_reproducer_runs_in_the_library(via, fn, grad):
    result = wb.audit(fn, "silu", "bfloat16", via=via, grad=grad, inputs=[-2.0, 1.0])
    printed = []
    exec(result.reproducer, {"gelu": fn, "print": printed.append})
    assert wb.compare(printed[0], [result.worst_actual], 0, 0).ok


def test_jax_flushes_subnormals_and_the_table_says_so():
    result = wb.audit(jax.nn.relu, "relu", "float32", via="jax")
    assert {each.kind for each in result.findings} == {"flush to zero"}
    assert (
        accuracy_table.cell_text(accuracy_table.measure("jax", "relu", "float32", False))
        == "0.00 z"
    )


def test_the_table_marks_an_error_that_is_huge_only_in_ulps():
    cell = accuracy_table.measure("torch", "gelu_tanh", "float32", False)
    assert cell["ulp"] > 1e6
    assert cell["absolute"] < 1e-6
    assert "t" in accuracy_table.cell_text(cell).split()


def test_a_thread_that_flushes_subnormals_is_reported():
    assert torch.set_flush_denormal(True)
    try:
        result = wb.audit(torch.relu, "relu", "float32", via="torch", inputs=[1.0])
    finally:
        torch.set_flush_denormal(False)
    assert "flushes subnormals" in result.notes[0]


def test_an_in_place_torch_function_is_reported():
    for dtype in ("float16", "bfloat16"):
        assert "changes its input" in wb.audit(torch.relu_, "relu", dtype, via="torch").problem


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_rounding_agrees_with_torch(name):
    x = np.random.default_rng(0).normal(size=20_000).astype(np.float32) * np.geomspace(
        1e-9, 90, 20_000, dtype=np.float32
    )
    theirs = torch.from_numpy(x).to(getattr(torch, name))
    assert np.array_equal(formats.get(theirs.dtype).round(x), theirs.double().numpy())
    assert wb.ulp_error(theirs, x).max() <= 0.5


def test_tensors_of_any_library_and_layout_compare():
    x = np.linspace(-3, 3, 12).reshape(3, 4).astype(ml_dtypes.bfloat16)
    parameter = torch.nn.Parameter(to_torch(x.T.copy()))
    for theirs in (parameter.T, jnp.asarray(x), wb.Tensor(x)):
        result = wb.compare(theirs, x, 0, 0)
        assert (result.ok, result.dtypes) == (True, ("bfloat16", "bfloat16"))


def test_files_that_torch_and_safetensors_write(tmp_path, capsys):
    x = torch.linspace(-3, 3, 12).reshape(3, 4)
    kinds = (torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float64, torch.int16)
    tensors = {str(kind): x.to(kind) for kind in kinds}
    safetensors.torch.save_file(tensors, tmp_path / "a.safetensors", {"format": "pt"})
    np.savez(tmp_path / "b.npz", **{name: t.double().numpy() for name, t in tensors.items()})
    files = [str(tmp_path / "a.safetensors"), str(tmp_path / "b.npz")]
    assert main(["compare", *files, "--rtol", "0", "--atol", "0"]) == 0
    for is_zip in (True, False):
        if not is_zip:  # torch itself cannot read a float8 back from its older format
            del tensors[str(torch.float8_e4m3fn)]
        torch.save(tensors, tmp_path / "model.bin", _use_new_zipfile_serialization=is_zip)
        arguments = [str(tmp_path / "model.bin"), files[1], "--key", "torch.float64"]
        assert main(["compare", *arguments]) == 0
