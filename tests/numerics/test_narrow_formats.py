"""ulp_error, compare and audit on the narrowest formats, and on a user's own."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.numerics import formats

FP4, E8M0 = formats.float4_e2m1.dtype, formats.float8_e8m0.dtype
E3M4 = formats.Format("e3m4", 3, 4)
COARSE = [formats.float4_e2m1, formats.float6_e2m3, formats.float6_e3m2, formats.float8_e8m0]


def test_ulp_error_where_a_format_saturates():
    actual, exact = np.array([6, 6, 6, 4, 6, 1], FP4), [6.5, 7, np.inf, 100, -100, np.nan]
    assert wb.ulp_error(actual, exact).tolist() == [0.25, 0, 0, 48, 53, np.inf]
    assert wb.ulp_error(np.array([2, 2.0**-127], E8M0), [1.5, 1e-60]).tolist() == [0.5, 0]
    assert wb.ulp_error(np.float32(1), 1.125, E3M4) == 2


@pytest.mark.parametrize("format_", COARSE, ids=lambda each: each.name)
def test_coarse_codes_must_be_equal_but_any_correct_rounding_passes(format_):
    values = format_.values()[: 255 if format_.bits == 8 else 1 << (format_.bits - 1)]
    assert wb.compare(values[1:], values[:-1]).mismatches == values.size - 1
    wide = values.astype(np.float64)
    between = np.linspace(wide[:-1], wide[1:], 9)
    assert wb.compare(format_.cast(between), between).ok
    assert wb.compare(values[2:], wide[:-2]).mismatches == values.size - 2


def test_a_halved_scale_and_a_clipped_value_are_not_close():
    assert not wb.compare(np.array([0.5], E8M0), [1.0])
    assert wb.compare(np.array([6, 6], FP4), [100, np.inf]).mismatches == 2


def test_compare_in_a_named_format():
    x = np.linspace(-20, 20, 99)
    rounded = x.astype(ml_dtypes.float8_e3m4).astype(np.float32)
    assert not wb.compare(rounded, x)
    result = wb.compare({"y": rounded, "at": [1]}, {"y": x, "at": [1]}, dtype=E3M4)
    assert (result.ok, result.outputs["at"].rtol) == (True, 0)
    assert "ULP of e3m4" in str(result.outputs["y"])
    with pytest.raises(AssertionError, match="ULP of e3m4"):
        wb.assert_close(rounded * 1.2, x, dtype=E3M4)


OWN = [E3M4, formats.Format("fp24", 7, 16), formats.Format("fp40", 9, 30)]


@pytest.mark.parametrize("format_", [*COARSE, formats.float8_e4m3fnuz, *OWN], ids=lambda f: f.name)
def test_audit_passes_a_sound_kernel_and_fails_a_wrong_one(format_):
    inputs = None if format_.bits < 32 else np.linspace(-9, 9, 999)
    for name in ("exp", "log") if format_.bits <= 8 else ["exp"]:
        function = getattr(np, name)
        sound = wb.audit(lambda x, f=function: f(x.astype(float)), name, format_, inputs=inputs)
        assert (sound.ok, sound.max_ulp <= 0.5) == (True, True), sound
    wrong = wb.audit(lambda x: np.exp(x.astype(float)) * 4, "exp", format_, inputs=inputs)
    assert (wrong.ok, format_.name in str(wrong)) == (False, True)


def test_audit_sees_a_nan_that_the_format_cannot_hold():
    result = wb.audit(lambda x: np.sqrt(x.astype(float)) ** 2, "abs", "float4_e2m1")
    assert result.wrong_nan == 7
    assert wb.audit(lambda x: np.sqrt(x.astype(float)).astype(FP4), "sqrt", "float4_e2m1").ok


def test_an_audit_in_a_users_format_is_plotted():
    assert "e3m4" in wb.audit(np.tanh, "tanh", E3M4).plot().axes[0].get_title()


def test_audit_refuses_what_it_cannot_do():
    with pytest.raises(TypeError, match="workbench has no arrays of float4_e2m1"):
        wb.audit(wb.ops.tanh, "tanh", "float4_e2m1", via="workbench")
    with pytest.raises(ValueError, match=r"2\^24 values"):
        wb.audit(np.tanh, "tanh", OWN[1], exhaustive=True)
