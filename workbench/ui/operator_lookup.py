"""The operator that a user means, by a name, a function of `ops`, or an object of `P` or `nn`."""

import functools
import warnings
from typing import Any

import numpy as np

from workbench import nn, ops
from workbench.catalog import OPERATORS, lookup
from workbench.ir.kinds import MAP, VIEW
from workbench.ir.operator import Call, Operator
from workbench.numerics.replay.program import record

_OUR_MODULES = {ops.functional.__name__, ops.operations.__name__, nn.__name__}


def named(given: Any, who: str) -> Operator | None:
    """The operator, if `given` is one, its name, or its function in `ops`."""
    if isinstance(given, str | Operator):
        return lookup(given, who)
    return next((op for op in OPERATORS.values() if getattr(ops, op.name, op) is given), None)


def with_attributes(given: Any, who: str) -> tuple[Operator, dict[str, Any]]:
    """Like `named`, but `P.CeLU(1.5)` and its like also bring the values of their attributes."""
    if op := named(given, who):
        return op, {}
    inner = given.func if isinstance(given, functools.partial) else given
    is_ours = getattr(inner, "__module__", None) in _OUR_MODULES
    if is_ours and isinstance(given, type):
        raise TypeError(f"{who}: {given.__name__} is a class; pass an object: {given.__name__}()")
    if is_ours and (call := _only_call(given, who)):
        return call.op, call.attributes
    raise TypeError(f"{who}: expected an operator or its name, {_hint(given, is_ours)}")


def _only_call(fn: Any, who: str) -> Call | None:
    """Recording `fn` tells what it does, whatever it calls its attributes."""
    x, y, mask = np.zeros(1, np.float32), np.ones(1, np.float32), np.ones(1, bool)
    for inputs in ([x], [x, y], [mask, x, y], [[x, y]]):
        try:
            with warnings.catch_warnings(action="ignore"):  # they would be about these samples
                program = record(fn, inputs, who)
        except (TypeError, ValueError):  # it takes other inputs than these
            continue
        steps = [step for step in program.steps if step.call.op.kind is not VIEW]
        constants = [x for x in program.leaves if not x.is_input]  # such as weights
        if len(steps) == 1 and all(x in steps[0].floats.values() for x in constants):
            is_position = steps[0].op.casts and steps[0].op.kind is not MAP  # it has no curve
            return None if is_position else steps[0].call
    return None


def _hint(given: Any, is_ours: bool) -> str:
    name = getattr(given, "__name__", type(given).__name__)
    if not callable(given):
        return f"such as 'celu' or ops.celu; got a {name}"
    if is_ours:
        return f"but {name} holds or needs more than plain inputs; give the operator's name"
    return (
        f"but {name} is not one. To make an operator, write its formula with the functions of "
        "wb.primitives, and put @wb.operator on the line above its def."
    )
