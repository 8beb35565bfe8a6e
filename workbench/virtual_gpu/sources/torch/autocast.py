"""CUDA's autocast. torch applies it to real CUDA tensors only, and the CPU's has other rules.

The lists follow "CUDA Op-Specific Behavior" in the documentation of torch.amp.
"""

from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from workbench.virtual_gpu.sources.torch import places

TO_16_BITS = frozenset(
    """addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc
    conv_transpose1d conv_transpose2d conv_transpose3d convolution einsum gru_cell linalg_multi_dot
    linalg_vecdot linear lstm_cell matmul mm multi_head_attention_forward mv prelu rnn_relu_cell
    rnn_tanh_cell scaled_dot_product_attention __matmul__ __rmatmul__""".split()
)
TO_FLOAT32 = frozenset(
    """acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss cosine_similarity
    cross_entropy cumprod cumsum dist erfinv exp expm1 group_norm hinge_embedding_loss huber_loss
    kl_div l1_loss layer_norm log log10 log1p log2 log_softmax logsumexp margin_ranking_loss
    mse_loss multi_margin_loss multilabel_margin_loss nll_loss norm normalize pdist
    poisson_nll_loss pow prod reciprocal renorm rms_norm rsqrt sinh smooth_l1_loss soft_margin_loss
    softmax softmin softplus sum tan triplet_margin_loss __pow__ __rdiv__ __rpow__""".split()
)
NAMES = TO_16_BITS | TO_FLOAT32


def cast(name: str, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The arguments that the operator gets under autocast."""
    if kwargs.get("out") is not None or kwargs.get("dtype") is not None:
        return args, kwargs
    dtype = torch.float32 if name in TO_FLOAT32 else torch.get_autocast_dtype("cuda")

    def converted(x: Any) -> Any:
        if not x.is_floating_point() or x.dtype is torch.float64 or not places.is_on_device(x):
            return x
        x = x.to(dtype)
        places.label(places.storage_of(x), places.Place.DEVICE)
        return x

    args, kwargs = tree_map_only(torch.Tensor, converted, (args, kwargs))
    return args, kwargs
