"""A `where` whose condition is the same for a whole row, as an `if`: only one side is computed."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from workbench.compiler.kernels.base import step_cost
from workbench.ir.primitives import WHERE
from workbench.ir.tracing import CONSTANT
from workbench.ir.value import Value

_WORTH_A_BRANCH = 2  # the cost of the dearer side


class Branch(NamedTuple):
    value: Value
    sides: list[list[Value]]  # for either choice, the steps that nothing else needs


def branched(
    values: Sequence[Value], wanted: set[Value], varying: Container[Value]
) -> list[Value | Branch]:
    """The steps in their order, with those that one side needs moved into its branch."""
    uses = Counter([*wanted, *(arg for value in values for arg in value.args)])
    steps: list[Value | Branch] = []
    left = list(values)
    while left:
        value = left.pop()
        sides = [_only_for(x, left, uses) for x in _choices(value, varying)]
        if any(sum(map(step_cost, side)) >= _WORTH_A_BRANCH for side in sides):
            moved = {*sides[0], *sides[1]}
            left = [each for each in left if each not in moved]
            steps.append(Branch(value, sides))
        else:
            steps.append(value)
    return steps[::-1]


def _choices(value: Value, varying: Container[Value]) -> Sequence[Value]:
    """Both must vary, or the two sides would give vectors of different widths."""
    if value.primitive is not WHERE:
        return ()
    condition, a, b = value.args
    is_uniform = condition not in varying and condition.primitive is not CONSTANT
    return (a, b) if is_uniform and a in varying and b in varying else ()


def _only_for(choice: Value, values: list[Value], uses: Counter[Value]) -> list[Value]:
    inside = Counter([choice])
    side = []
    for value in reversed(values):
        if value in inside and inside[value] == uses[value]:
            side.append(value)
            inside.update(value.args)
    return side[::-1]
