"""Running a pure function's kernels without calling the function again: see `purity.py`."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.runtime import purity, staging
from workbench.runtime.dispatch import is_recording
from workbench.runtime.recording import MOST_PLANS
from workbench.runtime.tensor import Tensor, wrap_arrays


class Shortcut:
    """It waits out some usual calls, as many functions get no more. Once closed, it stays so."""

    def __init__(self, fn: Callable[..., Any], usual_calls: int = 1) -> None:
        self.is_open = True
        self._fn, self._usual_calls = fn, usual_calls
        self._proof: purity.Proof | None = None
        self._plans = staging.Plans(MOST_PLANS)  # its own, as they hold the tensors that fn reads

    def __reduce__(self) -> tuple[Any, ...]:
        return Shortcut, (self._fn,)

    def take(self, args: tuple[Any, ...]) -> Any:
        """The function's result, or None if it has to be run."""
        if self._usual_calls > 0:
            self._usual_calls -= 1
            return None
        if is_recording() or not staging.is_allowed() or not (tensors := _distinct_tensors(args)):
            return None
        proof = self._proof = self._proof or purity.Proof.of(self._fn)
        if proof and not proof.tensors.isdisjoint(tensors):
            return None
        if proof and proof.holds():
            try:
                form = tuple([len(x) if type(x) is tuple else None for x in args])
                return self._plans.run(form, functools.partial(self._checked, form), tensors)
            except staging.NeedsValuesError:
                pass
            except Exception:  # the usual way reports it
                return None
        self.is_open, self._proof, self._plans = False, None, staging.Plans(0)
        return None

    def _checked(self, form: tuple[int | None, ...], *inputs: Tensor) -> Any:
        """`form` has the length of each argument that is a tuple."""
        each = iter(inputs)
        args = [next(each) if n is None else tuple(itertools.islice(each, n)) for n in form]
        return staging.only_new(self._fn(*args), inputs)


def _distinct_tensors(args: tuple[Any, ...]) -> list[Tensor]:
    """Or none. A function could tell f(x, x) from f(x, y), and a recording would merge work."""
    tensors = []
    for arg in args:
        for x in arg if type(arg) is tuple else (arg,):
            if type(x) is not Tensor and type(x) is not np.ndarray:
                return []
            tensors.append(x if type(x) is Tensor else wrap_arrays(x, "an input"))
    return tensors if len({id(x._computed()) for x in tensors}) == len(tensors) else []
