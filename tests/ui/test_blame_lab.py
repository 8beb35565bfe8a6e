"""The blame lab: what it plots, when it runs the model, and what it refuses."""

import json
import math

import numpy as np
import pytest

import workbench as wb
from tests.ui.plotted import caption, choose, line, markup, options, reading, table, text
from tests.ui.test_legibility import faults
from workbench import nn
from workbench.numerics.layers.report import DumpBlame, Layer, LayerBlame
from workbench.ui import captured
from workbench.ui.labs.blame import reports

pytestmark = pytest.mark.usefixtures("no_pixels")
X = np.random.RandomState(0).standard_normal((3, 5)).astype(np.float32)


def made_up(alone, dtype="bfloat16", metric="rms"):
    layers = [
        Layer(name, x / 2, x, x, x == math.inf, x < 1e-30, 1.0, dtype) for name, x in alone.items()
    ]
    return LayerBlame(dtype, metric, sum(alone.values()), layers)


def test_it_plots_each_saved_table_and_says_that_it_is_saved():
    tables = [json.loads(each) for each in captured.TABLES.read_text("utf-8").splitlines()]
    lab = wb.ui.blame_lab()
    assert (lab.controls["dtype"].value, lab.controls["metric"].value) == ("bfloat16", "kl")
    choose(lab, layer="transformer.h.1.mlp.c_fc")
    for saved in tables:
        choose(lab, dtype=saved["dtype"], metric=saved["metric"])
        effects, errors, formats = lab.figure.axes
        curves = (effects, "alone", "alone"), (errors, "own", "error"), (errors, "so far", "so_far")
        for axes, gid, key in curves:
            expected = [x[key] or np.nan for x in saved["layers"]]
            np.testing.assert_array_equal(line(axes, gid)[1], expected)
        assert line(effects, "total")[1][0] == saved["total"]
        [at], [height] = line(effects, "chosen")
        layer = saved["layers"][int(at)]
        assert (layer["name"], layer["alone"]) == ("transformer.h.1.mlp.c_fc", height)
        names = [each.get_text() for each in formats.get_yticklabels()]
        assert dict(zip(names, line(formats, "formats")[0], strict=True))[saved["dtype"]] == height
        assert table(lab)["1"][0] == "58: lm_head"
        assert caption(lab.figure).startswith("Saved from distilgpt2")
        assert "saved from distilgpt2, a model that Hugging Face" in text(lab)


@pytest.mark.slow
def test_a_model_is_run_once_for_each_choice_after_a_notice(monkeypatch):
    weight = np.random.RandomState(1).standard_normal((4, 5)).astype(np.float32)
    model = nn.SequentialCell({"only": nn.Dense(5, 4, weight, has_bias=False)})
    lab, notices = wb.ui.blame_lab(model, X), []
    low = [x.astype(wb.formats.bfloat16.dtype).astype(float) for x in (X, weight)]
    product = (low[0] @ low[1].T).astype(wb.formats.bfloat16.dtype).astype(float)
    error = np.linalg.norm(product - X @ weight.T) / np.linalg.norm(X @ weight.T)
    assert line(lab.figure.axes[0], "alone")[1] == pytest.approx([error], rel=1e-3)
    assert "aved" not in caption(lab.figure) + text(lab)

    def noted(*args, **keywords):
        notices.append(lab.status.value)
        return wb.blame(*args, **keywords)

    monkeypatch.setattr(reports, "blame", noted)
    for metric in ("kl", "rms", "kl"):
        choose(lab, metric=metric, layer="only")
    assert len(notices) == 1
    assert "Working…" in notices[0]
    assert lab.status.value == ""


def test_a_format_that_the_model_cannot_use_hides_the_old_findings():
    lab = wb.ui.blame_lab(nn.ReLU(), X)
    lab.controls["dtype"].value = "mxfp4"
    assert "products with a weight" in lab.error
    assert table(lab) == {}
    choose(lab, dtype="bfloat16")
    assert table(lab)["1"][0] == "0: (the model)"


def test_the_lists_offer_only_what_the_reports_have():
    given = [
        made_up({"a": 0.25, "cast": 0.5, "b": 0.125}),
        made_up({"a": 1.0, "b": 2.0}, "mxfp4", "kl"),
        made_up({"a": 0.0, "b": 4.0}, "int8"),
    ]
    lab = wb.ui.blame_lab(given)
    assert options(lab, "dtype") == ["bfloat16", "mxfp4", "int8"]
    assert caption(lab.figure).endswith("number 1, cast")
    choose(lab, layer="b", dtype="int8")
    assert caption(lab.figure).endswith("number 1, b")
    assert line(lab.figure.axes[2], "formats")[0].tolist() == [0.125, 4.0]
    choose(lab, dtype="bfloat16", layer="cast")
    choose(lab, dtype="mxfp4")
    assert options(lab, "metric") == ["kl"]
    assert lab.controls["layer"].value == "the worst"
    assert wb.ui.blame_lab(*given, dtype="MXFP4").controls["metric"].value == "kl"


def test_a_saved_report_stays_labelled_when_it_is_given():
    lab = wb.ui.blame_lab(captured.distilgpt2().saved_blame("nvfp4"))
    assert caption(lab.figure).startswith("Saved from distilgpt2")


def test_zeros_and_infinities_are_written_out():
    given = [made_up({"a": 0.0, "b": 1e-3}, "int8"), made_up({"a": math.inf, "b": 0.1}, "float16")]
    lab = wb.ui.blame_lab(given)
    assert "have no dot: 1 of 2" in text(lab)
    choose(lab, dtype="float16")
    assert [each.get_text().strip() for each in lab.figure.axes[2].texts] == ["0", "inf"]
    assert table(lab)["1"][-1] == "chosen, overflow"


@pytest.mark.parametrize("culprit", ["input", "weight"])
def test_an_overflow_is_off_the_scale_and_its_cause_is_the_largest_value(culprit):
    x, weight = X.copy(), np.full((4, 5), 0.1, np.float32)
    x[0, 0], weight[0, 0] = (1e5, 0.1) if culprit == "input" else (0.1, 1e5)
    x[1:, 0] = 0
    last = nn.Dense(4, 2, 0.01)
    report = wb.blame(nn.SequentialCell([nn.Dense(5, 4, weight), last]), x, dtype="float16")
    assert (report.worst.name, report.worst.overflow, report.worst.largest) == ("0", True, 1e5)
    assert str(report).startswith("In float16, layer 0 changes the output most")
    lab, finite = wb.ui.blame_lab(report), report.layers[1].alone
    effects, errors, formats = lab.figure.axes
    assert reading(effects.yaxis, line(effects, "alone")[1]) == ["inf", finite]
    assert reading(errors.yaxis, line(errors, "so far")[1]) == ["inf", "inf"]
    assert reading(formats.xaxis, line(formats, "formats")[0]) == ["inf"]
    upper, lower = report.plot().axes
    assert reading(upper.yaxis, upper.lines[0].get_ydata()) == ["inf", "inf"]
    assert reading(lower.yaxis, lower.containers[0].datavalues) == ["inf", finite]
    assert faults(lab.figure) == []


def test_a_layers_name_stays_text():
    name = r"<b>$\oops$</b>"
    lab = wb.ui.blame_lab(made_up({name: 1.0}))
    assert faults(lab.figure) == []
    assert "<b>" not in markup(lab)
    assert name in text(lab)


@pytest.mark.parametrize(
    "given",
    [
        [],
        [made_up({"": 0.0})],
        [made_up({"W" * 300: math.inf, "b": 1e-40})],
        [made_up({f"block.{k}": 10.0 ** -(k % 30) for k in range(3000)})],
        [made_up({"a": 0.0, "b": 1e-9}, dtype) for dtype in reports.FORMATS],
    ],
    ids=["saved", "nothing changes", "extremes", "many layers", "every format"],
)
@pytest.mark.slow
def test_every_text_can_be_read(given):
    lab = wb.ui.blame_lab(*given)
    assert faults(lab.figure) == []
    choose(lab, dtype=options(lab, "dtype")[-1], metric="rms", layer=options(lab, "layer")[1])
    assert faults(lab.figure) == []


def test_a_redraw_equals_a_first_drawing(monkeypatch):
    monkeypatch.undo()  # this one needs the pixels
    lab = wb.ui.blame_lab(dtype="float16")
    choose(lab, dtype="nvfp4", metric="rms")
    assert lab.picture.value
    assert lab.picture.value == wb.ui.blame_lab(dtype="nvfp4", metric="rms").picture.value


ONE, SAVED = made_up({"a": 1.0}), captured.distilgpt2().saved_blame()


@pytest.mark.parametrize(
    ("args", "keywords", "error", "message"),
    [
        ([X], {}, TypeError, "a model and then its inputs.* got ndarray"),
        ([None, X], {}, TypeError, "got NoneType"),
        ([ONE.to_dict()], {}, TypeError, "got dict"),
        ([ONE, X], {}, TypeError, "got ndarray"),
        ([DumpBlame("float16", "bug", [], None)], {}, TypeError, "a dump ranks no layers"),
        ([[]], {}, ValueError, "empty"),
        ([ONE, ONE], {}, ValueError, "two reports are for bfloat16 by 'rms'"),
        ([ONE, made_up({"z": 1.0}, "int8")], {}, ValueError, "of one model"),
        ([SAVED, made_up({"lm_head": 1.0}, "int8")], {}, ValueError, "of one model"),
        ([ONE], {"metric": "kl"}, ValueError, "metric must be one of 'rms'; got 'kl'"),
        ([], {"metric": "KL"}, ValueError, "metric must be one of 'rms', 'kl'"),
        ([], {"dtype": "int4"}, ValueError, "dtype must be one of 'bfloat16'.*got 'int4'"),
        ([], {"dtype": "fp4"}, ValueError, "blame_lab: dtype must be one of .*got 'fp4'"),
        ([nn.ReLU()], {}, TypeError, "blame_lab: give the model's inputs"),
        ([nn.ReLU(), X * np.nan], {}, ValueError, "NaN or infinity"),
    ],
)
def test_bad_input(args, keywords, error, message):
    with pytest.raises(error, match=message):
        wb.ui.blame_lab(*args, **keywords)
