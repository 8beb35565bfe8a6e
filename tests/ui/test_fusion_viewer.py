import importlib.util
import itertools

import numpy as np
import pytest

import workbench as wb
from tests.ui.plotted import choose, options, text
from workbench import ops
from workbench.backends.cuda import driver
from workbench.ui.labs.fusion import widget

X = np.linspace(-3, 3, 1024).astype(np.float16)


def chain(x, y):
    return ops.softsign(x * y) + y


def nodes(axes):
    return {each.get_gid(): each for each in axes.texts if each.get_gid() not in (None, "title")}


def edges(axes):
    return {each.get_gid() for each in axes.patches if ">" in each.get_gid()}


def boxes(axes):
    """The nodes that are drawn inside each box."""
    frames = [each for each in axes.patches if ">" not in each.get_gid()]
    places = {name: node.get_position() for name, node in nodes(axes).items()}
    return {
        frame.get_gid(): [name for name, at in places.items() if frame.get_bbox().contains(*at)]
        for frame in frames
    }


def bars(lab, column):
    return [bar.get_width() for bar in lab.cost_picture.figure.axes[column].patches]


@pytest.mark.usefixtures("no_pixels")
@pytest.mark.slow
class TestViewer:
    def test_kernels_are_boxed_before_and_after(self):
        before, after = wb.ui.fusion_viewer(wb.jit(chain), X, X[::-1].copy()).figure.axes
        separate = {"kernel 0: 6 KiB": ["v0"], "kernel 1: 4 KiB": ["v1"], "kernel 2: 6 KiB": ["v2"]}
        assert boxes(before) == separate
        assert boxes(after) == {"kernel 0: 6 KiB": ["v0", "v1", "v2"]}
        assert edges(before) == edges(after) == {"x0>v0", "x1>v0", "v0>v1", "v1>v2", "x1>v2"}
        assert nodes(after)["v1"].get_text() == "v1 = softsign(v0)"

    def test_expand_shows_where_each_habit_rounds(self):
        lab = wb.ui.fusion_viewer(chain, X, X)
        casts = {}
        for rounding in options(lab, "rounding"):
            choose(lab, **{"pass": "expand", "rounding": rounding})
            assert list(boxes(lab.figure.axes[1])) == ["v0: mul", "v1: softsign", "v2: add"]
            casts[rounding] = sum(
                "cast" in x.get_text() for x in nodes(lab.figure.axes[1]).values()
            )
        assert casts["kernel"] == casts["operator"] < casts["primitive"]

    def test_the_errors_of_each_habit_match_numpy(self):
        y = X[::-1].copy()
        lab = wb.ui.fusion_viewer(chain, X, y)

        def softsign(v):
            return v / (1 + abs(v))

        def in_dtype(dtype):
            return softsign(X.astype(dtype) * y.astype(dtype)) + y.astype(dtype)

        by_operator = softsign((X * y).astype("f4")).astype("f2") + y
        by_kernel, by_primitive, exact = in_dtype("f4").astype("f2"), in_dtype("f2"), in_dtype("f8")
        results = [by_operator, by_operator, by_primitive, by_operator, by_kernel, by_primitive]
        ulp = 2.0 ** (np.maximum(np.floor(np.log2(abs(exact))), -14) - 10)
        errors = [abs(each - exact) / ulp for each in results]
        assert bars(lab, 0) == [16] * 3 + [6] * 3
        assert bars(lab, 1) == [cost.seconds * 1e3 for cost in lab.costs]
        assert bars(lab, 2) == pytest.approx([each.mean() for each in errors])
        assert bars(lab, 3) == pytest.approx([each.max() for each in errors])

    def test_every_example_dtype_and_size(self, monkeypatch):
        # Times and errors are tested above; on millions of elements they would take long.
        monkeypatch.setattr("workbench.ui.labs.fusion.costs.best_time", lambda run: 1.0)
        monkeypatch.setattr("workbench.ui.labs.fusion.costs._errors", lambda *results: (1.0, 1.0))
        lab = wb.ui.fusion_viewer()
        for size in reversed(options(lab, "size")):
            choose(lab, size=size)
            assert [cost.bytes_moved for cost in lab.costs] == [26 * size] * 3 + [6 * size] * 3
        for dtype in reversed(options(lab, "dtype")):
            choose(lab, dtype=dtype)
            assert lab.costs[-1].bytes_moved == 3 * 4096 * getattr(wb, dtype).itemsize
            assert dtype in nodes(lab.figure.axes[0])["x0"].get_text()
        for example in options(lab, "example"):
            choose(lab, example=example)
            before, after = map(boxes, lab.figure.axes)
            assert len(before) > len(after) == 1
            assert sorted(itertools.chain(*before.values())) == sorted(*after.values())
            assert bars(lab, 0)[0] > bars(lab, 0)[3]

    def test_each_kind_of_code_for_each_kernel(self):
        def two_kernels(x):
            return ops.relu(x) + ops.sum(ops.exp(x), 0, True)

        x = X.reshape(32, 32)
        lab = wb.ui.fusion_viewer(two_kernels, x)
        assert "def " not in text(lab)
        for kind, target in [("CPU source", "CPU"), ("CUDA source", "GPU")]:
            with wb.settings(device_target=target):
                kernels = wb.explain(wb.jit(two_kernels), x).kernels
            assert len(options(lab, "kernel")) == len(kernels) > 1
            for k, kernel in enumerate(kernels):
                choose(lab, code=kind, kernel=k)
                assert kernel.source in text(lab)
        choose(lab, code="CPU assembly")
        assert "\tret" in text(lab)
        choose(lab, code="PTX")
        has_compiler = importlib.util.find_spec("numba_cuda")
        assert (".visible .entry" if has_compiler else "needs numba-cuda") in text(lab)

    @pytest.mark.parametrize("kind", [RuntimeError, ImportError])
    def test_a_missing_cuda_compiler_costs_only_the_ptx(self, monkeypatch, kind):
        message = 'CUDA needs numba-cuda. Run\n  pip install "<it>[cuda]"\nand restart the kernel.'

        def missing(source):
            raise kind(message)

        monkeypatch.setattr(driver, "ptx", missing)
        widget._listing.cache_clear()
        lab = wb.ui.fusion_viewer(chain, X, X)
        choose(lab, code="PTX")
        assert message in text(lab)

    def test_several_results_and_a_truth_value(self):
        lab = wb.ui.fusion_viewer(lambda x: (x > 0, x * x), X)
        assert 0.4 < lab.costs[0].worst_error <= 0.5


@pytest.mark.slow
def test_an_explanation_plots_its_three_stages_with_no_overlaps():
    explanation = wb.explain(wb.jit(lambda x, y: ops.celu(chain(x, y)).reshape(4, -1) * 2), X, -X)
    figure = explanation.plot()
    figure.canvas.draw()
    listings = [explanation.graph, explanation.expanded, explanation.graph]
    for axes, listing in zip(figure.axes, listings, strict=True):
        names = {node.name for node in listing.nodes}
        assert nodes(axes).keys() == names
        wanted = {f"{x}>{node.name}" for node in listing.nodes for x in node.inputs if x in names}
        assert edges(axes) == wanted
        frames = [node.get_bbox_patch().get_window_extent() for node in nodes(axes).values()]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(frames, 2))
        assert all(axes.bbox.contains(*corner) for frame in frames for corner in frame.corners())


def test_a_long_graph_is_cut_short_and_says_so():
    def long_chain(x):
        for _ in range(100):
            x = -x
        return x

    axes = wb.explain(long_chain, X).plot().axes[0]
    assert len(nodes(axes)) == 48
    assert axes.texts[-1].get_text() == "… and 53 more nodes"


def test_an_empty_graph_can_be_drawn():
    assert wb.explain(lambda x: x, X).plot()._repr_png_().startswith(b"\x89PNG")


def test_bad_arguments():
    with pytest.raises(TypeError, match="fn must be a function"):
        wb.ui.fusion_viewer(X)
    with pytest.raises(TypeError, match="no fn"):
        wb.ui.fusion_viewer(None, X)
    with pytest.raises(TypeError, match="workbench's ops"):
        wb.ui.fusion_viewer(lambda x: 3, X)


@pytest.mark.slow
def test_products_attention_and_moves_can_be_viewed():
    def block(x, weight):
        q, k = wb.ops.split(wb.ops.relu(wb.ops.dense(x, weight)), 4, -1)
        return wb.ops.concat([wb.ops.scaled_dot_product_attention(q, k, k), x[[2, 0]][:, :4]])

    lab = wb.ui.fusion_viewer(block, *np.random.default_rng(0).random((2, 8, 8), np.float32))
    assert lab.error == ""
    assert lab.costs[3].bytes_moved < lab.costs[0].bytes_moved
    assert max(cost.worst_error for cost in lab.costs) < 8
