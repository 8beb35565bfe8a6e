"""The derivative of a formula, for an operator that is given none.

This is forward mode: each step carries its slope along. A `where` then picks the slope of the
branch it picks, so a NaN in the other branch is dropped. Reverse mode would multiply it by zero.
"""

from workbench.ir import dtypes
from workbench.ir.functions import where
from workbench.ir.tracing import CONSTANT, constant, in_order
from workbench.ir.value import Operand, Value


def slope(result: Operand, x: Value) -> Operand:
    """d result / d x, as further steps of the formula being traced."""
    if not isinstance(result, Value):
        return 0.0
    slopes: dict[Value, Value] = {x: constant(1, x.dtype)}
    for value in in_order([result]):
        if value.dtype in dtypes.FLOATS and any(arg in slopes for arg in value.args):
            slopes[value] = (value.primitive.derive or _chain_rule)(value, slopes)
    return slopes.get(result, 0.0)


def _chain_rule(value: Value, slopes: dict[Value, Value]) -> Value:
    terms = []
    for arg, rule in zip(value.args, value.primitive.slopes, strict=True):
        if arg in slopes:
            term = rule(slopes[arg], value, *value.args)
            # A slope of zero stays zero, even where the rule is infinite: sqrt(relu(x)).
            is_safe = value.primitive.is_linear or slopes[arg].primitive is CONSTANT
            terms.append(term if is_safe else where(slopes[arg] == 0, 0, term))
    return sum(terms[1:], terms[0])
