"""The code cells of the lessons, and the exercises that they check."""

import json
import re

from tests.released.releases import ROOT


def code(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    return "\n".join(f"# %%\n{source}\n" for source in sources)


def files():
    lessons = {path.stem: code(path) for path in sorted((ROOT / "notebooks").glob("*.ipynb"))}
    checked = {name: re.findall(r'course\.check\("(.+?)"', text) for name, text in lessons.items()}
    texts = {f"lessons/{name}.txt": text for name, text in lessons.items()}
    return {"exercises.json": checked} | texts
