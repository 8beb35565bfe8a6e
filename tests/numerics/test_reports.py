import io
import json
import re
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench import ops

X = np.array([-3, -1e-3, 0, 0.7, 2, np.inf, np.nan], np.float16)
MARKUP = "<b>$x$</b>\nimport os"
TAG = "<b>$x^$</b>"


def marked_up(fn):
    fn.__name__ = MARKUP
    return fn


def fails(x):
    raise ValueError(MARKUP)


RESULTS = {
    "audit": lambda: wb.audit(marked_up(lambda x: np.log(1 + np.exp(x))), "softplus"),
    "exact audit": lambda: wb.audit(ops.relu, "relu", inputs=[0.0]),
    "float64 audit": lambda: wb.audit(np.abs, "relu", "float64", inputs=[-1e308, 1e-320, 3]),
    "failed audit": lambda: wb.audit(fails, "relu"),
    "comparison": lambda: wb.compare(X, X[::-1]),
    "equal comparison": lambda: wb.compare([0], [0]),
    "empty comparison": lambda: wb.compare([], []),
    "several outputs": lambda: wb.compare({TAG: X, int: [X]}, {TAG: -X, int: [-X]}),
    "no outputs": lambda: wb.compare({"a": {}, "b": None}, {"a": {}, "b": None}),
    "rounding": lambda: wb.diagnose(marked_up(lambda x: x * x + x), X, X * X + X),
    "bug": lambda: wb.diagnose("tanh", X, X),
    "scalar bug": lambda: wb.diagnose("sum", X[:3], X[0]),
    "tolerance": lambda: wb.tolerance(marked_up(lambda x: ops.gelu(x) + x), X),
    "sweep": lambda: wb.sweep(marked_up(lambda x: ops.relu(x)), "float16"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", RESULTS)
def test_every_result_prints_serialises_and_plots(name):
    result = RESULTS[name]()
    assert repr(result) == str(result) == str(RESULTS[name]())
    assert "import os" not in str(result)
    assert "<b>$" not in result._repr_html_()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    picture = io.BytesIO()
    result.plot().savefig(picture, format="png")
    assert picture.getvalue().startswith(b"\x89PNG")


def test_a_report_is_true_only_when_its_news_is_good():
    x = np.linspace(1, 2, 64, dtype=np.float16)
    sound, bug = wb.diagnose("relu", [x], x), wb.diagnose("relu", [x], 2 * x)
    assert list(map(bool, [sound, bug, bug.actual, bug.expected])) == [True, False, False, True]
    assert wb.sweep("celu", "float16", [1e-3], [1e-5])
    mixed = wb.sweep("celu", "float16", [0, 1e-3], [1e-5])
    assert list(map(bool, [mixed, *mixed.rows])) == [False, False, True]
    assert wb.audit(ops.relu, "relu", inputs=x)
    assert not wb.audit(np.negative, "relu", inputs=x)
    assert wb.tolerance("celu", x)
    assert not wb.tolerance(lambda a: a * 60_000 / 60_000, x, rounding="operator")  # it overflows


def test_the_heat_map_draws_the_frontier_between_the_right_cells():
    result = wb.sweep("celu", "float16", [1e-5, 1e-3], [0, 1e-2])
    assert [cell.ok for cell in result.rows] == [False, True, True, True]
    edges = [line.get_xydata().tolist() for line in result.plot().axes[0].lines]
    assert edges == [[[-0.5, 0.5], [0.5, 0.5]], [[0.5, -0.5], [0.5, 0.5]]]


def test_the_examples_in_the_manual_run():
    page = (Path(__file__).parents[2] / "docs" / "numerics.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    for example in examples:
        if "distributed" not in example:  # tests/peers runs a cluster
            exec(example, names)
    assert names["why"].verdict == "rounding"
    assert names["table"].operators == ["celu", "gelu"]
