"""The process that runs one notebook: `python -m workbench.cli.grading.worker JOB`.

It is IPython with no Jupyter around it, so a notebook's kernelspec does not matter and its output
costs nothing. Each event goes to stdout at once, so that it outlasts a crash or a kill.
"""

import contextlib
import faulthandler
import functools
import json
import os
import sys
from pathlib import Path
from typing import Any, TextIO

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from workbench.cli.sandbox.processes import end_children
from workbench.course import checking
from workbench.course.slips import described

_GRACE = 30  # seconds past the limit, after which the command that started this must be gone


class Shell(InteractiveShell):
    def enable_gui(self, gui: Any = None) -> None:
        """`%matplotlib inline` calls this, and there is no window to keep alive."""

    def _tee(self, channel: str) -> Any:
        """IPython 9 would keep all that a cell prints, however much that is."""
        return contextlib.nullcontext()


def _no_keyboard(prompt: object = "") -> str:
    raise EOFError("input() has nobody to answer it")


def main(job: dict[str, Any], log: TextIO) -> None:
    faulthandler.dump_traceback_later(job["seconds"] + _GRACE, exit=True)

    @functools.cache  # a check in an endless loop is written once
    def record(*event: Any) -> None:
        print(json.dumps(event), file=log, flush=True)

    index = 0
    checking.LISTENERS.append(lambda column, status: record("verdict", index, column, status))
    config = Config({"HistoryManager": {"enabled": False}})
    shell: Any = Shell.instance(config=config, user_ns={"input": _no_keyboard})
    shell.display_formatter.active_types = ["text/plain"]  # no figure is drawn
    sys.path[:0] = [job["given"], os.getcwd()]
    is_marked = job["trusted"] is not None
    with checking.only_from(*job["trusted"]) if is_marked else contextlib.nullcontext():
        for index, code in enumerate(job["cells"]):
            record("cell", index)
            before = dict(checking.EXERCISES)
            result = shell.run_cell(code, store_history=True)
            error = result.error_before_exec or result.error_in_exec
            if error is not None:
                record("error", index, described(error))
            for name, task in () if is_marked else checking.EXERCISES.items():
                if task is not before.get(name):
                    record("own", index, name, task.module, checking.solution(name).markdown)
    record("end")


def _take_stdout() -> TextIO:
    """The log. What the notebook prints goes where its errors go, which is nowhere."""
    log = open(os.dup(1), "w", encoding="utf-8")  # noqa: SIM115  (for the life of the process)
    os.dup2(2, 1)
    return log


if __name__ == "__main__":
    try:
        main(json.loads(Path(sys.argv[1]).read_bytes()), _take_stdout())
        end_children(os.getpid())
    except BaseException:
        os._exit(1)
    os._exit(0)  # waits for no thread that the notebook left running
