"""Lesson 16's planted bugs are what its checkers say, and running pytest leaves no trace."""

import re
import sys
from types import ModuleType

import numpy as np
import pytest
from scipy.special import softmax

from tests.course.lessons import TASKS, cells
from workbench import course
from workbench.course.exercises.testing import PLANTED
from workbench.course.pytest_files import run_tests

LESSON = TASKS["name-the-bugs"].path


@pytest.fixture(scope="module")
def lesson():
    namespace = {}
    for cell in cells(LESSON):
        if re.search(r"^(import|suspects =)", cell["source"], re.MULTILINE):
            with np.errstate():  # the lesson turns NumPy's warnings off
                exec(cell["source"], namespace)
    return namespace


def bugs_of(kernel):
    """Each has a probe of its own, which uses neither the search nor `diagnose`."""
    q, k, v = np.random.RandomState(0).standard_normal((3, 40, 32)).astype(np.float32)

    def exact(q, k, v, scale=32**-0.5, ahead=0):
        scores = q.astype(float) @ k.T * scale
        return softmax(np.where(np.tri(40, k=ahead), scores, -np.inf), axis=1) @ v

    halves = [x.astype(np.float16) for x in (q, k, v)]
    lean = np.abs(kernel(*halves)) < np.abs(kernel(*(x.astype(np.float32) for x in halves)))
    with np.errstate(all="ignore"):
        found = {
            "mask off by one": np.allclose(kernel(q, k, v), exact(q, k, v, ahead=1), atol=1e-5),
            "wrong scale": np.allclose(kernel(q, k, v), exact(q, k, v, scale=1 / 8), atol=1e-5),
            "no maximum": np.isnan(kernel(1000 * q, k, v)).any(),
            "truncating store": lean.mean() > 0.9,
        }
    is_right = np.allclose(kernel(q, k, v), exact(q, k, v), atol=1e-5)
    return [name for name in found if found[name]] or ["none"] * is_right


def test_each_suspect_has_the_bug_that_the_checker_expects(lesson):
    suspects = lesson["suspects"]
    expected = {letter: [name] for letter, (name, _) in PLANTED.items()}
    assert {letter: bugs_of(kernel) for letter, kernel in suspects.items()} == expected


def test_the_first_step_gives_no_bug_away_and_its_reproducer_still_fails(lesson):
    prose = "\n".join(cell["source"] for cell in cells(LESSON, "markdown"))
    [step] = re.findall(r"```python\n(wb.check_kernel.*?)```", prose, re.DOTALL)
    report = eval(step, lesson)
    assert report.failure
    for text in (str(report), report._repr_html_(), str(report.to_dict()), report.reproducer):
        assert not re.search(r"letter|toward_zero|0\.125 if|['\"][B-E]['\"]", text)
    assert "import workbench.course.planted" in report.reproducer  # and so not a pickle of it
    with pytest.raises(AssertionError):
        exec(report.reproducer, {"__name__": "__main__"})


def test_the_layer_norm_that_is_handed_out_does_not_pass():
    prose = "\n".join(cell["source"] for cell in cells(LESSON, "markdown"))
    [draft] = re.findall(r"```python\n(def layer_norm.*?)```", prose, re.DOTALL)
    assert TASKS["mend-layer-norm"].attempt(draft).status == "wrong"


def test_a_run_leaves_the_learners_own_kernels_and_prints_nothing(monkeypatch, capsys):
    own = ModuleType("kernels")
    monkeypatch.setitem(sys.modules, "kernels", own)
    text = "from kernels import f\ndef test_f():\n    print('noise')\n    assert f() == 1"
    runs = [run_tests(text, f=lambda value=value: value) for value in (1, 2, 1)]
    assert [(run.passed, bool(run.failure)) for run in runs] == [(1, False), (0, True), (1, False)]
    assert sys.modules["kernels"] is own
    assert capsys.readouterr() == ("", "")


def test_an_interrupt_is_no_verdict():
    with pytest.raises(KeyboardInterrupt):
        course.check("pytest-file", "def test_slow(): raise KeyboardInterrupt")
