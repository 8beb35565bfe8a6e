"""Calling a learner's answer, and checking the form of what it returns."""

import copy
import math
import numbers
from typing import Any

import numpy as np

import workbench as wb
from workbench.course.checking import Mistake
from workbench.course.slips import described, slip_hint
from workbench.ir.dtypes import Array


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
    try:
        return answer(*args, **attributes)
    except (NotImplementedError, Mistake):
        raise
    except Exception as error:
        message = f"Given {_given(args)}, your function raised {described(error)}"
        raise Mistake(message, slip_hint(error)) from None


def _given(args: tuple[Any, ...]) -> str:
    return shown(args[0] if len(args) == 1 else args)


_PASS_THE_FUNCTION = "Pass the function itself, with no parentheses after its name."


def call(answer: Any, *args: Any, **attributes: Any) -> Any:
    """Like `run`, for a function that returns its result. It gets copies, to treat as it likes."""
    result = run(answer, *copy.deepcopy(args), **attributes)
    if result is None:
        raise Mistake(f"Given {_given(args)}, your function returned None.", "Is `return` missing?")
    return result


def number(value: Any, what: str) -> float:
    """The value as a float, if it is one number."""
    array = _as_array(value)
    if isinstance(value, numbers.Real) or (array.size == 1 and array.dtype.kind in "fiuV"):
        return float(array.item())
    raise Mistake(
        f"{what} should be one number, not {shown(value)}.", "Read again what the task asks for."
    )


def pair(value: Any, first: str, second: str) -> tuple[float, float]:
    """The value as two floats, if it is two numbers."""
    if _as_array(value).shape != (2,):
        raise Mistake(
            f"The answer should give two numbers, {first} and {second}, not {shown(value)}.",
            "Write them with a comma between.",
        )
    return number(value[0], "The first"), number(value[1], "The second")


def hint_for(actual: float, mistakes: list[tuple[float, str]]) -> str:
    """The hint of the first known mistake that would give this very result, if there is one."""
    return next((hint for value, hint in mistakes if math.isclose(actual, value, rel_tol=1e-5)), "")


def _as_array(value: Any) -> Array:
    try:
        return np.asarray(value)
    except (TypeError, ValueError):  # such as a ragged list
        return np.array(None)


def array_like(result: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """The result as an array, if it has this shape and dtype."""
    array = _as_array(result)
    if array.shape != shape:
        raise Mistake(
            f"The result should have shape {shape}, but has {array.shape}.",
            "Return one value for each element that you are given, with no sum or other reduction.",
        )
    if array.dtype != dtype:
        are_floats = array.dtype.kind == np.dtype(dtype).kind == "f"
        raise Mistake(
            f"The result should be {np.dtype(dtype)}, but is {array.dtype}.",
            _PROMOTED if are_floats else f"Convert it with .astype(np.{np.dtype(dtype)}).",
        )
    return array


_PROMOTED = (
    "Some step changed the dtype. Look at each constant: np.sqrt(2), for one, is a float64, while "
    "a Python number takes the dtype of the array beside it."
)
