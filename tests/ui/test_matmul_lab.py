"""The model is held to the loads of a real tiled loop. Fixed rates stand in for measured ones."""

import itertools
from collections import Counter

import numpy as np
import pytest

import workbench as wb
from tests.ui.plotted import caption, choose, line, options, table, text, type_in
from tests.ui.test_legibility import faults
from workbench.ui.labs.matmul import machines
from workbench.ui.labs.matmul.traffic import Product, Tiling
from workbench.ui.labs.roofline.speeds import Roof

pytestmark = pytest.mark.usefixtures("no_pixels")
measure_cpu = machines.measure_cpu
ROOF = Roof(1e10, {"float32": 8e10, "float64": 4e10})


@pytest.fixture(autouse=True)
def fixed_rates(monkeypatch):
    monkeypatch.setattr(machines, "measure_cpu", lambda: ROOF)
    monkeypatch.setattr(machines, "best_time", lambda run: (run(), 1e-3)[1])


def run_tiled(m, k, n, tile, dtype=np.float32):
    """Multiply by tiles. Gives the elements moved, and the most bytes held at once."""
    a, b = (np.random.RandomState(0).randint(-3, 4, s).astype(dtype) for s in [(m, k), (k, n)])
    c, moved, held = np.empty((m, n), dtype), Counter(), 0
    for i, j in itertools.product(range(0, m, tile), range(0, n, tile)):
        here = c[i : i + tile, j : j + tile]
        sums = np.zeros(here.shape, np.promote_types(dtype, np.float32))
        for p in range(0, k, tile):
            left, right = a[i : i + tile, p : p + tile], b[p : p + tile, j : j + tile]
            sums += left @ right
            moved.update(a=left.size, b=right.size)
            held = max(held, sums.nbytes + left.nbytes + right.nbytes)
        here[:] = sums
        moved.update(c=sums.size)
    assert np.array_equal(c, a @ b)
    return moved, held


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(8, 8, 8), (7, 5, 10), (1, 9, 13), (11, 1, 1)])
def test_the_model_counts_what_a_tiled_loop_moves_and_holds(shape, dtype):
    for tile in (1, 2, 3, 4, 9, 16):
        model = Tiling(Product(*shape, np.dtype(dtype)), tile)
        assert (model.elements, model.room) == run_tiled(*shape, tile, dtype)


def test_what_is_plotted_is_what_a_tiled_loop_moves():
    m, k, n = 14, 15, 27
    lab = wb.ui.matmul_lab(shape=(m, k, n), tile=5)
    choose(lab, fast_memory=2048)
    _, traffic, reuse, roofline = lab.figure.axes
    drawn = []
    for gid in ("fits in fast memory", "too large", "chosen tile"):
        for tile, excess, x, y in zip(*line(traffic, gid), *line(roofline, gid), strict=True):
            moved, held = run_tiled(m, k, n, int(tile))
            assert excess == pytest.approx(moved.total() / (m * k + k * n + m * n))
            assert x == pytest.approx(2 * m * k * n / (4 * moved.total()))
            assert y == pytest.approx(min(10 * x, 80))
            assert (held > 2048) == (gid == "too large")
            drawn.append(tile)
    assert drawn == [*options(lab, "tile"), 5]
    for name in "ab":
        tiles, uses = line(reuse, name)
        assert list(uses) == [m * k * n / run_tiled(m, k, n, int(tile))[0][name] for tile in tiles]
    assert table(lab)["a"] == ["14 × 15", "6", "5.04 kB", "4.5"]
    assert table(lab)["b"] == ["15 × 27", "3", "4.86 kB", "4.667"]


def test_the_sketch_lines_a_tile_up_with_its_rows_and_columns():
    lab = wb.ui.matmul_lab(shape=(40, 30, 100), tile=10)
    parts = {each.get_gid(): each for each in lab.figure.axes[0].collections}
    (a, b, c), (rows, columns, tile) = (
        [path.get_extents() for path in parts[gid].get_paths()] for gid in ("whole", "used")
    )
    unit = c.width / 100
    assert [a.height, a.width, b.height] == pytest.approx(unit * np.array([40, 30, 30]))
    assert [tile.width, tile.height] == pytest.approx([10 * unit] * 2)
    assert [*rows.intervaly, *rows.intervalx] == [*tile.intervaly, *a.intervalx]
    assert [*columns.intervalx, *columns.intervaly] == [*tile.intervalx, *b.intervaly]
    assert len(parts["cuts"].get_segments()) == 3 + 9


def test_it_says_what_limits_the_product():
    lab = wb.ui.matmul_lab(shape=(1024, 1024, 1024), tile=16)
    assert "memory-bound, and" in text(lab)
    assert "no less than 54.1 ms" in text(lab)  # (2 · 64 + 1) · 4 MiB at 10 GB/s
    type_in(lab, "tile", "148")
    assert "compute-bound, and the roof allows it no less than 26.8 ms" in text(lab)
    assert "so it does not fit" in text(lab)
    choose(lab, m=1)
    assert "memory-bound, as it is with any tile" in text(lab)
    assert "so it fits" in text(lab)


@pytest.mark.parametrize(
    ("machine", "source", "bandwidth", "peaks"),
    [
        ("this CPU", "measured", 10, [80, 80, 80, 40]),
        ("H100", "published", 3350, [67e3, 67e3, 67e3, 34e3]),
        ("H100 tensor cores", "published", 3350, [989e3, 989e3, 495e3, 67e3]),
    ],
)
def test_each_roof_says_where_it_comes_from(machine, source, bandwidth, peaks):
    lab = wb.ui.matmul_lab(machine=machine)
    for dtype, peak in zip(["float16", "bfloat16", "float32", "float64"], peaks, strict=True):
        choose(lab, dtype=dtype)
        x, y = line(lab.figure.axes[3], "roof")
        assert list(y) == pytest.approx([x[0] * bandwidth, x[1] * bandwidth, peak])
        assert y[1] == y[2]
    assert source in lab.figure.axes[3].get_title("left")
    assert (
        ("no GPU is used" in text(lab))
        == lab.controls["measure"].disabled
        == (source != "measured")
    )
    assert "The traffic is a model" in text(lab)


def test_the_cpus_peak_is_the_best_rate_seen(monkeypatch):
    monkeypatch.setattr(machines, "measure_roof", lambda *_: ROOF)
    monkeypatch.setattr(machines, "time_matmul", lambda product, _: product.operations / 5e10)
    assert measure_cpu() == Roof(1e10, {"float32": 8e10, "float64": 5e10})


def test_a_measured_time_belongs_to_one_product_on_this_cpu():
    lab = wb.ui.matmul_lab(np.ones((20, 30), np.float32), np.ones((30, 50), np.float32))
    assert "took" not in text(lab)
    lab.controls["measure"].click()
    assert list(line(lab.figure.axes[3], "measured")[1]) == pytest.approx([0.06] * 2)
    assert "took 1 ms" in text(lab)
    assert faults(lab.figure) == []
    choose(lab, machine="H100")
    assert "took" not in text(lab)

    lab = wb.ui.matmul_lab(shape=(20, 30, 50))
    lab.controls["measure"].click()
    assert "took" in text(lab)
    choose(lab, m=21)
    assert "took" not in text(lab)


@pytest.mark.parametrize("shape", [(4096, 4097, 4096), (1 << 20, 1, 1 << 10)])
def test_a_huge_product_is_modelled_but_not_run(shape):
    lab = wb.ui.matmul_lab(shape=shape)
    lab.controls["measure"].click()
    assert (lab.error, "too large to time" in text(lab)) == ("", True)


@pytest.mark.parametrize(
    ("a", "b", "product"),
    [
        ((7, 5), (5, 3), (7, 5, 3, 1)),
        ((5,), (5, 3), (1, 5, 3, 1)),
        ((7, 5), (5,), (7, 5, 1, 1)),
        ((2, 4, 7, 5), (5, 3), (56, 5, 3, 1)),
        ((2, 1, 7, 5), (4, 5, 3), (7, 5, 3, 8)),
        ((1 << 21, 1 << 15), (1 << 15, 3), (1 << 21, 1 << 15, 3, 1)),
    ],
)
def test_own_arrays_give_their_shapes_and_dtype(a, b, product):
    lab = wb.ui.matmul_lab(*(np.broadcast_to(np.float16("nan"), x) for x in (a, b)), tile=2)
    m, k, n, batch = product
    assert lab.tiling.product == Product(m, k, n, wb.float16, batch)
    assert lab.tiling.elements["b"] == batch * k * n * len(range(0, m, 2))
    assert {"m", "k", "n", "dtype"}.isdisjoint(lab.controls)


def test_tensors_are_taken():
    x = wb.Tensor(np.ones((3, 3)), wb.bfloat16)
    assert "3 × 3, in bfloat16" in caption(wb.ui.matmul_lab(x, x).figure)


X = np.ones((3, 4), np.float32)


@pytest.mark.parametrize(
    ("args", "keywords", "error", "words"),
    [
        ([X], {}, TypeError, "give both a and b"),
        ([X, X], {}, ValueError, r"shapes \(3, 4\) and \(3, 4\) cannot be multiplied"),
        ([X[0, 0], X], {}, ValueError, "cannot be multiplied"),
        ([np.ones((2, 3, 3)), np.ones((4, 3, 3))], {}, ValueError, "do not broadcast"),
        ([X[:0], X.T], {}, ValueError, "nothing to multiply"),
        ([X, X.T.astype(float)], {}, TypeError, "a is float32 and b is float64"),
        ([[1, 2], [3, 4]], {}, TypeError, "one of float16"),
        (["text", X], {}, TypeError, "a must be an array"),
        ([X, X.T], {"dtype": "float16"}, TypeError, "a dtype already"),
        ([], {"shape": (4, 4)}, TypeError, "three sizes"),
        ([], {"shape": (4, 0, 4)}, ValueError, "k must be from 1"),
        ([], {"tile": 2.5}, TypeError, "tile must be an int"),
        ([], {"dtype": "int8"}, ValueError, "dtype must be one of"),
        ([], {"machine": "TPU"}, ValueError, "machine must be one of 'this CPU'"),
    ],
)
def test_bad_arguments_are_named(args, keywords, error, words):
    with pytest.raises(error, match=f"matmul_lab: .*{words}"):
        wb.ui.matmul_lab(*args, **keywords)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"shape": (1, 1, 1), "tile": 4096, "dtype": "float64"},
        {"shape": (1 << 20,) * 3, "tile": 1, "dtype": "bfloat16", "machine": "H100 tensor cores"},
        {"shape": (1, 7, 50257), "machine": "H100"},
    ],
)
@pytest.mark.slow
def test_every_text_can_be_read_and_every_dot_is_in_view(keywords):
    figure = wb.ui.matmul_lab(**keywords).figure
    assert faults(figure) == []
    for axes in figure.axes:
        points = [point for each in axes.lines for point in each.get_xydata()]
        assert all(axes.viewLim.contains(*point) for point in points)
