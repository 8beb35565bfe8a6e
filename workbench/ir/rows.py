"""The steps that need a whole row of the last axis, and the functions that take them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import DType
from workbench.ir.promotion import unchanged
from workbench.ir.spelling import Text, type_name
from workbench.ir.tracing import cast, giving, operator_dtype
from workbench.ir.value import Primitive, Value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reduction(Primitive):
    """One value from a row. Each lane keeps a running result, and at the end they are merged."""

    start: Callable[[DType], float]  # the result for no elements
    merge: str  # the source that makes one running result of two
    across_lanes: str  # the function that merges the lanes of a vector
    take: str | None = None  # the source that takes in an element, if it is not `merge`
    merge_lanes: str | None = None  # the source of a step of `across_lanes`, if it is not `merge`
    is_compensated: bool = False  # what each addition rounds away is added up as well
    takes_any_order: bool = False  # so one running result would do
    cost: int = 0
    flops: int = 1
    reads_row: bool = True


ROW_SUM = Reduction(
    "row_sum",
    unchanged,
    lambda x: np.sum(x, axis=-1, keepdims=True, dtype=x.dtype),
    start=lambda dtype: 0,
    merge="{0} + {1}",
    across_lanes="lane_sum",
    rounds=True,
)
ROW_PRODUCT = Reduction(
    "row_product",
    unchanged,
    lambda x: np.prod(x, axis=-1, keepdims=True, dtype=x.dtype),
    start=lambda dtype: 1,
    merge="{0} * {1}",
    across_lanes="lane_product",
    rounds=True,
)
ROW_MAX = Reduction(
    "row_max",
    unchanged,
    lambda x: np.max(x, axis=-1, keepdims=True),
    start=lambda dtype: dtypes.extremes(dtype)[0],
    merge="maximum({0}, {1})",
    across_lanes="lane_max",
)
ROW_MIN = Reduction(
    "row_min",
    unchanged,
    lambda x: np.min(x, axis=-1, keepdims=True),
    start=lambda dtype: dtypes.extremes(dtype)[1],
    merge="minimum({0}, {1})",
    across_lanes="lane_min",
)
COMPENSATED_SUM = replace(ROW_SUM, is_compensated=True, variant_of=ROW_SUM)
SUM_OF_SQUARES = replace(ROW_SUM, variant_of=ROW_SUM)  # its argument is some x * x
MAX_SKIPPING_NAN = replace(
    ROW_MAX,
    take="where({1} > {0}, {1}, {0})",
    merge_lanes="larger({0}, {1})",
    across_lanes="lane_largest",
    takes_any_order=True,
    variant_of=ROW_MAX,
)

ROW_LENGTH = Primitive(
    "row_length",
    giving,
    np.array,
    spell=lambda value: Text(f"splat({type_name(value.dtype)}(length))"),
    cost=0,
    converts=True,
    reads_row=True,
)

ROW_INDEX = Primitive(
    "row_index",
    giving,
    np.arange,
    spell=lambda value: Text(f"positions({type_name(value.dtype)}(i), n)"),
    converts=True,
    reads_row=True,
)


def row_sum(x: Value, how: Reduction = ROW_SUM) -> Value:
    """The sum along the last axis. Floats add up in float64; float64 ones with compensation."""
    if x.dtype not in dtypes.FLOATS:
        return ROW_SUM(x)
    return (COMPENSATED_SUM if operator_dtype() == dtypes.float64 else how)(cast(x, dtypes.float64))


def row_sum_of_squares(x: Value) -> Value:
    """`row_sum(x * x)`, where a square may be added by `fma`, without being rounded first."""
    return row_sum(x * x, SUM_OF_SQUARES)


def row_max(x: Value, may_skip_nan: bool = False) -> Value:
    """The largest value along the last axis; NaN if there is one.

    Not to look for NaN is quicker. Then, if a row's largest are 0 and -0, it may be either.
    """
    return _extreme(MAX_SKIPPING_NAN if may_skip_nan else ROW_MAX, x)


def row_min(x: Value) -> Value:
    """The smallest value along the last axis; NaN if there is one."""
    return _extreme(ROW_MIN, x)


def _extreme(reduction: Reduction, x: Value) -> Value:
    """Running results may have to lie in memory, so bools count as 1 and 0."""
    is_bool = x.dtype == dtypes.bool_
    return reduction(cast(x, dtypes.int32)) > 0 if is_bool else reduction(x)


def row_length(dtype: DType = dtypes.float64) -> Value:
    """The size of the last axis."""
    return ROW_LENGTH(dtype)


def row_index(dtype: DType = dtypes.int64) -> Value:
    """Each element's position along the last axis."""
    return ROW_INDEX(dtype)


def index_dtype(count: int) -> DType:
    """For positions up to `count`. A vector holds twice as many of the narrower."""
    return dtypes.int32 if count < 2**30 else dtypes.int64
