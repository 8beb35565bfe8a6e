"""What an operator says about itself for others: how it errs, and what MindSpore runs for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.ir.dtypes import Array

Keep = Callable[[str, Any], Any]


@dataclass(frozen=True)
class ErrorRule:
    """How a sound implementation errs, beyond what its steps show. All is in float64 NumPy.

    The noise of an operator comes from its traced formula, or from the terms that its kind has.
    A rule adds the ways in which other kernels spell it.

    Textbook formulas count as sound. 0.5 * x * (1 + tanh(u)) is off by a rounding of x, however
    small the result. So the error scales with the largest term, not with the result.
    """

    # (y, *inputs, **attributes) -> the size of the terms that cancel on the way to y
    terms: Callable[..., Any] | None = None
    # The same for the terms that a kernel may round to 16 bits, if they are not `terms`
    narrow_terms: Callable[..., Any] | None = None
    # (dy, *inputs, **attributes) -> those two for the gradients: one for all, or one for each input
    gradient_terms: Callable[..., Any] | None = None
    gradient_narrow_terms: Callable[..., Any] | None = None
    # As `terms`, for those that even the best fused kernels round to 16 bits
    fused_terms: Callable[..., Any] | None = None
    # (u, y, *inputs, **attributes) -> the deviation beyond first order, if inner values are rounded
    second_order_terms: Callable[..., Any] | None = None
    # (e, y, *inputs, **attributes) -> the deviation if inner values underflow, and so err by e
    underflow_terms: Callable[..., Any] | None = None
    # The sizes of the inputs that carry an error -> what a far smaller result has cancelled from
    cancels: Callable[[Sequence[Array]], Any] | None = None
    # (keep, *inputs, **attributes) -> the result by a textbook's steps, if no traced step shows
    # them. Each constant or value goes through `keep(name, x)`, which may round it.
    textbook: Callable[..., Array] | None = None
    gradient_textbook: Callable[..., Array] | None = None  # of the first input; dy follows `keep`
    adds_inputs: bool = False  # so a kernel may add them in any order
    is_one_sum: bool = False  # which a sound kernel keeps in float32 from start to end
    rounds_in_eager_code: bool = False  # others build it from several operators, or saved results
    rounds_to: Callable[..., str] | None = None  # (**options) -> the format, if it is a conversion
    inner_name: str = ""  # for reports: the inner values whose rounding costs most


@dataclass(frozen=True)
class Counterpart:
    """The operator of `mindspore.ops` that the Ascend target runs in place of ours.

    A class is built from the attributes, whose names are MindSpore's. A function takes them after
    its tensors. An operator with no counterpart goes through its primitives.
    """

    name: str
    arguments: tuple[Any, ...] = ()  # what its constructor takes before the attributes
    serves: Callable[..., bool] = lambda dtype, **attributes: True  # it has this form of ours
    weight_axis: int | None = None  # its further inputs are flat, and run along this axis
    broadcasts: bool = True
    gives_several: bool = False  # and ours is the first
    # Where MindSpore's arguments are not our options: (**options) -> the name of its
    # function and the arguments after x; or False if it lacks this form.
    as_function: Callable[..., Any] | None = None
