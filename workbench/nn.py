"""Cells: the base class of a user's network, and the activations in that form."""

from collections.abc import Sequence
from typing import Any, Self

from workbench import axes
from workbench.axes import Axes
from workbench.ops import functional as F
from workbench.ops.operations import check
from workbench.tensor import Tensor, TensorLike, as_tensor
from workbench.transforms import call_in_mode

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "Cell",
    "FastGelu",
    "HShrink",
    "HSigmoid",
    "HSwish",
    "LayerNorm",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Mish",
    "PReLU",
    "ReLU",
    "ReLU6",
    "SeLU",
    "SiLU",
    "Sigmoid",
    "SoftShrink",
    "Softmax",
    "Softplus",
    "Softsign",
    "Tanh",
]


class Cell:
    """A piece of a network. Subclass it and write `construct`; call the object to run it.

    In graph mode each call records `construct` and runs it as one graph.
    """

    construct: Any

    def __init__(self, auto_prefix: bool = True, flags: Any = None) -> None:
        """The arguments are MindSpore's; they concern Parameters, and have no effect here."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(self, "construct"):
            raise NotImplementedError(f"{type(self).__name__} must define construct()")
        return call_in_mode(self.construct, type(self).__name__, *args, **kwargs)

    def set_inputs(self, *inputs: Any) -> None:
        """Accept MindSpore's hint of the shapes to come. Kernels here take any size anyway."""

    def set_train(self, mode: bool = True) -> Self:
        """Accepted as in MindSpore. No operator here behaves differently in training."""
        return self

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Accepted as in MindSpore. Any Cell can be differentiated without it."""
        return self


class ReLU(Cell):
    """The positive part of x."""

    construct = staticmethod(F.relu)


class ReLU6(Cell):
    """ReLU, capped at 6."""

    construct = staticmethod(F.relu6)


class Softsign(Cell):
    """A slow S-curve from -1 to 1."""

    construct = staticmethod(F.softsign)


class SeLU(Cell):
    """ELU, scaled so that a standard normal input keeps its mean and variance."""

    construct = staticmethod(F.selu)


class Sigmoid(Cell):
    """The logistic function, from 0 to 1."""

    construct = staticmethod(F.sigmoid)


class Tanh(Cell):
    """The hyperbolic tangent, from -1 to 1."""

    construct = staticmethod(F.tanh)


class Softplus(Cell):
    """A smooth ReLU."""

    construct = staticmethod(F.softplus)


class Mish(Cell):
    """x times the tanh of its softplus."""

    construct = staticmethod(F.mish)


class HSwish(Cell):
    """x times hardsigmoid(x)."""

    construct = staticmethod(F.hardswish)


class HSigmoid(Cell):
    """A ramp from 0 at x = -3 to 1 at x = 3."""

    construct = staticmethod(F.hardsigmoid)


class SiLU(Cell):
    """x times its sigmoid; also called Swish."""

    construct = staticmethod(F.silu)


class LogSigmoid(Cell):
    """log(sigmoid(x)), which is -softplus(-x)."""

    construct = staticmethod(F.logsigmoid)


class FastGelu(Cell):
    """GELU with a sigmoid in place of the normal distribution."""

    construct = staticmethod(F.fast_gelu)


class CELU(Cell):
    """The identity above zero; a smooth approach to -alpha below it."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        check("celu", alpha=alpha)
        self.alpha = alpha

    def construct(self, x: TensorLike) -> Tensor:
        return F.celu(x, self.alpha)


class ELU(Cell):
    """Like CeLU, but alpha scales only the height. At x = 0 the derivative is alpha."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        check("elu", alpha=alpha)
        self.alpha = alpha

    def construct(self, x: TensorLike) -> Tensor:
        return F.elu(x, self.alpha)


class LeakyReLU(Cell):
    """ReLU with the slope alpha below zero."""

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        check("leaky_relu", alpha=alpha)
        self.alpha = alpha

    def construct(self, x: TensorLike) -> Tensor:
        return F.leaky_relu(x, self.alpha)


class HShrink(Cell):
    """Zero within lambd of zero, the ends included; x elsewhere."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        check("hardshrink", lambd=lambd)
        self.lambd = lambd

    def construct(self, x: TensorLike) -> Tensor:
        return F.hardshrink(x, self.lambd)


class SoftShrink(Cell):
    """x moved toward zero by lambd, stopping at zero."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        check("softshrink", lambd=lambd)
        self.lambd = lambd

    def construct(self, x: TensorLike) -> Tensor:
        return F.softshrink(x, self.lambd)


class GELU(Cell):
    """GELU in its tanh form, or in its erf form if `approximate` is False."""

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        if not isinstance(approximate, bool):
            raise TypeError(f"GELU: approximate must be a bool, got {approximate!r}")
        self.approximate = approximate

    def construct(self, x: TensorLike) -> Tensor:
        return F.gelu(x, "tanh" if self.approximate else "none")


class PReLU(Cell):
    """Leaky ReLU with fixed slopes `w`: one number, or one for each channel along axis 1."""

    def __init__(self, channel: int = 1, w: TensorLike = 0.25) -> None:
        super().__init__()
        if type(channel) is not int:
            raise TypeError(f"PReLU: channel must be an int, got {channel!r}")
        slopes = as_tensor(w, "PReLU: w")
        if channel < 1 or slopes.shape not in ((), (channel,)):
            raise ValueError(f"PReLU: w must be a number or {channel} of them, got {slopes.shape}")
        self.channel, self.w = channel, w

    def construct(self, x: TensorLike) -> Tensor:
        x = as_tensor(x, "PReLU: x")
        return F.prelu(x, F.cast(self.w, x.dtype) if isinstance(self.w, list) else self.w)


class Softmax(Cell):
    """Probabilities from scores. -inf is a mask; a row with nothing else gives NaN."""

    def __init__(self, axis: Axes = -1) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: TensorLike) -> Tensor:
        return F.softmax(x, self.axis)


class LogSoftmax(Cell):
    """The log of softmax. A dominant entry keeps its small negative value."""

    def __init__(self, axis: Axes = -1) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: TensorLike) -> Tensor:
        return F.log_softmax(x, self.axis)


class LayerNorm(Cell):
    """Layer normalisation. `gamma` and `beta` are None for 1 and 0; set them to Tensors at will."""

    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        *,
        epsilon: float = 1e-7,
    ) -> None:
        super().__init__()
        check("layer_norm", epsilon=epsilon)
        if not isinstance(normalized_shape, tuple | list):
            raise TypeError(
                f"LayerNorm: normalized_shape must be a tuple, got {normalized_shape!r}"
            )
        self.normalized_shape, self.epsilon = tuple(normalized_shape), epsilon
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self.gamma: Tensor | None = None
        self.beta: Tensor | None = None

    def construct(self, x: TensorLike) -> Tensor:
        x = as_tensor(x, "LayerNorm: x")
        norm = axes.checked_axis(self.begin_norm_axis, x.ndim, "LayerNorm: begin_norm_axis")
        params = axes.checked_axis(self.begin_params_axis, x.ndim, "LayerNorm: begin_params_axis")
        if x.shape[params:] != self.normalized_shape:
            raise ValueError(
                f"LayerNorm: x must end in shape {self.normalized_shape}, got {x.shape}"
            )
        return axes.layer_norm(x, self.gamma, self.beta, norm, params, self.epsilon)
