"""Stand-ins for the host's headers, which programs written for nvcc include and NVRTC lacks."""

from workbench.virtual_gpu.sources.cuda_cpp.signature import PROBE

FIRST = "workbench.h"  # it is included before the source, whose macros may be called N or T

_CONSTANTS = """
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fffffff)
#define M_PI 3.14159265358979323846
"""
# What device code may use of these is built into NVRTC.
_BUILT_IN = """assert.h cassert cstdio cstdlib cuda.h cuda_runtime.h device_launch_parameters.h
    math.h stddef.h stdio.h stdlib.h""".split()
_IN_LIBCUDACXX = "cfloat climits cmath cstddef cstdint limits type_traits".split()
_INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64, "ptr")]


def _as_std(name: str) -> str:
    alias = "namespace cuda { namespace std {} } namespace std { using namespace ::cuda::std; }"
    return f"#include <cuda/std/{name}>\n{alias}\n"


_STDINT = _as_std("cstdint") + "".join(f"using ::cuda::std::{name};" for name in _INTEGERS)

HEADERS = {
    FIRST: PROBE + _CONSTANTS,
    **dict.fromkeys(_BUILT_IN, ""),
    **{name: _as_std(name) for name in _IN_LIBCUDACXX},
    "float.h": _as_std("cfloat"),
    "limits.h": _as_std("climits"),
    "stdint.h": _STDINT,
    "cstdint": _STDINT,
}
