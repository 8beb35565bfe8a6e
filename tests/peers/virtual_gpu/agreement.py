"""Comparing a kernel with torch: its results, and the gradients of all its inputs."""

import torch

DTYPES = [torch.float32, torch.bfloat16]
# Relative error in the 2-norm. bfloat16 rounds by up to 2**-8, and a kernel rounds a few times.
BOUNDS = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1.5e-2}
TF32 = 3e-3  # which tl.dot takes for float32, by dropping all but 10 bits of the fraction


def normal(dtype, *shapes):
    return [torch.randn(shape, device="cuda").to(dtype) for shape in shapes]


def error(actual, expected):
    assert actual.shape == expected.shape
    return float((actual.detach().double() - expected.detach()).norm() / expected.detach().norm())


def results_and_gradients(function, inputs):
    leaves = [x.clone().requires_grad_() for x in inputs]
    outputs = function(*(x.clone() for x in leaves))  # some kernels work in place
    outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
    kept = [y.detach().clone() for y in outputs]
    random = torch.Generator("cuda").manual_seed(1)
    weights = [torch.randn(y.shape, device="cuda", generator=random).bfloat16() for y in outputs]
    torch.autograd.backward(outputs, [w.to(y.dtype) for w, y in zip(weights, outputs, strict=True)])
    return kept + [x.grad for x in leaves]


def assert_agree(kernel, reference, inputs, bound=None):
    actual = results_and_gradients(kernel, inputs)
    expected = results_and_gradients(reference, [x.double() for x in inputs])
    errors = [error(a, e) for a, e in zip(actual, expected, strict=True)]
    assert all(x.is_cuda for x in actual)
    assert all(each <= (bound or BOUNDS[inputs[0].dtype]) for each in errors), errors
