"""A learner's own progress, from the verdicts that they have seen.

Each lesson has a kernel of its own, and running them all takes minutes. So this reads the verdicts
that were saved in the notebooks, and adds those of this kernel, which may not be saved yet.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from workbench.course import checking, marks, notebooks
from workbench.introspection.report import Part, Report, Table
from workbench.plotting.style import FAILURE, INK, new_figure, plain

_SIGNS = {marks.RIGHT: "✓", marks.WRONG: "✗", marks.ERROR: "✗", marks.NOT_TRIED: "·"}
_COLOURS = {"✓": "#0072B2", "✗": FAILURE, "·": "#E6E6E6", "?": "#FFFFFF"}
_KEY = "✓ right, ✗ not yet, · not tried, ? no verdict"
_PER_ROW = 3

_in_this_kernel: dict[str, str] = {}
checking.LISTENERS.append(
    lambda name, status: _in_this_kernel.update({name: marks.OF_STATUS[status]})
)


@dataclass(frozen=True, repr=False)
class Progress(Report):
    """`lessons` has the mark of each exercise, by lesson. `notes` names unreadable notebooks."""

    right: int
    total: int
    lessons: dict[str, dict[str, str]]
    notes: list[str]

    def _headline(self) -> str:
        return f"You have {self.right} of {self.total} exercises right."

    def _rows(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        """A lesson's name, and a sign and a label for each of a few of its exercises."""
        for lesson, standing in self.lessons.items():
            cells = [_labelled(name, mark) for name, mark in standing.items()]
            for start in range(0, len(cells), _PER_ROW):
                yield ("" if start else lesson), cells[start : start + _PER_ROW]

    def _parts(self) -> list[Part]:
        rows = [
            [lesson, *map(" ".join, cells), *[""] * (_PER_ROW - len(cells))]
            for lesson, cells in self._rows()
        ]
        source = (
            f"{_KEY}. These are this kernel's latest verdicts, and those saved in your notebooks. "
            "Nothing was run again, so run and save a notebook after you change an answer."
        )
        return [self._headline(), Table([], rows), source, *self.notes]

    def plot(self) -> Figure:
        """A tile for each exercise, and a row for each lesson."""
        rows = list(self._rows())
        figure, axes = new_figure(size=(9.0, 0.9 + 0.3 * len(rows)))
        for y, (_, cells) in enumerate(rows):
            for x, (sign, label) in enumerate(cells):
                axes.barh(y, 0.97, 0.85, x, color=_COLOURS[sign], edgecolor="#CCCCCC")
                ink = "white" if sign in "✓✗" else INK
                text = plain(f"{sign} {label}")
                axes.text(x + 0.03, y, text, color=ink, va="center", fontsize=9, clip_on=True)
        axes.set_yticks(range(len(rows)), [plain(lesson) for lesson, _ in rows])
        axes.set(xlim=(0, _PER_ROW), ylim=(len(rows) - 0.5, -0.5), xticks=[], xlabel=_KEY)
        axes.set_title(self._headline(), fontsize=11)
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        axes.grid(False)
        return figure


def _labelled(name: str, mark: str) -> tuple[str, str]:
    is_plain = mark in (marks.RIGHT, marks.WRONG, marks.NOT_TRIED)
    return _SIGNS.get(mark, "?"), name if is_plain else f"{name} ({mark})"


def progress(folder: str | os.PathLike[str] = ".") -> Progress:
    """Where you stand on each exercise. `folder` holds your notebooks."""
    if not Path(folder).expanduser().is_dir():
        raise NotADirectoryError(f"progress: {os.fspath(folder)!r} is not a folder")
    saved, notes = [], []
    for path in filter(notebooks.is_notebook, sorted(Path(folder).expanduser().glob("[!.]*"))):
        try:
            saved += [mark for cell in notebooks.read(path)["cells"] for mark in _saved_in(cell)]
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            notes.append(f"{path.name} could not be read: {error}.")
    standing = marks.best(saved) | _in_this_kernel
    lessons = {
        lesson: {name: standing.get(name, marks.MISSING) for name in names}
        for lesson, names in marks.by_lesson(notebooks.syllabus(), standing).items()
    }
    every = [mark for each in lessons.values() for mark in each.values()]
    return Progress(every.count(marks.RIGHT), len(every), lessons, notes)


def _saved_in(cell: notebooks.Cell) -> Iterator[tuple[str, str]]:
    """A saved verdict does not name its exercise, so it is paired with the cell's calls."""
    names = notebooks.checked_in(notebooks.code_of(cell))
    outputs = cell.get("outputs", []) if names else []
    shown = [(output["output_type"], *each) for output in outputs for each in _verdicts(output)]
    if len(shown) != len(names):  # then only the value of the last line is certain
        shown = [each for each in shown if each[0] == "execute_result"]
    silent = len(names) - len(shown)
    has_raised = any(output["output_type"] == "error" for output in outputs)
    raised = " ".join(str(output.get("evalue", "")) for output in outputs)
    for name in names[:silent]:
        if f"there is no exercise {name!r}" not in raised:  # a misspelt name is not one more
            yield name, marks.ERROR if has_raised else marks.NOT_RUN
    for name, (_, status, replaces) in zip(names[silent:], shown, strict=True):
        yield checking.column(name, replaces), marks.OF_STATUS[status]


def _verdicts(output: notebooks.Cell) -> list[tuple[str, bool]]:
    """The status of each verdict in an output, and whether its exercise replaced the course's."""
    found: list[tuple[str, bool]] = []
    text = "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))
    for line in text.splitlines():
        found += [(s, False) for s, start in checking.HEADLINES.items() if line.startswith(start)]
        if found and line == checking.REPLACED:
            found[-1] = found[-1][0], True
    return found
