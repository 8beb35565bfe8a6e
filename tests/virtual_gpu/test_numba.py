"""A numba.cuda program runs unchanged in a block. None of this needs an NVIDIA package."""

import enum
import math
import sys

import numpy as np
import pytest
from numba import cuda, float32, int32

import workbench as wb
from tests.support import python

FULL = 0xFFFFFFFF


@pytest.fixture
def gpu():
    with wb.virtual_gpu() as gpu:
        yield gpu


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


@cuda.jit(device=True)
def clipped(x, low=0):
    return max(x, low)


@cuda.jit
def add_clipped(a, b, out):
    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[i] = clipped(a[i], 0) + b[i]


def test_a_kernel_from_before_the_block_on_the_hosts_arrays(gpu):
    a, b, out = normal(100), normal(100)[::-1].copy(), np.zeros(100, np.float32)
    add_clipped[2, 32](a, b, out)
    assert (out == np.maximum(a, 0) + b).all()
    assert [launch.name for launch in gpu.launches] == ["add_clipped"]


def test_the_hosts_arrays_are_copied_in_and_back_in_turn(gpu):
    x, ones = normal(8), np.ones(8, np.float32)
    add_clipped[1, 8](ones, ones, cuda.In(x))
    assert (x == normal(8)).all()
    add_clipped[1, 8](ones, x, x)
    assert (x == normal(8) + 1).all()
    add_clipped[1, 8](ones, ones, cuda.Out(x))
    assert (x == 2).all()
    with pytest.raises(ValueError, match="non-contiguous"):
        add_clipped[1, 8](ones, ones, x[::2])


def test_a_signature_converts_numbers_and_refuses_other_arrays(gpu):
    @cuda.jit("void(float32[:], float32, int32)", cache=True)
    def scale(x, factor, count):
        if cuda.grid(1) < count:
            x[cuda.grid(1)] *= factor

    x = np.ones(4, np.float32)
    scale[1, 4](x, 2, 3)
    assert x.tolist() == [2, 2, 2, 1]
    with pytest.raises(TypeError, match=r"scale is declared for .*float32.* given .*float64"):
        scale[1, 4](np.ones(4), 2, 3)
    with pytest.raises(TypeError, match="scale takes 3 arguments, but was given 1"):
        scale[1, 4](x)


class Colour(enum.Enum):
    RED, BLUE = 1, 2


def test_every_kind_of_argument(gpu):
    @cuda.jit
    def unpack(out, small, flag, number, pair, colour, record, columns):
        out[0], out[1], out[2] = small, flag, number.imag
        out[3], out[4] = pair[0][1] + pair[1], colour == Colour.BLUE
        out[5], record.count = columns[1, 0], 9

    out, records = np.zeros(6), np.zeros(1, [("count", "i4"), ("weight", "f8")])
    columns = np.asfortranarray([[1.0, 2], [3, 4]])
    pair = np.array([5, 6]), np.float32(0.5)
    unpack[1, 1](out, np.int8(-3), True, 1 + 2j, pair, Colour.BLUE, records[0], columns)
    assert out.tolist() == [-3, 1, 2, 6.5, 1, 3]
    assert records["count"] == 9


def test_device_arrays_and_their_views_outlive_the_block():
    x = normal(6, 8)
    with wb.virtual_gpu():
        on_device, out = cuda.to_device(x), cuda.device_array_like(x)
        assert isinstance(out, cuda.devicearray.DeviceNDArray)
        assert (out.shape, out.dtype, out.nbytes, len(out)) == ((6, 8), np.float32, 192, 6)
        out.copy_to_device(np.zeros_like(x))
        add_clipped[1, 4](on_device[:, 1], on_device.ravel()[:6], out[:, 7])
        out[0, 1:3] = 5
        assert on_device[2, 3] == x[2, 3]
        assert (on_device.T.copy_to_host() == x.T).all()
        with pytest.raises(TypeError, match="incompatible dtype"):
            out.copy_to_device(x.astype(float))
    expected = np.zeros_like(x)
    expected[:, 7], expected[0, 1:3] = np.maximum(x[:, 1], 0) + x[0, :6], 5
    assert (out.copy_to_host() == expected).all()


def test_streams_events_and_special_memory(gpu):
    stream, start, end = cuda.stream(), cuda.event(), cuda.event()
    pinned, managed = cuda.pinned_array(8, np.float32), cuda.managed_array(8, np.float32)
    pinned[:], mapped = -1, np.ones(8, np.float32)
    start.record(stream)
    with stream.auto_synchronize(), cuda.mapped(mapped) as view, cuda.defer_cleanup():
        add_clipped[1, 8, stream](cuda.to_device(pinned, stream=stream), view, managed)
        add_clipped.forall(8, stream=stream)(managed, managed, view)
    end.record(stream)
    end.synchronize()
    cuda.synchronize()
    assert (managed.tolist(), mapped.tolist()) == ([1] * 8, [2] * 8)
    assert cuda.event_elapsed_time(start, end) > 0


@pytest.mark.parametrize(("name", "capability"), [("A100", (8, 0)), ("L40S", (8, 9))])
def test_the_device_is_the_blocks(name, capability):
    with wb.virtual_gpu(name):
        assert cuda.is_available()
        assert cuda.select_device(0) is cuda.get_current_device() is cuda.gpus[0]
        assert cuda.get_current_device().compute_capability == capability
        assert cuda.detect()
        with pytest.raises(ValueError, match=r"1,?024"):
            add_clipped[1, 2048](normal(1), normal(1), normal(1))


TABLE = np.float32([2, 3, 5, 7])


def test_shared_local_and_constant_arrays(gpu):
    @cuda.jit
    def weigh(x, out):
        tile, mine = cuda.shared.array((8, 4), float32), cuda.local.array(4, float32)
        weights, t = cuda.const.array_like(TABLE), cuda.threadIdx.x
        for k in range(4):
            tile[t, k] = x[t, k]
        cuda.syncthreads()
        for k in range(4):
            mine[(k + t) % 4] = tile[7 - t, k] * weights[k]
        out[t] = mine[0]

    x, out = normal(8, 4), np.zeros(8, np.float32)
    weigh[1, 8](x, out)
    assert (out == (x[::-1] * TABLE)[np.arange(8), -np.arange(8) % 4]).all()


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_atomics(gpu, dtype):
    @cuda.jit
    def summarise(x, out, tickets):
        value = x[cuda.grid(1)]
        cuda.atomic.add(out, 0, value)
        cuda.atomic.sub(out, 1, value)
        cuda.atomic.max(out, 2, value)
        cuda.atomic.min(out, 3, value)
        cuda.atomic.inc(tickets, 0, 9)

    x, out, tickets = (
        (normal(96) * 50).astype(int).astype(dtype),
        np.zeros(4, dtype),
        np.uint32([0]),
    )
    summarise[3, 32](x, out, tickets)
    assert (out.tolist(), tickets[0]) == ([x.sum(), -x.sum(), x.max(), x.min()], 96 % 10)


def test_shuffles_and_votes(gpu):
    @cuda.jit
    def talk(x, out):
        t = cuda.laneid
        out[0, t] = cuda.shfl_sync(FULL, x[t], 3)
        out[1, t] = cuda.shfl_up_sync(FULL, x[t], 1)
        out[2, t] = cuda.shfl_down_sync(FULL, x[t], 2)
        out[3, t] = cuda.shfl_xor_sync(FULL, x[t], 5)
        out[4, t] = cuda.popc(cuda.ballot_sync(FULL, x[t] > 0))
        out[5, t] = cuda.any_sync(FULL, t == 9) + 2 * cuda.all_sync(FULL, t < 31)
        out[6, t] = cuda.match_any_sync(FULL, t // 4) >> (t // 4 * 4) & 0xFF
        out[7, t] = cuda.syncthreads_count(int32(t < 7)) + cuda.match_all_sync(FULL, 1)[1]

    x, out, t = normal(32, dtype=float), np.zeros((8, 32)), np.arange(32)
    talk[1, 32](x, out)
    moved = [x[3], x[np.maximum(t - 1, 0)], x[np.where(t < 30, t + 2, t)], x[t ^ 5]]
    for row, expected in zip(out[:, :28], [*moved, (x > 0).sum(), 1, 15, 8], strict=True):
        assert (row == np.broadcast_to(expected, 32)[:28]).all()


def test_print(gpu, capsys):
    @cuda.jit
    def report(x):
        print("thread", cuda.grid(1), "has", x[cuda.grid(1)])

    report[1, 2](np.float32([0.5, -2]))
    assert capsys.readouterr().out == "thread 0 has 0.500000\nthread 1 has -2.000000\n"


@pytest.mark.parametrize(("dtype", "fastmath"), [("f4", False), ("f8", False), ("f4", True)])
def test_maths(gpu, dtype, fastmath):
    def formulas(x):
        return (
            *(math.exp(x), math.log(x), math.sqrt(x), math.sin(x), math.cos(x), math.tanh(x)),
            *(math.erf(x), math.atan2(x, x + x), math.log1p(x), math.hypot(x, x), x**x, x**3),
            *(math.floor(x + x) + x, x % (x / 3 + x * x), math.frexp(x)[0], math.lgamma(x)),
        )

    exp, log, sqrt, sin, cos, tanh = math.exp, math.log, math.sqrt, math.sin, math.cos, math.tanh

    @cuda.jit(fastmath=fastmath)
    def evaluate(inputs, out):
        x, y = inputs[cuda.grid(1)], out[cuda.grid(1)]
        y[0], y[1], y[2], y[3], y[4], y[5] = exp(x), log(x), sqrt(x), sin(x), cos(x), tanh(x)
        y[6], y[7], y[8] = math.erf(x), math.atan2(x, x + x), math.log1p(x)
        y[9], y[10], y[11] = math.hypot(x, x), x**x, x**3
        y[12], y[13] = math.floor(x + x) + x, x % (x / 3 + x * x)
        y[14], y[15] = math.frexp(x)[0], math.lgamma(x)

    x, out = np.linspace(0.1, 3, 32).astype(dtype), np.zeros((32, 16), dtype)
    evaluate[1, 32](x, out)
    exact = np.array([formulas(float(each)) for each in x])
    bounds = np.full(16, 8 * np.finfo(dtype).eps)
    if fastmath:
        bounds[5] = 2**-11  # of tanh.approx, by the PTX manual
    assert (abs(out - exact) <= bounds * (1 + abs(exact))).all()


@pytest.mark.parametrize("fastmath", [False, True])
def test_products_are_fused_and_fastmath_flushes_subnormals(gpu, fastmath):
    @cuda.jit(fastmath=fastmath)
    def arithmetic(x):
        x[0], x[1] = x[0] * x[0] + x[1], x[2] * x[3]

    x = np.float32([1 + 2**-12, -1 - 2**-11, 2**-100, 2**-30])
    arithmetic[1, 1](x)
    assert x[:2].tolist() == [2**-24, 0 if fastmath else 2**-130]


def test_float16(gpu):
    @cuda.jit
    def halves(x, out):
        i = cuda.grid(1)
        out[0, i], out[1, i] = x[i] + x[31 - i], x[i] / x[31 - i]
        out[2, i], out[3, i] = math.exp(x[i]), float32(x[i]) * 3

    x, out = normal(32, dtype=np.float16), np.zeros((4, 32), np.float16)
    halves[1, 32](x, out)
    np.testing.assert_array_max_ulp(out, np.array([x + x[::-1], x / x[::-1], np.exp(x), x * 3]), 1)
    assert (out[0] == x + x[::-1]).all()


def test_debug_raises_the_kernels_exception_and_forgets_it(gpu):
    @cuda.jit(debug=True, opt=False)
    def invert(x):
        i = cuda.grid(1)
        if x[i] < 0:
            raise ValueError("negative")
        x[i] = clipped(1 / x[i], 0)

    with pytest.raises(ValueError, match=r"tid=\[0, 0, 1\] ctaid=\[0, 0, 1\]: negative"):
        invert[2, 2](np.float64([1, 1, 1, -1]))
    with pytest.raises(ZeroDivisionError):
        invert[1, 1](np.zeros(1))
    x = np.float64([2, 4])
    invert[1, 2](x)
    assert x.tolist() == [0.5, 0.25]


def test_numbas_own_reduction_and_random_numbers(gpu):
    from numba.cuda import random

    @cuda.jit
    def draw(states, out):
        out[cuda.grid(1)] = random.xoroshiro128p_uniform_float32(states, cuda.grid(1))

    out = cuda.device_array(256, np.float32)
    draw[2, 128](random.create_xoroshiro128p_states(256, seed=1), out)
    largest = cuda.reduce(lambda a, b: max(a, b))(out)
    assert 0.9 < largest == out.copy_to_host().max() < 1


def test_a_torch_tensor_on_cuda(gpu):
    torch = pytest.importorskip("torch")
    x, out = torch.linspace(-1, 1, 8, device="cuda"), torch.empty(8, 2, device="cuda")
    add_clipped[1, 8](x, cuda.as_cuda_array(x), out[:, 1])
    assert torch.equal(out[:, 1], x.relu() + x)
    with pytest.raises(wb.KernelFault, match="uninitialised"):
        add_clipped[1, 8](x, out[:, 0], x)
    with pytest.raises(ValueError, match="cpu tensor"):
        add_clipped[1, 8](x, x.cpu(), x)


def test_a_real_gpus_array_is_refused(gpu):
    class Elsewhere:
        @property
        def __cuda_array_interface__(self):
            return {"shape": (4,), "typestr": "<f4", "data": (256, False), "version": 3}

    with pytest.raises(TypeError, match="Elsewhere is not in the virtual GPU's memory"):
        add_clipped[1, 4](Elsewhere(), normal(4), normal(4))


def numbas_names():
    modules = [module for name, module in sys.modules.items() if name.startswith("numba.cuda")]
    classes = [x for module in modules for x in vars(module).values() if isinstance(x, type)]
    return {owner: dict(vars(owner)) for owner in modules + classes}


def test_leaving_the_block_undoes_every_patch():
    with wb.virtual_gpu():
        add_clipped[1, 1](normal(1), normal(1), normal(1))
    before = numbas_names()
    with pytest.raises(KeyError), wb.virtual_gpu(), wb.virtual_gpu("L40S"):
        raise KeyError
    for owner, names in before.items():
        assert vars(owner).keys() == names.keys(), owner
        assert all(vars(owner)[name] is value for name, value in names.items()), owner


@pytest.mark.slow
def test_numba_can_be_first_imported_inside_the_block():
    code = """
        import numpy as np, workbench as wb
        with wb.virtual_gpu():
            from numba import cuda
            x = np.zeros(2)
            def kernel(x):
                x[cuda.grid(1)] = 3
            cuda.jit(kernel)[1, 2](x)
        print(x)
    """
    assert python(code) == "[3. 3.]\n"
