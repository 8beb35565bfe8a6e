"""A formula's parameters. The positional ones are tensors, and the keyword-only ones attributes."""

import inspect
import math
import typing
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import DType
from workbench.ir.value import Value

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Rule:
    """Which numbers a float attribute accepts, and the range that a slider should offer."""

    expected: str
    holds: Callable[[float], bool]
    span: tuple[float, float]


_FINITE = Rule("a finite number", math.isfinite, (-3.0, 3.0))

# A formula receives its float attributes as traced values: they are arguments of the kernel.
Finite = Annotated[Value | float, _FINITE]
NonZero = Annotated[
    Value | float, Rule("finite and not 0", lambda a: math.isfinite(a) and a != 0, (-3.0, 3.0))
]
NonNegative = Annotated[Value | float, Rule("0 or more", lambda a: a >= 0, (0.0, 3.0))]


@dataclass(frozen=True)
class Apart:
    """An input that keeps its own dtype, and takes no part in promotion."""

    expected: str
    dtypes: tuple[DType, ...]


Mask = Annotated[Value, Apart("bool", (dtypes.bool_,))]
Index = Annotated[Value, Apart("int32 or int64", (dtypes.int32, dtypes.int64))]


@dataclass(frozen=True)
class Attribute:
    """A float attribute has a `rule`. Any other is an option, and is compiled into the kernel."""

    name: str
    default: Any
    kind: type
    rule: Rule | None = None
    choices: tuple[Any, ...] = ()

    def check(self, value: Any, who: str) -> Any:
        """The value in its standard form."""
        label = f"{who}: {self.name}"
        if value is REQUIRED:
            raise TypeError(f"{label} is required")
        if self.kind is np.dtype:
            return dtypes.as_dtype(value, who)
        accepted = {float: Real, int: Integral, bool: (bool, np.bool_)}.get(self.kind, self.kind)
        is_stray_bool = isinstance(value, bool) and self.kind is not bool
        if not isinstance(value, accepted) or is_stray_bool:  # type: ignore[arg-type]
            raise TypeError(f"{label} must be a {self.kind.__name__}, got {value!r}")
        if self.choices and value not in self.choices:
            raise ValueError(f"{label} must be one of {self.choices}, got {value!r}")
        if self.rule is None:
            return self.kind(value)
        number = dtypes.as_float(value) + 0.0  # adding 0.0 turns -0.0 into 0.0
        if not self.rule.holds(number):
            raise ValueError(f"{label} must be {self.rule.expected}, got {value!r}")
        return number

    def rounded(self, value: float, dtype: DType, who: str) -> dtypes.Array:
        """A float attribute as the kernel receives it."""
        array = dtypes.scalar(value, dtype, who)
        if self.rule and not self.rule.holds(float(array)):
            raise ValueError(
                f"{who}: {self.name} must be {self.rule.expected}, "
                f"but {value!r} rounds to {array} in {dtype}"
            )
        return array


def read_attribute(parameter: inspect.Parameter, hint: Any, who: str) -> Attribute:
    """The attribute that a keyword-only parameter declares."""
    name, default = parameter.name, parameter.default
    if get_origin(hint) is Annotated and isinstance(get_args(hint)[1], Rule):
        return Attribute(name, default, float, rule=get_args(hint)[1])
    if get_origin(hint) is Literal:
        return Attribute(name, default, type(get_args(hint)[0]), choices=get_args(hint))
    if hint == DType:
        return Attribute(name, default, np.dtype)
    if get_origin(hint) is tuple:
        return Attribute(name, default, tuple)
    if hint is bool or isinstance(default, bool):
        return Attribute(name, default, bool, choices=(False, True))
    if hint is int:
        return Attribute(name, default, int)
    if hint is str or isinstance(default, str):
        return Attribute(name, default, str)
    if default is REQUIRED or isinstance(default, Real):
        return Attribute(name, default, float, rule=_FINITE)
    raise TypeError(f"{who}: the default of {name} must be a number, bool or str, got {default!r}")


class Parameters(NamedTuple):
    inputs: tuple[str, ...]
    variadic: bool  # the last input stands for any number of them
    apart: dict[str, Apart]
    attributes: dict[str, Attribute]


def read_parameters(formula: Callable[..., Any], who: str) -> Parameters:
    parameters = inspect.signature(formula).parameters.values()
    hints = type_hints(formula)
    if any(p.kind == p.VAR_KEYWORD for p in parameters):
        raise TypeError(f"{who}: name each attribute; a formula cannot take **kwargs")
    inputs = [p for p in parameters if p.kind != p.KEYWORD_ONLY]
    if not inputs:
        raise TypeError(f"{who}: a formula needs at least one input")
    for p in inputs:
        if p.default is not p.empty:
            raise TypeError(
                f"{who}: attributes come after a *, as in (x, *, {p.name}={p.default!r})"
            )
    keywords = [p for p in parameters if p.kind == p.KEYWORD_ONLY]
    return Parameters(
        inputs=tuple(p.name for p in inputs),
        variadic=inputs[-1].kind == inputs[-1].VAR_POSITIONAL,
        apart={p.name: x for p in inputs for x in get_args(hints.get(p.name)) if type(x) is Apart},
        attributes={p.name: read_attribute(p, hints.get(p.name), who) for p in keywords},
    )


def type_hints(formula: Callable[..., Any]) -> dict[str, Any]:
    try:
        return typing.get_type_hints(formula, include_extras=True)
    except NameError:  # hints are optional, so one that cannot be resolved is no error
        return {}
