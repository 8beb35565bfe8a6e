import numpy as np
import pytest
from matplotlib.colors import to_rgb

import workbench as wb
from tests.ui.plotted import choose, line, options, table
from workbench import ops
from workbench.ui.style import FAILURE

pytestmark = pytest.mark.usefixtures("no_pixels")

X = np.linspace(-4, 4, 500).astype(np.float16)
EXACT = X.astype(float) / (1 + np.abs(X.astype(float)))
ROUNDED = EXACT.astype(np.float16).astype(float)
STEPS = [0, *(float(f"{m}e{k}") for k in range(-9, 0) for m in (1, 2, 5)), 1]


def verdicts(lab):
    return {each.get_gid(): each.get_text() for each in lab.figure.axes[2].texts}


def bugs():
    return {name: y.astype(float) for name, y in wb.tolerance("softsign", X).bugs.items()}


@pytest.mark.parametrize("moved", ["rtol", "atol"])
def test_every_tolerance_agrees_with_numpy(moved):
    lab = wb.ui.tolerance_lab("softsign", X, rtol=0, atol=0)
    outputs, seen = bugs(), set()
    for step in options(lab, moved):
        choose(lab, **{moved: step})
        tolerance = {"rtol": 0, "atol": 0, moved: step}
        band = lab.figure.axes[0]
        passes = np.isclose(ROUNDED, EXACT, **tolerance)
        np.testing.assert_allclose(line(band, "fails")[0], np.abs(EXACT[~passes]))
        size, edge = line(band, "band")
        shown = (edge > band.get_ylim()[0]) & (edge < band.get_ylim()[1])
        np.testing.assert_allclose(edge[shown], tolerance["atol"] + tolerance["rtol"] * size[shown])
        expected = {"right kernel": "passes" if passes.all() else "FAILS"}
        for name, y in outputs.items():
            expected[name] = "SLIPS THROUGH" if np.allclose(y, EXACT, **tolerance) else "caught"
        assert verdicts(lab) == expected
        seen |= set(expected.values())
    assert len(seen) == 4


def test_the_map_and_its_frontier():
    lab = wb.ui.tolerance_lab("softsign", X, rtol=1e-4, atol=1e-6)
    heat, outputs = lab.figure.axes[1], bugs().values()
    cells = heat.images[0].get_array()
    frontier = line(heat, "frontier")[0][::2] + 0.5
    for row, rtol in enumerate(STEPS):
        passes = [np.allclose(ROUNDED, EXACT, rtol, atol) for atol in STEPS]
        assert frontier[row] == passes.index(True)
        for column, atol in enumerate(STEPS):
            *colour, depth = cells[row, column]
            slips = any(np.allclose(y, EXACT, rtol, atol) for y in outputs)
            assert (tuple(colour) != to_rgb(FAILURE)) == passes[column]
            assert (depth == 0) == (passes[column] and not slips)
    assert np.ravel(line(heat, "chosen")).tolist() == [STEPS.index(1e-6), STEPS.index(1e-4)]


def test_each_bug_can_be_drawn():
    lab = wb.ui.tolerance_lab("softsign", X, rtol=0, atol=1e-6)
    assert options(lab, "bug") == ["", *bugs()] == ["", *list(table(lab))[1:]]
    for name, y in bugs().items():
        choose(lab, bug=name)
        gap = np.abs(y - EXACT)
        np.testing.assert_allclose(line(lab.figure.axes[0], "bug fails")[1], gap[gap > 1e-6])


def test_the_suggestion_passes_for_every_operator_dtype_and_input():
    lab = wb.ui.tolerance_lab()
    for name in ("dtype", "inputs", "operator"):
        first = lab.controls[name].value
        for option in options(lab, name):
            choose(lab, **{name: option})
            lab.controls["suggest"].click()
            found = verdicts(lab)
            assert (found["right kernel"], found["all zeros"]) == ("passes", "caught"), option
            assert lab.controls["dtype"].value in lab.figure.axes[0].get_title("left")
            assert not line(lab.figure.axes[0], "fails")[0].size
        choose(lab, **{name: first})


def test_tiny_inputs_let_a_kernel_of_zeros_through():
    lab = wb.ui.tolerance_lab("gelu", atol=1e-2)
    assert verdicts(lab)["all zeros"] == "caught"
    choose(lab, inputs="normal × 0.001")
    assert verdicts(lab)["all zeros"] == "SLIPS THROUGH"


def test_a_function_with_results_that_are_not_finite():
    x = np.array([-1, 0, 1, 2, 6e4, np.inf, np.nan], np.float16)
    lab = wb.ui.tolerance_lab(lambda x: ops.log(x) * x, x)
    assert verdicts(lab)["right kernel"] == "passes"
    assert verdicts(lab)["all zeros"] == "caught"


@pytest.mark.parametrize(
    ("args", "keywords", "error", "message"),
    [
        (["cellu"], {}, ValueError, "did you mean 'celu'"),
        ([ops.relu], {}, TypeError, "needs its inputs"),
        ([3], {}, TypeError, "fn must be a function"),
        (["relu", X], {"dtype": "float32"}, TypeError, "not both"),
        (["less"], {}, TypeError, "should match exactly"),
        ([], {"dtype": "int8"}, ValueError, "dtype must be one of"),
        ([], {"rtol": float("nan")}, ValueError, "rtol must be finite"),
    ],
)
def test_bad_arguments(args, keywords, error, message):
    with pytest.raises(error, match=message):
        wb.ui.tolerance_lab(*args, **keywords)
