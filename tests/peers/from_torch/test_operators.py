"""Each translation against torch itself. `wb.exact` runs it in float64, and compiles no kernel."""

import numpy as np
import pytest
import torch

import workbench as wb
from tests.peers.from_torch.cases import CASES


def inputs(dtype=torch.float64):
    return list(torch.randn(2, 2, 4, 6, generator=torch.Generator().manual_seed(0)).to(dtype))


def as_list(result):
    return list(result) if isinstance(result, tuple | list) else [result]


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients_are_torchs(name):
    leaves = [x.clone().requires_grad_() for x in inputs()]
    expected = as_list(CASES[name](*leaves))
    floats = [k for k, y in enumerate(expected) if y.requires_grad]
    generator = torch.Generator().manual_seed(1)
    seeds = {k: torch.randn(expected[k].shape, generator=generator).double() for k in floats}
    converted = wb.from_torch(CASES[name], fallback=False)

    def values_and_gradients(x, y):
        results = []

        def seeded(x, y):
            results.extend(as_list(converted(x, y)))
            return [x * 0, *(results[k] * seed.numpy() for k, seed in seeds.items())]

        gradients = wb.grad(seeded, (0, 1))(x, y)
        return [*results, *gradients]

    total = sum((expected[k] * seed).sum() for k, seed in seeds.items()) + 0 * sum(leaves).sum()
    expected += torch.autograd.grad(total, leaves)
    rtol = 1e-7 if name == "hardsigmoid" else 1e-11  # torch's gradient has 1 / 6 in float32
    for ours, theirs in zip(wb.exact(values_and_gradients, *inputs()), expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=rtol, atol=1e-13)
