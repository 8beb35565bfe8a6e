"""The saved notebooks, and a way to run an exercise as a learner would."""

import ast
import json
import re
from pathlib import Path

from workbench import course

ROOT = Path(__file__).parents[2]
PATHS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def cells(path, kind="code"):
    everything = json.loads(path.read_text("utf-8"))["cells"]
    return [
        cell | {"source": "".join(cell["source"]), "tags": cell["metadata"].get("tags", [])}
        for cell in everything
        if kind in (None, cell["cell_type"])
    ]


class Task:
    """An exercise cell: the blank, and on its last line the call to the checker."""

    def __init__(self, path, source):
        self.path = path
        self.blank, _, self.check = source.rpartition("\n")
        self.name = ast.parse(self.check).body[0].value.args[0].value

    @property
    def solution(self):
        [code] = re.findall(r"```python\n(.*?)```", repr(course.solution(self.name)), re.DOTALL)
        return code

    def edited(self, edits):
        """The solution, with each old text of (old, new, old, new, ...) replaced."""
        code = self.solution
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in code
            code = code.replace(old, new)
        return code

    def attempt(self, answer):
        """The verdict on code or on edits, with only the lesson's own imports in scope."""
        code = self.edited(answer) if isinstance(answer, tuple) else answer
        namespace = {}
        first = ast.parse(cells(self.path)[0]["source"]).body
        imports = [line for line in first if isinstance(line, ast.Import | ast.ImportFrom)]
        exec(compile(ast.Module(imports, []), "<imports>", "exec"), namespace)
        exec(code, namespace)
        return eval(self.check, namespace)


TASKS = {
    task.name: task
    for path in PATHS
    for task in (Task(path, cell["source"]) for cell in cells(path) if "exercise" in cell["tags"])
}
