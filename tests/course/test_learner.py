"""`course.progress()`."""

import json

import pytest

from tests.course.handins import check, code, shown, write
from tests.course.lessons import ROOT, TASKS
from tests.ui.test_legibility import faults
from workbench import course
from workbench.course import checking, learner


@pytest.fixture(autouse=True)
def fresh_kernel(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checking, "EXERCISES", dict(checking.EXERCISES))
    monkeypatch.setattr(learner, "_in_this_kernel", {})


def standing():
    return {n: m for each in course.progress().lessons.values() for n, m in each.items()}


def verdict(status, **more):
    return checking.Verdict("any", status, "Some words. " * 20, **more)


def test_the_course_as_it_comes_is_untried():
    progress = course.progress(ROOT / "notebooks")
    assert (progress.right, progress.total) == (0, len(TASKS))
    assert {m for each in progress.lessons.values() for m in each.values()} == {"not tried"}
    assert faults(progress.plot()) == []


def test_saved_verdicts_are_paired_with_their_exercises(tmp_path):
    printed = {"output_type": "stream", "text": f"{verdict('wrong')}\n{verdict('right')}\n"}
    write(
        tmp_path / "renamed.IPYNB",
        code(check("blend", "f"), shown(verdict("right"))),
        code(check("decode", "f"), shown(verdict("wrong"), "display_data")),
        code(f"print({check('share', 'f')})\nprint({check('isru', 'f')})", printed),
        code(f"{check('isclose', 'f')}\n{check('impostor', 'f')}", shown(verdict("right"))),
        code(check("spacing", "f"), {"output_type": "error", "ename": "NameError"}),
        code(check("variance", "f"), shown(verdict("right", _replaces=True))),
        code(check("mine", "f"), shown(verdict("blank"))),
        encoding="utf-8-sig",
    )
    write(tmp_path / "spare.ipynb", code(check("blend", "f"), shown(verdict("blank"))))
    expected = {
        "blend": "right",
        "decode": "wrong",
        "share": "wrong",
        "isru": "right",
        "isclose": "not run",
        "impostor": "right",
        "spacing": "error",
        "variance": "missing",
        "variance (own)": "right",
        "mine": "not tried",
    }
    assert expected.items() <= standing().items()
    assert f"You have 4 of {len(TASKS) + 2} exercises right." in str(course.progress())


def test_this_kernels_latest_verdict_replaces_the_saved_one(tmp_path):
    write(tmp_path / "a.ipynb", code(check("decode", "f"), shown(verdict("right"))))
    course.check("decode", lambda bits: 0.0)
    assert standing()["decode"] == "wrong"


def test_ones_own_exercise_shows_and_its_name_stays_text(tmp_path):
    name = "<b>$x^$</b>"
    course.exercise(name, hint="")(lambda answer: "Fine.")
    course.check(name, 1)
    (tmp_path / "<i>.ipynb").write_text("{")
    progress = course.progress()
    assert json.loads(json.dumps(progress.to_dict()))["lessons"]["own"] == {name: "right"}
    assert "✓ &lt;b&gt;$x^$" in progress._repr_html_()
    assert "&lt;i&gt;.ipynb could not be read" in progress._repr_html_()
    assert progress.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_misspelt_name_is_not_one_more_exercise(tmp_path):
    with pytest.raises(ValueError, match="no exercise") as raised:
        course.check("blnd", 1)
    error = {"output_type": "error", "ename": "ValueError", "evalue": str(raised.value)}
    write(tmp_path / "a.ipynb", code(check("blnd", "f"), error))
    assert course.progress().total == len(TASKS)


def test_a_folder_that_is_not_there_is_refused():
    with pytest.raises(NotADirectoryError, match="'absent' is not a folder"):
        course.progress("absent")
