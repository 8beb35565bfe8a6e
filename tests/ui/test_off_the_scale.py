"""No plot draws an infinity or a NaN as a number, or drops a wrong one in silence."""

import numpy as np
import pytest

import workbench as wb
from tests.ui.plotted import line, reading
from tests.ui.test_legibility import faults
from workbench import ops
from workbench.plotting import results
from workbench.plotting.drawing import log_axis
from workbench.plotting.off_scale import placed
from workbench.plotting.style import NOT_A_NUMBER, new_figure
from workbench.primitives import exp
from workbench.ui.labs.fusion.costs import Cost
from workbench.ui.labs.fusion.figures import cost_figure

pytestmark = [pytest.mark.usefixtures("no_pixels"), pytest.mark.filterwarnings("error")]
INF, NAN = np.inf, np.nan
X = np.linspace(-2, 2, 64).reshape(4, 16).astype(np.float16)


def labelled(axes, label):
    [found] = [each for each in axes.lines if each.get_label() == label]
    return reading(axes.xaxis, found.get_xdata()), reading(axes.yaxis, found.get_ydata())


@pytest.mark.parametrize("side", ["x", "y"])
@pytest.mark.parametrize(
    ("scale", "limits"),
    [("linear", (-3, 5)), ("log", (1e-4, 2)), ("symlog", (0, 1e6)), ("log", (1e-280, 1e280))],
)
@pytest.mark.parametrize(
    ("odd", "name"),
    [([INF], "inf"), ([NAN], "NaN"), ([-INF, INF, NAN], "±inf/NaN"), ([1e305, INF], "beyond")],
)
@pytest.mark.slow
def test_a_strip_is_named_and_numbers_keep_their_places(side, scale, limits, odd, name):
    figure, axes = new_figure()
    axes.set(**{f"{side}scale": scale, f"{side}lim": limits})
    axis = getattr(axes, f"{side}axis")
    if scale == "log":
        log_axis(axis, *limits)
    [places] = placed(axis, [1.5, *odd])
    assert reading(axis, places) == [1.5, *[name] * len(odd)]
    figure.canvas.draw()


def test_finite_values_get_no_strip():
    _, axes = new_figure()
    assert placed(axes.yaxis, [0, 1])[0].tolist() == [0, 1]
    assert axes.get_ylim() == (0, 1)


@pytest.mark.parametrize(
    ("actual", "expected", "read"),
    [
        (NAN, 2, (2, "NaN")),
        (INF, 2, (2, "inf")),
        (2, INF, ("inf", "inf")),
        (2, NAN, ("NaN", "NaN")),
    ],
)
@pytest.mark.parametrize("rest", [[], [1.0, 30.0]])
def test_a_comparison(actual, expected, read, rest):
    report = wb.compare(np.float32([actual, *rest]), np.float32([expected, *rest]))
    assert labelled(report.plot().axes[0], "fails: NaN or inf") == ([read[0]], [read[1]])


def test_a_diagnosis():
    y = np.tanh(X.astype(float)).astype(np.float16)
    y[1, 5] = NAN
    errors, where, _ = wb.diagnose(ops.tanh, [X], y).plot().axes
    assert labelled(errors, "actual, unexplained")[1] == ["NaN"]
    [image] = where.images
    colours = image.to_rgba(image.get_array(), bytes=True)[..., :3]
    is_marked = (colours == list(bytes.fromhex(NOT_A_NUMBER[1:]))).all(axis=-1)
    assert np.argwhere(is_marked).tolist() == [[1, 5]]


def test_an_audit():
    x, ulps = np.array([-INF, 1, 20, INF, NAN]), np.array([INF, 0.5, INF, 3, INF])
    top, bottom = results.audit_figure(x, ulps, np.ones(5), 1, "float16", "", "x").axes
    across, up = labelled(top, "wrong NaN or inf")
    assert (across[0], across[2], up) == ("−inf", "inf/NaN", ["inf"] * 3)
    assert labelled(bottom, "over the limit") == (["inf/NaN"], [1])


def test_an_audit_of_a_kernel_that_loses_nan():
    def kernel(x):
        return np.where(np.isnan(x), np.float16(0), np.abs(x))

    top, _ = wb.audit(kernel, "abs", "float16").plot().axes
    assert [set(each) for each in labelled(top, "wrong NaN or inf")] == [{"NaN"}, {"inf"}]


def test_a_tolerance():
    [axes] = results.tolerance_figure({"a": 0.5, "b": 40, "c": INF}, "").axes
    ends = [bar.get_x() + bar.get_width() for bar in axes.containers[0]]
    assert reading(axes.xaxis, ends) == [pytest.approx(0.5), pytest.approx(40), "inf"]


def test_the_fusion_viewers_bars():
    costs = [Cost(True, "kernel", "float16", 64, 1e-3, error, error) for error in (0.5, INF)]
    axes = cost_figure(costs).axes[3]
    assert [bar.get_width() for bar in axes.patches] == [0.5, 0]
    assert [text.get_text().strip() for text in axes.texts] == ["0.5", "inf"]


def test_the_explorer_and_the_tolerance_lab():
    naive = wb.operator(lambda x: exp(x) / (1 + exp(x)))
    naive.reference(lambda x: 1 / (1 + np.exp(-x)))
    lab = wb.explore(naive, dtype="float32", span=(0, 100))
    values, _, errors, _ = lab.figure.axes
    x, heights = line(errors, "fails")
    assert set(reading(errors.yaxis, heights)) == {"inf"}
    assert values.get_title("left").endswith(f"{x.size} are NaN or inf")
    assert faults(lab.figure) == []

    x = np.linspace(-20, 20, 99).astype(np.float16)
    lab = wb.ui.tolerance_lab(lambda x: ops.exp(x) / (1 + ops.exp(x)), x, rounding="operator")
    band, _, bars = lab.figure.axes
    assert set(reading(band.yaxis, line(band, "fails")[1])) == {"NaN"}
    assert reading(bars.xaxis, line(bars, "right kernel")[0])[1] == "inf"
    assert faults(lab.figure) == []


def test_the_explorers_maps():
    lab = wb.explore("div", span=(-2, 2))
    values, _, _, key, *_ = lab.figure.axes
    assert values.images[0].get_array().mask.sum() == 81  # where y is 0
    assert key.get_xlabel() == "value; grey: NaN or inf"
