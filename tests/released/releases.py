"""The pinned facts: one folder for each release, named by its version."""

import json
import pickle
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RELEASES = sorted(HERE.glob("[0-9]*.*"))


def read(path):
    if path.suffix == ".json":
        return json.loads(path.read_text("utf-8"))
    return pickle.loads(path.read_bytes())


def each_entry(file):
    """Run a test on the `name` and `pinned` value of each entry of this file, in every release."""
    entries = [
        pytest.param(name, pinned, id=f"{release.name}-{name}")
        for release in RELEASES
        for name, pinned in read(release / file).items()
    ]
    return pytest.mark.parametrize(("name", "pinned"), entries)


def each_file(folder):
    """Run a test on the `path` of each text in this folder, in every release."""
    paths = [path for release in RELEASES for path in sorted((release / folder).glob("*.txt"))]
    ids = [f"{path.parents[1].name}-{path.stem}" for path in paths]
    return pytest.mark.parametrize("path", paths, ids=ids)
