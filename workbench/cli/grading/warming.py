"""Compiling the course's kernels once for a whole class.

A hand-in must not write machine code that another process loads, so it gets a copy of a cache and
the copy is thrown away. Only the course's own lessons, with their worked solutions, run on the
cache itself. It is apart from the instructor's, which may hold the kernels of an exam.
"""

import contextlib
import platform
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from workbench.cli import assignments
from workbench.cli.grading.running import Conditions, run_notebook, shared_cache
from workbench.cli.sandbox.processes import Limits
from workbench.course import checking, notebooks
from workbench.native import cache

Cells = Sequence[str]

# The first import of matplotlib lists the system's fonts, and caches the list too.
_START_UP: Cells = ["import matplotlib.font_manager"]
_COMPILERS = "numba", "llvmlite", "matplotlib"


def needed_by(hand_ins: Iterable[Cells]) -> list[Cells]:
    """The code to run first: each solved lesson that a notebook shares half of its cells with."""
    given = [set(cells) for cells in hand_ins]
    needed = [_START_UP] if given else []
    for path in notebooks.lessons():
        cells = notebooks.read(path)["cells"]
        code = set(filter(None, map(notebooks.code_of, cells)))
        if any(2 * len(code & each) >= len(code) for each in given):
            needed.append(_solved(cells))
    return [cells for cells in needed if not _stamp(cells).exists()]


def _solved(cells: list[notebooks.Cell]) -> Cells:
    code = [notebooks.code_of(cell) for cell in cells]
    for index, (name, _, check) in assignments.exercises(cells).items():
        code[index] = f"{assignments.code_in(checking.solution(name).markdown)}\n{check}"
    return code


def _stamp(cells: Cells) -> Path:
    """An empty file, which says that this code has run here with these versions."""
    versions = map(metadata.version, _COMPILERS)
    return shared_cache() / "done" / cache.key(platform.node(), *versions, *cells)


def warm(cells: Cells, conditions: Conditions) -> None:
    """If this fails, the hand-ins compile for themselves, and only time is lost."""
    limits = Limits(cancelled=conditions.limits.cancelled)
    ours = replace(conditions, limits=limits, given=(), fills_cache=True)
    with contextlib.suppress(OSError):
        _stamp(cells).parent.mkdir(parents=True, exist_ok=True)
        if run_notebook(cells, {}, Path(), ours).stopped_at is None:
            _stamp(cells).touch()
