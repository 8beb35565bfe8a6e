"""Finding what a command line names as MODULE:NAME, in the user's own code."""

import contextlib
import functools
import importlib
import os
import sys
from pathlib import Path
from typing import Any

from workbench.ir.formats import Format


def imported(spec: str) -> Any:
    module, _, name = spec.rpartition(":")
    if not module or not name:
        raise ValueError(f"expected MODULE:FUNCTION, such as kernels:gelu; got {spec!r}")
    folder = os.getcwd()  # an installed command does not look here of itself
    if module.endswith(".py"):
        path = Path(module).expanduser().resolve(strict=True)
        folder, module = str(path.parent), path.stem
    sys.path.insert(0, folder)
    try:
        loaded = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise ImportError(f"cannot import {module}: {type(error).__name__}: {error}") from None
    try:
        return functools.reduce(getattr, name.split("."), loaded)
    except AttributeError:
        raise ImportError(f"{module} has no {name!r}") from None


def imported_format(spec: str) -> Format:
    with contextlib.redirect_stdout(sys.stderr):  # what the user's code prints is not the report
        found = imported(spec)
    if not isinstance(found, Format):
        raise TypeError(f"--dtype {spec} must be a wb.formats.Format, got {type(found).__name__}")
    return found
