"""Each layer imports only from those before it, except inside a `.plot()` method."""

import ast

from tests.support import ROOT

LAYERS = [
    "dtype_names dtypes dtype context report lru trees",
    "ir primitives",
    "catalog",
    "compiler",
    "backends",
    "arrays recording tape dispatch tensor axes summing "
    "transforms autodiff custom explanation inside",
    "ops nn common",
    "numerics",
    "ui",
    "__init__",
    "course",
    "cli __main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


def imported(node):
    """The top-level parts of the package that this code imports."""
    if isinstance(node, ast.FunctionDef) and node.name == "plot":
        return
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        assert not getattr(node, "level", 0), "imports are absolute"
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            package, part, *_ = f"{prefix}{alias.name}.__init__".split(".")
            if package == "workbench":
                yield part if part in RANK else "__init__"
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def test_no_layer_imports_from_a_later_one():
    package = ROOT / "workbench"
    upward = []
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        parts = imported(ast.parse(path.read_text(encoding="utf-8")))
        upward += [(str(path.relative_to(ROOT)), x) for x in parts if RANK[x] > RANK[own]]
    assert upward == []
