"""Each function that works on whole tensors, on its own example, through every tool."""

import numpy as np
import pytest

import workbench as wb
from tests.support import as_float64, assert_same_bits, rounded, run_in
from workbench import ops
from workbench.catalog.examples import EXAMPLES, arguments_for

WITH_FLOAT_RESULTS = [name for name in EXAMPLES if name != "argmax"]
each_example = pytest.mark.parametrize("name", EXAMPLES)


def of_floats(name, dtype, n=13):
    """The function of its float arguments alone, with one result; and those arguments."""
    arguments = list(arguments_for(name, dtype, n))
    places = [k for k, x in enumerate(arguments) if getattr(x, "dtype", None) is dtype]
    is_list = not places

    def function(*floats):
        given = dict(zip(places, floats, strict=False)) or {0: list(floats)}
        result = getattr(ops, name)(*(given.get(k, x) for k, x in enumerate(arguments)))
        return result[0] if isinstance(result, tuple) else result

    return function, arguments[0] if is_list else [arguments[k] for k in places]


@pytest.mark.parametrize("name", WITH_FLOAT_RESULTS)
def test_the_modes_agree_and_are_judged_sound(name):
    function, inputs = of_floats(name, wb.float32)
    for fn in (function, wb.grad(lambda *x: function(*x) ** 2, len(inputs) - 1)):
        y = run_in("fused", fn, *inputs)
        assert_same_bits(run_in("eager", fn, *inputs), y)
        advice = wb.tolerance(fn, *inputs, rounding="operator")
        wb.assert_close(y, wb.exact(fn, *inputs), rtol=advice.rtol, atol=advice.atol)
        assert wb.diagnose(fn, inputs, y).verdict == "rounding"
        assert wb.diagnose(fn, inputs, rounded(as_float64(y) * 1.002, y.dtype)).verdict == "bug"


@each_example
def test_the_source_is_fit_to_read(name):
    for target in ("CPU", "GPU"):
        source = wb.source(name, target, "float16")
        compile(source, name, "exec")
        assert "@kernel" in source
        assert max(map(len, source.splitlines())) <= 105


def test_a_name_stands_for_the_function():
    a, b = arguments_for("matmul", wb.float16, 9)
    np.testing.assert_allclose(wb.exact("matmul", a, b), as_float64(a) @ as_float64(b))
    assert "come before the key" not in wb.source("scaled_dot_product_attention")
    assert "come before the key" in wb.source("scaled_dot_product_attention", is_causal=True)
    with pytest.raises(ValueError, match="matmul is not a formula of a few numbers"):
        wb.explore("matmul")
