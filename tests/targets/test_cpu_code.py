"""What LLVM makes of the kernels, here and for other CPUs."""

import platform
import re

import pytest

import workbench as wb
from tests.support import calls, name_of, python
from workbench.backends.cpu import native

LIBM = re.compile(r"\b_?(expf?|expm1f?|logf?|log1pf?|tanhf?|erfc?f?|powf?|fmaf?|__\w+hf\w*)\b")
VECTOR_ARITHMETIC = re.compile(
    r"\b(v?(mul|div|max|cmp\w*|and\w*)p[sd]|vfm\w+p[sd]|f\w+\s+v\d+\.[24][sd]|f\w+\.[24][sd])\b"
)


@pytest.mark.parametrize("call", list(calls(lambda op: op.family == "activation")), ids=name_of)
def test_activations_are_vectorised_and_call_no_libm(call):
    for dtype in ("float32", "float16"):
        assembly = native.assembly(wb.source(call.op, "CPU", dtype, **call.form.options))
        assert VECTOR_ARITHMETIC.search(assembly)
        assert not LIBM.search(assembly)


def test_a_cpu_with_no_f16c_and_no_fma():
    code = """
        import workbench as wb
        from tests.operators import bounds, test_cast
        from tests.support import OPERATORS, inputs_for
        from workbench.backends.cpu.instructions import has

        test_cast.test_every_16_bit_value_and_every_tie_between_two(wb.float16)
        for name in ("relu", "softsign", "celu", "gelu", "softplus"):
            for dtype in (wb.float16, wb.float32, wb.float64):
                bounds.check_value(OPERATORS[name].bind(), inputs_for(dtype))
        print(has("f16c"), has("fma"))
    """
    is_arm = platform.machine() in ("aarch64", "arm64")  # every 64-bit Arm has both
    assert python(code, NUMBA_CPU_NAME="generic") == f"{is_arm} {is_arm}\n"
