"""What holds of the Ascend target without MindSpore. The rest is in on_mindspore/."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from workbench import ops
from workbench.backends.ascend import STAND_IN, names
from workbench.catalog import OPERATORS
from workbench.ir import dtypes, evaluate
from workbench.ir.tracing import trace
from workbench.ir.value import PRIMITIVES

TRANSLATED = {*names.PRIMITIVES, *names.ALONG_ROWS, *names.COMPOSED}
BUILT_IN = {"cast", "constant", "row_index", "row_length"}

without_mindspore = pytest.mark.skipif(
    importlib.util.find_spec("mindspore") is not None, reason="MindSpore is installed"
)


def primitives_in(formula):
    return {step.primitive.plain.name for step in formula.steps}


def test_the_tables_cover_every_primitive():
    only_in_mathlib = {"bitcast", "libm_pow", "libm_sin", "libm_cos", "divide_toward_zero"}
    # Products have counterparts. Those of convolutions are made only when first traced.
    others = (each for each in PRIMITIVES.values() if not each.contracts)
    names_in_ir = {each.plain.name for each in others} - {"input", *only_in_mathlib}
    assert names_in_ir == TRANSLATED | BUILT_IN


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_can_go_through_its_primitives(name):
    """As it does when a user's formula calls it."""
    op = OPERATORS[name]
    form = op.bind(**({"dtype": "float32"} if name == "cast" else {})).form
    for dtype in op.dtypes:
        types = tuple(dtypes.bool_ if each in op.masks else dtype for each in op.inputs)
        assert primitives_in(form.typed(types).trace) <= TRANSLATED | BUILT_IN


def test_few_operators_have_no_name_in_mindspore():
    nameless = {name for name, op in OPERATORS.items() if not op.counterpart}
    # MindSpore's forms of these take other inputs, or have no kernel on its CPU device.
    layers = "cross_entropy logsumexp masked_fill rms_norm rotary_position_embedding swiglu var"
    assert nameless == {"cast", "fake_quantize", "variance", *layers.split()}


@pytest.mark.parametrize("dtype", [wb.float32, wb.float64], ids=str)
@pytest.mark.parametrize(
    ("name", "count"), [("copysign", 2), ("erfcx", 1), ("fma", 3), ("sigmoid_short", 1)]
)
def test_a_composed_primitive_is_the_primitive(name, count, dtype):
    values = np.array([-3, -0.0, 0.0, 0.5, 8.9, 9.1, 24.9, 25.1, 700], dtype)
    args = np.meshgrid(*[values] * count)
    formula = trace(names.COMPOSED[name], [dtype] * count, dtype)
    assert primitives_in(formula) <= names.PRIMITIVES.keys() | BUILT_IN
    rtol = 1e-5 if dtype == wb.float32 else 1e-12
    expected = PRIMITIVES[name].numpy(*args)
    np.testing.assert_allclose(evaluate.evaluate(formula, args), expected, rtol)


@without_mindspore
@pytest.mark.parametrize("stand_in", ["", "CPU"])
@pytest.mark.parametrize("mode", [wb.PYNATIVE_MODE, wb.GRAPH_MODE])
def test_the_first_run_names_what_is_missing(monkeypatch, stand_in, mode):
    monkeypatch.setenv(STAND_IN, stand_in)
    wb.set_context(device_target="Ascend", mode=mode)
    with pytest.raises(RuntimeError, match=r"Ascend.*MindSpore is not installed") as caught:
        wb.nn.ReLU()(np.ones(2, np.float32))
    assert "operator-workbench[ascend]" in str(caught.value)
    assert 'device_target="CPU" or "GPU"' in str(caught.value)


def test_an_unknown_stand_in_is_refused(monkeypatch):
    monkeypatch.setenv(STAND_IN, "GPU")
    wb.set_context(device_target="Ascend")
    with pytest.raises(ValueError, match=f"{STAND_IN} must be CPU or unset, got 'GPU'"):
        ops.relu(np.ones(2, np.float32))


def test_choosing_the_target_loads_nothing_of_it():
    script = (
        "import sys, workbench; workbench.set_context(device_target='Ascend'); "
        "print([name for name in sys.modules if 'ascend' in name or 'mindspore' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
