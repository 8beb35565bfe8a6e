"""`workbench lab`: copy the course and the manual, and open the first lesson."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from workbench.cli import manual
from workbench.cli.writing import add_files

FIRST_LESSON = "01_tour.ipynb"


def add_to(subcommands: Any) -> Any:
    lab = subcommands.add_parser(
        "lab",
        help="copy the course and the manual to a folder, and open them in JupyterLab",
        epilog="Other options, such as --port 8890 or --no-browser, are passed on to JupyterLab.",
    )
    lab.add_argument("dir", nargs="?", type=Path, default=Path("workbench-course"), metavar="DIR")
    lab.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    lab.set_defaults(run=_lab)
    return lab


def split_off_jupyters(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words, and JupyterLab's. argparse alone would take the 8890 of `--port 8890` for DIR."""
    ours: list[str] = []
    theirs: list[str] = []
    while words and words[0] != "--":
        count = _length_of_jupyter_option(words[0])
        (theirs if count else ours).extend(words[: count or 1])
        words = words[count or 1 :]
    return ours + words, theirs


def _length_of_jupyter_option(word: str) -> int:
    """How many words make up the option that starts here, or 0 if it is not JupyterLab's."""
    is_ours = any(option.startswith(word) for option in ("-h", "--help", "--copy-only"))
    if is_ours or not word.startswith("-"):
        return 0
    from jupyter_server import serverapp
    from jupyterlab.labapp import LabApp

    name = word.lstrip("-")
    if "=" in name or name in {*LabApp.flags, *serverapp.flags, "help-all"}:
        return 1
    is_setting = "." in name  # such as --ServerApp.port
    return 2 if is_setting or name in {*LabApp.aliases, *serverapp.aliases} else 0


def _files_in(folder: Path) -> dict[Path, bytes]:
    names = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    visible = [name for name in names if not any(p.startswith((".", "__")) for p in name.parts)]
    return {name: (folder / name).read_bytes() for name in visible}


def copy_course(target: Path) -> tuple[int, int]:
    """How many files were copied, and how many were there already and left alone."""
    from workbench.course import notebooks

    files, pages = {}, {}
    for name, data in _files_in(notebooks.course_folder("notebooks")).items():
        is_lesson = name.suffix == ".ipynb"
        files[name] = manual.moved_lesson(data.decode()).encode() if is_lesson else data
    for name, data in _files_in(notebooks.course_folder("docs")).items():
        if name.suffix == ".md":
            pages[name.as_posix()] = data.decode().replace("\r\n", "\n")
            data = manual.moved_page(pages[name.as_posix()]).encode()
        files[manual.FOLDER / name] = data
    lessons = {p.name: notebooks.read(p)["cells"][0]["source"] for p in notebooks.lessons()}
    files[Path(manual.FOLDER, manual.CONTENTS)] = manual.contents(pages, lessons).encode()
    copied = len(add_files(target, files))
    return copied, len(files) - copied


def _lab(args: argparse.Namespace) -> int:
    target = args.dir.expanduser()
    try:
        copied, kept = copy_course(target)
    except OSError as error:
        print(f"workbench lab: cannot copy the course to {target}: {error}", file=sys.stderr)
        return 2
    print(
        f"{target}: {copied} file(s) copied; {kept} already there and left as they are.", flush=True
    )
    if args.copy_only:
        return 0
    # JupyterLab serves the lesson's folder. Paths in its options stay relative to the current one.
    lesson = str(target.absolute() / FIRST_LESSON)
    command = [sys.executable, "-m", "jupyterlab", lesson, *args.jupyter]
    manual.open_pages_rendered()
    if os.name != "posix":
        return subprocess.call(command)
    os.execv(sys.executable, command)  # so that Ctrl-C goes to JupyterLab alone
