"""Re-execute the lessons and save them: `python -m scripts.run_notebooks [LESSON ...]`.

A LESSON is a path, or the start of a name in notebooks/, such as 04. With none, all are run.
A notebook that fails is left as it was.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

FOLDER = Path(__file__).resolve().parent.parent / "notebooks"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
# The same on every machine: no version numbers, and no widget state.
METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"file_extension": ".py", "name": "python", "pygments_lexer": "ipython3"},
}

_nbformat: Any = nbformat  # it has no type hints


class NotebookError(Exception):
    """A notebook did not run cleanly."""


def _stop_at_error(cell: Any, **_: Any) -> None:
    """Looks at the outputs: after an error in a widget's callback, the cell itself succeeds."""
    for output in cell.outputs:
        if output.output_type == "error":
            raise NotebookError(f"{output.ename}: {output.evalue}\nin this cell:\n{cell.source}")


def _kernel_manager(sockets: str) -> AsyncKernelManager:
    # With no folders to search, the kernel is this Python, whatever kernels are installed.
    specs = KernelSpecManager(kernel_dirs=[])
    local = {"transport": "ipc", "ip": f"{sockets}/kernel"} if os.name == "posix" else {}
    return AsyncKernelManager(kernel_spec_manager=specs, **local)


def execute(notebook: Any, folder: Path, timeout: int) -> None:
    with tempfile.TemporaryDirectory() as sockets:
        client = NotebookClient(
            notebook,
            km=_kernel_manager(sockets),
            on_cell_executed=_stop_at_error,
            timeout=timeout,
            iopub_timeout=30,
            raise_on_iopub_timeout=True,
            shutdown_kernel="immediate",
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            resources={"metadata": {"path": str(folder)}},
        )
        try:
            client.execute(cleanup_kc=True)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise NotebookError(str(error)) from None


def tidy(notebook: Any) -> None:
    """A saved view of a widget reads "model not found"; without it, the picture is shown."""
    notebook.metadata = _nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET_VIEW, None)


def run(path: Path, timeout: int) -> None:
    notebook = _nbformat.read(path, as_version=4)
    execute(notebook, path.parent, timeout)
    tidy(notebook)
    _nbformat.write(notebook, path)


def find(lesson: str) -> list[Path]:
    if Path(lesson).is_file():
        return [Path(lesson)]
    return [path for path in sorted(FOLDER.glob("*.ipynb")) if path.name.startswith(lesson)]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", default=[""], metavar="LESSON")
    parser.add_argument("--timeout", type=int, default=180, help="seconds that a cell may take")
    args = parser.parse_args(argv)
    os.environ["WORKBENCH_QUIET"] = "1"  # as in conftest.py
    if args.timeout < 1:
        parser.error("--timeout must be at least 1")
    for lesson in args.lessons:
        if not find(lesson):
            parser.error(f"no notebook matches {lesson!r}")

    failed = False
    for path in [path for lesson in args.lessons for path in find(lesson)]:
        start = time.perf_counter()
        try:
            run(path, args.timeout)
        except NotebookError as error:
            print(f"{path.name} failed, and was not saved.\n{error}", file=sys.stderr)
            failed = True
        else:
            seconds, size = time.perf_counter() - start, path.stat().st_size / 1000
            print(f"{path.name}: {seconds:.1f} s, {size:.0f} kB", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
