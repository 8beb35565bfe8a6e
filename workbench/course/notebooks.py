"""Reading a notebook file: its cells, and the exercises that they check."""

import json
import re
from pathlib import Path
from typing import Any

import workbench

Cell = dict[str, Any]

# A pattern and not a parser, as a learner's cell may hold magics or a syntax error.
_CHECK = re.compile(r"""\bcourse\s*\.\s*check\s*\(\s*(?:name\s*=\s*)?(["'])(.+?)\1\s*,""")
_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)


def course_folder(name: str = "notebooks") -> Path:
    """`notebooks` or `docs`: inside an installed package, or beside the package in a clone."""
    package = Path(workbench.__file__).resolve().parent
    installed = package / name
    return installed if installed.is_dir() else package.parent / name


def lessons() -> list[Path]:
    return sorted(course_folder().glob("*.ipynb"))


def syllabus() -> dict[str, list[str]]:
    """The names of each lesson's exercises, under the lesson's file name without its suffix."""
    return {path.stem: exercises_in(read(path)["cells"]) for path in lessons()}


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def read(path: Path) -> dict[str, Any]:
    """The notebook, with each cell's source as one string. Anything else is a ValueError."""
    try:
        notebook: dict[str, Any] = json.loads(path.read_bytes())
        for cell in notebook["cells"]:
            cell["source"] = "".join(cell.get("source", "")).replace("\r\n", "\n")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    except (KeyError, TypeError, AttributeError):
        raise ValueError("it is JSON, but not a notebook of format 4") from None
    for number, cell in enumerate(notebook["cells"], 1):
        if cell.get("cell_type") not in ("code", "markdown", "raw"):
            raise ValueError(f"its cell {number} has the unknown type {cell.get('cell_type')!r}")
    return notebook


def code_of(cell: Cell) -> str:
    return str(cell["source"]) if cell["cell_type"] == "code" else ""


def checked_in(code: str) -> list[str]:
    """The exercises that the code passes to `course.check` by name, in order."""
    return [name for _, name in _CHECK.findall(_COMMENT.sub("", code))]


def exercises_in(cells: list[Cell]) -> list[str]:
    return list(dict.fromkeys(name for cell in cells for name in checked_in(code_of(cell))))
