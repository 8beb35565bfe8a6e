"""What each learner handed in: a name, and the files that are worth copying."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workbench.course.notebooks import is_notebook

LARGEST = 100_000_000  # bytes; each notebook gets a copy of every file
_ARCHIVES = {".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"}
_CLUTTER = {"__MACOSX", "__pycache__", "node_modules"}


@dataclass
class HandIn:
    learner: str
    files: dict[Path, Path] = field(default_factory=dict)  # by their paths within the hand-in
    notes: list[str] = field(default_factory=list)

    @property
    def notebooks(self) -> list[Path]:
        return [name for name in self.files if is_notebook(name)]


def is_hand_in(path: Path) -> bool:
    """A pattern such as `class/*` also matches what is nobody's work."""
    return path.name not in _CLUTTER if path.is_dir() else is_notebook(path)


def hand_ins(paths: Sequence[Path]) -> list[HandIn]:
    """One for each folder or lone notebook, however many times it is given."""
    # A notebook that is a link to another learner's does not take that one's place.
    real = {(p.resolve() if p.is_dir() else p.parent.resolve() / p.name): p for p in paths}
    distinct = [Path(os.path.abspath(path)) for path in real.values()]
    return [_hand_in(name, path) for name, path in zip(_names(distinct), distinct, strict=True)]


def _names(paths: list[Path]) -> list[str]:
    """The last part of each path, with as many of the parts before it as tell it from the rest."""
    lengths = [1] * len(paths)
    while True:
        names = [Path(*path.parts[-n:]).as_posix() for path, n in zip(paths, lengths, strict=True)]
        counts = Counter(names)
        if len(counts) == len(names):
            # macOS spells é as two characters.
            return [unicodedata.normalize("NFC", name) for name in names]
        lengths = [n + (counts[name] > 1) for name, n in zip(names, lengths, strict=True)]


def _hand_in(learner: str, root: Path) -> HandIn:
    found = HandIn(learner)
    inside = (root if root.is_dir() else root.parent).resolve()
    for path in _walk(root, found.notes) if root.is_dir() else [root]:
        name = path.relative_to(root) if root.is_dir() else Path(path.name)
        if not Path(os.path.realpath(path)).is_relative_to(inside):
            found.notes.append(f"{name}: left out, as it is a link that leads out of the hand-in")
        elif not path.is_file() or not os.access(path, os.R_OK):
            found.notes.append(f"{name}: left out, as it is not a file that can be read")
        elif path.stat().st_size > LARGEST:
            found.notes.append(f"{name}: left out, as it is over {LARGEST // 10**6} MB")
        else:
            found.files[name] = path
            if path.suffix.lower() in _ARCHIVES:
                found.notes.append(f"{name}: this archive was not searched for notebooks")
            elif is_notebook(Path(path.stem)) and not is_notebook(path):  # a browser adds .txt
                found.notes.append(f"{name}: not run, as its name does not end in .ipynb")
    if not found.notebooks:
        found.notes.append("no notebook was found")
    return found


def _walk(root: Path, notes: list[str]) -> Iterator[Path]:
    def on_error(error: OSError) -> None:
        notes.append(f"{os.path.relpath(error.filename, root)}: {error.strerror}")

    for folder, inner, names in os.walk(root, onerror=on_error):
        inner[:] = sorted(name for name in inner if _is_work(Path(folder, name)))
        for link in (Path(folder, name) for name in inner if os.path.islink(Path(folder, name))):
            notes.append(f"{link.relative_to(root)}: this link to a folder was not followed")
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _is_work(folder: Path) -> bool:
    """An environment holds the course's own notebooks, and thousands of files."""
    is_environment = any(os.path.exists(folder / sign) for sign in ("pyvenv.cfg", "conda-meta"))
    return not (folder.name.startswith(".") or folder.name in _CLUTTER or is_environment)
