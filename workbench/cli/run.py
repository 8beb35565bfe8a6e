"""`workbench run`: a Python program that was written for a GPU, on the virtual one.

PYTEST_DONT_REWRITE: pytest loads this module as a plugin, after we have.
"""

import argparse
import atexit
import builtins
import contextlib
import os
import runpy
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any

from workbench.cli.command import complain
from workbench.introspection.virtual_gpu import virtual_gpu
from workbench.virtual_gpu.block import current
from workbench.virtual_gpu.sources.patching import replaced
from workbench.virtual_gpu.specs import SPECS

_GPU_OF_WORKERS = "WORKBENCH_RUN_GPU"


def add_to(subcommands: Any) -> None:
    summary = "run a program that was written for a GPU on the virtual one"
    run = subcommands.add_parser(
        "run",
        help=summary,
        description=summary,
        usage="%(prog)s [--gpu NAME] (SCRIPT | -m MODULE) [ARGS ...]",
    )
    run.add_argument("--gpu", default="A100", type=str.upper, choices=SPECS, help="default: A100")
    run.add_argument(
        "-m", dest="is_module", action="store_true", help="run a module, as python does"
    )
    run.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="SCRIPT", help="and its arguments"
    )
    run.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    words = args.program[args.program[:1] == ["--"] :]
    if not words:
        complain("run", "name a script, or a module after -m")
        return 2
    if not args.is_module and not os.access(words[0], os.R_OK):
        reason = "Permission denied" if os.path.exists(words[0]) else "No such file or directory"
        complain("run", f"can't open file {words[0]!r}: {reason}")
        return 2
    if args.is_module and words[0] == "pytest":
        words[1:1] = ["-p", __name__]
        os.environ[_GPU_OF_WORKERS] = args.gpu
    with contextlib.ExitStack() as stack:
        stack.enter_context(virtual_gpu(args.gpu))
        main = stack.enter_context(_as_main(words, args.is_module))
        if args.owns_process:  # the program's threads and exit handlers still need the GPU
            atexit.register(stack.pop_all().close)
        try:
            _execute(main, words[0], args.is_module)
        except Exception as error:
            error.__traceback__ = _programs_part(error.__traceback__)
            sys.excepthook(type(error), error, error.__traceback__)
            return 1
    return 0


@contextlib.contextmanager
def _as_main(words: list[str], is_module: bool) -> Iterator[ModuleType]:
    """`__main__`, `sys.argv` and `sys.path` as python would have set them."""
    target = os.path.realpath(words[0])
    folder = os.getcwd() if is_module else os.path.dirname(target)
    first = [] if not is_module and os.path.isdir(target) else [folder]
    path = sys.path if sys.flags.safe_path else first + sys.path[1:]
    ours, main = sys.modules["__main__"], ModuleType("__main__")
    sys.modules["__main__"] = main
    try:
        with replaced(sys, argv=words, path=path):
            yield main
    finally:
        sys.modules["__main__"] = ours


def _execute(main: ModuleType, name: str, is_module: bool) -> None:
    vars(main)["__builtins__"] = builtins
    if is_module:
        runpy._run_module_as_main(name)  # type: ignore[attr-defined]  # what `python -m` calls
    elif os.path.isdir(name):
        sys.path.insert(0, os.path.abspath(name))
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
    else:
        main.__file__ = path = os.path.abspath(name)
        main.__loader__ = loader = SourceFileLoader("__main__", path)
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def _programs_part(traceback: TracebackType | None) -> TracebackType | None:
    while traceback is not None and traceback.tb_frame.f_code.co_filename == __file__:
        traceback = traceback.tb_next
    return traceback


def pytest_addoption() -> None:
    """This module is a plugin of pytest too. The workers of `pytest -n` are new processes, which
    would find no GPU and skip its tests; this hook is the first that they call."""
    if current() is None:
        stack = contextlib.ExitStack()
        stack.enter_context(virtual_gpu(os.environ[_GPU_OF_WORKERS]))
        atexit.register(stack.close)
