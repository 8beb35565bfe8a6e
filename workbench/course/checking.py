"""Defining an exercise, checking an answer to it, and showing its solution."""

import difflib
import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass
from html import escape
from importlib import resources
from typing import Any, Literal

import numpy as np

from workbench.course.slips import described, slip_hint
from workbench.introspection.report import Report

# It takes the answer, and either raises a Mistake or returns what it found to be right.
Checker = Callable[[Any], str]


class Mistake(Exception):
    """Raised by a checker. The message names a failing input; `hint` replaces the general one."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


@dataclass(frozen=True)
class Exercise:
    checker: Checker
    hint: str
    solution: str | None


@dataclass(frozen=True, repr=False)
class Verdict(Report):
    """What `check` found. It is true only if the answer is right."""

    exercise: str
    status: Literal["right", "wrong", "blank"]
    message: str
    hint: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "right"

    def __bool__(self) -> bool:
        return self.ok

    def _headline(self) -> str:
        return {"right": "✓ Right.", "wrong": "✗ Not yet.", "blank": "Not tried yet."}[self.status]

    def _way_out(self) -> str:
        return f'course.solution("{self.exercise}")'

    def __str__(self) -> str:
        lines = [f"{self._headline()} {self.message}"]
        if self.status == "wrong":
            lines += [f"Hint: {self.hint}", f"A worked solution: {self._way_out()}"]
        return "\n".join(textwrap.fill(line, 100) for line in lines)

    def _repr_html_(self) -> str:
        finding = f"<p><strong>{self._headline()}</strong> {escape(self.message)}</p>"
        if self.ok:
            return finding
        return (
            f"{finding}<details><summary>Hint</summary><p>{escape(self.hint)}</p>"
            f"<p>For a worked solution, run <code>{escape(self._way_out())}</code>.</p></details>"
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"ok": self.ok}


@dataclass(frozen=True)
class Solution:
    markdown: str

    def __repr__(self) -> str:
        return self.markdown

    def _repr_markdown_(self) -> str:
        return self.markdown


EXERCISES: dict[str, Exercise] = {}


def exercise(name: str, *, hint: str, solution: str | None = None) -> Callable[[Checker], Checker]:
    """Decorate a checker, which raises `Mistake` or returns a sentence on what it verified.

    `solution` is Markdown. The course's own exercises keep theirs in solutions/NAME.md.
    """

    def register(checker: Checker) -> Checker:
        EXERCISES[name] = Exercise(checker, hint, solution)
        return checker

    return register


def check(name: str, answer: Any) -> Verdict:
    """Judge an answer. A wrong one gets a failing input and a hint, not an exception."""
    task = _find(name, "check")
    blank = Verdict(name, "blank", "Write your answer above, and run the cell again.", task.hint)
    if answer is ...:
        return blank
    try:
        with np.errstate(all="ignore"):  # overflow on the way is no mistake if the result is right
            return Verdict(name, "right", task.checker(answer))
    except NotImplementedError:
        return blank
    except Mistake as mistake:
        return Verdict(name, "wrong", str(mistake), mistake.hint or task.hint)
    except Exception as error:  # an instructor's checker may call the answer with no guard
        message = f"The check of your answer stopped at {described(error)}"
        return Verdict(name, "wrong", message, slip_hint(error))


def solution(name: str) -> Solution:
    """The worked solution, to be displayed."""
    given = _find(name, "solution").solution
    if given is not None:
        return Solution(given)
    file = resources.files("workbench.course") / "solutions" / f"{name}.md"
    return Solution(file.read_text("utf-8") if file.is_file() else "No solution was written.")


def _find(name: str, who: str) -> Exercise:
    if not isinstance(name, str):
        raise TypeError(f"{who}: name must be an exercise's name, got {type(name).__name__}")
    if name not in EXERCISES:
        near = difflib.get_close_matches(name, EXERCISES) or list(EXERCISES)
        raise ValueError(f"{who}: there is no exercise {name!r}; try {', '.join(near)}")
    return EXERCISES[name]
