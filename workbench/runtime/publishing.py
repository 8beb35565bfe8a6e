"""Writing an operator's function, classes and methods, from what the catalogue declares.

They are written as source and then run, as `dataclasses` does, so they have real signatures and
cost no more than handwritten ones. `ops.celu??` shows the text. Without its bodies, the same text
is the stub that editors and mypy read.
"""

import inspect
import linecache
import textwrap
from collections.abc import Iterable, Sequence
from inspect import Parameter
from typing import Any

import numpy as np

from workbench.catalog import PUBLIC
from workbench.catalog.docstrings import describe
from workbench.catalog.names import Entry
from workbench.ir.tensors import runtime
from workbench.runtime.recording import Handle
from workbench.runtime.repeats import remembering

_SELF = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
_OPERANDS = Handle, float, int, list, tuple, np.generic
_OF_ARRAYS = "__dlpack__", "__cuda_array_interface__"
WRITTEN: set[Any] = set()  # all that `run` has defined


class _Hint(str):
    """An annotation that prints without quotes."""

    __repr__ = str.__str__


def functions() -> str:
    pieces = []
    for entry in (each for each in PUBLIC if each.function):
        name, *aliases = entry.function
        parameters = _plain(entry.parameters) if entry.is_formula else entry.parameters
        call = _call(entry, _names(entry.inputs), _names(entry.attributes))
        doc = describe(entry, "function", name)
        pieces.append(_def(name, parameters, entry.returns, doc, f"return {call}"))
        pieces += [f"{alias} = {name}" for alias in aliases]
    return "\n\n\n".join(pieces) + "\n"


def classes(place: str, base: str, method: str) -> str:
    """The classes that the field `place` of the entries names. `method` runs the operator."""
    pieces = []
    for entry in PUBLIC:
        for name in getattr(entry, place):
            doc = _docstring(describe(entry, place, name))
            members = [doc, *_constructor(entry), _runner(entry, method)]
            pieces.append(_class(f"{name}({base})", members))
    return "\n\n\n".join(pieces) + "\n"


def methods() -> str:
    members = [_method(entry, name) for entry in PUBLIC for name in entry.method]
    return _class("Methods", ["__slots__ = ()", *members]) + "\n"


def run(source: str, module: str, **known: Any) -> dict[str, Any]:
    """What the source defines, as if it stood in that module."""
    bodies = {f"_{x.name}": x.body if x.is_formula else remembering(x.body) for x in PUBLIC}
    checks = {f"_check_{entry.name}": entry.check for entry in PUBLIC}
    scope = {"__name__": module, "runtime": runtime, "_is_operand": _is_operand, **known}
    calls = {f"_{x.name}_call": x.body.bind() for x in PUBLIC if x.is_formula and not x.attributes}
    scope |= bodies | checks | calls
    filename = f"<{module}, written from the catalogue>"
    source = f"from __future__ import annotations\n{source}"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    before = {*scope, "__builtins__", "annotations"}
    exec(compile(source, filename, "exec"), scope)
    defined = {name: thing for name, thing in scope.items() if name not in before}
    WRITTEN.update(defined.values())
    return defined


def _is_operand(x: Any) -> bool:
    """For anything else, `tensor + x` leaves it to x."""
    return isinstance(x, _OPERANDS) or any(hasattr(x, name) for name in _OF_ARRAYS)


def _constructor(entry: Entry) -> list[str]:
    if not (attributes := entry.attributes):
        return []
    names = _names(attributes)
    lines = [f"_check_{entry.name}({', '.join(f'{x}={x}' for x in names)})"]
    lines += [f"self.{name} = {name}" for name in names]
    # The class has the defaults too, for an object that was pickled before it had them all.
    defaults = "\n".join(str(x.replace(annotation=_Hint(x.annotation))) for x in attributes)
    return [defaults, _def("__init__", [_SELF, *_plain(attributes)], "None", "", *lines)]


def _runner(entry: Entry, method: str) -> str:
    inputs, attributes = entry.inputs_in_class, [f"self.{x.name}" for x in entry.attributes]
    body = f"return {_call(entry, _names(inputs), attributes)}"
    if attributes:
        return _def(method, [_SELF, *inputs], entry.returns, "", body)
    return "@staticmethod\n" + _def(method, inputs, entry.returns, "", body)


def _method(entry: Entry, name: str) -> str:
    others = entry.inputs[1:]
    if name.startswith("__") and others:  # a Python operator; __radd__ goes with __add__
        operands = ["other", "self"] if f"__{name[3:]}" in entry.method else ["self", "other"]
        is_ours = "type(other) is type(self) or _is_operand(other)"
        body = f"return {_call(entry, operands, [])} if {is_ours} else NotImplemented"
        return _def(name, [_SELF, others[0].replace(name="other")], entry.returns, "", body)
    rest = [*others, *(_plain(entry.attributes) if entry.is_formula else entry.attributes)]
    call = _call(entry, ["self", *_names(others)], _names(entry.attributes))
    return _def(name, [_SELF, *rest], entry.returns, entry.summary, f"return {call}")


def _call(entry: Entry, inputs: Sequence[str], values: Sequence[str]) -> str:
    attributes = [f"{x.name}={value}" for x, value in zip(entry.attributes, values, strict=False)]
    if entry.is_formula:
        bound = f".bind({', '.join(attributes)})" if entry.attributes else "_call"
        return f"runtime.apply(_{entry.name}{bound}, {', '.join(inputs)})"
    return f"_{entry.name}({', '.join([*inputs, *attributes])})"


def _names(parameters: Iterable[Parameter]) -> list[str]:
    return ["*" * (x.kind == x.VAR_POSITIONAL) + x.name for x in parameters]


def _plain(parameters: Iterable[Parameter]) -> list[Parameter]:
    """MindSpore takes attributes by position too."""
    return [x.replace(kind=x.POSITIONAL_OR_KEYWORD) for x in parameters]


def _def(name: str, parameters: Iterable[Parameter], returns: str, doc: str, *body: str) -> str:
    hinted = [x if x is _SELF else x.replace(annotation=_Hint(x.annotation)) for x in parameters]
    lines = [_docstring(doc), *body] if doc else body
    return f"def {name}{inspect.Signature(hinted)} -> {returns}:\n" + _indented("\n".join(lines))


def _class(head: str, members: Iterable[str]) -> str:
    return f"class {head}:\n" + _indented("\n\n".join(members))


def _docstring(text: str) -> str:
    return f'r"""{text}\n"""' if "\n" in text else f'"""{text}"""'


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")
