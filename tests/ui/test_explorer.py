import functools

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.ui.plotted import caption, choose, legend, line, markup, options, text
from workbench import nn, ops
from workbench.backends.cpu import native
from workbench.backends.cuda import driver
from workbench.catalog import OPERATORS, PUBLIC, USER_OPERATORS
from workbench.ops import operations as P
from workbench.plotting.scales import SignedLog
from workbench.primitives import exp, where
from workbench.runtime.tensor import apply
from workbench.ui import operator_lookup
from workbench.ui.labs.explorer import curves

FLOATS = ["float16", "bfloat16", "float32", "float64"]


@pytest.fixture(autouse=True)
def own_user_operators():
    before = dict(USER_OPERATORS)
    USER_OPERATORS.clear()
    yield
    USER_OPERATORS.clear()
    USER_OPERATORS.update(before)


def celu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x / alpha))


def run_on_cpu(run, call, values, label, target):
    return run(call, values, label)


def limits(dtype):
    return ml_dtypes.finfo(getattr(wb, dtype))


@pytest.mark.usefixtures("no_pixels")
@pytest.mark.slow
class TestPlottedData:
    def test_each_float_dtype_gives_value_derivative_and_ulps(self):
        lab = wb.explore("celu", alpha=1.5)
        assert options(lab, "dtype") == FLOATS
        for dtype in FLOATS:
            choose(lab, dtype=dtype)
            value, slope, error, _ = lab.figure.axes
            x, y = line(value, "celu")
            eps = float(limits(dtype).eps)
            assert (x.min(), x.max()) == (-8, 8)
            assert np.array_equal(y, y.astype(getattr(wb, dtype)).astype(float))
            np.testing.assert_allclose(y, celu(x, 1.5), rtol=4 * eps)
            right = np.exp(np.minimum(x, 0) / 1.5)
            np.testing.assert_allclose(line(slope, "celu")[1], right, rtol=8 * eps)
            if dtype != "float64":
                below = x < 0
                ulp = 2 ** np.floor(np.log2(-celu(x[below], 1.5))) * eps
                ulps = np.abs(y - celu(x, 1.5))[below] / ulp
                np.testing.assert_allclose(line(error, "celu")[1][below], ulps, atol=1e-6)
                assert ulps.max() > 0.4

    def test_each_integer_dtype(self):
        lab = wb.explore("relu")
        for dtype in options(lab, "dtype")[4:]:
            choose(lab, dtype=dtype)
            x, y = line(lab.figure.axes[0], "relu")
            assert list(x) == list(range(0 if dtype[0] == "u" else -8, 9))
            assert list(y) == list(np.maximum(x, 0))
            assert not lab.figure.axes[1].lines
        choose(lab, operator=OPERATORS["celu"])
        assert lab.controls["dtype"].value == "float16"

    def test_every_operator(self):
        lab = wb.explore("celu")
        assert set(options(lab, "operator")) == set(OPERATORS.values())
        usual = lab.controls["span"].value
        for op in options(lab, "operator"):
            choose(lab, operator=op)
            if "span" in lab.controls:  # these two are defined from -1 to 1 only
                choose(lab, span=(-0.99, 0.99) if op.name in ("asin", "acos") else usual)
            assert op.name in lab.figure.get_suptitle()
            assert "$" in lab.figure.get_suptitle(), "the formula was not typeset"
            if "view" in lab.controls:
                choose(lab, view="curve")
            for axes in lab.figure.axes[:2]:
                if axes.lines:
                    (_, actual), (_, right) = line(axes, op.name), line(axes, f"exact {op.name}")
                    shown = np.abs(right) < 6e4
                    assert shown.sum() > 300
                    np.testing.assert_allclose(actual[shown], right[shown], rtol=4e-3, atol=1e-6)

    def test_sliders_move_the_curve_and_compile_nothing(self):
        lab = wb.explore("celu", dtype="float32")
        known = native.kernel_code.cache_info().misses
        for alpha, span in [(-2.5, (-3.0, 1.0)), (0.05, (-20.0, 20.0)), (3.0, (0.5, 1.0))]:
            lab.controls["celu.alpha"].value = alpha
            choose(lab, span=span, rtol=1e-7, atol=0.0)
            x, y = line(lab.figure.axes[0], "celu")
            assert (x[0], x[-1]) == span == lab.figure.axes[0].get_xlim()
            np.testing.assert_allclose(y, celu(x, alpha), rtol=1e-6)
        assert native.kernel_code.cache_info().misses == known

    @pytest.mark.parametrize("moved", ["rtol", "atol"])
    def test_every_tolerance_marks_what_numpy_fails(self, moved):
        lab = wb.explore("softsign", dtype="bfloat16", rtol=0, atol=0)
        counts = []
        for tolerance in options(lab, moved):
            choose(lab, **{moved: tolerance})
            value, _, error, _ = lab.figure.axes
            x, y = line(value, "softsign")
            passes = np.isclose(y, x / (1 + np.abs(x)), **{"rtol": 0, "atol": 0, moved: tolerance})
            assert list(line(error, "fails")[0]) == list(x[~passes])
            assert f"{np.sum(~passes)} of {x.size} fail" in error.get_title("left")
            above_the_line = line(error, "softsign")[1] > line(error, "tolerance")[1]
            assert np.array_equal(above_the_line, ~passes)
            counts.append(np.sum(~passes))
        assert counts[0] > 400
        assert counts[-1] == 0

    @pytest.mark.parametrize("dtype", FLOATS)
    def test_the_log_axis_covers_the_whole_dtype(self, dtype):
        lab = wb.explore("softsign", dtype=dtype, axis="log")
        smallest, largest = float(limits(dtype).smallest_subnormal), float(limits(dtype).max)
        along, _ = line(lab.figure.axes[0], "softsign")
        decades = np.ptp(along[along > 0])
        assert decades == pytest.approx(np.log10(largest) - np.log10(smallest))
        assert np.array_equal(along, -along[::-1])
        assert lab.controls["span"].disabled
        axis = lab.figure.axes[2].xaxis
        labelled = [float(x.get_text().replace("−", "-")) for x in axis.get_ticklabels()]
        places = SignedLog(smallest, largest).position(np.array(labelled))
        np.testing.assert_allclose(axis.get_ticklocs(), places)

    def test_a_users_operator_beside_its_namesake(self):
        @wb.operator
        def elu(x):
            return where(x > 0, x, exp(x) - 1)

        lab = wb.explore([elu, "elu"], dtype="float32", axis="log", atol=0)
        error = lab.figure.axes[2]
        assert line(error, "elu (yours)")[1].max() > 1e6
        assert line(error, "elu")[1].max() <= 2
        assert "has no reference" in text(lab)

    def test_a_users_attributes_and_wrong_results(self):
        @wb.operator
        def gate(x, *, knee=3.0, flip=False, power: int = 1):
            return exp(x) / (knee + exp(x)) * (-x if flip else x) ** power

        lab = wb.explore(gate, dtype="float32", span=(0, 100))
        gate.reference(
            lambda x, knee, flip, power: (-x if flip else x) ** power / (1 + knee / np.exp(x))
        )
        assert lab.controls["gate.knee"].max > 3
        for name, value in {"knee": 5.0, "flip": True, "power": 3}.items():
            lab.controls[f"gate.{name}"].value = value
        x, y = line(lab.figure.axes[0], "gate")
        np.testing.assert_allclose(y[x < 88], (-(x**3) / (1 + 5 / np.exp(x)))[x < 88], rtol=1e-6)
        assert list(line(lab.figure.axes[2], "fails")[0]) == list(x[x > 88.73])
        assert lab.figure.axes[2].get_title("left").startswith("Wrong NaN or inf at 88.8")

    def test_overlays_have_their_own_attributes(self):
        lab = wb.explore("celu", dtype="float32")
        choose(lab, overlay_1=OPERATORS["leaky_relu"], overlay_2=OPERATORS["gelu"])
        lab.controls["leaky_relu.alpha"].value = 0.5
        lab.controls["gelu.approximate"].value = "tanh"
        x, y = line(lab.figure.axes[0], "leaky_relu")
        assert np.array_equal(y, np.maximum(x, x / 2))
        gelu = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
        np.testing.assert_allclose(line(lab.figure.axes[0], "gelu")[1], gelu, 1e-6, 1e-12)
        np.testing.assert_allclose(line(lab.figure.axes[0], "celu")[1], celu(x), rtol=1e-6)
        choose(lab, overlay_1="")
        assert legend(lab.figure)[:3] == ["celu", "gelu", "exact"]
        assert "leaky_relu.alpha" not in lab.controls

    @pytest.mark.parametrize(
        ("name", "attributes", "expected"),
        [
            ("sub", {}, lambda x, y: x - y),
            ("addn", {}, lambda x, y: x + y + y),
            ("isclose", {"rtol": 0.37, "atol": 0}, lambda x, y: abs(x - y) <= 0.37 * abs(y)),
        ],
    )
    def test_two_inputs_get_a_plane(self, name, attributes, expected):
        lab = wb.explore(name, dtype="float32", **attributes)
        x, y = np.meshgrid(*[np.linspace(-8, 8, 81)] * 2)
        [image] = lab.figure.axes[0].images
        np.testing.assert_allclose(image.get_array(), expected(x, y), atol=1e-5)
        assert lab.figure.axes[0].get_xlabel() == "x"
        assert (lab.children[1].layout.display == "none") == (name == "isclose")  # rtol and atol

    def test_other_inputs_are_held_by_controls(self):
        lab = wb.explore("where", dtype="float32")
        choose(lab, view="curve", input_y=2.5, input_condition=False)
        assert set(line(lab.figure.axes[0], "where")[1]) == {2.5}
        choose(lab, operator=OPERATORS["softmax"])
        choose(lab, input_x1=3.0)
        x, y = line(lab.figure.axes[0], "softmax")
        p = np.exp(x) / (np.exp(x) + np.exp([3, 0, -1]).sum())
        np.testing.assert_allclose(y, p, rtol=1e-6)
        np.testing.assert_allclose(line(lab.figure.axes[1], "softmax")[1], p * (1 - p), rtol=1e-6)

    @pytest.mark.parametrize("dtype", FLOATS[:3])
    def test_a_correctly_rounded_overflow_passes(self, dtype):
        value, _, error, _ = wb.explore("exp", dtype=dtype, span=(0, 100), rtol=0.01).figure.axes
        overflows = np.isinf(wb.Tensor(np.exp(line(value, "exp")[0]), dtype).asnumpy()).sum()
        assert overflows > 10
        assert f"{overflows} rightly overflow" in value.get_title("left")
        assert not line(error, "fails")[0].size
        assert value.get_ylim()[1] < 1.1 * float(limits(dtype).max)
        plane = wb.explore("pow", dtype=dtype, span=(1, 100), rtol=0.01).figure.axes[2]
        assert plane.get_title("left").startswith("0 of")

    def test_an_overflow_that_comes_too_soon_fails(self):
        @wb.operator
        def halved(x):
            return exp(x) / 2

        value, _, error, _ = wb.explore(halved, dtype="float32", span=(88, 90)).figure.axes
        x, largest = line(value, "halved")[0], float(limits("float32").max)
        too_soon = (np.exp(x) > largest) & (np.exp(x) / 2 < largest)
        assert list(line(error, "fails")[0]) == list(x[too_soon])

    def test_the_figure_says_what_it_was_drawn_with(self):
        lab = wb.explore(["prelu", "celu", "gelu"], alpha=0.123456789, rtol=1.2345e-4)
        choose(lab, input_weight=0.1)
        assert caption(lab.figure).split(";   ") == [
            "celu: alpha=0.123456789",
            "gelu: approximate=none",
            f"weight={float(np.float16(0.1))}",
            "tested with rtol=1.2345e-4, atol=1e-5",
        ]
        plane = wb.explore("isclose", rtol=0.37).figure
        assert caption(plane) == "isclose: rtol=0.37, atol=1e-8, equal_nan=False"

    def test_a_span_beyond_the_dtype_is_remarked_on(self):
        lab = wb.explore("relu", span=(-1, 1e5))
        assert "cut to what float16 holds, -65504 to 65504" in text(lab)
        choose(lab, dtype="float32")
        assert "cut to" not in text(lab)

    def test_every_function_of_ops_stands_for_its_operator(self):
        for name in set(OPERATORS) & set(ops.__all__):
            assert operator_lookup.with_attributes(getattr(ops, name), "") == (OPERATORS[name], {})
        formulas = {name for x in PUBLIC if x.op in OPERATORS.values() for name in x.primitive}
        for name in formulas - {"Cast", "LayerNorm", "MaskedFill", "RmsNorm"}:
            assert operator_lookup.with_attributes(getattr(P, name)(), "")[0] in OPERATORS.values()

    @pytest.mark.parametrize(
        ("given", "name"),
        [
            (ops.celu, "celu"),
            (P.CeLU(1.5), "celu"),
            (nn.LeakyReLU(0.01), "leaky_relu"),
            (nn.GELU(), "gelu"),  # the tanh form
            (functools.partial(ops.elu, alpha=0.3), "elu"),
        ],
    )
    def test_a_function_or_an_object_is_drawn_as_it_computes(self, given, name):
        x, y = line(wb.explore(given, dtype="float32").figure.axes[0], name)
        assert np.array_equal(y, given(x.astype(np.float32)).asnumpy())

    def test_the_reason_for_the_simulator_is_given_whole(self, monkeypatch):
        reason = 'Run pip install "<it>[cuda]", and restart the kernel.'
        monkeypatch.setattr(driver, "why_unusable", lambda: reason)
        monkeypatch.setattr(curves, "run", functools.partial(run_on_cpu, curves.run))
        assert reason in text(wb.explore("relu", target="GPU"))

    def test_a_cast_shows_its_rounding(self):
        lab = wb.explore("cast", dtype="float32", attrs={"dtype": "float16"})
        x, y = line(lab.figure.axes[0], "cast")
        assert np.array_equal(y, x.astype(np.float16))
        assert 0.45 < line(lab.figure.axes[2], "cast")[1].max() <= 0.5

    def test_the_source_follows_the_controls(self):
        lab = wb.explore("gelu", dtype="float32", approximate="tanh")
        assert "def gelu_kernel" not in text(lab)
        for target in ("CPU", "GPU"):
            choose(lab, source=target)
            assert wb.source("gelu", target, "float32", approximate="tanh") in text(lab)

    def test_the_gpu_beside_the_cpu_is_named_for_what_it_is(self):
        lab = wb.explore("softsign", target="GPU")
        name = f"softsign on {'the virtual GPU' if driver.why_unusable() else 'the GPU'}"
        assert legend(lab.figure)[:2] == ["softsign", name]
        x, y = line(lab.figure.axes[0], name)
        np.testing.assert_allclose(y, x / (1 + np.abs(x)), rtol=5e-4)

    def test_a_target_that_cannot_run_leaves_the_cpu_curve(self, monkeypatch):
        def apply_on_cpu_only(call, *inputs):
            if wb.get_context("device_target") == "Ascend":
                raise RuntimeError("no <device>")
            return apply(call, *inputs)

        monkeypatch.setattr(curves, "apply", apply_on_cpu_only)
        lab = wb.explore("celu", target="Ascend")
        assert "No curve for celu on Ascend. RuntimeError: no &lt;device&gt;" in markup(lab)
        assert legend(lab.figure)[:2] == ["celu", "exact"]
        choose(lab, target="CPU")

    def test_an_error_is_shown_and_then_cleared(self):
        lab = wb.explore("celu")
        lab.controls["celu.alpha"].value = 0.0
        assert "alpha must be finite and not 0" in text(lab)
        assert lab.picture.layout.visibility == "hidden"
        lab.controls["celu.alpha"].value = 0.5
        assert (lab.error, lab.picture.layout.visibility) == ("", None)


@pytest.mark.parametrize("latex", [r"\nosuch{", "a$b", "<img src=x>", r"\frac{" * 300, "x\n^"])
@pytest.mark.slow
def test_users_text_stays_text(latex):
    def formula(x):
        """<script>alert(1)</script>"""
        return x + 1

    formula.__name__ = "_a$^$<b>c"
    lab = wb.explore(wb.operator(latex=latex)(formula))
    choose(lab, source="CPU")
    assert "<script>alert(1)</script>" in text(lab)
    assert not any(tag in markup(lab) for tag in ("<script", "<b>", "<img"))
    assert legend(lab.figure)[0] == r"_a\$^\$<b>c"


@pytest.mark.parametrize(
    "keywords",
    [
        {"op": "exp", "dtype": "float64", "span": (-1e3, 1e3)},
        {"op": "log", "span": (-2, -1)},
        {"op": "exp", "span": (-1e6, 1e6)},
        {"op": "celu", "span": (1, 1.0001)},
        {"op": "div", "axis": "log", "dtype": "float64"},
        {"op": "add", "axis": "log", "dtype": "uint64"},
        {"op": "add", "span": (1, 1.0001)},
        {"op": "add", "span": (-1e6, 1e6)},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_extreme_ranges_draw_without_a_warning(keywords):
    lab = wb.explore(**keywords)
    assert lab.error == ""
    assert np.isfinite([axes.axis() for axes in lab.figure.axes]).all()


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"op": "cellu"}, ValueError, "did you mean 'celu'"),
        ({"op": np.tanh}, TypeError, "expected an operator"),
        ({"op": celu}, TypeError, "put @wb.operator on the line above"),
        ({"op": nn.CELU}, TypeError, r"pass an object: CELU\(\)"),
        ({"op": nn.PReLU()}, TypeError, "more than plain inputs"),
        ({"op": functools.partial(ops.add, 1.0)}, TypeError, "more than plain inputs"),
        ({"op": [P.CeLU(1.0), P.CeLU(2.0)]}, ValueError, "twice with different attributes"),
        ({"op": []}, ValueError, "at least one"),
        ({"dtype": "int8"}, TypeError, "dtype must be one of float16"),
        ({"beta": 1}, TypeError, "unknown attribute 'beta'"),
        ({"alpha": 0}, ValueError, "alpha must be finite and not 0"),
        ({"alpha": "1"}, TypeError, "alpha must be a float"),
        ({"span": 3}, TypeError, "span must be a pair"),
        ({"span": (3, 1)}, ValueError, "low < high"),
        ({"span": (0, np.inf)}, ValueError, "must be finite"),
        ({"rtol": -1}, ValueError, "rtol must be 0 or more"),
        ({"atol": "0"}, TypeError, "atol must be a number"),
        ({"axis": "polar"}, ValueError, "axis must be one of"),
        ({"target": "TPU"}, ValueError, "target must be one of"),
        ({"attrs": 1}, TypeError, "attrs must be a dict"),
    ],
)
def test_bad_arguments(keywords, error, message):
    with pytest.raises(error, match=message):
        wb.explore(**keywords)
