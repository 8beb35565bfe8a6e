"""The functions that kernels call and that are themselves formulas, traced once for each dtype."""

import functools
from collections.abc import Callable

from workbench.backends import halves, vector_math
from workbench.dtypes import DType
from workbench.ir import primitives
from workbench.ir.trace import Trace, Value, trace

FORMULAS: dict[str, Callable[..., Value]] = {
    formula.__name__: formula
    for formula in (
        halves.from_bfloat16,
        halves.from_float16,
        halves.round_to_odd,
        halves.to_bfloat16,
        halves.to_float16,
        halves.top_half,
        primitives.maximum,
        primitives.minimum,
        vector_math.copysign,
        vector_math.erf,
        vector_math.erfc,
        vector_math.erfcx,
        vector_math.erfcx_short,
        vector_math.exp,
        vector_math.exp_short,
        vector_math.expm1,
        vector_math.expm1_short,
        vector_math.log,
        vector_math.log1p,
        vector_math.log1p_short,
        vector_math.power,
        vector_math.quotient,
        vector_math.rounding_error,
        vector_math.tanh,
        vector_math.tanh_short,
    )
}


@functools.cache
def traced(name: str, dtype: DType) -> Trace:
    formula = FORMULAS[name]
    return trace(formula, [dtype] * formula.__code__.co_argcount, dtype)
