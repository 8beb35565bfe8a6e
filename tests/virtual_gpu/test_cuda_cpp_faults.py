"""Each kind of fault, planted in CUDA C++. With BUG defined as 0, the same kernel is sound."""

import re

import numpy as np
import pytest

import workbench as wb
from tests.backends.gpu_marks import needs_numba_cuda

pytestmark = needs_numba_cuda

X = np.arange(1, 129, dtype=np.float32)
HEAD = """#include <cuda_pipeline.h>
__device__ int lock;
__global__ void kernel(const float* x, float* out) {
  __shared__ float tile[64];
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
"""
MIRRORED = X.reshape(2, 64)[:, ::-1].ravel()

# The kind of fault, what the message names, the body, and what two blocks of 64 threads then give.
PLANTED = {
    "past the end of an array": (
        ("out of bounds", "x"),
        "out[i] = x[i + BUG];  // here",
        X,
    ),
    "past the end of shared memory": (
        ("out of bounds", "tile"),
        """tile[t] = x[i];
        __syncthreads();
        out[i] = tile[63 + BUG - t];  // here""",
        MIRRORED,
    ),
    "past the end of a local array": (
        ("out of bounds", None),
        """float local[8];
        for (int k = 0; k < 8; k++) local[k] = x[k];
        out[i] = local[t % (8 + BUG)];  // here""",
        np.tile(X[:8], 16),
    ),
    "a misaligned vector": (
        ("misaligned", "x"),
        """float4 v = *(const float4*)(x + 4 - BUG);  // here
        out[i] = v.x + v.y + v.z + v.w;""",
        np.full(128, 26),
    ),
    "unwritten shared memory": (
        ("uninitialised", "tile"),
        """if (t < 64 - BUG) tile[t] = x[i];
        __syncthreads();
        out[i] = tile[63 - t];  // here""",
        MIRRORED,
    ),
    "a race in a block": (
        ("race", "tile"),
        """tile[t] = 0;
        __syncthreads();
        ((volatile float*)tile)[t] = x[i];  // here
        if (!BUG) __syncthreads();
        out[i] = tile[63 - t];  // here""",
        MIRRORED,
    ),
    "a race between blocks": (
        ("race", "out"),
        "if (BUG) out[t] += x[i]; else atomicAdd(out + t, x[i]);  // here",
        np.r_[X[:64] + X[64:], np.zeros(64)],
    ),
    "a barrier in a branch": (
        ("barrier", None),
        """if (t < (BUG ? 40 : 64)) __syncthreads();  // here
        out[i] = x[i];""",
        X,
    ),
    "a shuffle in a branch": (
        ("barrier", None),
        """float v = x[i];
        if (t % 32 < (BUG ? 16 : 32)) v = __shfl_xor_sync(~0u, v, 31);  // here
        out[i] = v;""",
        X.reshape(4, 32)[:, ::-1].ravel(),
    ),
    "a copy that is not waited for": (
        ("race", "tile"),
        """__pipeline_memcpy_async(tile + t, x + i, 4);
        __pipeline_commit();
        if (!BUG) __pipeline_wait_prior(0);
        __syncthreads();
        out[i] = tile[63 - t];  // here""",
        MIRRORED,
    ),
    "a lock that is never released": (
        ("hang", None),
        """if (t == 0) {
          while (atomicCAS(&lock, 0, 1)) {}  // here
          __threadfence();
          out[0] += 1;
          __threadfence();
          if (!BUG) atomicExch(&lock, 0);
        }""",
        np.r_[2, np.zeros(127)],
    ),
    "a loop that never ends": (
        ("hang", None),
        """float sum = 0;
        for (int k = 0; k < x[2]; k += 1 - BUG) sum = fmaxf(sum, x[k]);  // here
        out[i] = sum;""",
        np.full(128, 3),
    ),
}


def run(source):
    out = np.zeros(128, np.float32)
    with wb.virtual_gpu():
        wb.cuda_kernel(source, "kernel")[2, 64](X, out)
    return out


def source_of(body, bug):
    return f"#define BUG {bug}\n{HEAD}{body}\n}}"


@pytest.mark.parametrize("name", PLANTED)
def test_the_sound_twin_is_right(name):
    _, body, expected = PLANTED[name]
    np.testing.assert_array_equal(run(source_of(body, 0)), expected)


@pytest.mark.parametrize("name", PLANTED)
def test_the_fault_is_named_with_its_line(name):
    (kind, array), body, _ = PLANTED[name]
    source = source_of(body, 1)
    with pytest.raises(wb.KernelFault) as caught:
        run(source)
    fault = caught.value
    line = source.splitlines()[fault.line - 1].strip()
    assert (fault.kind, line[-7:]) == (kind, "// here")
    assert line in str(fault)
    if array:
        prose = [each for each in str(fault).splitlines() if ";" not in each or "=" not in each]
        assert any(array in re.findall(r"\w+", each) for each in prose)


def test_a_new_device_array_is_unwritten():
    from numba import cuda

    kernel = wb.cuda_kernel("__global__ void bump(float* total) {\n*total += 1;\n}", "bump")
    with wb.virtual_gpu():
        total = cuda.device_array(1, np.float32)
        with pytest.raises(wb.KernelFault, match="total") as caught:
            kernel[1, 1](total)
        assert (caught.value.kind, caught.value.line) == ("uninitialised", 2)
        total.copy_to_device(np.ones(1, np.float32))
        kernel[1, 1](total)
        assert total.copy_to_host() == 2
