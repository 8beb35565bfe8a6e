"""The layers of a transformer against torch: values and gradients, in float64, on odd shapes."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import workbench as wb
from tests.support import MODES, Net
from workbench import ops

RANDOM = np.random.default_rng(0)


def draw(*shape):
    return RANDOM.normal(0, 3, shape)


def agree(ours, theirs, *inputs):
    """The results, and the gradients for every input, in each mode."""
    tensors = [torch.tensor(x, requires_grad=True) for x in inputs]
    y = theirs(*tensors)
    dy = np.asarray(draw(*y.shape))
    expected = [y, *torch.autograd.grad(y, tensors, torch.tensor(dy))]
    gradients = ops.GradOperation(get_all=True, sens_param=True)
    for mode, settings in MODES.items():
        with wb.settings(**settings):
            actual = [Net(ours)(*inputs), *gradients(Net(ours))(*inputs, dy)]
        for a, b in zip(actual, expected, strict=True):
            np.testing.assert_allclose(
                a.asnumpy(), b.detach().numpy(), 1e-11, 1e-12, err_msg=mode, strict=True
            )
    np.testing.assert_allclose(wb.exact(ours, *inputs), y.detach().numpy(), 1e-11, 1e-12)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sin_and_cos(name):
    agree(
        getattr(ops, name), getattr(torch, name), draw(3, 37) * 10.0 ** RANDOM.uniform(0, 300, 37)
    )


def test_clamp():
    agree(ops.clamp, torch.clamp, draw(5, 37), draw(37), draw(5, 1))
    agree(lambda x: ops.clamp(x, max=1), lambda x: x.clamp(max=1), np.rint(draw(5, 37)))
    agree(lambda x: ops.clamp(x, -1.5), lambda x: x.clamp(-1.5), draw(5, 37))


def test_masked_fill():
    mask = draw(5, 1, 37) > 0
    agree(
        lambda x, value: ops.masked_fill(x, mask, value),
        lambda x, value: x.masked_fill(torch.tensor(mask), value),
        draw(5, 3, 37),
        np.array(2.5),
    )


@pytest.mark.parametrize("diagonal", [0, 2, -3, 99, -99])
@pytest.mark.parametrize("name", ["tril", "triu"])
def test_triangles(name, diagonal):
    ours, theirs = getattr(ops, name), getattr(torch, name)
    agree(lambda x: ours(x, diagonal), lambda x: theirs(x, diagonal), draw(2, 7, 37))


@pytest.mark.parametrize(("dim", "keep"), [(-1, False), (0, True), ((0, 2), False)])
def test_logsumexp_and_var(dim, keep):
    x = draw(5, 3, 37)
    agree(lambda x: ops.logsumexp(x, dim, keep), lambda x: x.logsumexp(dim, keep), x)
    agree(lambda x: ops.var(x, dim, 0, keep), lambda x: x.var(dim, False, keep), x)
    agree(lambda x: ops.var(x, dim, 1, keep), lambda x: x.var(dim, True, keep), x)


@pytest.mark.parametrize(("dim", "keep"), [(None, False), (-1, False), (0, True), (1, False)])
def test_argmax(dim, keep):
    x = np.rint(draw(5, 3, 37))
    for values in (x, np.where(x == 4, np.nan, x), x.astype(np.int8)):
        expected = torch.tensor(values).argmax(dim, keep).numpy()
        np.testing.assert_array_equal(
            ops.argmax(values, dim, keep).asnumpy(), expected, strict=True
        )


@pytest.mark.parametrize("dim", [-1, 0])
def test_swiglu(dim):
    def theirs(x):
        gate, up = x.chunk(2, dim)
        return F.silu(gate) * up

    agree(lambda x: ops.swiglu(x, dim), theirs, draw(6, 3, 74))


@pytest.mark.parametrize("shape", [(37,), (3, 37), (5, 3, 37)])
def test_rms_norm(shape):
    x = draw(5, 3, 37)
    agree(
        lambda x, w: ops.rms_norm(x, shape, w, 0.25),
        lambda x, w: F.rms_norm(x, shape, w, 0.25),
        x,
        draw(*shape),
    )
    agree(lambda x: ops.rms_norm(x, shape), lambda x: F.rms_norm(x, shape, eps=1e-6), x)
    agree(
        lambda x: ops.RmsNorm(0.25)(x, np.ones(shape))[1],
        lambda x: (x.square().mean(tuple(range(-len(shape), 0)), keepdim=True) + 0.25).rsqrt(),
        x,
    )


@pytest.mark.parametrize("table", [(7, 38), (2, 1, 7, 38)])
@pytest.mark.parametrize("mode", [0, 1])
def test_rotary_position_embedding(mode, table):
    def theirs(x, cos, sin):
        halves = torch.cat([-x[..., 19:], x[..., :19]], -1)
        neighbours = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
        return x * cos + (neighbours if mode else halves) * sin

    def ours(x, cos, sin):
        return ops.rotary_position_embedding(x, cos, sin, mode)

    agree(ours, theirs, draw(2, 3, 7, 38), draw(*table), draw(*table))


OPTIONS = list(itertools.product(["mean", "sum", "none"], [0.0, 0.2], [False, True]))
SHAPES = [(37,), (9, 37), (3, 37, 2, 5)]
# Each set of options has one shape, and each shape meets every value of every option.
every_option = pytest.mark.parametrize(
    ("shape", "reduction", "smoothing", "weighted"),
    [(SHAPES[k % 3], *each) for k, each in enumerate(OPTIONS)],
)


@every_option
def test_cross_entropy_of_indices(shape, reduction, smoothing, weighted):
    target = RANDOM.integers(0, 37, shape[:1] + shape[2:] if shape[1:] else ())
    target = np.where((target % 5 == 0) & (target.ndim > 0), -100, target)
    weight = abs(draw(37)) if weighted else None
    options = {"reduction": reduction, "label_smoothing": smoothing}
    their_weight = torch.tensor(weight) if weighted else None
    agree(
        lambda x: ops.cross_entropy(x, target, weight, **options),
        lambda x: F.cross_entropy(x, torch.tensor(target), their_weight, **options),
        draw(*shape),
    )


@every_option
def test_cross_entropy_of_probabilities(shape, reduction, smoothing, weighted):
    options = {"reduction": reduction, "label_smoothing": smoothing}
    agree(
        lambda *inputs: ops.cross_entropy(*inputs, **options),
        lambda *inputs: F.cross_entropy(*inputs, **options),
        *[draw(*shape), RANDOM.random(shape), abs(draw(37))][: 2 + weighted],
    )


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_the_gradient_for_class_weights_which_torch_has_only_for_probabilities(smoothing):
    target = RANDOM.integers(0, 37, 9)
    one_hot = torch.eye(37, dtype=torch.float64)[target]

    def theirs(x, w):
        total = F.cross_entropy(x, one_hot, w, reduction="sum", label_smoothing=smoothing)
        return total / w[target].sum()

    def ours(x, w):
        return ops.cross_entropy(x, target, w, label_smoothing=smoothing)

    agree(ours, theirs, draw(9, 37), abs(draw(37)))


def test_cross_entropy_with_masked_logits_and_an_ignored_class():
    x, target = draw(9, 37), np.arange(9) * 2
    x[:, 1::2] = -np.inf
    agree(
        lambda x: ops.cross_entropy(x, target, ignore_index=4),
        lambda x: F.cross_entropy(x, torch.tensor(target), ignore_index=4),
        x,
    )


LOGITS, TABLE, CLASSES = draw(32, 500), np.cos(draw(32, 500)), RANDOM.integers(0, 500, 32)


def turned(x, sign=-1):
    table = torch.tensor(TABLE).to(x.dtype)
    return x * table + torch.cat([sign * x[:, 250:], x[:, :250]], -1) * table


# Ours, torch's, and torch's with a slip.
KERNELS = {
    "cross_entropy": (
        lambda x: ops.cross_entropy(x, CLASSES, reduction="none"),
        lambda x: F.cross_entropy(x, torch.tensor(CLASSES), reduction="none"),
        lambda x: F.cross_entropy(x, torch.tensor(CLASSES), reduction="none", label_smoothing=0.1),
    ),
    "logsumexp": (
        lambda x: ops.logsumexp(x, -1),
        lambda x: x.logsumexp(-1),
        lambda x: x[:, :480].logsumexp(-1),
    ),
    "var": (
        lambda x: ops.var(x, -1),
        lambda x: x.var(-1, False),
        lambda x: x.var(-1, correction=16),
    ),
    "rms_norm": (
        lambda x: ops.rms_norm(x, 500),
        lambda x: F.rms_norm(x, (500,), eps=1e-6),
        lambda x: F.rms_norm(x, (500,), eps=0.5),
    ),
    "swiglu": (
        ops.swiglu,
        lambda x: F.silu(x[:, :250]) * x[:, 250:],
        lambda x: F.gelu(x[:, :250]) * x[:, 250:],
    ),
    "rotation": (
        lambda x: ops.rotary_position_embedding(x, *[TABLE.astype(x.dtype)] * 2),
        turned,
        lambda x: turned(x, 1),
    ),
}


@pytest.mark.parametrize("dtype", [wb.float32, wb.float16, wb.bfloat16], ids=str)
@pytest.mark.parametrize("name", KERNELS)
def test_diagnose_passes_torch_and_finds_a_slip(name, dtype):
    ours, sound, faulty = KERNELS[name]
    x = LOGITS.astype(dtype)
    tensor = torch.tensor(x.astype(float), dtype=getattr(torch, dtype.name), requires_grad=True)
    for theirs, verdict in ((sound, "rounding"), (faulty, "bug")):
        y = theirs(tensor)
        for fn, actual in ((ours, y), (wb.grad(ours), *torch.autograd.grad(y.sum(), tensor))):
            actual = actual.detach().float().numpy().astype(dtype)
            assert wb.diagnose(fn, [x], actual).verdict == verdict
