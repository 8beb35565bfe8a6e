"""A gradient is torch's, or it is refused."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import workbench as wb
from tests.peers.from_torch.test_function import assert_same, normal

X = normal(3, 4, dtype=torch.float64)


class StraightThrough(torch.autograd.Function):
    forward = staticmethod(lambda context, x: (x > 0).to(x.dtype))
    backward = staticmethod(lambda context, dy: dy)


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.view_as(x))
    backward = staticmethod(lambda context, dy: -dy)


class Pair(torch.autograd.Function):
    @staticmethod
    def forward(context, scale, a, constant, b):
        y = (a * b).exp()
        context.save_for_backward(a, y)
        return y, a + constant, a * scale

    @staticmethod
    def backward(context, dy, unused, dz):
        a, y = context.saved_tensors
        return None, (dy + dz + unused).clamp(-1, 1) * y, None, dy * a


def with_pair(x):
    y, _, z = Pair.apply(2, x[0], torch.ones(4), x[1:].sum(0))
    return StraightThrough.apply(z.mul_(3)) * x + y * z


def hooked(x):
    y = x * 2
    earlier = y[0].sin()
    y.register_hook(lambda dy: dy.clamp(-1, 1))
    y.register_hook(lambda dy: None)
    y.register_hook(lambda dy: dy * 9).remove()
    x.register_hook(lambda dy: dy + 1)
    return y * y + earlier


def with_new_data(x):
    y = x * 3
    y.data = y.data.round()
    return y * x


def with_hidden_write(x):
    y = x * 2
    y.detach().clamp_(min=0)
    return y * x


def with_new_leaf(x):
    return x.detach().requires_grad_()[0] * x


def partly_without(x):
    with torch.no_grad():
        view, scale = x[0], x.sum()
    with torch.inference_mode():
        shift = x * 2
    return x * scale * view.detach() + shift


FOLLOWED = {
    f.__name__: f
    for f in (with_pair, hooked, with_new_data, with_hidden_write, with_new_leaf, partly_without)
} | {
    "straight through": StraightThrough.apply,
    "reversed": lambda x: Reversed.apply(x)[1:].sin() + x[1:] * 3,
    "checkpoint": lambda x: checkpoint(lambda y: y.sin().lgamma(), x, use_reentrant=False) * x,
    "vmap": torch.vmap(lambda row: row.outer(row).softmax(0)[0]),
    "at the ends": lambda x: F.binary_cross_entropy((x * 999).clamp(0, 1) + x - x.detach(), x * 0),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_the_gradient_is_torchs(name):
    leaf = X.clone().requires_grad_()
    [expected] = torch.autograd.grad(FOLLOWED[name](leaf * 1).sum(), leaf)
    assert_same(wb.exact(wb.grad(wb.from_torch(FOLLOWED[name])), X), expected, 1e-12)


def test_a_backward_of_the_users_runs_on_our_kernels_and_is_judged():
    leaf, dy = X.float().requires_grad_(), normal(3, 4)
    [slope] = torch.autograd.grad(hooked(leaf * 1).sum(), leaf)
    assert_same(wb.jit(wb.grad(wb.from_torch(hooked)))(X.float()), slope, 1e-6)
    reference = wb.from_torch(Reversed.apply)
    assert wb.diagnose(reference, [X.float()], -dy, grad_output=dy).verdict == "rounding"
    assert wb.diagnose(reference, [X.float()], dy, grad_output=dy).verdict == "bug"


def hook_on_a_view(x):
    row = x[0]
    row.register_hook(lambda dy: dy * 2)
    return row + x


def hook_on_a_function(x):
    y = x.sin()
    y.grad_fn.register_prehook(lambda dys: (dys[0] * 2,))
    return y


def hook_on_a_module(x):
    layer = nn.Tanh()
    layer.register_full_backward_hook(lambda module, dx, dy: (dx[0] * 2,))
    return layer(x)


def hooks_on_saved_tensors(x):
    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.half, torch.Tensor.double):
        return x.sin()


def changes_what_was_saved(x):
    y = x.exp()
    y.data.mul_(2)
    return y


@pytest.mark.parametrize(
    "fn",
    [
        *(hook_on_a_view, hook_on_a_function, hook_on_a_module, hooks_on_saved_tensors),
        changes_what_was_saved,
        torch.no_grad()(lambda x: x * 2),
        torch.func.grad(lambda x: x.sin().sum()),
    ],
)
def test_a_gradient_that_would_not_be_torchs_is_refused(fn):
    with pytest.raises(NotImplementedError, match="cannot give torch's gradient"):
        wb.grad(wb.from_torch(fn))(X)
