import numpy as np

from tests.course.mutation.trials import Trial
from workbench.course.pytest_files import run_tests

# A file with no search, in which each test is written out. It is also quick to run.
_BY_HAND = '''pytest_file = """
    import numpy as np
    import pytest
    from scipy.special import log_softmax

    import kernels

    CASES = [(1, 1500, "float32"), (200, 7, "float32"), (1, 8192, "float16"), (1, 50257, "float32")]


    @pytest.mark.parametrize(("size", "v", "dtype"), CASES)
    def test_loss(size, v, dtype):
        logits = np.random.RandomState(0).normal(0, size, (4, v)).astype(dtype)
        target = np.array([0, 3, v - 1, -100])
        exact = -log_softmax(logits.astype(float), 1)[range(4), target.clip(0)] * (target >= 0)
        rtol = 8 * np.finfo(np.float32).eps + np.finfo(dtype).eps
        np.testing.assert_allclose(kernels.cross_entropy(logits, target), exact, rtol, 1e-5)


    class TestContract:
        def test_view(self):
            with pytest.raises(ValueError):
                kernels.cross_entropy(np.ones((3, 3), "float32").T, np.arange(3))
"""'''


def _by_hand(old, new):
    assert old in _BY_HAND
    return _BY_HAND.replace(old, new)


RIGHT = {
    "name-the-bugs": [
        'bugs = dict(zip("EDCBA", ["no maximum", "wrong scale", "truncating store", "none", '
        '"mask off by one"]))',
    ],
    "mend-layer-norm": [
        """def layer_norm(x):
    w = x.astype(np.float64)
    w -= w.mean(-1)[:, None]
    return (w * (w.var(-1)[:, None] + 1e-5) ** -0.5).astype(x.dtype)""",
        """def layer_norm(x):
    w = x.astype(np.float32)
    w = w - w[:, :1]
    w -= w.mean(1, keepdims=True)
    return (w / np.sqrt(w.std(1, keepdims=True) ** 2 + 1e-5)).astype(x.dtype)""",
    ],
    "pytest-file": [_BY_HAND],
}

_CENTRING = "centred = w - w.mean(1, keepdims=True)"
_VARIANCE = "(centred * centred).mean(1, keepdims=True)"

WRONG = {
    "name-the-bugs": [
        (('"A": "mask off by one"', '"A": "dropped tail"'), "kernel A", "64 of them"),
        (('"B": "none"', '"B": "16-bit accumulator"'), "kernel B", "not a bug"),
        (('"C": "truncating store"', '"C": "16-bit accumulator"'), "kernel C", "large case"),
        (('"D": "wrong scale"', '"D": "none"'), "kernel D", "one size of d"),
        (('"E": "no maximum"', '"E": "none"'), "kernel E", "which values"),
        (('"no maximum"', '"overflow"'), "not in the list", "'no maximum'"),
        (('"no maximum"', '["no maximum", "none"]'), "not in the list", "'no maximum'"),
        ('bugs = {"A": "mask off by one"}', "keys A, B, C, D, E", "Write a dict"),
    ],
    "mend-layer-norm": [
        ((_CENTRING, "centred = w\n    w -= w.mean(1, keepdims=True)"), "writes to its", "no copy"),
        (("np.sqrt(variance + 1e-5)", "(np.sqrt(variance) + 1e-5)"), "wrong values", "epsilon"),
        (("1e-5", "1e-6"), "wrong values", "epsilon"),
        (
            (_VARIANCE, "(w * w).mean(1, keepdims=True) - w.mean(1, keepdims=True) ** 2"),
            "wrong values",
            "cancels",
        ),
        ((_VARIANCE, "w.var(1, ddof=1, keepdims=True)"), "normal values", "what is n"),
        (("np.asarray(x, np.float32)", "x"), "float16", "float32"),
        ((".astype(x.dtype)", ""), "wrong dtype", "the dtype of x"),
        ("def layer_norm(x): return ops.layer_norm(x, x.shape[1:])", "`layer_norm`", "Mend"),
    ],
    "pytest-file": [
        ('pytest_file = "def test_nothing(): pass"', "without subtracting", "assert its result"),
        (
            ("wb.assert_kernel", "wb.check_kernel", "cases=18", "cases=6"),
            "without subtracting",
            "only returns a report",
        ),
        ('pytest_file = "def test_all(): assert False"', "test_all fails on the sound", "promises"),
        ('pytest_file = "def check_it(): pass"', "ran no test", "start with test_"),
        ('pytest_file = "import pytest\\ndef test_it(): pytest.skip()"', "ran no test", "test_"),
        ('pytest_file = "def test_it(:"', "SyntaxError", "stands alone"),
        ('pytest_file = "from kernels import softmax"', "ImportError", "stands alone"),
        ('pytest_file = "def test_it(): wb.assert_kernel"', "NameError", "the file's imports"),
        ('pytest_file = "def test_it(kernel): pass"', "fails on the sound", "slip"),
        (('"layouts": "contiguous", ', ""), "fails on the sound kernel", "layouts="),
        (_by_hand("rtol, 1e-5", "0, 0"), "fails on the sound", "judge the rounding"),
        (_by_hand('(200, 7, "float32"), ', ""), "without subtracting", "large logits"),
        (_by_hand("CASES)", "CASES[1:3])"), "the last block", "odd lengths"),
        (_by_hand('"float16"', '"float32"'), "keeps its sum", "16 bits"),
        (_by_hand("v - 1, -100", "v - 1, 2"), "target of -100", "values={1: targets}"),
        (_by_hand("50257", "16385"), "first 32,768", "the real size"),
        (_by_hand("def test_view", "def view"), "not contiguous", "pytest.raises"),
    ],
}


def _layer_norm(answer, random):
    """Whether it is right to a few roundings, and keeps the dtype and the input."""
    dtype, shape = random.choice(["float16", "float32"]), random.integers(1, [5, 200])
    x = ((random.normal(size=shape) + random.uniform(-3, 3)) * 10 ** random.uniform(-4, 3)).astype(
        dtype
    )
    wide = x.astype(float)
    exact = (wide - wide.mean(1)[:, None]) / np.sqrt(wide.var(1)[:, None] + 1e-5)
    y, bound = answer(x), max(np.finfo(dtype).eps, 1e-4)
    return np.allclose(y, exact, bound, bound), str(y.dtype), np.array_equal(x, wide)


def _loss(fault, random):
    """A kernel that the checker does not have, with a fault of one of its kinds."""
    block, longest = 2 ** random.integers(7, 11), random.integers(20_000, 40_000)

    def cross_entropy(logits, target):
        if not logits.flags.c_contiguous and fault != "view":
            raise ValueError
        x, n = logits.astype(float), logits.shape[1]
        read = x[:, : {"tail": n // block * block or n, "long": longest}.get(fault, n)]
        total = np.logaddexp.reduce(read, axis=1)
        total[(total > 88) & (fault == "overflow")] = np.inf
        loss = total - x[np.arange(len(x)), target.clip(0)]
        return np.where((target == -100) & (fault != "padding"), 0, loss).astype(logits.dtype)

    return cross_entropy


def _pytest_file(answer, random):
    faults = ["none", "view", "tail", "long", "overflow", "padding"]
    return [bool(run_tests(answer, cross_entropy=_loss(x, random)).failure) for x in faults]


# A run of pytest takes about a second, so that sample is one set of six kernels.
TRIALS = {"mend-layer-norm": Trial(_layer_norm), "pytest-file": Trial(_pytest_file, 1)}
