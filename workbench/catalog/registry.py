"""The table of operators by name."""

import difflib
from collections.abc import Callable
from typing import Any

from workbench.catalog.examples import EXAMPLES
from workbench.catalog.names import function_named
from workbench.ir.operator import Operator

OPERATORS: dict[str, Operator] = {}
USER_OPERATORS: dict[str, Operator] = {}

Definer = Callable[..., Callable[[Callable[..., Any]], Operator]]


def family(heading: str | None) -> Definer:
    """A decorator that adds formulas to the catalogue. It takes the fields of `Operator`."""

    def with_fields(**fields: Any) -> Callable[[Callable[..., Any]], Operator]:
        def define(formula: Callable[..., Any]) -> Operator:
            # A trailing underscore only keeps a name apart from a primitive or a builtin.
            name = formula.__name__.rstrip("_")
            op = Operator(formula, name, family=heading or "", **fields)
            if heading:
                OPERATORS[name] = op
            return op

        return define

    return with_fields


activation = family("activation")
elementwise = family("elementwise")
along_axes = family("along axes")
variant = family(None)  # another form of a listed operator, which has no name of its own in ops
# These work on whole tensors. The tools know them by their public functions, and their examples.
on_tensors = family(None)


def tensor_function(name: str) -> Callable[..., Any] | None:
    """The function of `ops` by this name, unless the name is that of a formula."""
    return None if name in OPERATORS or name in USER_OPERATORS else function_named(name)


def example_function(name: str) -> Callable[..., Any] | None:
    """The same, if it has an example to be called on."""
    return function_named(name) if name in EXAMPLES and name not in USER_OPERATORS else None


def lookup(op: "str | Operator", who: str) -> Operator:
    """An operator, given itself or its name. The catalogue's names come before users' own."""
    if isinstance(op, Operator):
        return op
    if not isinstance(op, str):
        raise TypeError(f"{who}: expected an operator or its name, got {op!r}")
    known = USER_OPERATORS | OPERATORS
    if op in known:
        return known[op]
    if function_named(op):
        raise ValueError(
            f"{who}: {op} is not a formula of a few numbers, so it cannot be given by name here"
        )
    close = difflib.get_close_matches(op.lower(), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the names are {', '.join(sorted(known))}"
    raise ValueError(f"{who}: there is no operator {op!r}; {hint}")
