"""Signatures as text, and whether a new one takes every call that an old one took."""

import inspect
from collections.abc import Iterable
from inspect import Parameter

import numpy as np

BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
STARS = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def literal(value):
    """A default in a form that does not depend on the class that holds it."""
    if isinstance(value, np.dtype):
        return value.name
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(literal, value))
    return value


def as_text(function):
    """Such as "(x, alpha=1.0)", with no annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty, default=literal(p.default)) for p in parameters]
    return str(inspect.Signature(bare))


def from_text(text):
    return inspect.signature(eval(f"lambda {text[1:-1]}: None"))


def breaks(old, new):
    """Why some call that bound to `old` would not bind alike to `new`; empty if all would."""
    problems, kept = [], set()
    for position, before in enumerate(old.parameters.values()):
        after = _successor(before, position, new)
        if after is None:
            problems.append(f"{before} is gone, or cannot be passed as it was")
            continue
        kept.add(after.name)
        if before.default is not before.empty and literal(after.default) != before.default:
            problems.append(f"{before} has lost its default")
    added = [p for p in new.parameters.values() if p.name not in kept and p.kind not in STARS]
    return problems + [f"{p.name} is new and required" for p in added if p.default is p.empty]


def _successor(before, position, new):
    """The parameter that now receives what `before` did, however the caller passed it."""
    parameters = list(new.parameters.values())
    if before.kind == Parameter.VAR_KEYWORD:
        return next((p for p in parameters if p.kind == before.kind), None)
    if before.kind == Parameter.KEYWORD_ONLY:
        return next((p for p in parameters if p.name == before.name and p.kind in BY_NAME), None)
    if position >= len(parameters):
        return None
    after = parameters[position]
    if before.kind == Parameter.POSITIONAL_OR_KEYWORD:
        return after if (after.name, after.kind) == (before.name, before.kind) else None
    if before.kind == Parameter.POSITIONAL_ONLY:
        return after if after.kind in (*BY_POSITION, Parameter.VAR_POSITIONAL) else None
    return after if after.kind == Parameter.VAR_POSITIONAL else None
