"""Run a lesson's code as a notebook would: `python -m tests.released.run_lesson FILE`."""

import ast
import sys
from pathlib import Path


def show(value):
    """Jupyter would hide an error in these methods, and print something plainer."""
    repr(value)
    for method in ("_repr_html_", "_repr_markdown_", "_repr_png_", "_repr_mimebundle_"):
        if hasattr(value, method):
            getattr(value, method)()
    if hasattr(value, "controls") and value.error:
        raise AssertionError(f"the widget shows an error: {value.error}")


def run(path):
    namespace = {"__name__": "__main__"}
    for statement in ast.parse(path.read_text("utf-8")).body:
        if isinstance(statement, ast.Expr):
            show(eval(compile(ast.Expression(statement.value), path, "eval"), namespace))
        else:
            exec(compile(ast.Module([statement], []), path, "exec"), namespace)


if __name__ == "__main__":
    run(Path(sys.argv[1]))
    print("The lesson ran to its end.")
