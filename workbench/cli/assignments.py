"""Turning a lesson into the source version of an nbgrader assignment."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

from workbench.course.checking import COURSE, LOCKED_CELL
from workbench.course.notebooks import Cell, checked_in, code_of

BEGIN, END = "### BEGIN SOLUTION", "### END SOLUTION"
_BLANK = re.compile(r"^([ \t]+)raise NotImplementedError\b.*\n", re.MULTILINE)
_PYTHON = re.compile(r"^```(?:python|py) *\n(.*?)^```", re.MULTILINE | re.DOTALL)
_LINK_TO_A_NEIGHBOUR = re.compile(r"(?<!!)\[([^\]]*)\]\([^):]*\.(?:ipynb|md)(?:#[^)]*)?\)")
_KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}

# nbgrader gives no points to a cell that writes to stderr, and all of them to one that only shows
# a verdict. The names start with an underscore, to keep clear of the learner's.
_TEST = """\
import contextlib as _contextlib
import io as _io

from workbench import course
from workbench.course import checking as _checking

# Only this checker counts, and a warning costs no points.
with _checking.only_from({source!r}), _contextlib.redirect_stderr(_io.StringIO()):
    _verdict = {check}
display(_verdict)
assert _verdict.ok, _verdict.message"""
_CREDIT = """

from workbench.course import checking as _checking

_checking.credit({name!r}, {source!r})"""

# Where each exercise that is not the course's is defined: in a module, or in the cell of a number.
Origins = Mapping[str, str | int]


def split(code: str) -> tuple[str, str, str] | None:
    """An exercise's name, its blank, and the call of `course.check` that ends its cell."""
    if not checked_in(code):
        return None
    # Magics are not Python, and their lines only have to keep their places.
    last = ast.parse(re.sub(r"(?m)^[%!]", "#", code)).body[-1]
    call = last.value if isinstance(last, ast.Expr) else None
    if not isinstance(call, ast.Call) or ast.unparse(call.func) != "course.check":
        return None
    lines, check = code.split("\n"), ast.get_source_segment(code, call) or ""
    if last.col_offset or not checked_in(check):
        return None
    return checked_in(check)[0], "\n".join(lines[: last.lineno - 1]).rstrip(), check


def exercises(cells: list[Cell]) -> dict[int, tuple[str, str, str]]:
    """By the number of their cells, from 0. A cell with the tag must have the form."""
    found: dict[int, tuple[str, str, str]] = {}
    for index, cell in enumerate(cells):
        try:
            parts = split(code_of(cell))
        except SyntaxError as error:
            raise ValueError(f"cell {index + 1} is not valid Python: {error.msg}") from None
        is_tagged = "exercise" in cell.get("metadata", {}).get("tags", [])
        if parts and parts[1] and (is_tagged or _has_a_blank(parts[1])):
            if parts[0] in [name for name, _, _ in found.values()]:
                raise ValueError(f"two cells are the exercise {parts[0]!r}")
            found[index] = parts
        elif is_tagged:
            raise ValueError(
                f"cell {index + 1} has the tag `exercise`, but is not a blank followed by a last "
                'line such as course.check("name", answer)'
            )
    return found


def _has_a_blank(code: str) -> bool:
    return bool(re.search(rf"NotImplementedError|\.\.\.|{BEGIN}", code))


def code_in(solution: str) -> str:
    return "\n\n".join(_PYTHON.findall(solution))


def with_solution(blank: str, solution: str) -> str:
    """Code that runs as the solution, and is the blank once nbgrader has cleared its region.

    nbgrader puts a comment and `raise NotImplementedError()` there, indented as BEGIN is.
    """
    if BEGIN in blank:
        return blank
    blank, solution = f"{blank}\n", f"{(solution or blank).rstrip()}\n"
    head, indent, inside, tail = blank, "", solution, ""
    if holes := list(_BLANK.finditer(blank)):
        before, after = blank[: holes[-1].start()], blank[holes[-1].end() :]
        if solution.startswith(before) and solution[len(before) :].endswith(after):
            inside = solution.removeprefix(before).removesuffix(after)
            head, indent, tail = before, holes[-1][1], after
        elif not after:  # the solution has helpers or another heading, so it follows whole
            head, indent, inside = before, holes[-1][1], f"{holes[-1][0]}\n\n{solution}"
    return f"{head}{indent}{BEGIN}\n{inside}{indent}{END}\n{tail}".rstrip()


def assignment(
    cells: list[Cell], solutions: Mapping[str, str], origins: Origins, points: float
) -> dict[str, Any]:
    """`solutions` has the code of each exercise's solution, which may be empty."""
    made = [
        cell | {"id": f"cell-{index}"}
        for index, cell in enumerate(_cells(cells, solutions, origins, points))
    ]
    return {"cells": made, "metadata": {"kernelspec": _KERNEL}, "nbformat": 4, "nbformat_minor": 5}


def _cells(
    cells: list[Cell], solutions: Mapping[str, str], origins: Origins, points: float
) -> Iterator[Cell]:
    tasks = exercises(cells)
    for index, cell in enumerate(cells):
        defined = [name for name, origin in origins.items() if origin == index]
        if index in tasks and defined:
            raise ValueError(f"learners edit cell {index + 1}, so move its checker to another cell")
        if index in tasks:
            name, blank, check = tasks[index]
            label = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else f"exercise_{index + 1}"
            answer = with_solution(blank, solutions[name])
            yield _code(answer, _role(f"answer-{label}", solution=True))
            test = _role(f"test-{label}", grade=True, locked=True, points=points)
            origin = origins.get(name, COURSE)
            source = origin if isinstance(origin, str) else LOCKED_CELL
            yield _code(_TEST.format(check=check, source=source), test)
        elif cell["cell_type"] == "code":
            # Autograding restores a locked cell, so a learner cannot edit a checker to pass.
            is_checker = defined or "course.exercise" in cell["source"]
            lock = _role(f"checker-{index + 1}", locked=True) if is_checker else {}
            credits = "".join(_CREDIT.format(name=name, source=LOCKED_CELL) for name in defined)
            yield _code(cell["source"] + credits, cell.get("metadata", {}) | lock)
        else:  # an assignment is handed out alone, without the other lessons or the manual
            yield (
                {"metadata": {}}
                | cell
                | {"source": _LINK_TO_A_NEIGHBOUR.sub(r"\1", cell["source"])}
            )


def _role(label: str, **role: Any) -> dict[str, Any]:
    none = {"grade": False, "locked": False, "solution": False, "task": False}
    return {"nbgrader": none | role | {"grade_id": label, "schema_version": 3}}


def _code(source: str, metadata: dict[str, Any]) -> Cell:
    unrun: Cell = {"execution_count": None, "outputs": []}
    return {"cell_type": "code", "metadata": metadata, "source": source} | unrun
