"""The numerics tools on MindSpore's tensors, under NumPy 1.26 and an older ml_dtypes."""

import mindspore
import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.numerics.kernels import CASES, draw, run, truncated
from workbench.numerics import formats


@pytest.fixture(scope="module", autouse=True)
def blocking():
    mindspore.runtime.launch_blocking()


@pytest.mark.parametrize(
    "format_", [formats.bfloat16, formats.float8_e4m3, formats.float8_e5m2], ids=lambda f: f.name
)
def test_float64_is_rounded_once_whatever_ml_dtypes_does(format_):
    just_above_a_tie = 1 + format_.eps / 2 + 2.0**-40
    assert float(format_.cast(just_above_a_tie)) == 1 + format_.eps
    assert wb.audit(lambda x: np.tanh(x.astype(np.float64)), "tanh", format_).max_ulp <= 0.5


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("grad", [False, True])
def test_an_audit_measures_what_mindspore_gives(dtype, grad):
    x = np.linspace(-4, 4, 512).astype(dtype)
    fn = mindspore.ops.sigmoid
    y = (mindspore.grad(lambda x: fn(x)) if grad else fn)(mindspore.Tensor(x))
    exact = wb.exact(wb.grad(wb.ops.sigmoid) if grad else "sigmoid", x)
    result = wb.audit(fn, "sigmoid", dtype, via="mindspore", grad=grad, inputs=x)
    assert (result.count, result.max_ulp) == (512, wb.ulp_error(y, exact).max())


def test_it_finds_that_softsign_has_no_limit_and_the_reproducer_runs():
    softsign = mindspore.ops.softsign
    result = wb.audit(softsign, "softsign", "float32", via="mindspore")
    assert [each.input for each in result.findings if each.kind == "no limit at infinity"] == [
        -np.inf,
        np.inf,
    ]
    result = wb.audit(softsign, "softsign", "float32", via="mindspore", inputs=[1.0, np.inf])
    printed = []
    exec(result.reproducer, {"softsign": softsign, "print": printed.append})
    assert np.isnan(printed[0].asnumpy()).all()


def test_bfloat16_tensors_pass_both_ways():
    x = np.array([1.5, -3e38, 1e-30], ml_dtypes.bfloat16)
    result = wb.compare(mindspore.Tensor(x.astype(np.float32), mindspore.bfloat16), x, 0, 0)
    assert (result.ok, result.dtypes) == (True, ("bfloat16", "bfloat16"))
    assert wb.audit(lambda x: x, lambda x: x * 1, "bfloat16", via="mindspore").ok


def test_mindspore_s_eager_result_is_rounding():
    case = CASES["relu-of-sum"]
    x, y, z = inputs = [mindspore.Tensor(each) for each in draw(case, "float16", 0)]
    result = wb.diagnose(case.fn, inputs, mindspore.ops.relu(x + y + z))
    assert (result.verdict, result.actual.habit) == ("rounding", "operator")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["bias-gelu-residual", "softmax"])
def test_diagnose_and_tolerance_under_numpy_1(name, dtype):
    case = CASES[name]
    inputs = draw(case, dtype, 0)
    good, bad = run(case.kernel, inputs), truncated(case.kernel, inputs)
    assert [wb.diagnose(case.fn, inputs, y).verdict for y in (good, bad)] == ["rounding", "bug"]
    found = wb.tolerance(case.fn, *inputs)
    assert [wb.compare(y, found.exact, found.rtol, found.atol).ok for y in (good, bad)] == [
        True,
        False,
    ]
