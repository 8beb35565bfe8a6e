"""`workbench export`: write lessons as the assignments of an nbgrader course."""

import argparse
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.cli.command import add_command, complain, printable
from workbench.cli.patterns import expanded
from workbench.cli.progress import positive
from workbench.cli.writing import add_files

if TYPE_CHECKING:
    from workbench.cli.grading.running import Definition

_CONFIG = b"""\
c = get_config()  # noqa: F821

# nbgrader gives a cell 30 s, and one that compiles kernels for the first time can take longer.
c.ExecutePreprocessor.timeout = 180
"""
_IMPORT = re.compile(r"^\s*(?:import|from)\s.*", re.MULTILINE)


def add_to(subparsers: Any) -> None:
    add = add_command(subparsers, "export", _export, "write lessons as nbgrader assignments")
    add("dir", type=Path, metavar="DIR", help="the folder of the nbgrader course")
    add(
        "lessons",
        nargs="*",
        metavar="LESSON",
        help="a notebook's path, or the start of a lesson's name, such as 04; by default all",
    )
    add("--points", type=positive, default=1, help="for each exercise; 1")


def _export(args: argparse.Namespace) -> int:
    target = args.dir.expanduser()
    if target.suffix == ".ipynb":
        raise ValueError(f"the first argument is the folder to write to, but {target} is a lesson")
    files = {Path("nbgrader_config.py"): _CONFIG}
    for path in _chosen(args.lessons):
        try:
            files |= _assignment_files(path, args.points)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    written = add_files(target, files)
    kept = len(files) - len(written)
    print(
        f"{printable(target)}: {len(written)} file(s) written; "
        f"{kept} already there and left as they are."
    )
    return 0


def _chosen(words: list[str]) -> list[Path]:
    from workbench.course.notebooks import lessons

    chosen: dict[str, Path] = {}
    for word in words or [""]:
        given = [path for path in expanded([word]) if path.is_file()]
        # A learner's copy in the current folder is used only if it is named in full.
        paths = given or [p for p in lessons() if p.name.startswith(word)]
        if not paths:
            raise ValueError(f"{word!r} is neither a notebook nor the start of a lesson's name")
        for path in paths:
            if not chosen.setdefault(path.stem, path).samefile(path):
                raise ValueError(f"{chosen[path.stem]} and {path} would be the same assignment")
    return list(chosen.values())


def _assignment_files(path: Path, points: float) -> dict[Path, bytes]:
    from workbench.cli import assignments
    from workbench.course import checking, notebooks

    cells = notebooks.read(path)["cells"]
    tasks = {name: blank for name, blank, _ in assignments.exercises(cells).values()}
    if not tasks:
        raise ValueError('no cell is a blank followed by a line such as course.check("name", f)')
    code = [notebooks.code_of(cell) for cell in cells]
    modules = _modules_beside(path, "\n".join(code))
    own = _own_exercises(list(tasks), code, modules)
    worked = {n: own[n].solution if n in own else checking.solution(n).markdown for n in tasks}
    solutions = {name: assignments.code_in(text) for name, text in worked.items()}
    for name in (name for name in notebooks.exercises_in(cells) if name not in tasks):
        complain("export", f"{path.name}: {name!r} has no cell with a blank, and earns no points")
    for name, blank in tasks.items():
        if not solutions[name] and assignments.BEGIN not in blank:
            advice = "has no ```python block in its solution, so the source version keeps the blank"
            complain("export", f"{path.name}: {name!r} {advice}")

    origins = {name: d.cell if d.module == "__main__" else d.module for name, d in own.items()}
    text = json.dumps(assignments.assignment(cells, solutions, origins, points), indent=1)
    folder = Path("source", path.stem)
    files = {folder / module.name: module.read_bytes() for module in modules}
    return files | {folder / f"{path.stem}.ipynb": f"{text}\n".encode()}


def _modules_beside(path: Path, code: str) -> list[Path]:
    """The Python files in the lesson's folder that it imports, or that those import."""
    beside = {module.stem: module for module in path.parent.glob("*.py")}
    found, unread = [], [code]
    while unread:
        for word in re.findall(r"\w+", " ".join(_IMPORT.findall(unread.pop()))):
            if word in beside:
                found.append(beside.pop(word))
                unread.append(found[-1].read_text("utf-8-sig", "replace"))
    return found


def _own_exercises(
    names: list[str], code: list[str], modules: list[Path]
) -> dict[str, "Definition"]:
    """Those of the names that the lesson defines itself, which only running it can show."""
    from workbench.cli.grading.running import Conditions, Outcome, run_notebook
    from workbench.course import checking

    outcome = Outcome()
    defines = modules or any("course.exercise" in each for each in code)
    if defines or set(names) - checking.COURSE_NAMES:
        # It is the instructor's own work, and may need their files and variables.
        variables = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
        trusting = Conditions(confined=False, variables=variables, may_define=True)
        outcome = run_notebook(code, {Path(each.name): each for each in modules}, Path(), trusting)
    for name in names:
        is_known = name in outcome.defined or name in checking.COURSE_NAMES
        if not is_known or outcome.stopped_at is not None:
            why = "".join(f"; {trouble}" for trouble in outcome.troubles)
            raise ValueError(f"running it did not give the exercise {name!r}{why}")
    return {name: outcome.defined[name] for name in names if name in outcome.defined}
