"""Calling a learner's answer, and checking the form of what it returns."""

import copy
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

import workbench as wb
from workbench.course.checking import Mistake
from workbench.course.overwriting import first_change, parameter
from workbench.course.slips import described, slip_hint
from workbench.ir.dtypes import Array

_BRIEF = 80  # characters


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
    if isinstance(value, np.random.Generator):
        return "a generator"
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
        message = f"Given {_given(answer, args)}, your function raised {described(error)}"
        raise Mistake(message, slip_hint(error)) from None


def _given(answer: Any, args: tuple[Any, ...]) -> str:
    """The arguments' values if they are few and flat, or else their names and shapes."""
    values = shown(args[0] if len(args) == 1 else args)
    if len(values) <= _BRIEF and all(len(getattr(x, "shape", ())) < 2 for x in args):
        return values
    return ", ".join(f"{parameter(answer, k)} {_outline(x)}" for k, x in enumerate(args))


def _is_array(value: Any) -> bool:
    return len(getattr(value, "shape", ())) > 0


def _outline(value: Any) -> str:
    if _is_array(value):
        return f"of shape {value.shape}"
    if isinstance(value, list | tuple) and value and all(map(_is_array, value)):
        return f"of shapes {' and '.join(str(x.shape) for x in value)}"
    return f"= {brief(value)}"


def brief(value: Any) -> str:
    """Like `shown`, but what would be long is described, and not spelled out."""
    text = shown(value)
    if len(text) <= _BRIEF:
        return text
    if _is_array(value):
        return f"an array of shape {value.shape}"
    count = f" of {len(value)} items" if isinstance(value, list | tuple | dict) else ""
    return f"a {type(value).__name__}{count}"


_PASS_THE_FUNCTION = "Pass the function itself, with no parentheses after its name."
_NO_RETURN = "Is `return` missing?"
_NO_COPY = (
    "The caller still needs that data. A slice or np.asarray makes no copy, and `x[i] = ...`, "
    "`-=`, `out=` and `.sort()` work in place. Make a new array, or work on a copy."
)


def call(answer: Any, *args: Any, **attributes: Any) -> Any:
    """Like `run`, for a function that returns its result and must leave its arguments alone."""
    # A generator is the exception: it has to move on from one call to the next.
    copies = tuple(x if isinstance(x, np.random.Generator) else copy.deepcopy(x) for x in args)
    result = run(answer, *copies, **attributes)
    if change := first_change(answer, args, copies):
        before, after = brief(change.before), brief(change.after)
        message = f"Your function writes to its input: {change.place} was {before}, and is now"
        raise Mistake(f"{message} {after}.", _NO_COPY)
    if result is None:
        raise Mistake(f"Given {_given(answer, args)}, your function returned None.", _NO_RETURN)
    return result


def number(value: Any, what: str) -> float:
    """The value as a float, if it is one number."""
    array = _as_array(value)
    if isinstance(value, numbers.Real) or (array.size == 1 and array.dtype.kind in "fiuV"):
        return float(array.item())
    raise Mistake(
        f"{what} should be one number, not {brief(value)}.", "Read again what the task asks for."
    )


def pair(value: Any, first: str, second: str) -> tuple[float, float]:
    """The value as two floats, if it is two numbers."""
    if _as_array(value).shape != (2,):
        raise Mistake(
            f"The answer should give two numbers, {first} and {second}, not {brief(value)}.",
            "Write them with a comma between.",
        )
    return number(value[0], "The first"), number(value[1], "The second")


def hint_for(actual: Any, mistakes: Iterable[tuple[Any, str]]) -> str:
    """The hint of the first known mistake that would give this very number or array, if any."""
    return Recogniser().hint_for(actual, mistakes)


class Recogniser:
    """`hint_for` over several cases: a mistake has to explain the right results so far too."""

    def __init__(self) -> None:
        self._ruled_out: set[int] = set()

    def hint_for(self, actual: Any, mistakes: Iterable[tuple[Any, str]]) -> str:
        """Give it every case, each with the same mistakes in the same order."""
        hints = []
        for k, (value, hint) in enumerate(mistakes):
            is_alike = np.shape(actual) == np.shape(value)
            if not (is_alike and np.allclose(actual, value, rtol=1e-5, atol=0, equal_nan=True)):
                self._ruled_out.add(k)
            elif k not in self._ruled_out:
                hints.append(hint)
        return hints[0] if hints else ""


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
