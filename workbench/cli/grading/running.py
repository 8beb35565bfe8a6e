"""Running a notebook in the sandbox, on copies of its files, and marking its exercises."""

import contextlib
import json
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from workbench.cli.sandbox.processes import Limits
from workbench.cli.sandbox.running import Sandbox, scratch_folder
from workbench.course import checking, marks, notebooks
from workbench.native import cache

_WORKER = "workbench.cli.grading.worker"
_LONGEST_LOG = 10**7  # bytes; a lesson's is about a thousand
MOST_RUNS = 3


@dataclass(frozen=True)
class Conditions:
    """How notebooks are run. The defaults are those for a hand-in."""

    limits: Limits = field(default_factory=Limits)
    confined: bool = True
    given: Sequence[Path] = ()  # the instructor's files, which replace the learner's copies
    variables: Mapping[str, str] = field(default_factory=dict)
    may_define: bool = False  # its own checkers count, and not only the course's and those given
    fills_cache: bool = False  # it runs on the shared cache, and not on a copy


class Definition(NamedTuple):
    """An exercise that a notebook defined or imported."""

    cell: int
    module: str
    solution: str


@dataclass
class Outcome:
    marks: dict[str, str] = field(default_factory=dict)
    troubles: list[str] = field(default_factory=list)
    defined: dict[str, Definition] = field(default_factory=dict)
    stopped_at: int | None = None  # the cell in which the run ended early; -1 for the start-up


def shared_cache() -> Path:
    """What the course's own lessons compiled; see warming.py."""
    return cache.directory().absolute() / "marking"


def run_notebook(
    cells: Sequence[str], files: Mapping[Path, Path], place: Path, conditions: Conditions
) -> Outcome:
    """`files` has the original of each file of the copy, and the cells run in its folder `place`.

    A cell that is not code is an empty string, so that cells keep their numbers. If an exercise
    ends the run, the notebook is run again without that cell, for the sake of those after it.
    """
    cells = list(cells)
    outcome = latest = _run_once(cells, files, place, conditions)
    for _ in range(MOST_RUNS - 1):
        stop = latest.stopped_at
        if stop is None or stop < 0 or marks.NOT_REACHED not in latest.marks.values():
            break
        if not notebooks.checked_in(cells[stop]) or conditions.limits.cancelled.is_set():
            break
        cells[stop] = ""
        outcome.troubles[-1] += ", so the notebook was run again without it"
        latest = _run_once(cells, files, place, conditions)
        reached = [pair for pair in outcome.marks.items() if pair[1] != marks.NOT_REACHED]
        outcome.marks = marks.best([*reached, *latest.marks.items()])
        outcome.troubles += [text for text in latest.troubles if text not in outcome.troubles]
    return outcome


def _run_once(
    cells: Sequence[str], files: Mapping[Path, Path], place: Path, conditions: Conditions
) -> Outcome:
    with scratch_folder() as scratch, tempfile.TemporaryFile() as log:
        copy, given, job = scratch / "copy", scratch / "given", scratch / "job.json"
        _copy({**files, **{place / path.name: path for path in conditions.given}}, copy)
        _copy({Path(path.name): path for path in conditions.given}, given)
        (copy / place).mkdir(parents=True, exist_ok=True)
        sources = [checking.COURSE, *(path.stem for path in conditions.given)]
        trusted = None if conditions.may_define else sources
        settings = {"seconds": conditions.limits.seconds, "given": str(given), "trusted": trusted}
        job.write_text(json.dumps({"cells": cells, **settings}))
        # With -P, a learner's file named json.py is not imported before the notebook starts.
        command = [sys.executable, "-P", "-m", _WORKER, str(job)]
        ending = _sandbox(scratch, copy, conditions).run(command, copy / place, stdout=log)
        log.seek(0)
        whole_lines = log.read(_LONGEST_LOG).split(b"\n")[:-1]
    return _outcome(cells, whole_lines, ending.how)


def _copy(files: Mapping[Path, Path], folder: Path) -> None:
    for relative, original in files.items():
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, folder / relative)


def _sandbox(scratch: Path, copy: Path, conditions: Conditions) -> Sandbox:
    caches = shared_cache()
    if not conditions.fills_cache:
        caches = scratch / "caches"
        caches.mkdir()
        with contextlib.suppress(OSError):  # what is not copied is compiled again
            shutil.copytree(shared_cache(), caches, dirs_exist_ok=True)
    variables = {
        "WORKBENCH_CACHE_DIR": str(caches),
        "MPLCONFIGDIR": str(caches / "matplotlib"),
        "MPLBACKEND": "agg",
        "CUDA_VISIBLE_DEVICES": "",  # the lessons need none, and the sandbox has no GPU's files
    }
    readable, variables = [scratch, notebooks.course_folder()], variables | {**conditions.variables}
    return Sandbox(readable, [copy, caches], variables, conditions.limits, conditions.confined)


def _outcome(cells: Sequence[str], lines: list[bytes], ending: str) -> Outcome:
    last, errors, defined = -1, {}, {}
    judged, found = set(), []
    for line in lines:
        match _event(line):
            case ["cell", int(index)] if 0 <= index < len(cells):
                last = index
            case ["error", int(index), str(text)] if 0 <= index < len(cells):
                errors[index] = text
            case ["verdict", int(index), str(column), str(status)] if status in marks.OF_STATUS:
                judged.add((index, column))
                found.append((column, marks.OF_STATUS[status]))
            case ["own", int(index), str(name), str(module), str(solution)]:
                defined[name] = Definition(index, module, solution)
            case ["end"]:
                last = len(cells)
    for index, code in enumerate(cells):
        for name in notebooks.checked_in(code):
            if not {(index, name), (index, checking.column(name, True))} & judged:
                found.append((name, _why_unjudged(index, last, index in errors)))

    outcome = Outcome(marks.best(found), _first_error(cells, errors), defined)
    if last < len(cells):
        outcome.stopped_at = last
        outcome.troubles.append(f"{_named(cells, last) if last >= 0 else 'the start-up'} {ending}")
    return outcome


def _event(line: bytes) -> object:
    """The notebook can write to the log too, so a line may be anything."""
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _first_error(cells: Sequence[str], errors: Mapping[int, str]) -> list[str]:
    # NotImplementedError is a blank that was run, and no trouble.
    raised = [k for k, text in errors.items() if not text.startswith("NotImplementedError")]
    more = f" (and {len(raised) - 1} more cell(s) raised errors)" if raised[1:] else ""
    return [f"{_named(cells, k)} raised {errors[k]}{more}" for k in raised[:1]]


def _why_unjudged(index: int, last: int, has_raised: bool) -> str:
    if index >= last:
        return marks.STOPPED if index == last else marks.NOT_REACHED
    return marks.ERROR if has_raised else marks.MISSING


def _named(cells: Sequence[str], index: int) -> str:
    """Counted from 1 with the Markdown cells, as JupyterLab's status bar does."""
    names = notebooks.checked_in(cells[index])
    return f"cell {index + 1} ({names[-1]})" if names else f"cell {index + 1}"
