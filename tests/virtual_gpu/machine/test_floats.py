"""Floating-point instructions, against exact fractions, gfloat's rounding and mpmath."""

import itertools
import math
from fractions import Fraction

import gfloat
import ml_dtypes
import mpmath
import numpy as np
import pytest
from gfloat import formats

from tests.virtual_gpu.machine.ptx import applied

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
# Each spelling is compiled.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def rounded(exact, kind, mode):
    """A Fraction, as IEEE 754 rounds it."""
    info = ml_dtypes.finfo(DTYPES[kind])
    if exact == 0:
        return 0.0
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > abs(exact)
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    to_whole = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode]
    result = to_whole(exact / step) * step
    if abs(result) <= Fraction(float(info.max)):
        return float(result)
    overflows = mode in ("rn", "rp" if exact > 0 else "rm")
    return (math.inf if overflows else float(info.max)) * (1 if exact > 0 else -1)


def finite_samples(kind, count):
    """Any bits, then numbers near one another, whose sums cancel and tie."""
    dtype, random = np.dtype(DTYPES[kind]), np.random.default_rng(count)
    anything = random.integers(0, 256, (count, 200 * dtype.itemsize), np.uint8).view(dtype)
    near = random.integers(-300, 300, (count, 200)) * 2.0 ** random.integers(-9, 3, (count, 200))
    x = np.concatenate(
        [anything, near.astype(dtype), random.normal(size=(count, 200)).astype(dtype)], 1
    )
    return list(np.where(np.isfinite(x) & (x != 0), x, dtype.type(3)))


EXACT = {
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "fma": lambda a, b, c: a * b + c,
    "rcp": lambda a: 1 / a,
}


@pytest.mark.parametrize(
    "name",
    [
        *(f"{op}.{mode}.f32" for op in ("add", "fma", "div") for mode in ("rn", "rz", "rm", "rp")),
        *"mul.rz.f32 rcp.rn.f32 add.rm.f64 fma.rz.f64 mul.rp.f64 div.rn.f64".split(),
        *"add.rn.f16 mul.rn.f16 fma.rn.f16 fma.rn.bf16".split(),
    ],
)
def test_arithmetic_rounds_once_in_each_mode(name):
    op, mode, kind = name.split(".")
    sources = finite_samples(kind, EXACT[op].__code__.co_argcount)
    actual = applied(f"{name} {', '.join('DABC'[: 1 + len(sources)])}", DTYPES[kind], *sources)
    exact = [EXACT[op](*(Fraction(float(x)) for x in xs)) for xs in zip(*sources, strict=True)]
    assert actual.astype(float).tolist() == [rounded(x, kind, mode) for x in exact]


def test_a_tiny_addend_breaks_a_tie_in_bfloat16():
    a, b, c = np.array([[1.0625] * 2, [1.0625] * 2, [2.0**-100, -(2.0**-100)]], ml_dtypes.bfloat16)
    actual = applied("fma.rn.bf16 D, A, B, C", ml_dtypes.bfloat16, a, b, c)
    assert actual.astype(float).tolist() == [1.1328125, 1.125]


def test_a_pair_is_two_halves():
    a, b, c = finite_samples("f16", 3)
    pairs = applied("fma.rn.f16x2 D, A, B, C", "u4", *(x.view("u4") for x in (a, b, c)))
    assert (pairs.view("u2") == applied("fma.rn.f16 D, A, B, C", "u2", a, b, c)).all()


def bits_of(instruction, *sources):
    return [f"{x:08x}" for x in applied(instruction, "u4", *np.float32(sources)).tolist()]


def test_ftz_flushes_inputs_and_results_and_keeps_their_signs():
    a, b = [1e-40, -1e-40, 1e-20, -1e-20], [1e30, 1e30, 1e-20, 1e-20]
    assert bits_of("mul.ftz.f32 D, A, B", a, b) == ["00000000", "80000000"] * 2
    assert applied("mul.f32 D, A, B", "f4", *np.float32([a, b])).all()


def test_sat_clamps_to_the_unit_interval_and_makes_nan_zero():
    actual = applied("add.sat.f32 D, A, 0f00000000", "f4", np.float32([-2, 0.25, 7, np.nan]))
    assert actual.tobytes() == np.float32([0, 0.25, 1, 0]).tobytes()


def test_every_nan_is_the_canonical_one():
    assert bits_of("sub.f32 D, A, B", [np.inf, -np.nan], [np.inf, 1]) == ["7fffffff"] * 2


def test_min_and_max_drop_a_nan_unless_told_and_order_the_zeros():
    a, b = [np.nan, 1, np.nan, 0.0, -0.0], [1, np.nan, np.nan, -0.0, 0.0]
    one, nan = "3f800000", "7fffffff"
    assert bits_of("min.f32 D, A, B", a, b) == [one, one, nan, "80000000", "80000000"]
    assert bits_of("max.f32 D, A, B", a, b) == [one, one, nan, "00000000", "00000000"]
    assert bits_of("max.NaN.f32 D, A, B", a, b)[:3] == [nan] * 3


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        ("lt", lambda a, b: a < b),
        ("ne", lambda a, b: (a < b) | (a > b)),
        ("neu", lambda a, b: a != b),
        ("geu", lambda a, b: ~(a < b)),
        ("nan", lambda a, b: np.isnan(a) | np.isnan(b)),
    ],
)
def test_comparisons_with_nan(relation, expected):
    a, b = np.float32(list(itertools.product([-1, -0.0, 0, 2, np.inf, np.nan], repeat=2))).T
    actual = applied(f"setp.{relation}.f32 %p0, A, B; selp.b32 D, 1, 0, %p0", "u4", a, b)
    assert (actual == expected(a, b)).all()


MODES = {"rn": "TiesToEven", "rz": "TowardZero", "rm": "TowardNegative", "rp": "TowardPositive"}
FORMATS = {"f16": formats.format_info_binary16, "bf16": formats.format_info_bfloat16}
FORMATS |= {"e4m3": formats.format_info_ocp_e4m3, "e5m2": formats.format_info_ocp_e5m2}


def around_every_value(kind):
    """In float32: each value of the format, each tie, and their neighbours."""
    values = gfloat.decode_ndarray(FORMATS[kind], np.arange(1 << FORMATS[kind].k))
    values = np.unique(values[np.isfinite(values)])
    x = np.float32(np.concatenate([values, (values[1:] + values[:-1]) / 2, values * 1.03]))
    return np.concatenate(
        [x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf), np.float32([3e38])]
    )


@pytest.mark.parametrize("name", "rn.f16 rz.f16 rm.f16 rp.f16 rn.bf16 rz.bf16".split())
def test_narrowing_to_16_bits(name):
    mode, kind = name.split(".")
    x = np.append(around_every_value(kind), np.float32([np.inf, -np.inf, np.nan]))
    actual = applied(f"cvt.{name}.f32 D, A", DTYPES[kind], x).astype(float)
    expected = gfloat.round_ndarray(FORMATS[kind], x.astype(float), gfloat.RoundMode[MODES[mode]])
    assert np.array_equal(actual, expected, equal_nan=True)
    assert (np.signbit(actual) == np.signbit(x)).all()


@pytest.mark.parametrize("kind", ["e4m3", "e5m2"])
def test_float8_saturates_and_comes_back(kind):
    x = np.append(around_every_value(kind), np.float32([np.inf, -np.inf, np.nan]))
    there_and_back = f"cvt.rn.satfinite.{kind}x2.f32 %h8, A, B; cvt.rn.f16x2.{kind}x2 D, %h8"
    low, high = applied(there_and_back, "u4", x, -x).view("f2").reshape(-1, 2).T
    expected = gfloat.round_ndarray(FORMATS[kind], x.astype(float), sat=True)
    assert np.array_equal(high, expected, equal_nan=True)
    assert np.array_equal(low, -expected, equal_nan=True)


def test_every_float16_widens_exactly():
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert np.array_equal(applied("cvt.f32.f16 D, A", "f4", x), x, equal_nan=True)


def test_relu_and_tf32():
    x = np.float32([-3, 1 + 2**-11, 1 + 2**-12, -1 - 2**-11, np.inf])
    assert applied("cvt.rna.tf32.f32 D, A", "f4", x).tolist() == [
        -3,
        1 + 2**-10,
        1,
        -1 - 2**-10,
        np.inf,
    ]
    assert applied("cvt.rn.relu.f16.f32 D, A", "f2", x).tolist() == [0, 1, 1, 0, np.inf]


@pytest.mark.parametrize(
    ("name", "to", "to_whole", "of_nan"),
    [
        ("rni.s32.f32", "i4", round, 0),
        ("rzi.u32.f32", "u4", math.trunc, 0),
        ("rmi.s64.f32", "i8", math.floor, -(2**63)),
        ("rpi.u64.f64", "u8", math.ceil, 2**63),
        ("rzi.s16.f64", "i2", math.trunc, -(2**15)),
    ],
)
def test_floats_saturate_on_the_way_to_integers(name, to, to_whole, of_nan):
    edges = [0.5, 1.5, 2.5, -0.5, -2.5, 2.0**31, -(2.0**31), 2.0**32, 2.0**63, 1.5 * 2.0**63, 1e30]
    x = np.append(finite_samples(name[-3:], 1)[0], DTYPES[name[-3:]]([*edges, np.nan]))
    info = np.iinfo(to)
    expected = [min(max(to_whole(each), info.min), info.max) for each in x[:-1].tolist()]
    assert applied(f"cvt.{name} D, A", to, x).tolist() == [*expected, of_nan]


@pytest.mark.parametrize("name", "rn.f32.s32 rz.f32.u32 rm.f32.s64 rm.f64.u64 rn.f16.s32".split())
def test_integers_round_on_the_way_to_floats(name):
    mode, kind, of = name.split(".")
    info = np.iinfo(f"{of[0].replace('s', 'i')}{int(of[1:]) // 8}")
    x = np.random.default_rng(0).integers(info.min, info.max, 300, info.dtype)
    x = np.append(x >> np.arange(300, dtype=x.dtype) % info.bits, x.dtype.type(0))
    actual = applied(f"cvt.{name} D, A", DTYPES[kind], x)
    assert actual.tolist() == [rounded(Fraction(each), kind, mode) for each in x.tolist()]
    assert not np.signbit(actual[-1])


def in_ulps(exact):
    return np.spacing(np.float32(abs(exact))).astype(float)


# The instruction, its function, its inputs, and the manual's bound on the error
APPROXIMATE = [
    ("ex2.approx.f32", lambda x: 2**x, (-120, 120), lambda y: 2 * in_ulps(y)),
    ("rcp.approx.f32", lambda x: 1 / x, (0.01, 100), in_ulps),
    ("div.full.f32", lambda x: x / 3, (-100, 100), lambda y: 2 * in_ulps(y)),
    ("sqrt.approx.f32", mpmath.sqrt, (0, 100), lambda y: 2**-23 * y),
    ("rsqrt.approx.f32", lambda x: x**-0.5, (0, 100), lambda y: 2**-22.9 * y),
    (
        "lg2.approx.f32",
        lambda x: mpmath.log(x, 2),
        (0, 9),
        lambda y: 2**-22 * np.maximum(abs(y), 1),
    ),
    ("sin.approx.f32", mpmath.sin, (-6.28, 6.28), lambda y: 2**-20.5),
    ("tanh.approx.f32", mpmath.tanh, (-5, 5), lambda y: 2**-11 * abs(y)),
]


@pytest.mark.parametrize(
    ("name", "function", "span", "bound"), APPROXIMATE, ids=lambda x: f"{x}"[:9]
)
def test_an_approximation_errs_about_as_much_as_the_manual_allows(name, function, span, bound):
    x = np.float32(np.random.default_rng(0).uniform(*span, 2000))
    instruction = f"{name} D, A" + ", 0f40400000" * ("div" in name)
    actual, exact = (
        applied(instruction, "f4", x),
        np.array([float(function(mpmath.mpf(v))) for v in x.tolist()]),
    )
    assert 0.6 < (abs(actual - exact) / bound(exact)).max() <= 1
    assert (applied(instruction, "f4", x[::-1].copy())[::-1] == actual).all()


def test_approximations_keep_the_manuals_special_cases():
    x = np.float32([-np.inf, -0.0, 0.0, np.inf, np.nan])
    nan, inf = np.nan, np.inf
    for name, expected in {
        "ex2": [0, 1, 1, inf, nan],
        "rcp": [-0.0, -inf, inf, 0, nan],
        "rsqrt": [nan, -inf, inf, 0, nan],
        "lg2": [nan, -inf, -inf, inf, nan],
        "sin": [nan, -0.0, 0, nan, nan],
        "tanh": [-1, -0.0, 0, 1, nan],
    }.items():
        assert str(applied(f"{name}.approx.f32 D, A", "f4", x)) == str(np.float32(expected)), name
