"""Each exercise as its notebook holds it: the solution passes; the blank and mistakes do not."""

from importlib import resources

import pytest

from tests.course.lessons import TASKS
from tests.course.wrong_answers import WRONG_ANSWERS
from workbench import course
from workbench.course.checking import EXERCISES

each_task = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


def test_notebooks_checkers_solutions_and_mistakes_name_the_same_exercises():
    files = (resources.files("workbench.course") / "solutions").iterdir()
    solutions = {file.name.removesuffix(".md") for file in files}
    assert set(TASKS) == set(EXERCISES) == solutions == set(WRONG_ANSWERS)


@each_task
def test_the_solution_passes(task):
    verdict = task.attempt(task.solution)
    assert verdict.ok, verdict


@each_task
def test_the_blank_does_not_pass(task):
    verdict = task.attempt(task.blank)
    assert not verdict
    assert verdict.status == "blank"


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        pytest.param(name, *case, id=f"{name}-{k}")
        for name, cases in WRONG_ANSWERS.items()
        for k, case in enumerate(cases)
    ],
)
def test_a_mistake_is_named(name, code, words):
    task = TASKS[name]
    if isinstance(code, tuple):
        assert code[0] in task.solution
        code = task.solution.replace(*code)
    verdict = task.attempt(code)
    assert verdict.status == "wrong"
    assert verdict.hint
    assert words in f"{verdict.message} {verdict.hint}"


@pytest.mark.parametrize("name", TASKS)
def test_nonsense_gets_a_verdict_and_no_exception(name):
    functions = [
        lambda *_, **__: None,
        lambda *_, **__: "text",
        lambda *_, **__: [1, [2]],
        lambda: 1,
    ]
    for answer in [None, "text", float("nan"), ("a", "b"), *functions]:
        assert course.check(name, answer).status == "wrong"


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("log-sigmoid", "def log_sigmoid(x): return -np.logaddexp(np.zeros_like(x), -x)"),
        ("tanh-slope", "def tanh_slope(x): return (1 / np.cosh(x)) ** 2"),
        ("first-one", "first_one = 512"),
        ("strict-test", 'def strict_test(kernel): return wb.audit(kernel, "celu")'),
        (
            "strict-test",
            "def strict_test(kernel):\n"
            "    for x in (wb.formats.float16.values(), np.float16([1, 2, 3])):\n"
            "        wb.assert_close(kernel(x), wb.exact(ops.celu, x), 4.9e-4, 3e-8)\n"
            "    return True",
        ),
        ("defend-a-tolerance", "tolerance = 0.004, 1e-6"),
        (
            "defend-a-tolerance",
            "a, b = np.random.RandomState(0).standard_normal((2, 4096)).astype(wb.bfloat16)\n"
            "advice = wb.tolerance(lambda a, b: ops.silu(a) * b, a, b)\n"
            "tolerance = advice.rtol, advice.atol",
        ),
        (
            "elu-without-expm1",
            "def elu(x):\n"
            "    series = np.zeros_like(x)\n"
            "    for k in range(14, 0, -1):\n"
            "        series = (series + 1) * x / k\n"
            "    return np.where(x > 0, x, np.where(x > -0.5, series, np.exp(x) - 1))",
        ),
        (
            "one-kernel",
            "def limit(x):\n    top = ops.amax(abs(x))\n    return ops.where(top > 1, x / top, x)",
        ),
        (
            "grid-stride",
            "@simulator.jit\n"
            "def leaky_relu_kernel(x, out):\n"
            "    for i in range(cuda.grid(1), len(out), cuda.gridsize(1)):\n"
            "        out[i] = max(x[i], 0.2 * x[i])",
        ),
    ],
)
def test_another_right_answer_passes(name, code):
    verdict = TASKS[name].attempt(code)
    assert verdict.ok, verdict


def test_the_strict_test_stops_the_impostor():
    code = f"{TASKS['impostor'].solution}\n{TASKS['strict-test'].solution}"
    assert TASKS["strict-test"].attempt(f"{code}\nassert not strict_test(impostor)")
