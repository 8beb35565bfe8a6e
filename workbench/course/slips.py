"""An exception in a learner's code, as one short sentence and a hint."""

import re

_LONGEST = 300
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_GUFUNC = re.compile(r",? with gufunc signature \S+")
_NUMBA_PREAMBLE = re.compile(r"Failed in \w+ mode pipeline \(step: .*?\)")

# What the sentence holds, and what that usually means.
_HINTS = {
    r"truth value of an array|-dimensional arrays can be|-1 arrays can be": (
        "The function gets a whole array, and `if`, `and`, `or`, `max` and `math` take one number. "
        "Use np.where, `&`, `|` and NumPy's functions."
    ),
    r"UnboundLocalError|NameError|AttributeError": (
        "Check the spelling, and that the line or cell which defines the name has been run."
    ),
    r"wb\.primitives": "A formula may use only arithmetic and `p`, as in p.sqrt and p.where.",
    r"^OverflowError(?!.*out of bounds)": (
        "Something on the way is too large, though the result is not."
    ),
    r"mismatch in its core dimension|not be broadcast|not broadcast|not aligned": (
        "Two shapes do not fit. Write down the shape of each step, and find the first odd one."
    ),
    r"^IndexError": "An index goes past the end. Which is the last one that exists?",
    r"positional argument|unexpected keyword argument|too many arguments|not enough arguments": (
        "Compare each call with the function's parameters, and keep those that the blank had."
    ),
}


def described(error: Exception) -> str:
    """Such as "KeyError: 3". numba's errors run to many lines, and the first say the most."""
    text = _COLOURS.sub("", str(error))
    text = " ".join(_GUFUNC.sub("", _NUMBA_PREAMBLE.sub("", text)).split())
    if len(text) > _LONGEST:
        text = f"{text[:_LONGEST]}..."
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def slip_hint(error: Exception) -> str:
    sentence = described(error)
    for pattern, hint in _HINTS.items():
        if re.search(pattern, sentence):
            return hint
    return "Call your function yourself, in a new cell, to see the whole traceback."
