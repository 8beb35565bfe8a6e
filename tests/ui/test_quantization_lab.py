"""The quantisation lab, against blocks quantised one at a time with ml_dtypes' casts."""

import math

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.ui.plotted import caption, choose, line, options, reading, table, text
from tests.ui.test_legibility import faults
from workbench.ui.captured import distilgpt2
from workbench.ui.labs.quantization import widget
from workbench.ui.labs.quantization.outcomes import BLOCKS, Outcome

X = np.random.RandomState(0).standard_normal((3, 80)).astype(np.float32)
X[1, 37] = -28


def mxfp4(x, block):
    """The values that are stored, and which were clipped."""
    stored, clipped = np.empty(x.shape), np.empty(x.shape, bool)
    for row, start in np.ndindex(len(x), -(-x.shape[1] // block)):
        part = row, slice(start * block, (start + 1) * block)
        scale = 2.0 ** (math.floor(math.log2(np.abs(x[part]).max())) - 2)
        elements = np.clip(x[part] / scale, -6, 6).astype(ml_dtypes.float4_e2m1fn)
        stored[part], clipped[part] = scale * elements.astype(float), np.abs(x[part]) > 6 * scale
    return stored, clipped


def sizes(axes, gid):
    places, heights = line(axes, gid)
    return np.nan_to_num(places).astype(int), 10**heights


def percentages(row):
    return [float(cell.rstrip("%")) / 100 for cell in row[1:5]]


@pytest.mark.usefixtures("no_pixels")
def test_the_block_of_the_largest_value_is_drawn_on_its_grid():
    lab = wb.ui.quantization_lab(X)
    near, block, stored = lab.figure.axes[0], X[1, 32:64], mxfp4(X, 32)[0][1, 32:64]
    assert np.allclose(np.unique(sizes(near, "grid")[1])[:7], [2, 4, 6, 8, 12, 16, 24])
    assert np.allclose(sizes(near, "before")[1], np.abs(block))
    assert sizes(near, "clipped") == ([5], pytest.approx([24]))
    assert np.array_equal(sizes(near, "flushed to zero")[0], np.flatnonzero(stored == 0))
    assert sizes(near, "at")[0] == [5]
    places, rounded = sizes(near, "rounded")
    assert np.allclose(rounded, np.abs(stored[places]))
    assert places.size + 1 + np.sum(stored == 0) == 32
    assert "at [1, 37], which is -28 and has rank 1 by size. It is stored as -24." in text(lab)

    choose(lab, scale_rule="rceil")
    assert not sizes(near, "clipped")[0].size
    assert caption(lab.figure) == "x in mxfp4, blocks of 32; scale rule rceil"


@pytest.mark.usefixtures("no_pixels")
@pytest.mark.parametrize("block", [8, 64])
def test_the_figures_and_the_map_are_those_of_a_plain_calculation(block):
    lab = wb.ui.quantization_lab(X.T, axis=0, block=block)
    stored, clipped = mxfp4(X, block)
    median, rms = np.median(np.abs(stored / X - 1)), np.linalg.norm(stored - X) / np.linalg.norm(X)
    bits = 4 + 8 * math.ceil(80 / block) / 80
    expected = [median, rms, clipped.mean(), np.mean(stored == 0)]
    assert percentages(table(lab)["as chosen"]) == pytest.approx(expected, rel=5e-3)

    _, trade, whole = lab.figure.axes
    for measure, error in [("median", median), ("RMS", rms)]:
        choose(lab, error=measure)
        point = [bits, math.log10(error)]
        assert np.allclose(np.ravel(line(trade, "chosen")), point)
        assert np.allclose(np.array(line(trade, "blocks"))[:, BLOCKS.index(block)], point)
    pixels = whole.images[0].get_array()
    assert np.array_equal(pixels.max(axis=-1) < 100, stored == 0)
    assert np.array_equal((pixels == [255, 0, 0]).all(axis=-1), clipped)
    assert np.ravel(line(whole, "at")).tolist() == [37, 1]
    assert "at [37, 1]" in text(lab)


@pytest.mark.usefixtures("no_pixels")
def test_a_planted_outlier_flushes_its_block_and_leaves_the_users_array_alone():
    mine = X.copy()
    lab = wb.ui.quantization_lab(mine)
    choose(lab, rank=2, times=1000)
    planted = X.copy()
    planted.flat[np.argsort(-np.abs(X), None)[1]] *= 1000
    flushed = np.mean(mxfp4(planted, 32)[0] == 0)
    assert percentages(table(lab)["as chosen"])[3] == pytest.approx(flushed, rel=5e-3)
    near = lab.figure.axes[0]
    assert sizes(near, "flushed to zero")[0].size == sizes(near, "before")[0].size - 1
    assert np.array_equal(mine, X)


@pytest.mark.parametrize("format_", wb.ir.scaled_formats.SCALED)
def test_the_fates_add_up_to_the_shares_that_quantize_reports(format_):
    for block in (16, "row", "array"):
        outcome = Outcome(X, format_, block, "floor")
        assert np.mean(outcome.fates == 1) == outcome.report.flushed
        assert np.mean(outcome.fates == 2) == outcome.report.clipped


@pytest.mark.usefixtures("no_pixels")
def test_the_figures_of_a_large_array_are_those_of_all_of_it():
    x = np.random.RandomState(1).standard_normal((128, 1024)).astype(np.float32)
    x[[50, 77], [7, 900]] = 1e4, -3e3  # each flushes its row, which no sample would weigh rightly
    lab, notices = wb.ui.quantization_lab(x, "int8"), []
    scales = np.abs(x).max(axis=1, keepdims=True) / 127
    stored = np.rint(x / scales) * scales
    median, rms = np.median(np.abs(stored / x - 1)), np.linalg.norm(stored - x) / np.linalg.norm(x)
    expected = [median, rms, 0, np.mean(stored == 0)]
    assert percentages(table(lab)["as chosen"]) == pytest.approx(expected, rel=5e-3)
    shades = lab.figure.axes[2].images[0].get_array().mean(axis=(1, 2))
    assert sorted(np.argsort(shades)[:2]) == [50 // 2, 77 // 2]

    lab.status.observe(lambda change: notices.append(change["new"]), "value")
    choose(lab, rank=x.size)
    assert f"at {[int(i) for i in divmod(np.abs(x).argmin(), 1024)]}" in text(lab)
    assert "All 131,072 values" in notices[0]


@pytest.mark.usefixtures("no_pixels")
def test_a_huge_array_is_compared_only_in_the_formats_that_were_chosen(monkeypatch):
    every = table(wb.ui.quantization_lab(X))
    monkeypatch.setattr(widget, "MOST_COMPARED", X.size - 1)
    lab = wb.ui.quantization_lab(X)
    choose(lab, format="int8")
    names = ["int8, a scale per row", "mxfp4, blocks of 32"]
    assert list(table(lab).items())[2:] == [(name, every[name]) for name in names]
    assert "only once you have chosen it" in text(lab)


@pytest.mark.usefixtures("no_pixels")
def test_by_default_it_offers_the_saved_activations():
    lab, activations = wb.ui.quantization_lab(format="int8"), distilgpt2().activations
    assert sorted(options(lab, "array")) == sorted(activations)
    assert lab.controls["array"].value == "transformer.ln_f"  # the one that lesson 14 studies
    assert lab.controls["scale rule"].disabled
    for name, x in activations.items():
        choose(lab, array=name)
        assert table(lab)["as chosen"][-1] == f"{wb.quantize(x, 'int8').snr_db:.1f} dB"


@pytest.mark.usefixtures("no_pixels")
@pytest.mark.parametrize("spoiler", [np.nan, -np.inf])
def test_what_became_nan_is_counted_and_never_drawn_as_a_number(spoiler):
    x = np.ones((40, 1024), ml_dtypes.bfloat16)
    x[2, 40] = spoiler
    lab = wb.ui.quantization_lab(wb.Tensor(x))
    near, trade, whole = lab.figure.axes
    assert set(reading(near.yaxis, line(near, "NaN")[1])) <= {"NaN", "inf/NaN"}
    assert len(line(near, "NaN")[1]) == 32
    assert "NaN" in reading(near.yaxis, line(near, "before")[1])[8]
    assert (whole.images[0].get_array()[2, 12:24] == [230, 159, 0]).all()
    assert "turned 1 of the 1,280 blocks into NaN" in text(lab)
    assert table(lab)[""][1] == "became NaN"
    assert table(lab)["as chosen"][1:] == ["0.0781%", "0%", "0%", "0%", "0%", "exact"]
    assert table(lab)["nvfp4, blocks of 16"][1:] == ["100%", *["NaN"] * 5]
    assert reading(trade.yaxis, line(trade, "nvfp4")[1]) == ["NaN"]
    assert faults(lab.figure) == []
    assert str(wb.quantize(x, "nvfp4")).startswith("nvfp4: every value becomes NaN")
    assert str(wb.quantize(x, "mxfp4")).startswith("mxfp4: NaN in 1 of 1,280 blocks")


@pytest.mark.usefixtures("no_pixels")
def test_zeros_are_exact():
    row = table(wb.ui.quantization_lab(np.zeros(64, np.float32)))["as chosen"]
    assert row[1:] == ["0%", "0%", "0%", "0%", "exact"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("x", "choices"),
    [
        (None, {"format": "mxfp8_e5m2", "block": "array", "times": 10_000}),
        ({"<b>$\\frac$" + "long " * 30: [1, 2.5, 3e38], "other": X}, {"times": 10, "rank": 240}),
        (np.float16(0), {"format": "int8"}),
        (np.float64([[1e300, 1e-300, 5e-324]]), {"axis": -2}),
        (np.full((70_000, 1), np.nan, np.float32), {"axis": -2, "block": "row"}),
        (np.arange(1e6, dtype=np.float32) * 1e-40, {"format": "nvfp4", "block": "row"}),
    ],
)
@pytest.mark.slow
def test_it_is_legible_on_odd_arrays(x, choices):
    lab = wb.ui.quantization_lab(x)
    choose(lab, **choices)
    assert faults(lab.figure) == []


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": np.arange(4)}, TypeError, "x must hold floats of up to 64 bits, got int"),
        ({"x": "ln_f"}, TypeError, "real numbers, got str"),
        ({"x": np.ones((0, 3))}, ValueError, "x has no values"),
        ({"x": {}}, ValueError, "empty dict"),
        ({"x": {"a": X, "b": X[0]}, "axis": 0}, ValueError, "must count from the end"),
        ({"x": X, "axis": 2}, ValueError, "axis must be from -2 to 1"),
        ({"x": X, "format": "float16"}, ValueError, "format must be one of"),
        ({"x": X, "block": 48}, ValueError, "block must be one of 'own', 8, 16"),
        ({"format": "int8", "scale_rounding": "ceil"}, ValueError, "is for the MX formats"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=f"quantization_lab: .*{message}"):
        wb.ui.quantization_lab(**arguments)
