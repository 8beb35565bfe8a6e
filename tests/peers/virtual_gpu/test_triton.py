"""Triton's launches on the virtual GPU: arguments, refusals, autotuning and the caches."""

import math
import runpy

import pytest
import torch
import triton
import triton.language as tl
from triton.testing import do_bench as do_bench_imported_early
from triton.tools.tensor_descriptor import TensorDescriptor

import workbench as wb
from tests.support import python


@triton.jit
def increment(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, i < n) + 1, i < n)


def test_each_kind_of_scalar_arrives(gpu):
    @triton.jit
    def keep(out, small, one, large, real, flag, nothing, pair, half: tl.float16, wide: tl.float64):
        values = (small, one, large, real, flag, pair[0], tl.load(pair[1]), half, wide)
        for k in tl.static_range(9):
            tl.store(out + k, tl.cast(values[k], tl.float64))

    out = torch.empty(9, dtype=torch.float64, device="cuda")
    pair = (7, torch.tensor([8], device="cuda"))
    keep[(1,)](out, -3, 1, -(2**40), 0.5, True, None, pair, 1.25, 0.1)
    assert out.tolist() == [-3, 1, -(2**40), 0.5, 1, 7, 8, 1.25, 0.1]


def test_a_table_of_pointers_is_followed(gpu):
    @triton.jit
    def gather(table, out):
        row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
        tl.store(out + tl.program_id(0), tl.sum(tl.load(row + tl.arange(0, 4))))

    rows = [torch.full((size,), 2.0, device="cuda") for size in (4, 4, 3)]
    table = torch.tensor([row.data_ptr() for row in rows], device="cuda")
    out = torch.zeros(3, device="cuda")
    gather[(2,)](table, out)
    assert out.tolist() == [8, 8, 0]
    with pytest.raises(wb.KernelFault) as caught:
        gather[(3,)](table, out)
    assert caught.value.kind == "out of bounds"


def test_a_tensor_descriptor_pads_with_zeros(gpu):
    @triton.jit
    def total(source, out):
        tl.store(out, tl.sum(source.load([0, 0])))

    x, out = torch.ones(5, 12, device="cuda"), torch.zeros(1, device="cuda")
    total[(1,)](TensorDescriptor.from_tensor(x, [8, 16]), out)
    assert out.item() == 60


def test_a_cpu_tensor_is_refused_by_name_and_a_pinned_one_is_not(gpu):
    with pytest.raises(ValueError, match=r"argument x .* cpu tensor"):
        increment[(1,)](torch.zeros(4), 4, 32)
    pinned = torch.zeros(4).pin_memory()
    increment[(1,)](pinned, 4, 32)
    assert pinned.tolist() == [1] * 4


def test_an_empty_grid_is_skipped_and_too_large_a_one_is_refused(gpu):
    x = torch.zeros(4, device="cuda")
    increment[(0,)](x, 4, 32)
    assert not gpu.launches
    with pytest.raises(ValueError, match="65"):
        increment[(1, 70_000)](x, 4, 32)


def test_a_compiled_kernel_can_be_inspected_and_launched(gpu):
    x = torch.zeros(4, device="cuda")
    compiled = increment.warmup(x, 4, 32, grid=(1,))
    compiled[(1, 1, 1)](x, 4, 32)
    assert x.tolist() == [1] * 4
    assert 4 <= compiled.n_regs <= 32
    assert (compiled.n_spills, compiled.asm["cubin"][:4]) == (0, b"\x7fELF")


def test_each_gpu_gets_its_own_code_and_a_real_one_none_of_it():
    for name, target in ("A100", "sm_80"), ("L40S", "sm_89"), ("A100", "sm_80"):
        with wb.virtual_gpu(name):
            assert target in increment[(1,)](torch.zeros(4, device="cuda"), 4, 32).asm["ptx"]
    assert not increment.device_caches


def test_a_copy_of_a_kernel_is_blamed_in_its_own_file(gpu, tmp_path):
    source = (
        "import triton, triton.language as tl\n@triton.jit\ndef k(x):\n    tl.store(x + 1, 0)\n"
    )
    for path in tmp_path / "first.py", tmp_path / "second.py":
        path.write_text(source)
        with pytest.raises(wb.KernelFault) as caught:
            runpy.run_path(str(path))["k"][(1,)](torch.zeros(1, device="cuda"))
        assert (caught.value.file, caught.value.line) == (str(path), 4)


def test_lines_are_right_after_a_decorator_grows(gpu, tmp_path):
    path = tmp_path / "edited.py"
    for gap in 0, 2:
        head = "import triton, triton.language as tl\n@triton.jit(" + "\n" * gap
        path.write_text(head + ")\ndef k(x):\n    tl.store(x, tl.load(x + 1))\n")
        with pytest.raises(wb.KernelFault, match=r"tl.load\(x \+ 1\)") as caught:
            runpy.run_path(str(path))["k"][(1,)](torch.zeros(1, device="cuda"))
        assert caught.value.line == 4 + gap


def test_a_kernel_prints_and_asserts(gpu, capsys):
    @triton.jit(debug=True)
    def check(x):
        tl.device_print("value", tl.load(x))
        tl.device_assert(tl.load(x) > 0, "it must be positive")

    check[(1,)](torch.tensor([2.5], device="cuda"), num_warps=1)
    assert "pid (0, 0, 0) idx () value: 2.500000" in capsys.readouterr().out
    with pytest.raises(AssertionError, match="it must be positive"):
        check[(1,)](torch.tensor([-1.0], device="cuda"), num_warps=1)


def tuned(*blocks, **options):
    configs = [triton.Config({"BLOCK": block}) for block in blocks]
    return triton.autotune(configs, key=["n"], **options)(increment)


def launch(kernel, n=512):
    x = torch.zeros(n, device="cuda")
    kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, n)
    return x.unique().tolist()


def test_autotuning_counts_instructions_and_leaves_nothing_for_a_real_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = tuned(32, 64, 512, 16, 128, restore_value=["x"], cache_results=True)
    with wb.virtual_gpu() as gpu:
        assert launch(kernel) == launch(kernel) == [1]
        assert kernel.best_config.kwargs == {"BLOCK": 512}
        assert len(gpu.launches) == 3 + 2
    assert kernel.cache == {}
    assert list(tmp_path.rglob("*.ptx"))
    assert not list(tmp_path.rglob("*.autotune.json"))


def test_trials_change_what_is_not_restored_as_on_a_gpu(gpu, monkeypatch):
    monkeypatch.setenv("WORKBENCH_AUTOTUNE_TRIALS", "all")
    assert launch(tuned(32, 64, 512, 128)) == [5]


def test_a_configuration_that_does_not_fit_is_passed_over(monkeypatch):
    monkeypatch.setenv("WORKBENCH_AUTOTUNE_TRIALS", "1")

    @triton.autotune([triton.Config({"K": k}, num_warps=8) for k in (2048, 16)], key=[])
    @triton.jit
    def product(x, out, K: tl.constexpr):
        i, k = tl.arange(0, 16), tl.arange(0, K)
        a, b = tl.load(x + i[:, None] * K + k), tl.load(x + k[:, None] * 16 + i)
        tl.store(out + i[:, None] * 16 + i, tl.dot(a, b))

    with wb.virtual_gpu("L40S"):
        out = torch.empty(16, 16, device="cuda")
        product[(1,)](torch.ones(16 * 2048, device="cuda", dtype=torch.float16), out)
        assert out.unique().tolist() == [16]


def test_a_benchmark_runs_and_gives_no_time(gpu):
    calls = []
    with pytest.warns(RuntimeWarning, match="does not keep time"):
        times = triton.testing.do_bench(lambda: calls.append(1), quantiles=[0.5, 0.2, 0.8])
    assert calls == [1]
    assert [math.isnan(time) for time in times] == [True] * 3
    with pytest.warns(RuntimeWarning, match="does not keep time"):
        assert do_bench_imported_early(lambda: None) == math.inf


@pytest.mark.slow
def test_libraries_first_imported_in_a_block_are_patched_until_it_ends():
    code = """
        import workbench as wb
        with wb.virtual_gpu():
            with wb.virtual_gpu("L40S"):
                import torch, triton, torch._dynamo
                from torch.cuda import is_available
                print(torch.cuda.get_device_capability(), is_available())
            print(triton.runtime.driver.active.get_current_target().arch)
        from torch._dynamo.device_interface import CudaInterface
        print(is_available(), CudaInterface.Stream is torch.cuda.Stream, torch.ones(1).is_cuda)
        print(type(torch.__loader__).__name__, triton.runtime.driver._active)
    """
    expected = "(8, 9) True\n80\nFalse True False\nSourceFileLoader None\n"
    assert python(code, CUDA_VISIBLE_DEVICES="") == expected
