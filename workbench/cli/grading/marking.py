"""From hand-ins to a row of marks for each learner."""

import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from workbench.cli.grading import warming
from workbench.cli.grading.handins import HandIn
from workbench.cli.grading.running import Conditions, Outcome, run_notebook
from workbench.cli.sandbox.processes import Limits
from workbench.course import checking, marks, notebooks


@dataclass
class Row:
    learner: str
    marks: dict[str, str]
    notes: list[str]


@dataclass(frozen=True)
class Run:
    """A notebook to run. Most copies of a lesson are untouched, and equal runs are done once."""

    cells: tuple[str, ...]
    place: Path
    among: Hashable  # stands for the files that it can see


class Marker:
    """Runs notebooks side by side. `lessons` has the table's columns: no hand-in can add one."""

    def __init__(self, conditions: Conditions, jobs: int) -> None:
        self._conditions, self._pool = conditions, ThreadPoolExecutor(jobs)
        self._syllabus = notebooks.syllabus()
        self.lessons = marks.by_lesson(self._syllabus, self._instructors_columns())

    def _instructors_columns(self) -> list[str]:
        modules = [path.stem for path in self._conditions.given if path.suffix == ".py"]
        if not modules:
            return []
        cells = [f"__import__({module!r})" for module in modules]
        conditions = replace(self._conditions, limits=Limits(), may_define=True)
        outcome = run_notebook(cells, {}, Path(), conditions)
        if outcome.troubles:
            cause = re.sub(r"^cell (\d+)", lambda m: modules[int(m[1]) - 1], outcome.troubles[0])
            raise ValueError(f"--exercises: {cause}")
        given = [name for name, each in outcome.defined.items() if each.module in modules]
        return [checking.column(name, name in checking.COURSE_NAMES) for name in given]

    def mark(self, hand_ins: Sequence[HandIn]) -> list[Row]:
        plans = [self._plans(each) for each in hand_ins]
        runs = {
            plan: hand_in
            for hand_in, each in zip(hand_ins, plans, strict=True)
            for plan in each.values()
            if isinstance(plan, Run)
        }
        try:
            lessons = warming.needed_by(run.cells for run in runs)
            warm = [self._pool.submit(warming.warm, each, self._conditions) for each in lessons]
            _wait_for(warm, "compiling the lessons")
            started = {run: self._pool.submit(self._run, run, each) for run, each in runs.items()}
            _wait_for(started.values(), "marking")
        finally:  # after Ctrl-C, too
            self._conditions.limits.cancelled.set()
            self._pool.shutdown(cancel_futures=True)
        outcomes = [
            {name: started[p].result() if isinstance(p, Run) else p for name, p in each.items()}
            for each in plans
        ]
        return [self._row(*pair) for pair in zip(hand_ins, outcomes, strict=True)]

    def _plans(self, hand_in: HandIn) -> dict[Path, Run | Outcome]:
        others = _fingerprint(hand_in)
        return {name: self._plan(hand_in, name, others) for name in hand_in.notebooks}

    def _plan(self, hand_in: HandIn, name: Path, others: Hashable) -> Run | Outcome:
        try:
            cells = tuple(map(notebooks.code_of, notebooks.read(hand_in.files[name])["cells"]))
        except (OSError, ValueError) as error:
            return self._not_run(name, f"not run, as {error}")
        if not any(re.search(r"\bcheck\b", code) for code in cells):
            return Outcome(troubles=["not run, as it checks no exercise"])
        reads_notebooks = any("ipynb" in code or "%run" in code for code in cells)
        return Run(cells, name.parent, hand_in.files[name] if reads_notebooks else others)

    def _run(self, run: Run, hand_in: HandIn) -> Outcome:
        # A run may stand for several learners, and then it sees the notebooks of none of them.
        is_one_learners = isinstance(run.among, Path)
        files = {
            name: path
            for name, path in hand_in.files.items()
            if is_one_learners or not notebooks.is_notebook(name)
        }
        try:
            return run_notebook(run.cells, files, run.place, self._conditions)
        except (OSError, ValueError) as error:  # such as a full disk
            unreached = {n: marks.NOT_REACHED for c in run.cells for n in notebooks.checked_in(c)}
            return Outcome(unreached, [f"could not be run: {error}"])

    def _not_run(self, name: Path, why: str) -> Outcome:
        """Only the name of an unreadable file can tell which lesson it was."""
        held = [names for lesson, names in self._syllabus.items() if lesson in name.stem]
        return Outcome({each: marks.NOT_REACHED for names in held for each in names}, [why])

    def _row(self, hand_in: HandIn, outcomes: Mapping[Path, Outcome]) -> Row:
        columns = {name for names in self.lessons.values() for name in names}
        found = marks.best(pair for each in outcomes.values() for pair in each.marks.items())
        notes = [f"{name}: {text}" for name, each in outcomes.items() for text in each.troubles]
        if unknown := sorted(map(repr, found.keys() - columns)):
            notes.append(f"not marked, as not in the course or in --exercises: {_listed(unknown)}")
        counted = {name: mark for name, mark in found.items() if name in columns}
        return Row(hand_in.learner, counted, [*hand_in.notes, *notes, *_repeats(outcomes)])


def _wait_for(runs: Collection[Future[Any]], task: str) -> None:
    bar = {"total": len(runs), "unit": "notebook", "file": sys.stderr, "leave": False}
    for _ in tqdm(as_completed(runs), task, disable=None, **bar):
        pass


def _fingerprint(hand_in: HandIn) -> Hashable:
    """Equal for hand-ins that differ only in their notebooks."""
    digests = []
    for name, path in hand_in.files.items():
        if not notebooks.is_notebook(name):
            try:
                digests.append((name, hashlib.sha256(path.read_bytes()).digest()))
            except OSError:
                return hand_in.learner
    return tuple(digests)


def _repeats(outcomes: Mapping[Path, Outcome]) -> list[str]:
    """Taking the best of several notebooks must not hide that there were several."""
    holders = defaultdict(list)
    for name, outcome in outcomes.items():
        for exercise in outcome.marks:
            holders[exercise].append(name)
    groups = [names for names in dict.fromkeys(map(tuple, holders.values())) if names[1:]]
    folders = {name.parts[0] for names in groups for name in names if name.parent.name}
    if len(folders) > 1:
        return [
            f"the folders {_listed(sorted(folders))} check the same exercises, and the best mark "
            "counts; if they are different learners', give each one as a DIR, as in DIR/*"
        ]
    return [f"{_listed(names)} check the same exercises; the best mark counts" for names in groups]


def _listed(items: Sequence[object]) -> str:
    *first, last = (
        [*map(str, items[:3]), f"{len(items) - 3} more"] if items[4:] else map(str, items)
    )
    return f"{', '.join(first)} and {last}" if first else last
