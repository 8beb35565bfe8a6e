"""A learner's slip in the call of a widget, shown in a few lines instead of a long traceback.

The exception is raised as it is. Only IPython's display of it changes, through the hook
`_render_traceback_`, so `except`, pytest and `%debug` work as always.
"""

import functools
import traceback
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Error = TypeVar("Error", bound=BaseException)


def shortened(error: Error, calls: int = 0) -> Error:
    """Have IPython show the message, after so many of the innermost calls."""
    if not hasattr(error, "_render_traceback_"):
        lines = traceback.format_exception(error, limit=-calls, chain=False)
        if calls:
            lines[0] = "The last calls before the error (%debug has all of them):"
        vars(error)["_render_traceback_"] = functools.partial(list, [x.rstrip() for x in lines])
    return error


def with_short_errors(widget: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A bad argument's message names the cause, so it is shown alone."""

    @functools.wraps(widget)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            return widget(*args, **kwargs)
        except (TypeError, ValueError) as error:
            shortened(error)
            raise

    return call
