"""Telling from a function's bytecode that it can do nothing but call operators on its arguments.

Such a function has no side effects, and calls the same operators on tensors of the same kind, for
as long as the names that it reads mean the same. Only what is listed here passes: anything else,
such as `print`, a dict or an object's attribute, makes the function one that is always run.
"""

import dis
import functools
import operator
import weakref
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

from workbench.runtime import publishing, trees
from workbench.runtime.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])

# How the names begin of the instructions that touch only the stack and local variables.
_LOCAL = tuple(
    """LOAD_FAST STORE_FAST LOAD_CONST LOAD_SMALL_INT BINARY_ UNARY_ COMPARE_OP IS_OP TO_BOOL CALL
    PRECALL KW_NAMES PUSH_NULL RESUME RETURN_VALUE RETURN_CONST BUILD_TUPLE BUILD_LIST BUILD_SLICE
    LIST_ UNPACK_SEQUENCE POP_TOP COPY SWAP NOP NOT_TAKEN JUMP POP_JUMP EXTENDED_ARG""".split()
)
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_OF_TENSORS = {name for name in dir(Tensor) if not name.startswith("_")}
_CONSTANTS = (bool, int, float, str, type(None))
_MISSING = object()

_wrappers: weakref.WeakSet[Any] = weakref.WeakSet()
_impure: weakref.WeakSet[Any] = weakref.WeakSet()


def wrapper(function: F, wrapped: Any, options: Any = None) -> F:
    """Declare a function of ours as pure, if `wrapped` is. It may read the `vars` of `options`."""
    vars(function)["_parts"] = wrapped, options
    _wrappers.add(function)  # since `functools.wraps` would copy the attribute to any function
    return function


def may_write(function: Any, arguments: Any) -> bool:
    """Whether the call might write to memory that its tensors share. If in doubt, it might."""
    if type(function) is functools.partial and function not in _wrappers:
        return may_write(function.func, (arguments, function.args, function.keywords))
    given = list(trees.leaves(arguments))
    if not all(isinstance(x, Tensor) or type(x) in _CONSTANTS for x in given):
        return True
    # A pure function reads its arguments alone, so with none shared a proof would spare no copy.
    is_shared = any(isinstance(x, Tensor) and x._shared for x in given)
    if not is_shared or type(function) is not FunctionType:
        return not is_shared or Proof.of(function) is None
    if function not in _impure and Proof.of(function) is None:
        _impure.add(function)  # to look again at each call would cost more than small copies do
    return function in _impure


class _ImpureError(Exception):
    pass


class Proof:
    """Each name that a pure function reads, with the object that it meant."""

    def __init__(self) -> None:
        self._readers: list[Callable[[], Any]] = []
        self._objects: list[Any] = []
        self._seen: set[Any] = set()
        self.tensors: set[Tensor] = set()  # that it reads, besides its arguments

    @classmethod
    def of(cls, function: Any) -> "Proof | None":
        proof = cls()
        try:
            proof._admit(function)
        except (_ImpureError, ValueError):  # the second is from a closure's unset variable
            return None
        return proof

    def holds(self) -> bool:
        try:
            return all(map(operator.is_, map(operator.call, self._readers), self._objects))
        except ValueError:
            return False

    def _read(self, look_up: Callable[..., Any], *where: Any) -> Any:
        self._readers.append(functools.partial(look_up, *where))
        self._objects.append(look_up(*where))
        return self._objects[-1]

    def _admit(self, x: Any) -> None:
        if type(x) is tuple:
            for item in x:
                self._admit(item)
        elif type(x) in (FunctionType, functools.partial):
            if x not in self._seen and x not in publishing.WRITTEN:
                self._seen.add(x)
                self._admit_function(x)
        elif type(x) is Tensor:  # its values cannot change until it shares its memory
            if self._read(getattr, x, "_shared") or self._read(getattr, x, "_data") is None:
                raise _ImpureError
            self.tensors.add(x)
        elif type(x) not in _CONSTANTS and not isinstance(x, np.dtype) and x is not abs:
            raise _ImpureError

    def _admit_function(self, function: Any) -> None:
        if function in _wrappers:
            wrapped, options = function._parts
            self._admit(wrapped)
            for name in vars(options) if options else ():
                self._admit(self._read(getattr, options, name, _MISSING))
        elif type(function) is functools.partial and not self._read(bool, function.keywords):
            self._admit((function.func, *function.args))
        elif type(function) is FunctionType and not self._read(_has_attributes, function):
            self._admit(self._read(getattr, function, "__defaults__"))
            keywords = self._read(getattr, function, "__kwdefaults__")
            for name in keywords or ():
                self._admit(self._read(keywords.get, name, _MISSING))
            self._admit_code(function)
        else:
            raise _ImpureError

    def _admit_code(self, function: FunctionType) -> None:
        code = self._read(getattr, function, "__code__")
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        steps = dis.get_instructions(code)
        for step in steps:
            if step.opname == "LOAD_GLOBAL":  # any other builtin is missing, and so does not pass
                builtin = abs if step.argval == "abs" else _MISSING
                self._admit_path(self._read(function.__globals__.get, step.argval, builtin), steps)
            elif step.opname == "LOAD_DEREF" and step.argval in cells:
                self._admit_path(self._read(getattr, cells[step.argval], "cell_contents"), steps)
            elif not _is_harmless(step):
                raise _ImpureError

    def _admit_path(self, x: Any, steps: Iterator[dis.Instruction]) -> None:
        """A module passes only on the way to one of its names, as in `wb.ops.relu`."""
        while type(x) is ModuleType:
            step = next(steps)
            if step.opname not in _ATTRIBUTE or step.is_jump_target:
                raise _ImpureError
            x = self._read(vars(x).get, step.argval, _MISSING)
        self._admit(x)


def _is_harmless(step: dis.Instruction) -> bool:
    is_a_tensors = step.opname in _ATTRIBUTE and step.argval in _OF_TENSORS
    return is_a_tensors or step.opname.startswith(_LOCAL)


def _has_attributes(function: FunctionType) -> bool:
    return bool(vars(function))
