import numpy as np

import workbench as wb
from tests.course.mutation.trials import Trial, floats

TERM = "-p * ops.log(safe)"
POWER = "2.0 ** (np.frexp(room)[1] - 1)"

RIGHT = {
    "tanh-slope": [
        "def tanh_slope(x): return (1 / np.cosh(x)) ** 2",
        "def tanh_slope(x): return 4 / (np.exp(x) + np.exp(-x)) ** 2",
        "def tanh_slope(x): return 4 / (1 + np.exp(2 * x)) / (1 + np.exp(-2 * x))",
    ],
    "safe-entropy": [
        (TERM, "ops.where(p > 0, -safe * ops.log(safe), 0.0)"),
        ("ops.where(p > 0, p, 1.0)", "p + (p == 0).astype(p.dtype)"),
    ],
    "loss-scale": [
        "def loss_scale(g): return 2 ** np.floor(np.log2(65504 / float(abs(g).max())))",
        """def loss_scale(gradients):
    scale, largest = 1, max(abs(float(g)) for g in gradients)
    while largest * scale <= 65504:
        scale *= 2
    while largest * scale > 65504:
        scale /= 2
    return scale""",
    ],
}

WRONG = {
    "tanh-slope": [
        ("def tanh_slope(x): return 1 - np.tanh(x) ** 2", "in float32", "cancels"),
        ("def tanh_slope(x): return (1 - np.tanh(x)) * (1 + np.tanh(x))", "in float32", "cancels"),
        (
            "def tanh_slope(x): return (1 - np.tanh(x.astype(float)) ** 2).astype(x.dtype)",
            "in float32",
            "cancels",
        ),
        (("np.abs(x)", "x"), "At x = -", "overflows"),
        (("np.abs(x)", "np.minimum(np.abs(x), 20)"), "At x = -20", "a cut-off loses"),
        (("4 * e", "e"), "At x = 1.0", "the formula itself"),
        (("np.exp", "np.expo"), "AttributeError", "spelling"),
    ],
    "safe-entropy": [
        (
            (TERM, "ops.where(p > 0, -p * ops.log(p), 0.0)"),
            "gradient, you get nan",
            "did not choose",
        ),
        ((TERM, "-p * ops.log(p)"), "x = 0.0 in float32, for the value", "is NaN"),
        ((TERM, "-p * ops.log(p + 1e-8)"), "for the value", "epsilon"),
        ((TERM, "ops.where(p > 0, -p * ops.log(p + 1e-38), 0.0)"), "for the value", "epsilon"),
        ((TERM, "ops.where(p > 0, -p * ops.log(p + 1e-45), 0.0)"), "for the", "epsilon"),
        (
            (TERM, "ops.where(p > 0, -p * ops.log(ops.maximum(p, 1e-35)), 0.0)"),
            "for the",
            "epsilon",
        ),
        (("p > 0", "p > 1e-32"), "for the value", "threshold"),
        (("p, 1.0", "p, 0.5"), "x = 0.0 in float32, for the gradient", "must not depend on p"),
        ((TERM, "p * ops.log(safe)"), "for the value", "the formula itself"),
        ((TERM, "p * ops.log(1 / safe)"), "you get inf", "1 / p overflows"),
        ((TERM, "-p * Tensor(np.log(safe.asnumpy()))"), "for the gradient", "NumPy records no"),
    ],
    "loss-scale": [
        (("np.abs(gradients)", "gradients"), "-0.02", "negative gradients"),
        ((".max()", ".min()"), "above 65504", "largest gradient decides"),
        ((POWER, "room"), "not a power of two", "Any other factor rounds"),
        ((POWER, "np.frexp(room)[1] - 1"), "choose 24", "Return 2^k"),
        (("[1] - 1", "[1]"), "above 65504", "down"),
        (("[1] - 1", "[1] - 2"), "would fit too", "down"),
        (("float(np.abs(gradients).max())", "abs(gradients).max()"), "1e-40", "with float()"),
        (("65504", "65536"), "above 65504", "a little below 2^16"),
        (("65504", "65520"), "above 65504", "a little below 2^16"),
        ((POWER, f"max({POWER}, 1)"), "choose 1,", "less than 1"),
        ((POWER, f"min({POWER}, 2**24)"), "would fit too", "no cap"),
    ],
}


def _entropy(answer, random):
    p = wb.Tensor(abs(floats(random, 8, np.float32, largest=1)))
    return answer(p), wb.grad(answer)(p)


TRIALS = {"safe-entropy": Trial(_entropy)}
