"""`wb.cuda_kernel`: compiling, converting arguments, and launching on either kind of GPU."""

import contextlib
import ctypes

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.backends.gpu_marks import needs_numba_cuda, real_gpu
from tests.support import python

pytestmark = needs_numba_cuda

AXPY = """
#define N 1
#define T float
// __global__ void axpy(int not_this_one) {}
extern "C" __global__ void __launch_bounds__(256) axpy(
    float a /* a scale, of x */, const float* __restrict__ x, float y[], unsigned n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""


@pytest.fixture
def gpu():
    with wb.virtual_gpu() as device:
        yield device


@pytest.fixture(params=["virtual", pytest.param("real", marks=real_gpu)])
def any_gpu(request):
    with wb.virtual_gpu() if request.param == "virtual" else contextlib.nullcontext():
        yield


def test_numpy_arrays_go_there_and_back(any_gpu):
    x, y = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
    x.flags.writeable = False
    wb.cuda_kernel(AXPY, "axpy")[4, 32](2, x, y, np.int64(100))
    np.testing.assert_array_equal(y, 2 * x + 1)


def test_arrays_that_overlap_do_so_on_the_device(any_gpu):
    source = "__global__ void k(int* a, int* b) { a[2] = 5; b[0] = b[1] + 1; }"
    x = np.zeros(4, np.int32)
    wb.cuda_kernel(source, "k")[1, 1](x, x[1:])
    assert x.tolist() == [0, 6, 5, 0]


def test_device_arrays_a_stream_and_dynamic_shared_memory(any_gpu):
    from numba import cuda

    source = """__global__ void mirror(int* x) {
      extern __shared__ int tile[];
      int t = threadIdx.y * 8 + threadIdx.x;
      tile[t * 256] = x[t];
      __syncthreads();
      x[t] = tile[(63 - t) * 256];
    }"""
    stream = cuda.stream()
    x = cuda.to_device(np.arange(64, dtype=np.int32), stream)
    wb.cuda_kernel(source, "mirror")[1, (8, 8), stream, 64 << 10](x)
    stream.synchronize()
    assert x.copy_to_host().tolist() == list(range(63, -1, -1))


def test_numbers_and_structs_take_their_parameters_types(any_gpu):
    source = """#include <cuda_fp16.h>
    #include <cuda_bf16.h>
    #include <stdint.h>
    enum Mode { A, B };
    struct Pair { int a; double b; };
    __global__ void keep(double* out, int8_t a, uint64_t b, bool c, double d, half e,
                         nv_bfloat16 f, Mode g, Pair h, void* nothing) {
      double all[] = {1. * a, 1. * b, 1. * c, d, float(e), float(f), 1. * g, h.a + h.b,
                      1. * !nothing};
      for (int k = 0; k < 9; k++) out[k] = all[k];
    }"""

    class Pair(ctypes.Structure):
        _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_double))

    out = np.zeros(9)
    wb.cuda_kernel(source, "keep")[1, 1](out, -5, 2**63, True, 0.1, 3, 1.5, 1, Pair(2, 0.25), None)
    assert out.tolist() == [-5, 2**63, 1, 0.1, 3, 1.5, 1, 2.25, 1]


@pytest.mark.parametrize(
    ("spelled", "dtype"),
    [("short", np.int16), ("half", np.float16), ("__nv_bfloat16", ml_dtypes.bfloat16)],
)
def test_a_template_is_named_as_in_cpp(gpu, spelled, dtype):
    source = """#include <cuda_fp16.h>
    #include <cuda_bf16.h>
    namespace maths {
    template <class T, int N> __global__ void scale(T* x) { x[threadIdx.x] *= T(N); }
    }"""
    x = np.arange(8).astype(dtype)
    wb.cuda_kernel(source, f"maths::scale<{spelled}, 3>")[1, 8](x)
    assert x.tolist() == list(range(0, 24, 3))


def test_tensor_cores_through_wmma(gpu):
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void product(const half* a, const half* b, float* c) {
      fragment<matrix_a, 16, 16, 16, half, row_major> left;
      fragment<matrix_b, 16, 16, 16, half, col_major> right;
      fragment<accumulator, 16, 16, 16, float> sum;
      fill_fragment(sum, 0.0f);
      load_matrix_sync(left, a, 16);
      load_matrix_sync(right, b, 16);
      mma_sync(sum, left, right, sum);
      store_matrix_sync(c, sum, 16, mem_row_major);
    }"""
    a, b = np.random.default_rng(0).integers(-8, 8, (2, 16, 16)).astype(np.float16)
    c = np.zeros((16, 16), np.float32)
    wb.cuda_kernel(source, "product")[1, 32](a, b, c)
    np.testing.assert_array_equal(c, a.astype(int) @ b.T.astype(int))


def test_cooperative_groups_and_the_hosts_headers(gpu, capsys):
    source = """#include <cuda_runtime.h>
    #include <float.h>
    #include <cmath>
    #include <stdio.h>
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    namespace cg = cooperative_groups;
    constexpr float LEAST = -INFINITY;
    __global__ void largest(const float* x) {
      auto warp = cg::tiled_partition<32>(cg::this_thread_block());
      float own = threadIdx.x < 20 ? x[threadIdx.x] : threadIdx.x % 2 ? LEAST : -FLT_MAX;
      float most = cg::reduce(warp, own, cg::greater<float>());
      if (warp.thread_rank() == 0) printf("%.1f\\n", std::fabs(most));
    }"""
    wb.cuda_kernel(source, "largest")[1, 32](np.arange(20, dtype=np.float32))
    assert capsys.readouterr().out == "19.0\n"


def test_the_counts_do_not_depend_on_where_numpy_put_the_arrays(gpu):
    for x in [np.zeros(32, np.float32) for _ in range(6)]:
        wb.cuda_kernel(AXPY, "axpy")[1, 32](1, x, x.copy(), 32)
        assert gpu.launches[-1].sectors == 3 * 4  # two loads and a store, of 128 bytes each


FLOATS = np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((1, FLOATS, FLOATS), TypeError, r"axpy\(a, x, y, n\) takes 4 arguments; got 3"),
        ((1, np.zeros(4), FLOATS, 4), TypeError, "x points to float32; got an array of float64"),
        ((1, FLOATS.astype(">f4"), FLOATS, 4), TypeError, "x points to float32"),
        ((1, FLOATS, [0.0], 4), TypeError, "y is a pointer.*got list"),
        ((FLOATS, FLOATS, FLOATS, 4), TypeError, "a is float32, and takes a number"),
        ((1, FLOATS, FLOATS, 4.0), TypeError, "n is uint32, and takes an integer; got float"),
        ((1, FLOATS, FLOATS, -1), OverflowError, "n is uint32, which cannot hold -1"),
        ((1, FLOATS[::2], FLOATS, 2), ValueError, "x is not C-contiguous"),
    ],
)
def test_a_wrong_argument_is_named(gpu, arguments, error, message):
    with pytest.raises(error, match=message):
        wb.cuda_kernel(AXPY, "axpy")[1, 4](*arguments)


@pytest.mark.parametrize(
    "launch", [1, (1.5, 1), (0, 1), (1, (1, 1, 1, 1)), (1, 1, 0, -4), (1, 512)]
)
def test_a_wrong_launch_is_refused(gpu, launch):
    with pytest.raises((TypeError, ValueError), match=r"threads|blocks|shared"):
        wb.cuda_kernel(AXPY, "axpy")[launch](1, FLOATS, FLOATS, 4)


def test_a_compile_error_shows_the_users_line_and_none_of_ours():
    with pytest.raises(ValueError, match=r'\(2\): error: identifier "y" is undefined') as caught:
        wb.cuda_kernel("__global__ void k(int* x) {\n  x[0] = y;\n}", "k")
    assert "x[0] = y;" in str(caught.value)
    assert "wb_probe" not in str(caught.value)


@pytest.mark.parametrize(
    "source",
    [
        "__global__ void other() {}",
        "template <class T> __global__ void k(T) {}",
        "__device__ void k() {}",
    ],
)
def test_a_name_that_is_not_one_kernel_is_explained(source):
    with pytest.raises(ValueError, match="one __global__ function 'k'"):
        wb.cuda_kernel(source, "k")


def test_with_no_gpu_or_no_compiler_it_says_what_to_do():
    code = """
        import sys, workbench as wb
        if sys.argv[1] == "bare":
            sys.modules["cuda.bindings"] = sys.modules["cuda.bindings.nvrtc"] = None
        try:
            wb.cuda_kernel("__global__ void k() {}", "k")[1, 1]()
        except (ImportError, RuntimeError) as error:
            print(error)
    """
    assert "with wb.virtual_gpu():" in python(code, "full", CUDA_VISIBLE_DEVICES="")
    assert "the extra `cuda`" in python(code, "bare")
