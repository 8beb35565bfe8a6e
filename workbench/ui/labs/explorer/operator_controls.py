"""The explorer's controls for an operator: its menu, and one for each attribute and input."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.catalog import OPERATORS, USER_OPERATORS
from workbench.ir.dtypes import FLOATS, NUMBERS
from workbench.ir.operator import Operator
from workbench.ir.parameters import REQUIRED, Attribute
from workbench.ui import controls, sliders

HELD_AT = {"weight": 0.25, "beta": 0.0}  # other inputs start at 1


def labels_for(given: Sequence[Operator]) -> dict[Operator, str]:
    """Activations first. A user's operator may share a name, so its label may need more."""
    built_in = sorted(OPERATORS.values(), key=lambda op: (op.family != "activation", op.name))
    menu = {op: op.name for op in built_in}
    for op in dict.fromkeys([*given, *USER_OPERATORS.values()]):
        if op not in menu and set(op.dtypes) & set(NUMBERS):
            labels = [op.name, f"{op.name} (yours)", f"{op.name} (yours, {len(menu)})"]
            menu[op] = next(text for text in labels if text not in menu.values())
    return menu


def for_attribute(op: Operator, attribute: Attribute, start: Any) -> Any:
    name = attribute.name
    if start is REQUIRED:
        start = attribute.choices[0] if attribute.choices else _STAND_INS[attribute.kind]
    start = attribute.check(start, op.name)
    if attribute.rule is None:  # an option is compiled in, so it gets a list and never a slider
        options: Sequence[Any] = attribute.choices or [start]
        if attribute.kind is np.dtype:
            options = list(dict.fromkeys([*FLOATS, start]))
        elif attribute.kind is int and not attribute.choices:
            options = sorted({start, *range(9)})
        elif attribute.kind is str and not attribute.choices:
            return controls.text_box(name, start)
        return controls.choice(name, options, start, op.name)
    default = start if attribute.default is REQUIRED else attribute.default
    if 0 < default < 0.01 and start >= 0:  # as epsilon and rtol, which matter by their magnitude
        return sliders.logarithmic(name, start, op.name)
    return sliders.linear(name, start, *attribute.rule.span, op.name)


_STAND_INS: dict[type, Any] = {float: 1.0, int: 1, str: "", np.dtype: "bfloat16"}


def for_input(op: Operator, name: str) -> Any:
    if name in op.masks:
        return controls.choice(name, [True, False], True, op.name)
    return sliders.linear(name, HELD_AT.get(name, 1.0), -8.0, 8.0, op.name)
