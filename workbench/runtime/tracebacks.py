"""A learner's slip in a call, shown in a few lines instead of a long traceback.

The exception is raised as it is. Only IPython's display of it changes, through the hook
`_render_traceback_`, so `except`, pytest and `%debug` work as always.
"""

import functools
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Error = TypeVar("Error", bound=BaseException)

_PACKAGE = os.path.join(Path(__file__).parent.parent, "")


def shortened(error: Error, calls: int = 0) -> Error:
    """Have IPython show the message, after so many of the innermost calls in the user's code."""
    if not hasattr(error, "_render_traceback_"):
        stack = traceback.extract_tb(error.__traceback__)
        theirs = [x for x in stack if not x.filename.startswith((_PACKAGE, "<workbench"))]
        lines = traceback.format_list(theirs[-calls:] if calls else [])
        if lines:
            lines.insert(0, "The last calls before the error (%debug has all of them):")
        lines += traceback.format_exception_only(error)
        vars(error)["_render_traceback_"] = functools.partial(list, [x.rstrip() for x in lines])
    return error


def with_short_errors(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A bad argument's message names the cause, so it is shown alone."""

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except (TypeError, ValueError) as error:
            shortened(error)
            raise

    return call
