"""`blame` on Cells, against models whose layers are put in low precision by hand."""

import json

import numpy as np
import pytest
from scipy.special import rel_entr, softmax

import workbench as wb
from tests.ui.plotted import reading
from workbench import nn, ops

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(8, 32)).astype(np.float32)
WEIGHTS = RANDOM.normal(size=(3, 32, 32)).astype(np.float32) / 6


def dense(weight):
    return nn.Dense(32, 32, wb.Tensor(weight), has_bias=False)


class Chain(nn.Cell):
    def __init__(self, *scales):
        self.first = nn.SequentialCell(dense(WEIGHTS[0] * scales[0]), nn.ReLU())
        self.rest = [dense(w * scale) for w, scale in zip(WEIGHTS[1:], scales[1:], strict=True)]

    def construct(self, x):
        return self.rest[1](self.rest[0](self.first(x)))


NAMES = ["first.0", "first.1", "rest.0", "rest.1"]


def by_hand(low, dtype=wb.float16, wrong=None):
    """Each layer's output in float64, where those named in `low` round as `dtype` does."""
    outputs, x = {}, X.astype(float)
    for name, weight in zip(NAMES, (WEIGHTS[0], None, *WEIGHTS[1:]), strict=True):

        def rounded(y, name=name):
            return y.astype(dtype if name in low else float).astype(float)

        y = np.maximum(x, 0) if weight is None else rounded(x) @ rounded(weight).T
        outputs[name] = x = rounded(y * 1.01 if name == wrong else y)
    return outputs


def relative(values, precise):
    return np.linalg.norm(values - precise) / np.linalg.norm(precise)


@pytest.fixture(scope="module")
def report():
    return wb.blame(Chain(1, 1, 1), X, dtype="float16")


def test_the_three_errors(report):
    precise, all_low = by_hand([]), by_hand(NAMES)
    assert [layer.name for layer in report.layers] == NAMES
    for name, error, so_far, alone, *flags, largest, dtype in report.layers:
        one_low = by_hand([name])
        assert error == pytest.approx(relative(one_low[name], precise[name]), rel=0.02)
        assert so_far == pytest.approx(relative(all_low[name], precise[name]), rel=0.02)
        assert alone == pytest.approx(relative(one_low["rest.1"], precise["rest.1"]), rel=0.02)
        assert largest == pytest.approx(np.abs(precise[name]).max())
        assert (flags, dtype) == ([False, False], "float16")
    assert report.total == report.layers[-1].so_far
    assert report.worst.alone == max(layer.alone for layer in report.layers)


def test_kl_divergence():
    p, q = (softmax(by_hand(low)["rest.1"], -1) for low in ([], ["rest.0"]))
    layer = wb.blame(Chain(1, 1, 1), X, dtype=np.float16, metric="kl").layers[2]
    assert layer.alone == pytest.approx(rel_entr(p, q).sum(-1).mean(), rel=0.02)


def test_overflow_is_blamed_on_the_first_layer_that_has_it():
    found = wb.blame(Chain(1e3, 1e2, 1e-3), X, dtype="float16")
    assert [layer.overflow for layer in found.layers] == [False, False, True, True]
    assert (found.worst.name, found.worst.alone) == ("rest.0", np.inf)
    assert "overflow" in str(found)
    saved = json.loads(json.dumps(found.to_dict()))
    assert saved["worst"]["alone"] == "inf"
    assert str(type(found).from_dict(saved)) == str(found)
    bars = found.plot().axes[1]
    assert reading(bars.yaxis, [bars.containers[0][2].get_height()]) == ["inf"]


def test_underflow_of_a_result_and_of_weights():
    found = wb.blame(Chain(1e-3, 1e-3, 1e3), X, dtype="float16")
    assert [layer.underflow for layer in found.layers] == [False, False, True, False]
    found = wb.blame(Chain(1e3, 1e-5, 1), X, dtype="float16")
    assert [layer.underflow for layer in found.layers] == [False, False, True, False]
    assert found.worst.name == "rest.0"


def test_a_layers_own_casts_are_kept():
    class Mean(nn.Cell):
        def __init__(self, is_careful):
            self.is_careful = is_careful

        def construct(self, x):
            wide = x.float() if self.is_careful else x
            return (wide * wide / wide).astype(x.dtype)

    careless, careful = (wb.blame(Mean(each), X * 1e3, dtype="float16") for each in (False, True))
    assert careless.worst.overflow
    assert not careful.worst.overflow
    assert careful.total == pytest.approx(relative(np.float16(X * 1e3), X * 1e3), rel=1e-3)


def test_a_quantised_format_rounds_the_factors_of_products():
    found = wb.blame(Chain(1, 1, 1), X, dtype="mxfp4")
    x, weight = (wb.quantize(each, "mxfp4").dequantize() for each in (X, WEIGHTS[0]))
    assert found.layers[0].error == pytest.approx(relative(x @ weight.T, X @ WEIGHTS[0].T), 1e-4)
    assert (found.layers[1].error, found.layers[1].alone) == (0, 0)
    assert not any(layer.underflow for layer in found.layers)
    outliers = np.where(np.arange(32) == 3, np.float32(500), X)
    assert wb.blame(Chain(1, 1, 1), outliers, dtype="mxfp4").layers[0].underflow


def test_a_function_of_cells_names_them_and_leaves_them_unchanged():
    up, down = dense(WEIGHTS[0]), dense(WEIGHTS[1])
    weight = up.weight
    found = wb.blame(lambda x: ops.relu(down(up(x))), X, dtype="float16")
    assert [layer.name for layer in found.layers] == ["up", "down", ""]
    assert up.weight is weight


def test_the_report(report):
    lines = str(report).splitlines()
    assert report.worst.name in lines[0]
    assert [line.split()[0] for line in lines[-4:]] == [layer.name for layer in report.ranked]
    assert report._repr_html_().count("<tr>") == 5
    assert json.loads(json.dumps(report.to_dict()))["layers"][0] == report.layers[0]._asdict()
    bars = report.plot().axes[1]
    assert [bar.get_height() for bar in bars.patches] == [x.alone for x in report.layers]
    assert [text.get_text() for text in bars.get_xticklabels()] == NAMES


def test_rounding_explains_a_sound_dump():
    found = wb.blame(Chain(1, 1, 1), X, dtype="float16", dump=by_hand(NAMES))
    assert found
    assert found.worst is None
    assert [(x.name, x.verdict) for x in found.layers] == [(name, "rounding") for name in NAMES]


@pytest.mark.parametrize("wrong", NAMES)
def test_the_first_layer_with_a_bug_is_found(wrong):
    found = wb.blame(Chain(1, 1, 1), X, dtype="float16", dump=by_hand(NAMES, wrong=wrong))
    assert not found
    assert found.worst.name == wrong
    assert found.worst.error == pytest.approx(0.01, rel=0.05)
    assert wrong in str(found).splitlines()[0]
    assert json.loads(json.dumps(found.to_dict()))["diagnosis"]["verdict"] == "bug"
    assert found.plot().axes[0].get_xticklabels()[-1].get_text() == wrong


def test_a_dump_may_leave_layers_out_and_may_have_containers():
    dump = by_hand(NAMES, wrong="rest.0")
    sparse = {"": dump["rest.1"], "first": (dump["first.1"], None)}
    found = wb.blame(Chain(1, 1, 1), X, dtype="float16", dump=sparse)
    assert (found.worst.name, found.worst.covers) == ("", ["rest.0", "rest.1"])
    assert "rest.0, rest.1" in str(found)
    spoilt = dump | {"first": 2 * dump["first.1"]}
    assert wb.blame(Chain(1, 1, 1), X, dtype="float16", dump=spoilt).worst.name == "first"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "tf32"}, "dtype must be one of .*mxfp4"),
        ({"metric": "max"}, "metric must be"),
        ({"dump": {"first.O": X}}, "did you mean 'first"),
        ({"dump": {"first.0": X[:1]}}, "the dump has"),
        ({"dump": {}}, "no floats"),
        ({"dump": by_hand(NAMES, np.float32)}, "pass the dtype"),
        ({"dump": by_hand(NAMES), "metric": "kl"}, "does not apply"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        wb.blame(Chain(1, 1, 1), X, **{"dtype": "float16"} | options)


def test_models_that_cannot_be_blamed():
    with pytest.raises(ValueError, match="products with a weight"):
        wb.blame(nn.ReLU(), X, dtype="int8")
    with pytest.raises(ValueError, match="NaN or infinity even in float32"):
        wb.blame(nn.ReLU(), X * np.nan)
    with pytest.raises(TypeError, match="must return a float Tensor"):
        wb.blame(lambda x: x > 0, X)
