"""The formats of 8 bits and fewer, users' own formats, and the modes of rounding."""

import pickle

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.ir.packing import pack, unpack_nibbles
from workbench.numerics import formats
from workbench.numerics.formats import Format

# Each format beside the dtype that must agree with it. The last ones are as a user would make them.
PAIRS = [(each, each.dtype) for each in formats.FORMATS.values() if each.bits <= 16] + [
    (Format("e3m4", 3, 4), ml_dtypes.float8_e3m4),
    (Format("ieee_e4m3", 4, 3), ml_dtypes.float8_e4m3),
    (Format("half", 5, 10), np.float16),
    (Format("fn", 4, 3, has_infinity=False), ml_dtypes.float8_e4m3fn),
    (Format("finite", 3, 2, has_infinity=False, has_nan=False), ml_dtypes.float6_e3m2fn),
    (Format("fnuz", 5, 2, has_infinity=False, has_negative_zero=False), ml_dtypes.float8_e5m2fnuz),
]
each_pair = pytest.mark.parametrize(("format_", "dtype"), PAIRS, ids=[f.name for f, _ in PAIRS])

GFLOAT = {
    "float16": gfloat.formats.format_info_binary16,
    "float8_e4m3": gfloat.formats.format_info_ocp_e4m3,
    "float8_e5m2": gfloat.formats.format_info_ocp_e5m2,
    "float6_e2m3": gfloat.formats.format_info_ocp_e2m3,
    "float6_e3m2": gfloat.formats.format_info_ocp_e3m2,
    "float4_e2m1": gfloat.formats.format_info_ocp_e2m1,
}
MODES = {
    "nearest": gfloat.RoundMode.TiesToEven,
    "toward_zero": gfloat.RoundMode.TowardZero,
    "up": gfloat.RoundMode.TowardPositive,
    "down": gfloat.RoundMode.TowardNegative,
}


def wide(x):
    with np.errstate(invalid="ignore"):
        return np.asarray(x).astype(np.float64)


def assert_same(actual, expected):
    """Zeros must have the same sign too."""
    actual, expected = wide(actual), wide(expected)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(*(np.signbit(x[expected == 0]) for x in (actual, expected)))


def hard_inputs(format_):
    """Every value, every tie, the float32 on each side of those, and what is out of range."""
    values = np.unique(np.abs(wide(format_.values())))
    values = np.append(values[np.isfinite(values)], format_.max + format_.spacing(format_.max))
    with np.errstate(over="ignore"):
        marks = np.concatenate([values, (values[1:] + values[:-1]) / 2]).astype(np.float32)
        beside = [np.nextafter(marks, np.float32(end)) for end in (0, np.inf)]
    sizes = np.concatenate([marks, *beside, np.float32([0, 1e-45, 3e38, np.inf])])
    return np.concatenate([sizes, -sizes])


@each_pair
def test_every_code_is_that_of_ml_dtypes(format_, dtype):
    codes = np.arange(1 << format_.bits).astype(f"u{np.dtype(dtype).itemsize}")
    values = wide(codes.view(dtype))
    assert_same(format_.decode(codes), values)
    assert_same(format_.values(), values)
    is_number = ~np.isnan(values)
    assert np.array_equal(format_.encode(values[is_number]), codes[is_number])
    assert format_.has_nan == (not is_number.all())
    if format_.has_nan:
        assert format_.encode(np.nan) == np.array(np.nan, np.float32).astype(dtype).view(
            codes.dtype
        )


@each_pair
def test_rounding_is_that_of_ml_dtypes(format_, dtype):
    x = hard_inputs(format_)
    if format_ is formats.float8_e8m0:  # ml_dtypes 0.5 takes all between its first two values up
        x = x[~((x > 2.0**-127) & (x < 1.5 * 2.0**-127))]
    with np.errstate(all="ignore"):
        expected = x.astype(dtype)
    assert_same(format_.round(x), expected)
    assert_same(format_.cast(x), expected)
    assert_same(format_.decode(format_.encode(x)), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", GFLOAT)
def test_each_mode_is_that_of_gfloat(name, mode):
    format_ = formats.get(name)
    x = wide(hard_inputs(format_))
    for saturate in (False, True):
        expected = gfloat.round_ndarray(
            GFLOAT[name], x, MODES[mode], sat=saturate or not format_.has_nan
        )
        assert_same(format_.round(x, mode, saturate=saturate), expected)
    assert np.isnan(format_.round(np.nan, mode, saturate=True))


def test_powers_of_two():
    e8m0, least = formats.float8_e8m0, 2.0**-127
    assert e8m0.round([1.1, 1.5, 1.25 * least, 1e-300]).tolist() == [1, 2, least, least]
    assert [e8m0.round(1.1, mode) for mode in ("up", "down", "toward_zero")] == [2, 1, 1]
    assert_same(e8m0.round([0, 1e300, -1], saturate=True), [least, 2.0**127, np.nan])
    assert (e8m0.neighbours(least), e8m0.neighbours(-3)) == ((-np.inf, 2 * least), (-np.inf, least))
    assert (e8m0.fields(2), str(e8m0.fields(2))) == (("", "10000000", ""), "10000000")


@pytest.mark.parametrize(
    ("name", "x", "ends"),
    [
        ("float4_e2m1", 4.5, (4, 6)),
        ("float4_e2m1", -0.1, (-0.5, 0)),
        ("float8_e8m0", 5, (4, 8)),
        ("bfloat16", 1 + 2.0**-10, (1, 1 + 2.0**-7)),
    ],
)
def test_stochastic_rounding_is_right_on_average(name, x, ends):
    format_, count = formats.get(name), 100_000
    rounded = format_.round(np.full(count, x), "stochastic", seed=0)
    assert set(rounded) == set(ends)
    deviation = np.sqrt((x - ends[0]) * (ends[1] - x) / count)
    assert abs(rounded.mean() - x) < 4 * deviation


def test_stochastic_rounding_follows_its_seed():
    format_, x = formats.float8_e4m3, np.linspace(-400, 400, 999)
    first, again, other = (format_.round(x, "stochastic", seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    generator = np.random.default_rng(1)
    assert np.array_equal(format_.round(x, "stochastic", seed=generator), first)
    assert not np.array_equal(format_.round(x, "stochastic", seed=generator), first)
    assert_same(format_.round(format_.values(), "stochastic"), format_.values())
    assert set(format_.round([470] * 99 + [np.inf], "stochastic", saturate=True)) == {448}


def test_a_wide_format_of_the_users_own():
    x = np.random.default_rng(0).integers(0, 2**64, 5000, np.uint64)
    x = x[~np.isnan(x.view(np.float64))]
    double = Format("double", 11, 52)
    assert np.array_equal(double.encode(x.view(np.float64)), x)
    assert_same(double.decode(x), x.view(np.float64))
    assert (double.dtype, Format("fp24", 7, 16).dtype) == (np.float64, np.float32)
    assert pickle.loads(pickle.dumps(double)) == double


def test_formats_with_no_fraction_or_one_exponent_bit():
    finite = {"has_infinity": False, "has_nan": False}
    assert Format("e3m0", 3, 0, **finite).values()[:8].tolist() == [0, 0.25, 0.5, 1, 2, 4, 8, 16]
    assert Format("e1m2", 1, 2, **finite).values()[:8].tolist() == [k / 2 for k in range(8)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Format("x", 12, 3), "exponent_bits must be from 2 to 11"),
        (lambda: Format("x", 4, 0), "fraction_bits must be from 1 to 52"),
        (lambda: Format("x", 4.0, 3), "exponent_bits must be an int"),
        (lambda: Format(4, 3, 1), "the name comes first"),
        (lambda: Format("x", 4, 3, has_nan=False), "need has_infinity=False"),
        (lambda: Format("x", 1, 0, has_infinity=False), "too few bits"),
        (lambda: Format("x", 8, 3, np.float16), "float16 cannot hold"),
        (lambda: formats.float4_e2m1.encode([1, np.nan]), "has no NaN"),
        (lambda: formats.float6_e2m3.cast(np.nan), "has no NaN"),
        (lambda: formats.float4_e2m1.decode(16), "0 to 15"),
        (lambda: formats.float16.round(1, "away"), "mode must be"),
        (lambda: formats.float16.round(1, seed=0), "only for mode='stochastic'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_dtype_of_a_like_name_is_not_taken_for_ours():
    stand_in_for_jax = type("float8_e4m3", (), {})  # jax's scalar types are classes of their own
    for spec in (ml_dtypes.float8_e4m3, np.dtype(ml_dtypes.float8_e4m3), stand_in_for_jax):
        with pytest.raises(TypeError, match="ends at 240"):
            formats.get(spec)
    with pytest.raises(TypeError, match="ends at 240"):
        wb.compare(np.ones(2, ml_dtypes.float8_e4m3), np.ones(2))
    with pytest.raises(ValueError, match="a pair of"):
        formats.get("torch.float4_e2m1fn_x2")
    for spec in ("e2m1", "float4_e2m1fn", ml_dtypes.float4_e2m1fn):
        assert formats.get(spec) is formats.float4_e2m1


@pytest.mark.parametrize("bits", [4, 6, 8])
@pytest.mark.parametrize("length", [0, 1, 6, 7, 32])
def test_packing_is_a_stream_of_bits_from_the_lowest(bits, length):
    codes = np.random.default_rng(0).integers(0, 1 << bits, (3, length), np.uint8)
    for row, packed in zip(codes, pack(codes, bits), strict=True):
        number = sum(int(code) << (bits * k) for k, code in enumerate(row))
        assert packed.tobytes() == number.to_bytes(-(-length * bits // 8), "little")
    if bits == 4:
        assert np.array_equal(unpack_nibbles(pack(codes, 4))[:, :length], codes)
