"""Each exercise as its notebook holds it: the solution passes; the blank and mistakes do not."""

from importlib import resources

import pytest

from tests.course.answers import RIGHT, WRONG
from tests.course.lessons import TASKS
from workbench import course
from workbench.course.checking import EXERCISES

each_task = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


def test_notebooks_checkers_solutions_and_mistakes_name_the_same_exercises():
    files = (resources.files("workbench.course") / "solutions").iterdir()
    solutions = {file.name.removesuffix(".md") for file in files}
    assert set(TASKS) == set(EXERCISES) == solutions == set(RIGHT) == set(WRONG)


@each_task
def test_the_solution_passes(task):
    verdict = task.attempt(task.solution)
    assert verdict.ok, verdict


@each_task
def test_the_blank_does_not_pass(task):
    verdict = task.attempt(task.blank)
    assert not verdict
    assert verdict.status == "blank"


def each_of(answers):
    cases = [
        pytest.param(TASKS[name], case, id=f"{name}-{k}")
        for name, cases in answers.items()
        for k, case in enumerate(cases)
    ]
    return pytest.mark.parametrize(("task", "case"), cases)


@each_of(RIGHT)
def test_another_right_answer_passes(task, case):
    verdict = task.attempt(case)
    assert verdict.ok, verdict


@each_of(WRONG)
def test_a_mistake_is_named_and_gets_a_hint_that_fits(task, case):
    answer, message, hint = case
    verdict = task.attempt(answer)
    assert verdict.status == "wrong"
    assert message in verdict.message
    assert hint in verdict.hint
    assert len(verdict.message) < 500


@pytest.mark.parametrize("name", TASKS)
def test_nonsense_gets_a_verdict_and_no_exception(name):
    functions = [
        lambda *_, **__: None,
        lambda *_, **__: "text",
        lambda *_, **__: [1, [2]],
        lambda: 1,
    ]
    for answer in [None, "text", float("nan"), ("a", "b"), *functions]:
        verdict = course.check(name, answer)
        assert verdict.status == "wrong"
        assert "stopped at" not in verdict.message  # the checker itself did not trip


def test_the_strict_test_stops_the_impostor():
    code = f"{TASKS['impostor'].solution}\n{TASKS['strict-test'].solution}"
    assert TASKS["strict-test"].attempt(f"{code}\nassert not strict_test(impostor)")
