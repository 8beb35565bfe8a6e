import bisect
import json
import math
from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np
import pytest

import workbench as wb
from workbench.numerics import formats

ALL = list(formats.FORMATS.values())
NARROW = [f for f in ALL if f.bits <= 16 and f is not formats.float8_e8m0]  # which has no sign


def by_name(format_):
    return format_.name


def ladder(format_):
    """Every finite value from 0 up; a value's position is its bit pattern."""
    with np.errstate(invalid="ignore"):
        values = format_.values().astype(np.float64)[: 1 << (format_.bits - 1)]
    return values[np.isfinite(values)].tolist()


def nearest(values, x):
    """Ties to even, in exact arithmetic."""
    k = bisect.bisect_left(values, x)
    choices = [j for j in (k - 1, k) if 0 <= j < len(values)]
    return values[min(choices, key=lambda j: (abs(Fraction(values[j]) - Fraction(x)), j % 2))]


@pytest.mark.parametrize("format_", [f for f in ALL if f is not formats.tf32], ids=by_name)
def test_limits_agree_with_finfo(format_):
    info = ml_dtypes.finfo(format_.dtype)
    for name in ("bits", "eps", "max", "smallest_normal", "smallest_subnormal"):
        assert getattr(format_, name) == float(getattr(info, name)), name


@pytest.mark.parametrize("format_", [*NARROW, formats.tf32], ids=by_name)
def test_rounding_at_and_beside_ties(format_):
    values = ladder(format_)
    picks = np.random.default_rng(0).integers(0, len(values) - 1, 300)
    ties = np.array([(values[k] + values[k + 1]) / 2 for k in [0, 1, *picks]])
    # A hair beside a tie is where rounding through float32 goes wrong.
    x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    wanted = np.array([nearest(values, each) for each in x])
    assert np.array_equal(format_.round(x), wanted)
    assert np.array_equal(format_.cast(-x).astype(np.float64), -wanted)
    below = [values[bisect.bisect_right(values, each) - 1] for each in x]
    assert np.array_equal(format_.round(x, "toward_zero"), below)


def test_wide_formats_round_as_numpy_does():
    x = np.random.default_rng(1).integers(0, 2**64, 50_000, np.uint64).view(np.float64)
    x = np.concatenate([x, np.ldexp(np.linspace(-2, 2, 9001), np.arange(9001) % 300 - 160)])
    with np.errstate(all="ignore"):
        assert np.array_equal(formats.float32.round(x), x.astype(np.float32), equal_nan=True)
    assert np.array_equal(formats.float64.round(x), x, equal_nan=True)


def test_overflow_and_signed_zero():
    assert formats.float16.round([65519.99, 65520]).tolist() == [65504, math.inf]
    assert formats.float16.round([1e9, math.inf], "toward_zero").tolist() == [65504, math.inf]
    assert formats.float8_e4m3.round(464) == 448
    assert np.isnan(formats.float8_e4m3.round([464.01, math.inf])).all()
    assert np.signbit(formats.bfloat16.round(-1e-60))


@pytest.mark.parametrize("format_", NARROW, ids=by_name)
def test_spacing_neighbours_and_bits_of_every_value(format_):
    values = np.array(ladder(format_))
    assert np.array_equal(format_.spacing(values[:-1]), np.diff(values))
    below, above = format_.neighbours(values)
    assert np.array_equal(above, [*values[1:], np.inf])
    assert np.array_equal(below, [-values[1], *values[:-1]])
    assert np.array_equal(format_.neighbours((values[1:] + values[:-1]) / 2)[0], values[:-1])
    assert np.array_equal(format_.encode(values), np.arange(values.size))
    assert np.array_equal(format_.decode(np.arange(values.size)), values)


def test_neighbours_of_float64():
    x = np.array([0, 1, -1, 5e-324, 1e308, -np.inf, np.inf])
    below, above = formats.float64.neighbours(x)
    assert np.array_equal(below, np.nextafter(x, -np.inf))
    assert np.array_equal(above, np.nextafter(x, np.inf))


def test_fields():
    assert str(formats.float16.fields(-1.5)) == "1 01111 1000000000"
    assert formats.tf32.fields(0.1) == ("0", "01111011", "1001100110")
    assert str(formats.float8_e4m3.fields(448)) == "0 1111 110"


def test_names_and_bad_input():
    for spec in ("bfloat16", "BF16", wb.bfloat16, ml_dtypes.bfloat16, formats.bfloat16):
        assert formats.get(spec) is formats.bfloat16
    assert formats.get(np.dtype(">f4")) is formats.float32
    assert json.loads(json.dumps(formats.tf32.to_dict()))["bits"] == 19
    with pytest.raises(ValueError, match="float16"):
        formats.get("float24")
    with pytest.raises(TypeError, match="int32"):
        formats.get(np.int32)
    with pytest.raises(ValueError, match="0 to 65535"):
        formats.float16.decode(65536)
    with pytest.raises(ValueError, match="too many"):
        formats.float32.values()


def test_ulp_error_uses_the_spacing_at_the_exact_value():
    actual = np.array([1, 1, 0, 2**-24], np.float16)
    exact = [1 + 2**-10, 1 - 2**-10, 3 * 2**-24, 0]
    assert wb.ulp_error(actual, exact).tolist() == [1, 2, 3, 1]
    assert wb.ulp_error(np.float32(1), 1 + 2**-10, "tf32") == 1


def test_ulp_error_of_values_that_are_not_finite():
    nan, inf = np.nan, np.inf
    actual = np.array([nan, inf, inf, nan, 1, inf, -inf, 65504], np.float16)
    exact = np.array([nan, inf, 7e4, 1, nan, 65504, 7e4, 7e4])
    assert wb.ulp_error(actual, exact).tolist() == [0, 0, 0, *[inf] * 5]


def test_float64_can_be_refereed_by_mpmath_or_fractions():
    assert wb.ulp_error(np.array([1 / 3]), [Fraction(1, 3)])[0] == pytest.approx(1 / 3)
    with mpmath.workprec(200):
        wanted = float(abs(mpmath.pi - math.pi) * 2**51)
        assert wb.ulp_error(np.array([math.pi]), [+mpmath.pi])[0] == pytest.approx(wanted)


def test_ulp_error_refuses_what_it_cannot_measure():
    with pytest.raises(TypeError, match="float dtype"):
        wb.ulp_error(np.arange(3), np.ones(3))
    with pytest.raises(ValueError, match="shape"):
        wb.ulp_error(np.ones((3, 1)), np.ones(3))
