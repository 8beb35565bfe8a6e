"""NVIDIA's maths library, which is thousands of instructions, keeps its stated accuracy here."""

import mpmath
import numpy as np
import pytest

import workbench as wb

pytest.importorskip("numba_cuda", reason="NVRTC comes with the extra `cuda`")

# Each function, and the CUDA programming guide's bound in ULPs, for float and for double
FUNCTIONS = {
    "exp(x)": (mpmath.exp, 2, 1),
    "log(fabs(x))": (lambda x: mpmath.log(abs(x)), 1, 1),
    "sin(x * 1048576)": (lambda x: mpmath.sin(x * 1048576), 2, 2),
    "tanh(x)": (mpmath.tanh, 2, 1),
    "erf(x)": (mpmath.erf, 2, 2),
    "cbrt(fabs(x))": (lambda x: mpmath.cbrt(abs(x)), 1, 1),
    "atan(x)": (mpmath.atan, 2, 2),
    "pow(fabs(x), x)": (lambda x: abs(x) ** x, 4, 2),
    "fmod(x * 1024, T(3))": (lambda x: mpmath.sign(x) * mpmath.fmod(abs(x) * 1024, 3), 0, 0),
}


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_each_function_is_within_its_bound(kind, dtype):
    lines = "".join(f"out[{k} * 2048 + i] = {call};" for k, call in enumerate(FUNCTIONS))
    source = f"""using T = {kind};
        __global__ void f(const T* in, T* out) {{
            int i = blockIdx.x * 256 + threadIdx.x; T x = in[i]; {lines} }}"""
    x = np.random.default_rng(0).normal(0, 4, 2048).astype(dtype)
    out = np.zeros((len(FUNCTIONS), x.size), dtype)
    with wb.virtual_gpu():
        wb.cuda_kernel(source, "f")[8, 256](x, out)
    for actual, (call, (function, *bounds)) in zip(out, FUNCTIONS.items(), strict=True):
        with mpmath.workprec(100):
            expected = np.array([float(function(mpmath.mpf(each))) for each in x.tolist()], dtype)
        ulps = abs(actual - expected) / np.spacing(abs(expected))
        assert ulps.max() <= bounds[dtype == np.float64], call
