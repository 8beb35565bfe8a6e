"""`tensor_core_matmul` against recordings of real GPUs, and against its rule in exact fractions."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.support import ROOT, assert_same_bits
from workbench.virtual_gpu.machine.tensor_cores import RULES

# Recorded by Faizan A. Khattak and Mantas Mikaitis: north-numerical-computing/MATLAB-tensor-core.
RECORDINGS = ROOT.parent / "shared" / "tensor-cores.npz"
PAIRS = [(gpu, name) for gpu, rules in RULES.items() for name in rules]


@pytest.mark.skipif(not RECORDINGS.exists(), reason="the recordings are not at hand")
def test_every_recorded_result_bit_for_bit():
    with np.load(RECORDINGS) as file:
        assert {tuple(key.split(".")[:2]) for key in file} == set(PAIRS)
        for gpu, name in PAIRS:
            a, b, c, d = (file[f"{gpu}.{name}.{part}"] for part in "abcd")
            ours = wb.tensor_core_matmul(
                a[:, None, :], b[:, :, None], c[:, None, None], gpu=gpu, format=name
            )
            assert np.array_equal(ours.ravel().view(np.uint32), d.view(np.uint32)), (gpu, name)


def exponent(x, least):
    return max(math.frexp(x)[1] - 1, least)


def cut(x, power):
    return math.trunc(x / Fraction(2) ** power) * Fraction(2) ** power


def by_fractions(row, column, total, gpu, name):
    block, bits = RULES[gpu][name]
    least = 1 - wb.formats.get(name).bias
    for start in range(0, len(row), block):
        pairs = zip(row[start : start + block], column[start : start + block], strict=True)
        terms = [
            (Fraction(x) * Fraction(y), exponent(x, least) + exponent(y, least)) for x, y in pairs
        ]
        terms.append((Fraction(total), exponent(total, -126)))
        top = max((power for term, power in terms if term), default=0)
        exact = sum(cut(term, top - bits) for term, _ in terms)
        total = float(cut(exact, max(exponent(exact, -126) - min(bits, 23), -149)))
    return total


def operands(name, *shapes, scale=1.0):
    """Of many sizes, with zeros and subnormals among them."""
    random = np.random.default_rng(0)
    for shape in shapes:
        x = random.normal(size=shape) * 2.0 ** random.integers(-16, 3, shape)
        yield wb.formats.get(name).round(scale * x * (random.random(shape) < 0.9))


@pytest.mark.parametrize(("gpu", "name"), PAIRS)
def test_long_sums_follow_the_rule(gpu, name):
    for scale in (1, 2.0**-68 if name in ("bfloat16", "tf32") else 2.0**-6):
        a, b = operands(name, (2, 75), (75, 9), scale=scale)
        c = (np.linspace(-1, 1, 9) * scale**2).astype(np.float32)
        expected = [
            [by_fractions(row, b[:, j], float(c[j]), gpu, name) for j in range(9)] for row in a
        ]
        ours = wb.tensor_core_matmul(a, b, c, gpu=gpu, format=name)
        assert_same_bits(ours, np.float32(expected))


def test_the_generations_differ_in_the_bits_that_they_keep():
    a = np.float16([1, 2**-12, 2**-12, 0])
    sums = {gpu: float(wb.tensor_core_matmul(a, a, gpu=gpu)) for gpu in ("V100", "A100")}
    assert sums == {"V100": 1, "A100": 1 + 2**-23}


def test_tf32_is_truncated_and_the_others_are_rounded():
    a, one = np.float32([1 + 1.75 * 2**-10]), np.float32([1])
    assert wb.tensor_core_matmul(a, one, format="tf32") == 1 + 2**-10
    assert wb.tensor_core_matmul(a, one, format="float16") == 1 + 2**-9


def test_promotion_adds_the_parts_in_float32():
    random = np.random.default_rng(1)
    a, b = (
        random.random(shape).astype(ml_dtypes.float8_e4m3fn) for shape in [(3, 4100), (4100, 5)]
    )
    expected = c = random.random((3, 5), np.float32)
    for start in range(0, 4100, 128):
        part = slice(start, start + 128)
        expected = expected + wb.tensor_core_matmul(a[:, part], b[part])
    promoted = wb.tensor_core_matmul(a, b, c, promote_every=128)
    assert_same_bits(promoted, expected)
    exact = a.astype(float) @ b.astype(float) + c
    errors = [np.abs(y - exact).max() for y in (promoted, wb.tensor_core_matmul(a, b, c))]
    assert errors[0] * 10 < errors[1]


@pytest.mark.parametrize(
    "shapes",
    [
        [(5,), (5,)],
        [(5,), (2, 5, 3)],
        [(2, 3, 5), (5,)],
        [(2, 1, 3, 40), (4, 40, 6)],
        [(300, 20), (20, 131)],
        [(3, 0), (0, 2)],
        [(0, 2, 3), (3, 4)],
    ],
)
def test_shapes_are_those_of_matmul(shapes):
    random = np.random.default_rng(2)  # small integers, whose sums are exact
    a, b = (random.integers(-4, 5, shape).astype(np.float16) for shape in shapes)
    expected = a.astype(np.float32) @ b.astype(np.float32) + np.float32(7)
    assert_same_bits(wb.tensor_core_matmul(wb.Tensor(a), np.asfortranarray(b), 7), expected)


def test_infinities_and_nan():
    a = np.array([[np.inf, 1], [np.inf, -np.inf], [np.nan, 0], [3e38, 3e38], [0, -0.0]])
    b = np.array([[1, 0], [1, 1]])
    expected = [[np.inf, np.nan], [np.nan, np.nan], [np.nan, np.nan], [np.inf, 3e38], [0, 0]]
    ours = wb.tensor_core_matmul(a, b, format="bfloat16")
    assert_same_bits(ours, wb.formats.bfloat16.round(expected).astype(np.float32))
    assert wb.tensor_core_matmul([1], [1], -np.inf, format="float16") == -np.inf


X = np.ones((2, 2), np.float16)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ((X, X), {"gpu": "B200", "format": "e4m3"}, "no rule for float8_e4m3 on B200"),
        ((X, X), {"gpu": "V100", "format": "bfloat16"}, "may be float16$"),
        ((X, X), {"format": wb.formats.Format("float16", 5, 9)}, "no rule"),
        ((np.float32(X),) * 2, {}, "no rule for float32 .* tf32"),
        ((X, X), {"gpu": "T4"}, "gpu must be one of"),
        ((X, np.float32(X)), {}, "one float dtype"),
        ((X, X[:1]), {}, "as long as"),
        ((X, X[0, 0]), {}, "as long as"),
        ((np.stack([X] * 2), np.stack([X] * 3)), {}, "do not broadcast"),
        ((X, X, np.ones(3)), {}, r"c has shape \(3,\)"),
        ((X, X), {"promote_every": 24}, "multiple of 16"),
        ((X, X), {"promote_every": True}, "must be an int"),
    ],
)
def test_bad_input(inputs, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wb.tensor_core_matmul(*inputs, **options)
