"""Pin this checkout as a release: `python -m tests.released.pin`."""

import json
import pickle
import sys

import workbench as wb
from tests.released.pin import commands, configuration, kernels, lessons, names, objects, pickles
from tests.released.releases import HERE


def encoded(file, content):
    if file.endswith(".pickle"):
        return pickle.dumps(content, protocol=4)
    if file.endswith(".json"):  # an entry to a line
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
        content = "{\n" + ",\n".join(lines) + "\n}\n"
    return content.encode()


def main():
    folder = HERE / wb.__version__
    if folder.exists():
        sys.exit(f"{wb.__version__} is pinned already, and what was released cannot change.")
    files = {}
    for part in (names, objects, configuration, commands, pickles, kernels, lessons):
        files |= part.files()
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(encoded(file, content))


if __name__ == "__main__":
    main()
