"""Noticing a function that was written for torch or jax, where one over our operators is needed."""

import re
import sys
import traceback
from collections.abc import Callable
from importlib import metadata
from typing import Any, TypeVar

from workbench.runtime import trees

T = TypeVar("T")

ADVICE = "If the function is written for torch, convert it first with wb.from_torch(fn)."
JAX_ADVICE = (
    "fn is written for jax, whose functions cannot be references. Write it with wb.ops, or "
    "in torch and convert it with wb.from_torch. A jax function can be the kernel under test."
)
# We use private names of torch, so pyproject.toml holds it to this one minor version.
TORCH = (2, 13)


def require_torch(who: str) -> None:
    """Raise an ImportError, without importing torch, if it is missing or too old for us."""
    oldest = ".".join(map(str, TORCH))
    advice = f'Run: pip install "torch=={oldest}.*"'
    try:
        found = metadata.version("torch")
    except metadata.PackageNotFoundError:
        raise ImportError(f"{who} needs torch. {advice}") from None
    if tuple(map(int, re.findall(r"\d+", found))) < TORCH:
        raise ImportError(f"{who} needs torch {oldest}, but {found} is installed. {advice}")


def is_torch_module(x: Any) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].nn.Module)


def call_ours(fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call a user's function. If it fails as one for torch would, the error says what to do."""
    try:
        return fn(*args, **kwargs)
    except (TypeError, AttributeError, RuntimeError) as error:
        refuse_jax_error(error)
        if "torch" in sys.modules and _may_be_torchs(error):
            error.args = (f"{error}\n{ADVICE}",)
        raise


def refuse_jax_error(error: Exception) -> None:
    frames = traceback.walk_tb(error.__traceback__)
    is_in_jax = any(str(frame.f_globals.get("__name__")).startswith("jax.") for frame, _ in frames)
    # jax takes its own frames out of a traceback, and leaves a note that it did.
    if is_in_jax or any("JAX" in note for note in getattr(error, "__notes__", ())):
        raise TypeError(JAX_ADVICE) from None


def refuse_jax_result(result: Any) -> None:
    if "jax" in sys.modules and any(
        isinstance(y, sys.modules["jax"].Array) for y in trees.leaves(result)
    ):
        raise TypeError(JAX_ADVICE)


def _may_be_torchs(error: Exception) -> bool:
    if "from_torch" in str(error) or len(error.args) != 1:
        return False
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    module = str(frame.f_globals.get("__name__"))
    if module.startswith("torch") or "torch." in str(error):
        return True
    # A built-in function of torch's has no frame, so its error seems to come from its caller.
    is_our_check = module.startswith("workbench.") and module not in _CALLERS
    return not is_our_check and not isinstance(error, RuntimeError)


_CALLERS = (__name__, "workbench.runtime.tape")


def refuse_torch_result(result: Any, arguments: Any, who: str) -> None:
    """Given torch's tensors, such a function runs in torch and uses none of our operators."""
    if "torch" in sys.modules and _has_torch_tensor(result) and _has_torch_tensor(arguments):
        raise TypeError(f"{who}: fn took and returned torch's tensors. {ADVICE}")


def _has_torch_tensor(tree: Any) -> bool:
    return any(isinstance(x, sys.modules["torch"].Tensor) for x in trees.leaves(tree))
