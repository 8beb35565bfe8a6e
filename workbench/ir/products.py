"""The step that multiplies matrices, and the order in which every kernel adds up its terms."""

import numpy as np

from workbench.ir.promotion import floating
from workbench.ir.value import Primitive, Value

# The terms of a dot product are taken in runs of this many. A run is added up from zero, one fused
# multiply-add after another, and the runs' sums are then added in order. That is far more accurate
# than one long chain, and a term's place depends on nothing but its index.
RUN = 64

DOT = Primitive("dot", floating, np.matmul, cost=0, rounds=True, contracts=True)


def dot(a: Value, b: Value) -> Value:
    """One element of a @ b, in the compute dtype."""
    return DOT(a, b)
