"""What LLVM makes of the kernels, here and for other CPUs."""

import itertools
import operator
import platform
import re

import numpy as np
import pytest
from llvmlite import binding as llvm
from llvmlite import ir

import workbench as wb
from tests.support import FLOATS, assert_same_bits, calls, name_of, python
from workbench import primitives as p
from workbench.backends.cpu import native
from workbench.native import float_rules

LIBM = re.compile(r"\b_?(expf?|expm1f?|logf?|log1pf?|tanhf?|erfc?f?|powf?|fmaf?|__\w+hf\w*)\b")
VECTOR_ARITHMETIC = re.compile(
    r"\b(v?(mul|div|max|cmp\w*|and\w*)p[sd]|vfm\w+p[sd]|f\w+\s+v\d+\.[24][sd]|f\w+\.[24][sd])\b"
)


@pytest.mark.slow
@pytest.mark.parametrize("call", list(calls(lambda op: op.family == "activation")), ids=name_of)
def test_activations_are_vectorised_and_call_no_libm(call):
    for dtype in ("float32", "float16"):
        assembly = native.assembly(wb.source(call.op, "CPU", dtype, **call.form.options))
        assert VECTOR_ARITHMETIC.search(assembly)
        assert not LIBM.search(assembly)


@pytest.mark.parametrize("name", ["celu", "gelu", "softmax"])
def test_a_kernel_aligns_its_stack_to_a_cache_line(name):
    assembly = native.assembly(wb.source(name, "CPU", "float32"))
    assert re.search(r"andq\s+\$-(64|128|256), %rsp|and\s+sp, x\d+, #0xf+[c80]0", assembly)


@pytest.mark.slow
def test_a_cpu_with_no_f16c_and_no_fma():
    code = """
        import workbench as wb
        from tests.catalog import bounds, test_cast
        from tests.support import OPERATORS, inputs_for
        from workbench.backends.cpu.instructions import has

        test_cast.test_every_16_bit_value_and_every_tie_between_two(wb.float16)
        for name in ("relu", "softsign", "celu", "gelu", "softplus"):
            for dtype in (wb.float16, wb.float32, wb.float64):
                bounds.check_value(OPERATORS[name].bind(), inputs_for(dtype))
        for name in ("tanh", "sigmoid"):
            bounds.check_value(OPERATORS[name].bind(), inputs_for(wb.float32))
        print(has("f16c"), has("fma"))
    """
    is_arm = platform.machine() in ("aarch64", "arm64")  # every 64-bit Arm has both
    assert python(code, NUMBA_CPU_NAME="generic") == f"{is_arm} {is_arm}\n"


def test_arm_sets_its_control_register_around_a_kernel():
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), []), "launch")
    builder = ir.IRBuilder(function.append_basic_block())
    float_rules.default_float_rules(builder, "aarch64-linux-gnu")()
    builder.ret_void()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    arm = llvm.Target.from_triple("aarch64-linux-gnu").create_target_machine()
    assembly = arm.emit_assembly(llvm.parse_assembly(str(module))).lower()
    assert re.findall(r"(mrs|msr).*fpcr", assembly) == ["mrs", "msr", "msr"]


CONVERTED = {"as it is": lambda x: x, "wide": p.wide, "narrow": lambda x: p.narrow(p.wide(x) * 3)}


@pytest.mark.parametrize("convert", CONVERTED.values(), ids=CONVERTED)
@pytest.mark.parametrize("dtype", FLOATS[:3], ids=name_of)
def test_choosing_between_zero_and_a_converted_zero_keeps_its_sign(dtype, convert):
    zeros = np.array([0.0, -0.0] * 20).astype(dtype)
    cases = list(
        itertools.product([operator.lt, operator.le, operator.gt, operator.ge], [0.0, -0.0])
    )

    def chooser(test, zero):
        return wb.operator(lambda x: p.where(test(convert(x), 0.0), zero, convert(x)))

    results = wb.jit(lambda x: [chooser(*case)(x) for case in cases])(zeros)
    for (test, zero), result in zip(cases, results, strict=True):
        assert_same_bits(result, np.full_like(zeros, zero) if test(0, 0) else zeros)
