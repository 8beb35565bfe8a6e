import re

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import workbench as wb
from tests.ui.plotted import caption, choose, line, options, table, text, type_in
from workbench import ops
from workbench.plotting.style import FAILURE
from workbench.ui.labs.tolerance.separation import best_separation
from workbench.ui.labs.tolerance.trials import RIGHT, Trials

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
@pytest.mark.slow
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


@pytest.mark.slow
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


def chain(x):
    return ops.softsign(x * 3 + 1) - 0.5


def shown_line(lab):
    return re.search(r"wb\.assert_close.*?atol=[^)]*\)", text(lab))[0]


@pytest.mark.slow
def test_the_suggestion_is_that_of_wb_tolerance_for_each_rounding():
    lab = wb.ui.tolerance_lab(chain, X)
    default, atols = wb.tolerance(chain, X), set()
    assert lab.controls["rounding"].value == default.rounding
    for rounding in options(lab, "rounding"):
        choose(lab, rounding=rounding)
        lab.controls["suggest"].click()
        advice = wb.tolerance(chain, X, rounding=rounding)
        assert (lab.controls["rtol"].value, lab.controls["atol"].value) == (
            advice.rtol,
            advice.atol,
        )
        assert shown_line(lab) == advice.pytest_line
        assert f'chain on your inputs, with rounding="{rounding}"' in caption(lab.figure)
        expected = dict.fromkeys(advice.caught, "caught")
        expected |= dict.fromkeys(advice.missed, "SLIPS THROUGH")
        assert verdicts(lab) == {"right kernel": "passes", **expected}
        atols.add(advice.atol)
    assert max(atols) > 100 * default.atol


def test_a_function_of_several_kernels_is_judged_as_if_it_rounded_once():
    def centred(x):
        return x - ops.mean(x, 0, True)

    lab = wb.ui.tolerance_lab(centred, X.reshape(20, 25) + 1)
    lab.controls["suggest"].click()
    assert verdicts(lab)["right kernel"] == "passes"
    assert "The right kernel is modelled" in text(lab)


def test_the_line_for_a_test_runs_with_the_typed_tolerance():
    lab = wb.ui.tolerance_lab(ops.softsign)
    names = {"wb": wb, "inputs": [X], "actual": ops.softsign(X)}
    type_in(lab, "atol", "0")
    type_in(lab, "rtol", "0.00061234")
    assert shown_line(lab).endswith("rtol=0.00061234, atol=0.0)")
    exec(shown_line(lab), names)
    type_in(lab, "rtol", "1.5e-4")
    assert verdicts(lab)["right kernel"] == "FAILS"
    with pytest.raises(AssertionError):
        exec(shown_line(lab), names)


def test_it_says_when_no_pair_separates_right_from_wrong():
    lab = wb.ui.tolerance_lab("gelu")
    assert "No pair" not in text(lab)
    assert lab.figure.axes[1].get_title("left").startswith("White")
    choose(lab, rounding="primitive")
    assert lab.figure.axes[1].get_title("left").startswith("No pair")
    said = re.search(r"No pair .* rtol=(\S+), atol=(\S+), still lets through: (.*?)\.", text(lab))
    choose(lab, rtol=float(said[1]), atol=float(said[2]))
    found = verdicts(lab)
    assert found["right kernel"] == "passes"
    assert said[3].split(", ") == [name for name in found if found[name] == "SLIPS THROUGH"]


@pytest.mark.parametrize(
    ("right", "bug", "slipping"),
    [
        ([0.0011, 0.11], [0.0012, 0.1], []),  # a window between the map's steps
        ([0.0011, 0.11], [0.0011, 0.11], ["bug"]),
        ([0.0011, 0.11], [0.001, 0.12], []),
        ([0.0011, 0.11], [0, np.nan], []),
        ([0, 0], [1e-30, 0], []),
    ],
)
def test_the_best_pair_does_what_is_said_of_it(right, bug, slipping):
    gaps = {RIGHT: np.array(right), "bug": np.array(bug)}
    trials = Trials("float16", np.array([1.0, 100.0]), gaps, {}, (0.1, 0.1), "", False)
    best = best_separation(trials)
    assert best.slipping == slipping
    assert not trials.fails(RIGHT, *best.pair).any()
    assert trials.fails("bug", *best.pair).any() == (not slipping)


@pytest.mark.slow
def test_a_window_too_narrow_for_the_map_is_named():
    lab = wb.ui.tolerance_lab("softmax", rounding="primitive")
    said = re.search(r"narrow window, as at rtol=(\S+), atol=(\S+), catches", text(lab))
    choose(lab, rtol=float(said[1]), atol=float(said[2]))
    assert set(verdicts(lab).values()) == {"passes", "caught"}


def test_an_overflow_on_the_way_fails_every_pair():
    x = np.linspace(100, 400, 64).astype(np.float16)
    lab = wb.ui.tolerance_lab(lambda x: x * x / x, x, rounding="operator")
    assert "a NaN or an infinity that fails them all" in text(lab)


@pytest.mark.parametrize(
    ("args", "keywords", "error", "message"),
    [
        (["cellu"], {}, ValueError, "did you mean 'celu'"),
        ([lambda x: x], {}, TypeError, "needs its inputs.*@wb.operator"),
        ([], {"rounding": "once"}, ValueError, "rounding must be one of"),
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
