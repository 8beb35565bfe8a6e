"""From a kernel's text to a Python function."""

import linecache
from collections.abc import Callable
from typing import Any


def define(source: str, name: str, filename: str | None = None) -> Any:
    """Run the text as a module, and return the last thing that it defines."""
    filename = filename or f"<{name}>"
    # So that a traceback from the simulator can show the kernel's lines.
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    namespace: dict[str, Any] = {"__name__": name}
    exec(compile(source, filename, "exec", dont_inherit=True), namespace)
    return list(namespace.values())[-1]


def parameter_hints(function: Callable[..., Any]) -> list[Any]:
    return list(function.__annotations__.values())
