"""The codes, scales and figures of `wb.quantize`. Its values are tested with `fake_quantize`."""

import json

import gfloat
import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.catalog.test_fake_quantize import MX, samples
from tests.ui.test_legibility import faults

X = np.random.default_rng(0).standard_t(4, (300, 256)).astype(np.float32)  # more than one chunk


@pytest.mark.parametrize("name", MX)
def test_mx_codes_and_scales_are_those_of_gfloat(name):
    x = samples((30, 32), powers=(-140, 125))
    result = wb.quantize(x, name)
    ours = np.concatenate([result.scales.view(np.uint8), result.codes], axis=1)
    for row, codes in zip(x.astype(float), ours, strict=True):
        scale = gfloat.compute_scale_amax(MX[name].etype.emax, row)
        assert codes.tolist() == list(gfloat.encode_block(MX[name], scale, row / scale))


def test_a_kernel_can_use_packed_nvfp4():
    result = wb.quantize(X, "nvfp4", packed=True)
    assert (result.codes.shape, result.scales.dtype) == ((300, 128), ml_dtypes.float8_e4m3fn)
    table = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
    elements = table[np.stack([result.codes & 15, result.codes >> 4], -1)].reshape(300, 16, 16)
    factors = result.scales.astype(np.float32) * np.float32(result.tensor_scale)
    assert np.array_equal((elements * factors[..., None]).reshape(X.shape), result.dequantize())
    assert result.tensor_scale == np.abs(X).max() / np.float32(448 * 6)
    assert result.bits_per_value == 4.5 + 32 / X.size


def test_integers_and_their_packing():
    x = np.float32([[7, -7, 1.4], [-0.5, 2, 14]])
    result = wb.quantize(x, "int4")
    assert (result.codes.dtype, result.scales.tolist()) == (np.int8, [[1], [2]])
    assert result.codes.tolist() == [[7, -7, 1], [0, 1, 7]]
    assert wb.quantize(x, "int4", packed=True).codes.tolist() == [[0x97, 0x01], [0x10, 0x07]]
    assert wb.quantize(x.T, "int4", 0, packed=True).codes.T.tolist() == [[0x97, 0x01], [0x10, 0x07]]
    assert wb.quantize(X, "mxfp6_e2m3", packed=True).codes.shape == (300, 192)
    assert wb.quantize(X, "float8_e4m3", block=(128, 128)).scales.shape == (3, 2)


def test_a_block_that_is_longer_than_a_chunk():
    x = X.copy()
    x[-1, -1] = 254
    result = wb.quantize(x, "int8", axis=None)
    assert result.scales.tolist() == [[2]]
    assert np.array_equal(result.codes, np.rint(x / 2))


def test_the_figures():
    result = wb.quantize(X, "mxfp4")
    x, y = X.astype(float), result.dequantize().astype(float)
    assert result.snr_db == pytest.approx(10 * np.log10((x**2).sum() / ((x - y) ** 2).sum()))
    assert result.flushed == np.mean(y == 0)
    assert result.clipped == np.mean(np.abs(x) > 6 * result.scales.astype(float).repeat(32, 1)) > 0
    assert wb.quantize(X, "mxfp4", scale_rounding="rceil").clipped == 0
    assert wb.quantize(X, "int8", block=8).clipped == 0
    assert wb.quantize([0, 0, 6, 0.1], "mxfp4").flushed == 0.25
    for text in (str(result), result._repr_html_()):
        assert f"{result.snr_db:.1f} dB" in text
    assert json.loads(json.dumps(result.to_dict()))["block"] == [1, 32]


def test_blocks_of_nan_or_zeros():
    x = np.concatenate([X[:2, :32], np.zeros((1, 32), np.float32)])
    x[0, 3] = np.inf
    result = wb.quantize(x, "mxfp4")
    assert result.scales.view(np.uint8)[[0, 2], 0].tolist() == [255, 0]
    assert (result.nan_blocks, result.snr_db) == (1, wb.quantize(x[1], "mxfp4").snr_db)
    assert "NaN blocks" in str(result)
    assert "no signal" in str(wb.quantize(x[2], "int8"))
    assert "every value is exact" in str(wb.quantize([1, 2], "mxfp4"))
    json.dumps(wb.quantize(x, "nvfp4").to_dict(), allow_nan=False)


def test_the_plot_shows_the_sizes_over_the_grid():
    x = np.float32([0, 0.2, -3.02, 3.02, 7.01])
    [axes] = wb.quantize(x, "mxfp4").plot().axes
    [sizes] = [each for each in axes.patches if each.get_gid() == "sizes"]
    counts, edges, _ = sizes.get_data()
    assert np.allclose(edges[:-1].repeat(counts), np.abs(x[1:]), atol=0.051)
    [grid] = axes.collections
    assert [line[0, 0] for line in grid.get_segments()] == [0, 0.5, 1, 1.5, 2, 3, 4, 6]


@pytest.mark.parametrize(("x", "name"), [(X, "mxfp8_e5m2"), (X[:0], "int8")], ids=["wide", "empty"])
def test_the_plot_can_be_read(x, name):
    assert faults(wb.quantize(x, name).plot()) == []
