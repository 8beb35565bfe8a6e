import re

import ml_dtypes
import numpy as np
import pytest

import workbench as wb


def noisy(seed, shape=(300, 500)):
    random = np.random.default_rng(seed)
    expected = random.normal(size=shape)
    return expected + 1e-4 * random.normal(size=shape), expected


@pytest.mark.parametrize(("rtol", "atol"), [(0, 0), (1e-4, 0), (0, 2e-4), (1e-3, 1e-5), (0, 1)])
def test_it_counts_what_isclose_counts(rtol, atol):
    actual, expected = noisy(0)
    actual.flat[:6] = np.nan, np.nan, 1, np.inf, np.inf, 1
    expected.flat[:6] = np.nan, 1, np.nan, np.inf, -np.inf, np.inf
    result = wb.compare(actual, expected, rtol, atol, equal_nan=True)
    assert result.mismatches == (~np.isclose(actual, expected, rtol, atol, equal_nan=True)).sum()
    assert (result.nan_mismatches, result.inf_mismatches, result.count) == (2, 2, actual.size)
    assert wb.compare(actual, expected, rtol, atol).nan_mismatches == 3


@pytest.mark.parametrize("seed", range(4))
def test_the_smallest_tolerances_pass_and_smaller_ones_do_not(seed):
    actual, expected = noisy(seed, (5000,))
    result = wb.compare(actual, expected, 1e-5, 1e-4)
    assert np.allclose(actual, expected, result.min_rtol, 1e-4)
    assert np.allclose(actual, expected, 1e-5, result.min_atol)
    assert not np.allclose(actual, expected, result.min_rtol * 0.999999, 1e-4)
    assert not np.allclose(actual, expected, 1e-5, result.min_atol * 0.999999)
    rtol, atol = map(float, re.search(r"rtol=(\S+) .* atol=(\S+) ", str(result)).groups())
    assert np.allclose(actual, expected, rtol, 1e-4)
    assert np.allclose(actual, expected, 1e-5, atol)


@pytest.mark.parametrize(
    "layout", [np.ascontiguousarray, np.asfortranarray, lambda x: x.astype(">f2")]
)
def test_it_says_where_and_by_how_many_ulps(layout):
    expected = np.ones((400, 300), np.float16)
    actual = expected.copy()
    actual[7, 298], actual[390, 299] = 1 + 4 * 2**-10, 1 + 9 * 2**-10
    result = wb.compare(layout(actual), wb.Tensor(expected))
    assert [(each.at, each.ulps) for each in result.worst] == [((390, 299), 9), ((7, 298), 4)]
    assert (result.region, result.max_ulp, result.max_abs) == ([(7, 390), (298, 299)], 9, 9 / 1024)
    assert "[7:391, 298:300]" in str(result)
    assert not result


def test_defaults_follow_the_narrower_dtype():
    x = np.linspace(-3, 3, 100)
    for dtype, rtol in [(np.float16, 1e-3), (ml_dtypes.bfloat16, 1.6e-2), (np.float32, 1.3e-6)]:
        assert wb.compare(x.astype(dtype), x).rtol == wb.compare(x, x.astype(dtype)).rtol == rtol
    for format_ in wb.formats.FORMATS.values():
        assert wb.compare(np.abs(x).astype(format_.dtype), np.abs(x)).ok
    assert wb.compare(x, x, atol=1).rtol == 1e-7


def test_integers_are_compared_exactly():
    assert wb.compare(np.array([2**62 + 1]), np.array([2**62])).max_abs == 1
    assert wb.compare(np.array([2.0**53, 0.5]), np.array([2**53 + 1, 0]), 0, 0).max_abs == 1
    assert wb.compare(np.array([2**64 - 1], np.uint64), np.array([-1])).max_abs == 2.0**64
    assert wb.compare(np.array([3], np.uint8), np.array([5], np.uint8), atol=2).ok
    assert wb.compare([True, False], [True, True]).mismatches == 1


def test_a_correctly_rounded_overflow_passes():
    actual = np.array([np.inf, np.inf], np.float16)
    assert [each.at for each in wb.compare(actual, [7e4, 6e4]).worst] == [(1,)]


def test_empty_and_single_values():
    assert wb.compare(np.ones((0, 3)), np.ones((0, 3))).ok
    assert wb.compare(np.zeros(4), 0).ok
    assert "no rtol is enough" in str(wb.compare(1.0, 0.0))


def test_assert_close_raises_the_report():
    wb.assert_close([1.0], [1.0 + 1e-9])
    with pytest.raises(AssertionError) as caught:
        wb.assert_close([1.0, 2.0], [1.0, 2.5])
    assert str(caught.value) == str(wb.compare([1.0, 2.0], [1.0, 2.5]))
    assert str(caught.value).startswith("Not close: 1 of 2 (50%)")
    with pytest.raises(AssertionError, match=r"shape \(3, 1\)"):
        wb.assert_close(np.ones((3, 1)), np.ones(3))


@pytest.mark.parametrize(
    ("args", "error", "text"),
    [
        ((np.ones(2), np.ones(3)), ValueError, "shape"),
        ((None, 1.0), TypeError, "NoneType"),
        ((["a"], ["a"]), TypeError, "real numbers"),
        ((np.ones(2, complex), np.ones(2)), TypeError, "complex"),
        (([[1], [1, 2]], 1), ValueError, "ragged"),
        ((np.ma.masked_array([1.0]), [1.0]), TypeError, "mask"),
        ((1.0, 1.0, -1), ValueError, "rtol"),
        ((1.0, 1.0, 0, float("nan")), ValueError, "atol"),
        ((1.0, 1.0, "1e-3"), TypeError, "rtol"),
    ],
)
def test_bad_input(args, error, text):
    with pytest.raises(error, match=text):
        wb.compare(*args)


def test_digits_beyond_float64_count():
    if np.finfo(np.longdouble).nmant > 52:  # on some systems a long double is a float64
        one, huge = np.longdouble(1), np.longdouble(1e300) ** 2
        assert not wb.compare(one + one / 2**60, one, 0, 0)
        assert not wb.compare(2 * huge, huge)
        assert not wb.compare(np.ones(1, ml_dtypes.bfloat16), one + one / 2**60, 0, 0)
    assert wb.compare(np.ones(2, np.longdouble), np.ones(2)).dtypes == ("float64", "float64")


def test_a_pass_that_says_little_carries_a_caution():
    tiny = np.float32([1e-6, 3e-6])
    assert "zeros would pass too" in str(wb.compare(0 * tiny, tiny))
    matched = wb.compare([np.nan, 1], [np.nan, 1], equal_nan=True)
    assert "1 of 2 (50%) elements are NaN on both" in str(matched)
    assert "in output [1], every" in str(wb.compare((tiny, 0 * tiny), (tiny, tiny)))
    assert "caution" not in str(wb.compare(tiny + 1, np.ones(2))) + str(wb.compare(tiny, 0))


def test_check_dtype():
    half, single = np.ones(3, np.float16), np.ones(3, np.float32)
    wb.assert_close(half, single, check_dtype=False)
    assert wb.compare(half, single)
    wb.assert_close(half.astype(">f2"), wb.Tensor(half), check_dtype=True)
    with pytest.raises(AssertionError, match="actual has dtype float16, but expected has dtype f"):
        wb.assert_close(half, single, check_dtype=True)
    with pytest.raises(TypeError, match=r"actual\[1\] has dtype float16"):
        wb.compare((half, half), (half, single), check_dtype=True)


@pytest.mark.parametrize("hold", [lambda x: x, lambda x: {"y": [x, x[:1]]}, wb.Tensor])
def test_nan_fails_unless_it_is_allowed(hold):
    x = hold(np.float32([np.nan, 1]))
    assert not wb.compare(x, x)
    with pytest.raises(AssertionError, match=r"NaN on both sides +1; .*equal_nan=True"):
        wb.assert_close(x, x)
    wb.assert_close(x, x, equal_nan=True)


@pytest.mark.parametrize("nothing", [np.empty(0), np.empty((3, 0)), [], {}, (np.ones(1), {})])
def test_an_empty_result_is_not_close_to_a_number(nothing):
    for check in (wb.compare, wb.assert_close):
        with pytest.raises(AssertionError, match="is empty"):
            check(nothing, 1.0)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_a_result_does_not_choose_its_tolerance_by_its_dtype(dtype):
    expected = np.linspace(1, 2, 50, dtype=np.float32)
    actual = expected.astype(dtype)
    for sides in [(actual, expected), ([actual], [expected]), (list(actual), list(expected))]:
        with pytest.raises(AssertionError, match="check_dtype=False"):
            wb.assert_close(*sides)
    with pytest.raises(AssertionError, match="dtype"):
        wb.assert_close(actual[:1], np.float32(1))
    with pytest.raises(AssertionError, match=r"1\.3e-06 \* "):
        wb.assert_close(actual, expected, atol=1e-6)
    wb.assert_close(actual, expected, rtol=0.13)
    wb.assert_close(actual, expected.astype(np.float64))


def test_a_result_that_was_widened_fails_but_python_numbers_suit_any_dtype():
    for actual, expected in [(np.ones(2), np.ones(2, np.float32)), (np.int32(1), np.int64(1))]:
        with pytest.raises(AssertionError, match="dtype"):
            wb.assert_close(actual, expected)
    wb.assert_close(np.zeros(2, np.float16), 0)
    wb.assert_close(np.int32([[1, 2]]), [[1, 2]])
    wb.assert_close(0.1, np.float32(0.1))


def test_the_line_that_tolerance_suggests_passes_a_nan_that_is_right():
    inputs = [np.float32([-1, 2, 3])]
    line = wb.tolerance("log", *inputs).pytest_line
    exec(line, {"wb": wb, "inputs": inputs, "actual": np.float32([np.nan, *np.log([2, 3])])})
    assert "equal_nan" not in wb.tolerance("log", inputs[0][1:]).pytest_line


@pytest.mark.parametrize("flag", ["equal_nan", "check_dtype"])
def test_a_flag_given_as_text_is_refused(flag):
    with pytest.raises(TypeError, match=flag):
        wb.compare(np.nan, np.nan, **{flag: "False"})


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_the_overall_measures(scale):
    expected, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    actual = 0.9 * expected + 0.3 * noise
    rms = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    cosine = actual @ expected / np.linalg.norm(actual) / np.linalg.norm(expected)
    a, e = actual * scale, expected * scale
    for result in (wb.compare(a, e), wb.compare([a[:9], a[9:]], [e[:9], e[9:]])):
        measures = result.relative_rms, result.snr_db, result.cosine
        assert measures == pytest.approx((rms, -20 * np.log10(rms), cosine), 1e-9)
    same, zeros = wb.compare(e, e), wb.compare(0 * e, e)
    assert (same.relative_rms, same.snr_db, same.cosine) == (0, np.inf, 1)
    assert (zeros.relative_rms, zeros.snr_db, zeros.cosine) == (1, 0, 0)
