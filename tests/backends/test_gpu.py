"""The GPU target: on a real device if there is one, and otherwise on the virtual GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb
from tests.backends.gpu_marks import on_stand_in, real_gpu
from tests.catalog.bounds import check_derivative, check_value
from tests.support import (
    FLOATS,
    MODES,
    assert_same_bits,
    assert_within,
    calls,
    inputs_for,
    is_unary,
    name_of,
    python,
    run_in,
)
from workbench import Tensor, ops
from workbench.backends.cuda import device, driver, virtual
from workbench.backends.cuda.array import DeviceArray

NO_DEVICE = {"CUDA_VISIBLE_DEVICES": ""}


def test_the_simulator_says_so_once_and_can_be_forbidden():
    code = """
        import warnings, workbench as wb
        wb.set_context(device_target="GPU")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            print(wb.ops.relu([-1.0, 2.0]), wb.jit(wb.ops.neg)(wb.Tensor([1])))
        print([str(w.message)[:20] for w in caught if "simulated" in str(w.message)])
        wb.set_context(allow_simulator=False)
        try:
            wb.ops.relu([1.0])
        except RuntimeError as error:
            print("allow_simulator=True" in str(error))
    """
    assert python(code, **NO_DEVICE) == "[0. 2.] [-1]\n['The GPU is simulated']\nTrue\n"


def test_a_tensor_too_large_to_simulate_is_refused():
    huge, side = np.broadcast_to(np.float32(0), (1 << 40,)), np.zeros((2048, 2048), np.float32)
    with wb.virtual_gpu(), wb.settings(device_target="GPU"):
        with pytest.raises(ValueError, match=r'too many for the virtual GPU.*device_target="CPU"'):
            device.gpu_or_simulator(True).adopt(huge)
        with pytest.raises(ValueError, match="8,589,934,592 multiply-adds are too many"):
            ops.matmul(side, side)


@pytest.mark.parametrize("name", ["A100", "L40S"])
def test_in_a_block_the_launches_are_its_own(name):
    x = np.arange(1 << 12, dtype=np.float32)
    with wb.virtual_gpu(name) as gpu, wb.settings(device_target="GPU", allow_simulator=False):
        assert_same_bits(ops.neg(x), -x)
    [launch] = gpu.launches
    assert (launch.name, launch.sectors) == ("neg_kernel", 2 * x.nbytes // 32)
    assert [line.text.split("(")[0].strip() for line in launch.lines if line.sectors] == [
        "x0 = load",
        "store",
    ]


def test_in_a_block_an_operator_takes_numbas_device_array():
    from numba import cuda

    with wb.virtual_gpu(), wb.settings(device_target="GPU"):
        assert ops.neg(cuda.to_device(np.float32([1, 2, 3]))[::2]).tolist() == [-1, -3]


def test_a_fault_names_a_line_of_the_printed_kernel():
    launch = virtual.configured(wb.source("neg", "GPU"), 1, 32, [9])
    with pytest.raises(wb.KernelFault, match=r"(?s)past the end of in0.*load\(in0"):
        launch([virtual.memory.copy_of(np.ones(count, np.float32)) for count in (8, 9)])


def test_ptx_comes_back_from_the_disk_and_survives_damage_to_it(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path))
    source = wb.source("neg", "GPU")
    first = virtual.ptx(source)
    with monkeypatch.context() as patch:
        patch.setattr(virtual, "_compile", None)
        assert virtual.ptx(source) == first
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:100])
    assert ".entry" in virtual.ptx(source)


def test_data_stays_on_the_device_between_operators(monkeypatch):
    downloads, to_host = [], DeviceArray.to_host
    monkeypatch.setattr(DeviceArray, "to_host", lambda self: downloads.append(1) or to_host(self))
    with wb.settings(device_target="GPU"):
        x = Tensor([-1.0, 2.0])
        y = ops.relu(x) + x
        assert isinstance(x._data, DeviceArray)
    assert not downloads
    assert (y * 2).tolist() == [-2, 8]


def test_device_memory_is_reused_only_when_its_tensor_is_dead():
    with wb.settings(device_target="GPU"):
        x = Tensor([1.0, 2.0, 3.0, 4.0])
        held = wb.jit(lambda x: (-x).reshape(2, 2))(x)
        block = ops.relu(x)._data.flat
        assert ops.relu(x)._data.flat is block
    assert held.tolist() == [[-1, -2], [-3, -4]]


@pytest.mark.parametrize("blocks", [1, 3])
def test_any_grid_covers_every_element(blocks, monkeypatch):
    monkeypatch.setattr(device, "MAX_BLOCKS", blocks)
    x = np.random.default_rng(0).integers(-9, 9, (41, 77 + blocks)).astype(np.float32)
    with wb.settings(device_target="GPU"):
        assert_same_bits(ops.add(x, x), x + x)
        assert_same_bits(ops.add(x, x[0]), x + x[0])
        centred = wb.jit(lambda x: (x - ops.amax(x, -1, True)) * ops.sum(x, -1, True))(x)
    assert_same_bits(centred, (x - x.max(-1, keepdims=True)) * x.sum(-1, keepdims=True))


@real_gpu
@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("call", list(calls(is_unary)), ids=name_of)
def test_accuracy_on_a_real_gpu(call, dtype):
    with wb.settings(device_target="GPU", allow_simulator=False):
        check_value(call, inputs_for(dtype))
        check_derivative(call, inputs_for(dtype))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_modes_agree_in_many_blocks(dtype):
    x = np.random.default_rng(0).normal(0, 2, (1001, 3001)).astype(dtype)

    def function(x):
        return ops.softmax(ops.celu(x * x - x) * 0.3 + ops.mean(x, 0))

    eager, *others = (run_in(mode, function, x, device_target="GPU") for mode in MODES)
    for result in others:
        assert_same_bits(result, eager)
    with wb.settings(device_target="GPU"):
        assert_within(ops.sum(x, -1).asnumpy(), x.astype(float).sum(-1), 1, floor=4096)


@real_gpu
def test_more_than_2_to_the_31_elements_on_a_real_gpu():
    x = np.zeros(2**31 + 70, np.int8)
    x[-2:] = [-8, 9]
    with wb.settings(device_target="GPU"):
        assert ops.relu(x).asnumpy()[-2:].tolist() == [0, 9]


@real_gpu
def test_a_kernel_comes_back_from_the_disk_and_survives_damage_to_it(tmp_path):
    code = """
        import sys, workbench as wb
        from workbench.backends.cuda import driver
        kernel = driver.compiled(wb.source("neg", "GPU"))
        wb.set_context(device_target="GPU", allow_simulator=False)
        left = kernel.py_func.__module__ in sys.modules
        print(sum(kernel.stats.cache_hits.values()), wb.ops.neg([1.0]), left)
    """
    for hits in (0, 1):
        assert python(code, WORKBENCH_CACHE_DIR=tmp_path) == f"{hits} [-1.] False\n"
    for path in tmp_path.glob("__pycache__/*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert python(code, WORKBENCH_CACHE_DIR=tmp_path) == "0 [-1.] False\n"


@on_stand_in
@pytest.mark.parametrize("source", ["ops.neg(small.astype('int64'))", "ops.amax(large)"])
def test_idle_memory_makes_way_for_a_result_and_for_an_upload(source):
    code = f"""
        import gc, numpy as np, workbench as wb
        from workbench import ops
        from workbench.backends.cuda import driver
        wb.set_context(device_target="GPU", allow_simulator=False)
        small, large = wb.Tensor(np.ones(1 << 17, np.int8)), np.ones(7 << 16, np.float32)
        idle = [ops.neg(small) for _ in range(12)]
        cycle = [ops.neg(small) for _ in range(8)]
        cycle.append(cycle)
        gc.disable()
        del idle, cycle
        print(driver.pool.idle_bytes >> 17, abs({source}.asnumpy()).max() == 1)
        try:
            ops.neg(np.ones(1 << 20, np.float32))
        except MemoryError as error:
            print(str(error).split(":")[0], ops.neg([1]))
    """
    printed = python(code, CUDA_STANDIN_MEMORY_MB=3)
    assert printed == "12 True\nThe GPU has no room for 4.0 MiB more [-1]\n"


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [wb.bfloat16, wb.float32, wb.float64], ids=name_of)
def test_a_product_has_the_cpus_bits(dtype):
    random = np.random.default_rng(0)
    a, b = (random.normal(size=shape).astype(dtype) for shape in [(131, 203), (203, 77)])
    many = random.normal(size=(130, 67, 5)).astype(dtype)  # enough for the largest tiles

    def products(a, b, many):
        layer = ops.relu(ops.dense(a[:, 1:], b.T[:, 1:], b[0])) * 2
        return a @ b, b.T @ a.T, layer, a @ b[:, 3], many @ many.swapaxes(1, 2)

    results = (run_in("fused", products, a, b, many, device_target=x) for x in ("GPU", "CPU"))
    for actual, expected in zip(*results, strict=True):
        assert_same_bits(actual, expected)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "size"), [(wb.float32, 64), (wb.float16, 128), (wb.float64, 9)])
def test_attention_in_several_blocks(dtype, size):
    random = np.random.default_rng(0)
    q, k, v = (
        random.normal(size=(h, t, size)).astype(dtype) for h, t in [(4, 75), (2, 90), (2, 90)]
    )
    mask = (abs(np.arange(75)[:, None] - np.arange(90)) < 20) & (random.random((75, 1)) < 0.9)

    def attend(q, k, v):
        return ops.scaled_dot_product_attention(q, k, v, mask, is_causal=True, enable_gqa=True)

    def everything(q, k, v):
        return attend(q, k, v), *wb.grad(lambda *x: attend(*x) * q, (0, 1, 2))(q, k, v)

    actual = run_in("fused", everything, q, k, v, device_target="GPU")
    for y, exact in zip(actual, wb.exact(everything, q, k, v), strict=True):
        assert_within(y, exact, 0.501 if dtype == wb.float16 else 64, floor=np.abs(exact).max() / 8)


@pytest.mark.slow
def test_moves_and_a_decoded_token():
    x = np.random.default_rng(0).normal(size=(3, 70, 40)).astype(np.float32)

    def moved(x):
        return ops.stack([x[::-1, [3, 3, 69], 1::2], x[:, 1:4, 20:]], -1).cumsum(1)

    def both(x):
        return moved(x), wb.grad(lambda x: moved(x) ** 2)(x)

    for pair in zip(
        *(run_in("fused", both, x, device_target=t) for t in ("GPU", "CPU")), strict=True
    ):
        assert_same_bits(*pair)
    with wb.settings(device_target="GPU"):
        full = ops.scaled_dot_product_attention(x, x, x, is_causal=True).asnumpy()
        step = ops.scaled_dot_product_attention(x[:, 40:41], x[:, :41], x[:, :41])
    assert_same_bits(step, full[:, 40:41])


@on_stand_in
@pytest.mark.parametrize("capability", [75, 80])
def test_gpus_with_and_without_the_instructions_round_to_16_bits_alike(capability):
    code = """
        import numpy as np, workbench as wb
        from tests.support import assert_same_bits, run_in
        upper = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16
        lower = np.uint32([0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
        x = (upper | lower).view(np.float32).ravel()[:-1]  # every tie, and what lies beside it

        def rounded(x):
            narrow = [x.astype(dtype) for dtype in (wb.bfloat16, wb.float16)]
            return *narrow, narrow[0].astype(wb.float32)

        gpu = {"device_target": "GPU", "allow_simulator": False}
        for pair in zip(run_in("eager", rounded, x, **gpu), run_in("eager", rounded, x)):
            assert_same_bits(*pair)
        print("alike")
    """
    assert python(code, CUDA_STANDIN_CC=capability) == "alike\n"


def test_an_upload_takes_its_memory_from_the_pool(monkeypatch):
    x = np.arange(7, dtype=np.float32)
    with wb.settings(device_target="GPU"):
        ops.neg(x)
        for machine in (driver, virtual):
            monkeypatch.setattr(machine, "empty", None)  # no new memory
        for k in range(3):
            assert_same_bits(ops.neg(x + k), -(x + k))


@real_gpu
def test_a_call_goes_past_numbas_dispatcher_and_works_in_a_new_thread(monkeypatch):
    from numba import cuda

    def negated(x):
        with wb.settings(device_target="GPU"):
            return ops.neg(x).tolist()

    with wb.settings(device_target="GPU"):
        on_device = ops.neg([1.0])
    monkeypatch.setattr(cuda.dispatcher.CUDADispatcher, "call", None)
    for x, expected in [(on_device, [1]), (np.float32([2]), [-2])]:
        assert negated(x) == expected
        with ThreadPoolExecutor(1) as thread:  # which has no CUDA context yet
            assert thread.submit(negated, x).result() == expected
