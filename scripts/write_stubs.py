"""Write the stubs of the modules that are derived from the catalogue: `make docs` runs this."""

import ast
import re
from pathlib import Path

from workbench.runtime import publishing

PACKAGE = Path(__file__).parent.parent / "workbench"

HEAD = """\
# Written by scripts/write_stubs.py from the catalogue. Edit that, and run `make docs`.
# mypy: disable-error-code="override"
"""
IMPORTS = {
    "Sequence": "collections.abc",
    "Any": "typing",
    "Axes": "workbench.ir.tensors",
    "Cell": "workbench.nn.cell",
    "Primitive": "workbench.ops.primitive",
    "Tensor": "workbench.runtime.tensor",
    "TensorLike": "workbench.runtime.tensor",
}


def stub(source: str, *borrowed: str) -> str:
    """The source without its bodies. `borrowed` are further names, from `autodiff`."""
    module = ast.parse(source)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):
            node.body = node.body[:1] if ast.get_docstring(node) else [ast.Expr(ast.Constant(...))]
    text = ast.unparse(module)
    imports = [f"from {home} import {name}" for name, home in IMPORTS.items() if _uses(text, name)]
    imports += [f"from workbench.runtime.autodiff import {name} as {name}" for name in borrowed]
    names = sorted([*borrowed, *re.findall(r"^(?:def |class )?(\w+)(?=[(:]| =)", text, re.M)])
    listed = "".join(f"    {name!r},\n" for name in names)
    return "\n".join([HEAD, *imports, "", f"__all__ = [\n{listed}]", "", text, ""])


def _uses(text: str, name: str) -> bool:
    return re.search(rf"\b{name}\b", text) is not None


def stubs() -> dict[Path, str]:
    primitives = publishing.classes("primitive", "Primitive", "__call__")
    texts = {
        "ops/functional.pyi": stub(publishing.functions(), "grad", "value_and_grad"),
        "ops/operations/__init__.pyi": stub(primitives),
        "nn/operators.pyi": stub(publishing.classes("cell", "Cell", "construct")),
        "runtime/methods.pyi": stub(publishing.methods()),
    }
    return {PACKAGE / name: text for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, encoding="utf-8")
