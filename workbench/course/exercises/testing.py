"""Lesson 16: test a kernel."""

import contextlib
import textwrap
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, shown
from workbench.course.pytest_files import Failure, run_tests
from workbench.course.shortcuts import forbid
from workbench.ir.dtypes import Array

# What ../planted.py plants in each kernel, and where to look for it.
PLANTED = {
    "A": ("mask off by one", "Two tokens are too few to tell. Give wb.diagnose 64 of them."),
    "B": ("none", "Does the search find a failure? To differ from the reference is not a bug."),
    "C": ("truncating store", "It passes in float32. Give wb.diagnose a large case in 16 bits."),
    "D": ("wrong scale", "Try one size of d at a time, and read the clues where it fails."),
    "E": ("no maximum", "Read `failure.passes`: with which values does it fail, and how?"),
}
_NAMES = sorted({"16-bit accumulator", "dropped tail", *(name for name, _ in PLANTED.values())})


@exercise("name-the-bugs", hint='Write a dict, as in {"A": "dropped tail", "B": ...}.')
def name_the_bugs(answer: Any) -> str:
    if not isinstance(answer, dict) or set(answer) != set(PLANTED):
        keys = ", ".join(PLANTED)
        raise Mistake(f"The answer should be a dict with the keys {keys}, not {shown(answer)}.")
    if all(name is ... for name in answer.values()):
        raise NotImplementedError
    for letter, name in answer.items():
        if not isinstance(name, str) or name not in _NAMES:
            choices = f"The names are {', '.join(map(repr, _NAMES))}."
            raise Mistake(
                f"For {letter} you give {shown(name)}, which is not in the list.", choices
            )
    for letter, (name, hint) in PLANTED.items():
        if answer[letter] != name:
            raise Mistake(f"The bug in kernel {letter} is not {answer[letter]!r}.", hint)
    return "You have named four bugs, and cleared the sound kernel."


def _layer_norm(x: wb.Tensor) -> wb.Tensor:
    return ops.layer_norm(x, x.shape[1:])


_PLAIN = {"dtypes": "float32", "layouts": "contiguous"}
# Each search adds one difficulty, and has the hint for it.
_SEARCHES: list[tuple[dict[str, Any], str]] = [
    (_PLAIN | {"values": "normal"}, "Compare with the formula: where is epsilon, and what is n?"),
    (_PLAIN | {"values": "tiny"}, "Small values show epsilon. It is 1e-5, and under the root."),
    (_PLAIN | {"values": "shifted"}, "The variance cancels. Subtract the mean before you square."),
    (
        {"dtypes": ["float16", "bfloat16"], "values": ["normal", "large"]},
        "Widen to float32 first, and round only the result.",
    ),
]
_CONDUCT = {
    "writes to its input": "np.asarray makes no copy of a float32 array, and `-=` works in place.",
    "wrong dtype": "Round the result to the dtype of x.",
    "wrong shape": "Return an array of the shape of x.",
    "raises": "Run wb.check_kernel yourself, and then the script in its report's .reproducer.",
    "differs between runs": "Does it keep anything from one call to the next?",
}


@exercise("mend-layer-norm", hint="Run wb.check_kernel again after each repair.")
def mend_layer_norm(answer: Any) -> str:
    forbid(answer, {"layer_norm", "LayerNorm", "exact"}, "Mend the NumPy code that you are given.")
    call(answer, np.eye(2, dtype=np.float32))  # the search would take a blank for a failure
    sizes = {"rows": [1, 3, 8], "n": [2, 5, 96, 1000]}
    for options, hint in _SEARCHES:
        report = wb.check_kernel(answer, _layer_norm, ["rows n"], sizes=sizes, cases=8, **options)
        if failure := report.failure:
            case = failure.case
            where = f"{case.summary()}, and {case.values['input 0']} values"
            message = f"A search finds a failure with {where}: {failure.kind}. {failure.message}"
            raise Mistake(message.strip(), _CONDUCT.get(failure.kind, hint))
    return "Four searches find no failure, in three dtypes and on four kinds of values."


_BLOCK = 1024
_REFUSAL = "the logits must be contiguous"
_NO_MAXIMUM = "takes exp without subtracting the maximum"
_DROPS_TAIL = f"leaves out the last block of a row, if it has fewer than {_BLOCK:,} logits"
_SHORT_SUM = "keeps its sum in the dtype of the logits"
_NOT_IGNORED = "does not ignore a target of -100"
_SHORT_ROW = "reads only the first 32,768 logits of a row"
_NO_REFUSAL = "does not refuse logits that are not contiguous"
_LOSS_BUGS = {
    _NO_MAXIMUM: "Try large logits too. The search does, unless you narrow its values.",
    _DROPS_TAIL: "Try long rows of odd lengths. The search does, unless you narrow its sizes.",
    _SHORT_SUM: "Try long rows in 16 bits, and let the search judge them, not a wide tolerance.",
    _NOT_IGNORED: "The search draws no such target. Give it a function, as in values={1: targets}.",
    _SHORT_ROW: "The search's own sizes end at 16,385. Add a test with the real size.",
    _NO_REFUSAL: "Call it on a view such as logits[:, ::2], under `with pytest.raises(...)`.",
}


def loss_kernel(bug: str = "") -> Callable[[Array, Array], Array]:
    """A cross-entropy that goes through each row in blocks, with this bug planted in it."""

    def cross_entropy(logits: Array, target: Array) -> Array:
        if not logits.flags.c_contiguous and bug != _NO_REFUSAL:
            raise ValueError(_REFUSAL)
        x, n = logits.astype(np.float32), int(logits.shape[1])
        x -= 0 if bug == _NO_MAXIMUM else x.max(1, keepdims=True)
        read = {_DROPS_TAIL: n // _BLOCK * _BLOCK or n, _SHORT_ROW: 32_768}.get(bug, n)
        total = np.zeros(len(x), logits.dtype if bug == _SHORT_SUM else np.float32)
        for start in range(0, min(read, n), _BLOCK):
            part = np.exp(x[:, start : start + _BLOCK])
            total = _running_sum(total, part) if bug == _SHORT_SUM else total + part.sum(1)
        loss = np.log(total.astype(np.float32)) - x[np.arange(len(x)), target.clip(0)]
        return np.where((target == -100) & (bug != _NOT_IGNORED), 0, loss).astype(logits.dtype)

    return cross_entropy


def _running_sum(total: Array, terms: Array) -> Array:
    return np.cumsum(np.column_stack([total, terms.astype(total.dtype)]), axis=1)[:, -1]


def _false_alarm(failure: Failure) -> Mistake:
    first_line = str(failure.error).strip().partition("\n")[0][:200]
    error = f"{type(failure.error).__name__}: {first_line}"
    if not failure.test:
        hint = "The file stands alone. It needs its own imports, and sees nothing of the notebook."
        return Mistake(f"pytest cannot import your file: {error}", hint)
    hint = "Keep to what the kernel promises, and let wb.assert_kernel judge the rounding."
    if _REFUSAL in str(failure.error):
        error = f"ValueError: {_REFUSAL}"
        hint = 'The kernel is meant to refuse a view. Give the search layouts="contiguous".'
    elif not isinstance(failure.error, AssertionError):
        hint = "The test itself has a slip. Try its lines in a cell, and check the file's imports."
    return Mistake(f"Your {failure.test[:80]} fails on the sound kernel: {error}", hint)


_NOT_ASSERTED = (
    "Your search does find it. But wb.check_kernel only returns a report, and a test fails only if "
    "it raises. Call wb.assert_kernel, or assert that the report is ok."
)
_NOT_JUDGED = "They even pass a kernel that adds 1 to every loss. Does a test assert its result?"


@contextlib.contextmanager
def _searches_noted() -> Iterator[list[Any]]:
    """Gives a list that gets each report of wb.check_kernel."""
    check_kernel, reports = wb.check_kernel, []

    def noted(*args: Any, **options: Any) -> Any:
        reports.append(check_kernel(*args, **options))
        return reports[-1]

    with mock.patch.object(wb, "check_kernel", noted):
        yield reports


def _pass_anything(text: str) -> bool:
    """Whether the tests pass a kernel that is far off on every input."""
    sound = loss_kernel()

    def off_by_one(logits: Array, target: Array) -> Array:
        return np.asarray(sound(logits, target) + logits.dtype.type(1))

    return not run_tests(text, cross_entropy=off_by_one).failure


@exercise("pytest-file", hint="Give the text of the file, between triple quotes.")
def pytest_file(answer: Any) -> str:
    if not isinstance(answer, str):
        raise Mistake(f"The answer should be a string, not {shown(answer)}.")
    text = textwrap.dedent(answer)
    sound = run_tests(text, cross_entropy=loss_kernel())
    if sound.failure:
        raise _false_alarm(sound.failure)
    if not sound.passed:
        raise Mistake("pytest ran no test.", "It runs the functions whose names start with test_.")
    for bug, hint in _LOSS_BUGS.items():
        with _searches_noted() as reports:
            failure = run_tests(text, cross_entropy=loss_kernel(bug)).failure
        if not failure:
            if any(report.failure for report in reports):
                hint = _NOT_ASSERTED
            elif _pass_anything(text):
                hint = _NOT_JUDGED
            raise Mistake(f"Your tests pass a kernel that {bug}.", hint)
    return f"Your tests pass the sound kernel, and fail each of {len(_LOSS_BUGS)} faulty ones."
