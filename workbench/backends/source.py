"""From a kernel's text to a Python function."""

import ast
import linecache
import weakref
from collections.abc import Callable
from typing import Any


def define(source: str, name: str, filename: str | None = None) -> Any:
    """Run the text as a module, and return its last function, without the decorator."""
    filename = filename or f"<{name} {hash(source):x}>"
    module: Any = ast.parse(source)
    module.body[-1].decorator_list = []
    namespace: dict[str, Any] = {"__name__": name}
    exec(compile(module, filename, "exec", dont_inherit=True), namespace)
    function = namespace[module.body[-1].name]
    # So that numba's errors can show the kernel's lines.
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    weakref.finalize(function, linecache.cache.pop, filename, None)
    return function


def parameter_hints(function: Callable[..., Any]) -> list[Any]:
    return list(function.__annotations__.values())
