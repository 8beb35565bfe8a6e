"""Paths as a Unix shell would give them. The shells of Windows pass `class/*` on as it is."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path


def expanded(words: Iterable[str | Path]) -> list[Path]:
    """A word that names a file, or that matches nothing, stands for itself."""
    paths = [Path(word).expanduser() for word in words]
    return [match for path in paths for match in _matches(path) or [path]]


def _matches(path: Path) -> list[Path]:
    if os.path.lexists(path):
        return []
    # The brackets of `class [2027]/*` are more likely part of a name than a pattern.
    found = glob.glob(str(path).replace("[", "[[]")) or glob.glob(str(path))
    return [Path(name) for name in sorted(found)]
