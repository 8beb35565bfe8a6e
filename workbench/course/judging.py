"""What the checkers share: inputs to try, a guarded call, and comparisons that name an input."""

import copy
import numbers
import traceback
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

import workbench as wb
from workbench.course.checking import Mistake
from workbench.dtypes import Array


def every_value(dtype: Any) -> Array:
    """All 65,536 bit patterns of a 16-bit dtype."""
    values: Array = np.arange(2**16, dtype=np.uint16).view(dtype)
    return values


def spread(dtype: Any, low: float = -np.inf, high: float = np.inf) -> Array:
    """Values of every size that the dtype holds between `low` and `high`, most of them near 1."""
    info = ml_dtypes.finfo(dtype)
    sizes = np.exp2(np.linspace(np.log2(float(info.tiny)), np.log2(float(info.max)) - 0.01, 2000))
    sizes = np.concatenate([sizes, np.geomspace(1e-4, 1, 800), np.arange(1, 1600) / 16, [np.inf]])
    x: Array = np.concatenate([-sizes, [0], sizes]).astype(dtype)
    return x[(x >= low) & (x <= high)]


def shown(value: Any) -> str:
    """A value for a message: short, and the same under NumPy 1 and 2."""
    if isinstance(value, wb.Tensor):
        return f"Tensor({shown(value.asnumpy())})"
    if isinstance(value, np.ndarray) and value.ndim > 0:
        if value.size > 12:
            return f"[{shown(value.flat[0])}, {shown(value.flat[1])}, ... ({value.size:,} values)]"
        return f"[{', '.join(map(shown, value.flat))}]"
    if isinstance(value, list | tuple):
        return f"({', '.join(map(shown, value))})"
    if isinstance(value, np.generic | np.ndarray):
        return str(value)
    return str(getattr(value, "__name__", "")) or repr(value)


def run(answer: Any, *args: Any, **attributes: Any) -> Any:
    """Call the learner's function. An exception of theirs becomes a Mistake with its input."""
    if not callable(answer):
        raise Mistake(f"The answer should be a function, not {shown(answer)}.", _PASS_THE_FUNCTION)
    given = shown(args[0] if len(args) == 1 else args)
    try:
        return answer(*args, **attributes)
    except (NotImplementedError, Mistake):
        raise
    except Exception as error:
        cause = " ".join(traceback.format_exception_only(error)[0].split())[:400]
        hint = "Call it yourself on that input, in a new cell, to see the whole traceback."
        raise Mistake(f"Given {given}, your function raised {cause}", hint) from None


_PASS_THE_FUNCTION = "Pass the function itself, with no parentheses after its name."


def call(answer: Any, *args: Any, **attributes: Any) -> Any:
    """Like `run`, for a function that returns its result. It gets copies, to treat as it likes."""
    result = run(answer, *copy.deepcopy(args), **attributes)
    if result is None:
        given = shown(args[0] if len(args) == 1 else args)
        raise Mistake(f"Given {given}, your function returned None.", "Is `return` missing?")
    return result


def number(value: Any, what: str) -> float:
    """The value as a float, if it is one number."""
    array = _as_array(value)
    if isinstance(value, numbers.Real) or (array.size == 1 and array.dtype.kind in "fiuV"):
        return float(array.item())
    raise Mistake(f"{what} should be one number, not {shown(value)}.")


def _as_array(value: Any) -> Array:
    try:
        return np.asarray(value)
    except (TypeError, ValueError):  # such as a ragged list
        return np.array(None)


def array_like(result: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """The result as an array, if it has this shape and dtype."""
    array = _as_array(result)
    if array.shape != shape:
        raise Mistake(f"The result should have shape {shape}, but has {array.shape}.")
    if array.dtype != dtype:
        raise Mistake(
            f"The result should be {np.dtype(dtype)}, but is {array.dtype}.",
            "Some step changed the dtype. Look at each constant: np.sqrt(2), for one, is a "
            "float64, while a Python number takes the dtype of the array beside it.",
        )
    return array


def expect_accurate(
    x: Array,
    result: Any,
    exact: Array,
    ulps: float | Array,
    hint: Callable[[float], str] = lambda x: "",
    where: str = "",
) -> None:
    """Raise a Mistake at a telling input, unless `result` is within `ulps` of `exact`."""
    actual = array_like(result, x.shape, x.dtype)
    allowed = np.broadcast_to(ulps, x.shape)
    error = np.nan_to_num(wb.ulp_error(actual, exact), nan=np.inf, posinf=np.inf)
    error[np.isnan(actual) & np.isnan(exact)] = 0
    failing = np.flatnonzero(error > allowed)
    if failing.size == 0:
        return
    # Of the inputs that fail badly, the one nearest to 1 in size is the easiest to try by hand.
    remoteness = np.abs(np.log2(np.abs(x[failing].astype(np.float64))))
    k = failing[np.lexsort((remoteness, -np.minimum(error[failing], 1000)))[0]]
    by = f", which is {error[k]:.3g} ULP away ({allowed[k]:.3g} allowed)"
    raise Mistake(
        f"At x = {shown(x[k])} in {x.dtype}{where} you get {shown(actual[k])}, but the exact value "
        f"is {exact[k]:.9g}{by if np.isfinite(error[k]) else ''}. "
        f"{failing.size:,} of {x.size:,} inputs fail.",
        hint(float(x[k])),
    )


def truncated(exact: Array, dtype: Any) -> Array:
    """A planted bug: rounding toward zero, in place of to nearest, into a 16-bit dtype."""
    nearest = exact.astype(dtype)
    too_big = np.abs(nearest.astype(np.float64)) > np.abs(exact)
    stored: Array = (nearest.view(np.uint16) - too_big.astype(np.uint16)).view(dtype)
    return stored
