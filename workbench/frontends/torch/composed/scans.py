"""Running results other than `cumsum`, which is an operator of its own."""

from collections.abc import Callable

from workbench.frontends.torch import values
from workbench.frontends.torch.composed.elementwise import logaddexp
from workbench.frontends.torch.composed.moves import slice_
from workbench.frontends.torch.rules import rule
from workbench.ops import functional as F
from workbench.runtime.tensor import Tensor


def _scan(x: Tensor, dim: int, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Hillis and Steele's: after each round, an element covers twice as many of those before it."""
    x, reach = values.widened(x), 1
    while x.shape and reach < x.shape[dim]:
        done, later = slice_(x, dim, 0, reach, 1), slice_(x, dim, reach, None, 1)
        x = F.concat([done, combine(slice_(x, dim, 0, -reach, 1), later)], dim)
        reach *= 2
    return x


@rule("cumprod")
def cumprod(x: Tensor, dim: int) -> Tensor:
    return _scan(x, dim, F.mul)


@rule("logcumsumexp")
def logcumsumexp(x: Tensor, dim: int) -> Tensor:
    return _scan(x, dim, logaddexp)
