"""The table from an ATen operator's name to a function on our Tensors.

The catalogue gives the names of the operators that we have whole. The files in `composed/` add
those that take several of ours.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from workbench.catalog import PUBLIC
from workbench.catalog.names import Entry
from workbench.ir.kinds import MAP

F = TypeVar("F", bound=Callable[..., Any])

# These change where a result lies or how fast it comes, and never a value.
_NO_EFFECT = """memory_format layout device pin_memory non_blocking copy implicit sparse sparse_grad
    cudnn_enable cudnn_enabled""".split()


@dataclass(frozen=True)
class Rule:
    """The function takes ATen's arguments in ATen's order, and its keyword-only ones by name.

    It never gets a `dtype`: the first input has been cast to that. Its result is cast to torch's.
    """

    function: Callable[..., Any]
    parameters: tuple[str, ...]
    promotes: bool = False  # its tensors are first brought to one dtype
    objection: Callable[..., str] | None = None  # to some arguments, which it takes by name

    def matched(self, op: Any) -> dict[str, str]:
        """For each of ATen's arguments that the function takes, its name for it."""
        skipped = (*_NO_EFFECT, "dtype", "dropout_p")
        schema = [x for x in op._schema.arguments if x.name not in skipped]
        in_order = (x.name for x in schema if not x.kwarg_only)
        named = {x.name: x.name for x in schema if x.kwarg_only and x.name in self.parameters}
        return dict(zip(in_order, self.parameters, strict=False)) | named

    def refusal(self, op: Any, arguments: dict[str, Any]) -> str:
        """Why it cannot serve this call, or "". No argument that matters is ever dropped."""
        handled = (*self.matched(op), *_NO_EFFECT, "dtype")
        for each in op._schema.arguments:
            is_default = each.has_default_value() and arguments[each.name] == each.default_value
            if each.name not in handled and not is_default:
                return f"with {each.name}={arguments[each.name]}"
        return self.objection(**arguments) if self.objection else ""

    def __call__(self, op: Any, arguments: dict[str, Any]) -> Any:
        return self.function(**{ours: arguments[its] for its, ours in self.matched(op).items()})


_COMPOSED: dict[str, Rule] = {}


def rule(
    names: str, *, promotes: bool = False, objection: Callable[..., str] | None = None
) -> Callable[[F], F]:
    """Add a function to the table, under ATen's names for it, between spaces."""

    def add(function: F) -> F:
        parameters = tuple(inspect.signature(function).parameters)
        _COMPOSED.update(
            dict.fromkeys(names.split(), Rule(function, parameters, promotes, objection))
        )
        return function

    return add


def _from_catalogue(entry: Entry) -> Rule:
    is_map = entry.op is not None and entry.op.kind is MAP
    if not entry.is_formula:
        return Rule(entry.body, tuple(inspect.signature(entry.body).parameters), is_map)
    op = entry.body

    def apply(**given: Any) -> Any:
        return op(*[given.pop(name) for name in op.inputs], **given)

    return Rule(apply, (*op.inputs, *op.attributes), is_map)


@functools.cache
def table() -> dict[str, Rule]:
    return {name: _from_catalogue(x) for x in PUBLIC for name in x.torch} | _COMPOSED
