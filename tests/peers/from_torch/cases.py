"""Calls of torch's operators. Each takes float tensors x and y of shape (2, 4, 6)."""

import math

import torch
import torch.nn.functional as F

ROWS = torch.tensor([3, 0, 0, 2])
PLACES = torch.arange(48).reshape(2, 4, 6) ** 2 % 6
CLASSES = torch.tensor([1, 5, -100, 0, 2, 2, 4, 3])
MASK = torch.tensor([[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 1, 1], [0, 0, 1, 0]]).bool()


def heads(*tensors):
    return [x[None] for x in tensors]


def flat(x):
    return x.reshape(8, 6)


def channel(y, k):
    return y[0, :, k]


ELEMENTWISE = {
    "arithmetic": lambda x, y: (x + y, x - 2, 3 - x, x * y, x / y, 2 / x, -x, abs(x), x.square()),
    "alpha": lambda x, y: (x.add(y, alpha=3), x.sub(y, alpha=0.5), torch.rsub(x, y, alpha=2)),
    "powers": lambda x, y: (x**2, x**3, x.abs() ** 0.5, x.abs() ** -0.5, 2**x, x.abs() ** y, x**-2),
    "division": lambda x, y: (x % y, x.fmod(0.3), x.div(y, rounding_mode="trunc")),
    "floor_divide": lambda x, y: (x.detach() // y.detach()) * x,
    "roots": lambda x, y: (x.abs().sqrt(), x.abs().rsqrt(), x.reciprocal()),
    "logs": lambda x, y: [f(x.abs()) for f in (torch.log, torch.log2, torch.log10, torch.log1p)],
    "exps": lambda x, y: (x.exp(), x.expm1(), x.exp2(), x.erf(), x.erfc(), x.logaddexp(y[0])),
    "angles": lambda x, y: (x.sin(), x.cos(), x.tan(), x.sinh(), x.cosh(), (x / 9).atanh()),
    "inverse angles": lambda x, y: ((x / 9).asin(), (x / 9).acos(), x.atan(), x.atan2(y)),
    "hypot": lambda x, y: (x.hypot(y), x.fmax(y.where(y > 0, math.nan)), x.fmin(y), x.fmax(x * 1)),
    "whole": lambda x, y: (x.round(), x.floor(), x.ceil(), x.trunc(), x.frac(), x.sign()),
    "extremes": lambda x, y: (x.maximum(y), x.minimum(y), torch.max(x, y), torch.min(x, y)),
    "clamps": lambda x, y: (x.clamp(-1, 0.5), x.clamp(max=y), x.clamp_min(0), x.clamp_max(0.1)),
    "clip": lambda x, y: x.clip(-0.5, 0.5),
    "comparisons": lambda x, y: (x > y, x >= 0, x < y, x <= 0, x == y, x != x, x.isclose(y, 0.5)),
    "logic": lambda x, y: ((x > 0) & (y > 0), (x > 0) | (y > 0), (x > 0) ^ (y > 0), ~(x > 0)),
    "specials": lambda x, y: (x.log().isnan(), (x / 0).isinf(), x.log().isfinite()),
    "nan_to_num": lambda x, y: x.masked_fill(y > 0, math.nan).nan_to_num(2.0),
    "where": lambda x, y: (x.where(x > y, y), x.where(x > 0, 0.1), torch.where(x > 0, 1.0, 2.0)),
    "masked_fill": lambda x, y: (x.masked_fill(y > 0, -3), x.masked_fill(y > 0, y[0, 0, 0])),
    "fused": lambda x, y: (x.lerp(y, 0.3), x.addcmul(x, y, value=2), x.addcdiv(x, y)),
    "signs": lambda x, y: (x.copysign(y), x.copysign(y * 0), x.ldexp(PLACES)),
    "xlogy": lambda x, y: (torch.xlogy(x, y.abs()), torch.logit(x.sigmoid())),
}

ACTIVATIONS = {
    name: lambda x, y, name=name: getattr(F, name)(3 * x)
    for name in """relu relu6 elu selu celu gelu silu mish sigmoid tanh softplus softsign logsigmoid
    hardtanh hardsigmoid hardswish hardshrink softshrink tanhshrink leaky_relu glu""".split()
} | {
    "gelu by tanh": lambda x, y: F.gelu(x, approximate="tanh"),
    "attributes": lambda x, y: (F.elu(x, 0.3), F.celu(x, 2), F.leaky_relu(x, 0.3)),
    "softplus with beta": lambda x, y: F.softplus(x, 2, 1),
    "threshold": lambda x, y: (F.threshold(x, 0.2, 7), F.hardtanh(9 * x, 0, 6)),
    "prelu": lambda x, y: F.prelu(x, channel(y, 0)),
    "softmax": lambda x, y: (x.softmax(1), x.log_softmax(-1), F.softmin(x, 0)),
}

REDUCTIONS = {
    "sums": lambda x, y: (x.sum(), x.sum((0, 2), True), x.mean(), x.mean(1), (x > 0).sum(-1)),
    "products": lambda x, y: (x.prod(), x.prod(1, True)),
    "amax": lambda x, y: (x.amax((0, 1)), x.amin(-1, True), x.max(), x.min()),
    "max with places": lambda x, y: (*x.max(1), *x.min(-1, True), x.argmax(), x.argmin(0)),
    "ties": lambda x, y: x.clamp(max=0).max(-1).values * torch.cat([y, y]).max(0).values[0, 0],
    "variance": lambda x, y: (x.var(), x.var(1, False), x.var(-1, correction=2, keepdim=True)),
    "deviation": lambda x, y: (x.std(), x.std(1), *torch.var_mean(x, 1), *torch.std_mean(x)),
    "logsumexp": lambda x, y: x.logsumexp((1, 2)),
    "truth": lambda x, y: ((x > 0).all(), (x > 0).any(1), (x > -1).all((0, 1), True)),
    "norms": lambda x, y: [x.norm(p, dim=1) for p in (1, 2, 3, math.inf, -math.inf)] + [x.norm()],
    "norm of zeros": lambda x, y: ((x * 0).norm(dim=-1), (x * 0).std(-1), F.normalize(x, dim=1)),
    "sorting": lambda x, y: (*x.topk(2), *x.sort(1, True), *x.sort(stable=True), x.argsort(0)),
    "scans": lambda x, y: (x.cumsum(1), x.cumprod(-1), x.logcumsumexp(-1)),
    "running extremes": lambda x, y: (*x.cummax(1), *x.cummin(-1)),
    "cumprod through zero": lambda x, y: x.relu().cumprod(1),
}

MOVES = {
    "shapes": lambda x, y: (x.view(-1, 3), x.flatten(1), x.unflatten(2, (2, 3)), x[:1].squeeze()),
    "axes": lambda x, y: (x.permute(2, 0, 1), x.mT, x[0].T, x[0].t(), x.movedim(0, 2)),
    "expand": lambda x, y: (x[:, :1].expand(3, -1, 5, -1), x[0, 0].expand_as(y)),
    "slices": lambda x, y: (x[1, ::2, -4:], x[..., None, 2], x.narrow(1, 1, 2), x[:, 9:]),
    "splits": lambda x, y: (*x.split(4, -1), *x.split([1, 3], 1), *x.chunk(3, 1), *x.unbind(0)),
    "joins": lambda x, y: (torch.cat([x, y, x.new_zeros(0)], -1), torch.stack([x, y], 1)),
    "repeats": lambda x, y: (x.repeat(2, 1, 2, 1), x.repeat_interleave(2, 1), x.tile(2)),
    "flip and roll": lambda x, y: (x.flip(0, -1), x.roll(2, -1), x.roll(5)),
    "pads": lambda x, y: (F.pad(x, (1, 2, -1, 1), value=3), F.pad(x, (2, 1), "reflect")),
    "triangles": lambda x, y: (x.tril(), x.triu(1), x.diagonal(1, 1, 2), x[0, 0].diag_embed()),
    "windows": lambda x, y: (x.unfold(2, 3, 2), x.diff()),
    "index": lambda x, y: (x[:, ROWS], x[[0, 1], :, [5, -1]], x.index_select(1, ROWS)),
    "gather": lambda x, y: (x.gather(2, PLACES[:, :3]), x.take_along_dim(PLACES, 2)),
    "embedding": lambda x, y: (F.embedding(ROWS, x[0]), F.embedding(ROWS, x[0], padding_idx=0)),
    "scatter": lambda x, y: (x.scatter(2, PLACES[..., :2], y[..., :2]), x.scatter(2, PLACES, 5.0)),
    "scatter_add": lambda x, y: (x.scatter_add(2, PLACES, y), x.index_add(1, ROWS, y, alpha=2)),
    "index_put": lambda x, y: x[0].index_put((ROWS,), y[0], accumulate=True),
    "mask": lambda x, y: (x[y > 0].mean(), x[y > 0].reshape(-1, 1), x.masked_select(y > 0)),
    "masked_scatter": lambda x, y: x.masked_scatter(x > 0, y),
    "constants": lambda x, y: x * torch.arange(6) + torch.full_like(x, 0.1) + x.new_ones(4, 1),
    "one_hot": lambda x, y: F.one_hot(x.argmax(-1), 6) * y,
    "detach": lambda x, y: x * x.detach() + y.data * y,
}

LAYERS = {
    "matmul": lambda x, y: (x @ y.mT, x[0] @ y[0, 0], x[0, 0].dot(y[0, 0]), x.bmm(y.mT)),
    "outer": lambda x, y: (x[0, 0].outer(y[0, 1]), torch.tensordot(x, y, ([0, 2], [0, 2]))),
    "linear": lambda x, y: (F.linear(x, y[0]), F.linear(x, y[0], channel(y, 1))),
    "addmm": lambda x, y: torch.addmm(channel(y, 0), x[0], y[1].T),
    "baddbmm": lambda x, y: torch.baddbmm(y[..., :4], x, y.mT, beta=0.5, alpha=3),
    "einsum": lambda x, y: (torch.einsum("bik,bjk->bij", x, y), torch.einsum("...k->...", x)),
    "attention": lambda x, y: F.scaled_dot_product_attention(*heads(x, y, x + y), is_causal=True),
    "attention with a mask": lambda x, y: F.scaled_dot_product_attention(x, y, y, MASK, scale=0.3),
    "attention with a bias": lambda x, y: F.scaled_dot_product_attention(x, y, y, x[0, :, :4]),
    "grouped attention": lambda x, y: F.scaled_dot_product_attention(
        *heads(x, y[:1], y[1:]), enable_gqa=True
    ),
    "layer_norm": lambda x, y: (F.layer_norm(x, (6,)), F.layer_norm(x, (4, 6), y[0], y[1], 0.1)),
    "rms_norm": lambda x, y: (F.rms_norm(x * 1e-8, (6,)), F.rms_norm(x, (6,), y[0, 0], 0.1)),
    "group_norm": lambda x, y: (F.group_norm(x, 2), F.group_norm(x, 2, *y[0].T[:2], eps=0.1)),
    "instance_norm": lambda x, y: F.instance_norm(x, weight=channel(y, 0), bias=channel(y, 1)),
    "batch_norm": lambda x, y: F.batch_norm(x, None, None, *y[0].T[:2], training=True),
    "batch_norm in inference": lambda x, y: F.batch_norm(
        x, channel(y, 2).detach(), channel(y, 3).detach().abs(), *y[0].T[:2]
    ),
    "dropout": lambda x, y: F.dropout(x, 0.5, training=False) + F.dropout(y, 0.0),
    "cosine_similarity": lambda x, y: (F.cosine_similarity(x, y, -1), F.pairwise_distance(x, y)),
}

LOSSES = {
    "by index": lambda x, y: F.cross_entropy(flat(x), CLASSES),
    "by weighted index": lambda x, y: F.cross_entropy(
        flat(x), CLASSES, y[0, 0].detach().abs(), reduction="none", label_smoothing=0.1
    ),
    "by probabilities": lambda x, y: F.cross_entropy(x, y.softmax(1), reduction="sum"),
    "nll": lambda x, y: F.nll_loss(flat(x), CLASSES, y[0, 0].detach().abs()),
    "nll over positions": lambda x, y: F.nll_loss(x, PLACES[:, 0] % 4),
    "distances": lambda x, y: [
        f(x, y) for f in (F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss)
    ],
    "binary": lambda x, y: F.binary_cross_entropy(x.sigmoid(), y.sigmoid()),
    "binary with logits": lambda x, y: F.binary_cross_entropy_with_logits(
        x, y.sigmoid(), pos_weight=y[0, 0].detach().abs()
    ),
    "kl_div": lambda x, y: F.kl_div(x.log_softmax(-1), y.softmax(-1), reduction="batchmean"),
    "margins": lambda x, y: (
        F.soft_margin_loss(x, y.detach().sign()),
        F.margin_ranking_loss(x, y, y.sign()),
        F.triplet_margin_loss(x[0], y[0], y[1]),
        F.cosine_embedding_loss(x[0], y[0], channel(y, 0).sign()),
    ),
}


def through_views(x, y):
    z = x * 1
    column, part = z[..., 1], z[:, 2:]
    z[0] = 3
    z[:, 1:3, ::2] += y[:, :2, :3]
    z.mT[1, 0].neg_()
    return z, column * 2, part + 1


def by_index(x, y):
    z = torch.zeros_like(x)
    z[:, ROWS[:2]] = y[:, :2]
    z[x > 1] = -1
    z.masked_fill_(y > 1, 9).add_(x, alpha=2).clamp_(max=8)
    return F.relu(z, inplace=True)


def into_a_buffer(x, y):
    out = torch.empty(3, 4, 6, dtype=x.dtype)
    out[:2].copy_(x)
    torch.mul(x[0].detach(), 2, out=(last := torch.empty_like(x[0])))
    out[2] = last + y[0]
    return out.transpose_(0, 1).unsqueeze_(0)


def on_a_mask(x, y):
    keep = torch.ones(4, 6, dtype=torch.bool)
    keep[1:, 2] = False
    keep &= x[0] > -1
    return x * keep


def without_gradient(x, y):
    with torch.no_grad():
        scale = x.abs().amax(-1, keepdim=True)
        scale += y.abs().mean()
    return x / scale


IN_PLACE = {
    f.__name__: f for f in (through_views, by_index, into_a_buffer, on_a_mask, without_gradient)
}

CASES = ELEMENTWISE | ACTIVATIONS | REDUCTIONS | MOVES | LAYERS | LOSSES | IN_PLACE
