"""The Cells that hold weights of their own."""

from collections.abc import Sequence
from typing import Any

from workbench.catalog import axes, normalisation
from workbench.nn.cell import Cell
from workbench.ops import functional as F
from workbench.runtime.tensor import Tensor, TensorLike, as_tensor


class PReLU(Cell):
    """Leaky ReLU with fixed slopes `w`: one number, or one for each channel along axis 1."""

    __module__ = "workbench.nn"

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


class LayerNorm(Cell):
    """Layer normalisation. `gamma` and `beta` are None for 1 and 0; set them to Tensors at will."""

    __module__ = "workbench.nn"

    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        *,
        epsilon: float = 1e-7,
    ) -> None:
        super().__init__()
        normalisation.layer_norm.bind(epsilon=epsilon)  # a bad one is refused here
        if not isinstance(normalized_shape, tuple | list):
            raise TypeError(
                f"LayerNorm: normalized_shape must be a tuple, got {normalized_shape!r}"
            )
        self.normalized_shape, self.epsilon = tuple(normalized_shape), epsilon
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self.gamma: Tensor | None = None
        self.beta: Tensor | None = None

    def construct(self, x: TensorLike) -> Any:
        x = as_tensor(x, "LayerNorm: x")
        norm = axes.checked_axis(self.begin_norm_axis, x.ndim, "LayerNorm: begin_norm_axis")
        params = axes.checked_axis(self.begin_params_axis, x.ndim, "LayerNorm: begin_params_axis")
        if x.shape[params:] != self.normalized_shape:
            raise ValueError(
                f"LayerNorm: x must end in shape {self.normalized_shape}, got {x.shape}"
            )
        return normalisation.norm_over(x, self.gamma, self.beta, norm, params, self.epsilon)
