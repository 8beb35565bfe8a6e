"""The `workbench` command."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import workbench
from workbench.introspection.report import text_table

FIRST_LESSON = "01_tour.ipynb"


def main(argv: Sequence[str] | None = None) -> int:
    from workbench.numerics import commands

    parser = argparse.ArgumentParser(prog="workbench", description=workbench.__doc__)
    parser.add_argument("--version", action="version", version=workbench.__version__)
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    lab = subcommands.add_parser(
        "lab",
        help="copy the course to a folder and open it in JupyterLab",
        epilog="Other options, such as --port 8890 or --no-browser, are passed on to JupyterLab.",
    )
    lab.add_argument("dir", nargs="?", type=Path, default=Path("workbench-course"), metavar="DIR")
    lab.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    lab.set_defaults(run=_lab)

    info = subcommands.add_parser("info", help="print versions, SIMD, threads, GPU and cache")
    info.set_defaults(run=_info)

    commands.add_commands(subcommands)
    words = list(sys.argv[1:] if argv is None else argv)
    words, jupyter = _split_off_jupyters(words) if words[:1] == ["lab"] else (words, [])
    args = parser.parse_args(words, argparse.Namespace(jupyter=jupyter))
    if jupyter and args.copy_only:
        lab.error(f"--copy-only starts no JupyterLab to pass {' '.join(jupyter)} to")
    status: int = args.run(args)
    return status


def _split_off_jupyters(words: list[str]) -> tuple[list[str], list[str]]:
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


def course_folder() -> Path:
    """Inside an installed package, or beside the package in a clone."""
    package = Path(workbench.__file__).parent
    installed = package / "notebooks"
    return installed if installed.is_dir() else package.parent / "notebooks"


def copy_course(target: Path) -> tuple[int, int]:
    """How many files were copied, and how many were there already and left alone."""
    folder = course_folder()
    files = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    files = [f for f in files if not any(part.startswith((".", "__")) for part in f.parts)]
    missing = [name for name in files if not os.path.lexists(target / name)]
    for name in missing:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / name, "rb") as original, open(target / name, "xb") as copy:
            try:
                shutil.copyfileobj(original, copy)
                copy.flush()
            except OSError:
                (target / name).unlink()  # half a notebook would be kept as a learner's own
                raise
    return len(missing), len(files) - len(missing)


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
    if os.name != "posix":
        return subprocess.call(command)
    os.execv(sys.executable, command)  # so that Ctrl-C goes to JupyterLab alone


def _version_of(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"


def _info(args: argparse.Namespace) -> int:
    from workbench.backends import cache
    from workbench.backends.cpu import threads
    from workbench.backends.cuda import driver
    from workbench.backends.llvm import numba_internals

    triple, cpu, features = numba_internals.machine()
    notable = ["sse2", "sse4.2", "avx", "avx2", "avx512f", "fma", "f16c", "neon", "sve"]
    simd = [name for name in notable if f"+{name}" in features.split(",")]
    baseline = "sse2" if triple.startswith("x86") else "neon"
    reason = driver.why_unusable()
    files = [path for path in cache.directory().glob("*") if path.is_file()]
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    packages = ["numpy", "numba", "llvmlite", "ml_dtypes", "jupyterlab", "numba-cuda", "mindspore"]
    rows = [
        ("workbench", workbench.__version__),
        ("python", platform.python_version()),
        *((name, _version_of(name)) for name in packages),
        ("CPU", f"{cpu} ({triple})"),
        ("SIMD", " ".join(simd) or baseline),
        ("threads", threads.count()),
        ("GPU", f"simulated, because {reason}" if reason else driver.device_name()),
        ("cache", f"{cache.directory()} ({len(files)} files, {megabytes:.1f} MB)"),
    ]
    print(text_table(rows))
    return 0
