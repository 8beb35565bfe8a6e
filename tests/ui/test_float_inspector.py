import struct
from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np
import pytest

import workbench as wb
from tests.ui.plotted import choose, line, options, table, text
from workbench.ui.typed_numbers import parse

pytestmark = pytest.mark.usefixtures("no_pixels")

# The exponent's width and the significand's digits, from the standards.
LAYOUTS = {
    "float64": (11, 53),
    "float32": (8, 24),
    "tf32": (8, 11),
    "float16": (5, 11),
    "bfloat16": (8, 8),
    "float8_e4m3": (4, 4),
    "float8_e5m2": (5, 3),
}
NEWER = "float8_e4m3fnuz float8_e5m2fnuz float6_e2m3 float6_e3m2 float4_e2m1 float8_e8m0".split()


def drawn_bits(lab, name):
    axes, row = lab.figure.axes[0], options(lab, "format").index(name)
    cells = [(x, bit) for bit in "01" for x, y in zip(*line(axes, bit), strict=True) if y == row]
    return "".join(bit for _, bit in sorted(cells))


def button_bits(lab, count):
    return "".join(lab.controls[f"bit {k}"].description for k in reversed(range(count)))


def test_every_format_rounds_as_mpmath_does():
    lab = wb.ui.float_inspector("-0.1")
    assert options(lab, "format") == [*LAYOUTS, *NEWER]
    for name, (width, digits) in LAYOUTS.items():
        choose(lab, format=name)
        with mpmath.workprec(digits):
            stored = Fraction(float(mpmath.mpf("-0.1")))
        ulp = Fraction(2) ** (-4 - (digits - 1))  # 0.1 is between 2^-4 and 2^-3
        exponent, fraction = 2 ** (width - 1) - 1 - 4, int(-stored / ulp) - 2 ** (digits - 1)
        bits = f"1{exponent:0{width}b}{fraction:0{digits - 1}b}"
        assert drawn_bits(lab, name) == button_bits(lab, width + digits) == bits
        offset = float((Fraction("-0.1") - stored) / ulp)
        assert line(lab.figure.axes[1], "typed")[0] == [offset]
        value, outcome, error, below, above = table(lab)[name]
        assert outcome == ("rounded down" if offset > 0 else "rounded up")
        assert float(error) == pytest.approx(abs(offset))
        shown = [Fraction(each) for each in (below, value, above)]
        assert [round((each - stored) / ulp) for each in shown] == [-1, 0, 1]


@pytest.mark.parametrize("name", NEWER)
def test_the_narrowest_formats_have_the_bits_of_ml_dtypes(name):
    format_ = wb.formats.get(name)
    lab, stored = wb.ui.float_inspector("2.7", name), np.array(2.7).astype(format_.dtype)
    bits = f"{stored.view(np.uint8):0{format_.bits}b}"
    assert drawn_bits(lab, name) == button_bits(lab, format_.bits) == bits
    assert float(table(lab)[name][0]) == float(stored)
    lab.controls["bit 0"].value ^= True
    flipped = (stored.view(np.uint8) ^ np.uint8(1)).view(format_.dtype)
    assert float(lab.controls["number"].value) == float(flipped)
    assert f"= {lab.controls['number'].value}" in text(lab)


def test_what_a_format_has_no_pattern_for():
    lab = wb.ui.float_inspector("nan", "float4_e2m1")
    assert (table(lab)["float4_e2m1"][1], drawn_bits(lab, "float4_e2m1")) == ("has no NaN", "")
    choose(lab, format="float8_e4m3fnuz")
    assert (button_bits(lab, 8), "would be −0" in text(lab)) == ("10000000", True)
    for typed in ("0", "-1"):
        choose(lab, format="float8_e8m0", number=typed)
        assert table(lab)["float8_e8m0"][1] == "NaN: has no sign or zero"
    choose(lab, number="1e-400")
    assert (button_bits(lab, 8), lab.error) == ("00000000", "")


def test_a_format_of_the_users_own():
    lab = wb.ui.float_inspector("2.7", wb.formats.Format("e3m4", 3, 4))
    assert drawn_bits(lab, "e3m4") == f"{ml_dtypes.float8_e3m4(2.7).view(np.uint8):08b}"


@pytest.mark.slow
def test_flipping_every_bit_of_a_float64():
    lab = wb.ui.float_inspector(0.3, "float64")
    [pattern] = struct.unpack("Q", struct.pack("d", 0.3))
    for k in range(64):
        lab.controls[f"bit {k}"].value ^= True
        pattern ^= 1 << k
        [value] = struct.unpack("d", struct.pack("Q", pattern))
        assert Fraction(lab.controls["number"].value) == value
        assert drawn_bits(lab, "float64") == f"{pattern:064b}"
        assert table(lab)["float64"][1].startswith("exact")


def test_bits_can_be_flipped_through_the_nans():
    lab = wb.ui.float_inspector("inf")
    lab.controls["bit 0"].value = True
    assert (button_bits(lab, 16), lab.controls["number"].value) == ("0111110000000001", "nan")
    lab.controls["bit 14"].value = False
    assert float(lab.controls["number"].value) == 1 + 2**-10


def test_the_buttons_step_to_the_neighbours():
    lab = wb.ui.float_inspector(1, ml_dtypes.bfloat16)
    assert list(line(lab.figure.axes[1], "neighbours")[0]) == [-1, -0.5, 0, 1, 2]
    lab.controls["next above"].click()
    assert float(lab.controls["number"].value) == 1 + 2**-7
    for _ in range(2):
        lab.controls["next below"].click()
    assert float(lab.controls["number"].value) == 1 - 2**-8


@pytest.mark.parametrize("name", ["float8_e4m3", "float8_e5m2", *NEWER])
def test_a_neighbour_is_a_value_of_the_format(name):
    format_ = wb.formats.get(name)
    with np.errstate(invalid="ignore"):
        values = np.arange(2**format_.bits, dtype=np.uint8).view(format_.dtype).astype(float)
    values = [None, *np.unique(values[~np.isnan(values)]).tolist(), None]
    lab = wb.ui.float_inspector(1, name)
    for at in (1, 2, len(values) - 3, len(values) - 2):
        choose(lab, number=repr(values[at]))
        expected = [values[at - 1], values[at + 1]]
        assert table(lab)[name][-2:] == ["none" if x is None else f"{x:.6g}" for x in expected]
        are_off = [lab.controls[button].disabled for button in ("next below", "next above")]
        assert are_off == [each is None for each in expected]
    choose(lab, number="nan")
    assert table(lab)[name][-2:] == ["none", "none"]


def test_typed_text_is_rounded_once():
    just_past_a_tie = "1.00048828125000000000000001"  # float64 would make it the tie itself
    assert np.float16(float(just_past_a_tie)) == 1
    assert drawn_bits(wb.ui.float_inspector(just_past_a_tie), "float16") == "0011110000000001"


@pytest.mark.parametrize(
    ("typed", "name", "outcome"),
    [
        ("65519", "float16", "rounded down"),
        ("65520", "float16", "overflows to infinity"),
        ("500", "float8_e4m3", "overflows to NaN"),
        ("2^-24", "float16", "exact, subnormal"),
        ("2^-25", "float16", "underflows to zero"),
        ("1e-400", "float64", "underflows to zero"),
        ("-1e400", "float64", "overflows to infinity"),
        ("1.7976931348623157e308", "float64", "rounded up"),
        ("-0", "float32", "zero"),
        ("nan", "tf32", "NaN"),
        ("7", "float4_e2m1", "rounded down"),
        ("-1e400", "float4_e2m1", "saturates"),
        ("inf", "float6_e3m2", "saturates"),
        ("-0.01", "float6_e2m3", "underflows to zero"),
    ],
)
@pytest.mark.slow
def test_the_ends_of_a_format(typed, name, outcome):
    lab = wb.ui.float_inspector(typed, name)
    assert table(lab)[name][1] == outcome
    assert drawn_bits(lab, name)[0] == str(int(typed[0] == "-"))


@pytest.mark.parametrize(
    "typed", ["1 5", "1. 5", "1e -5", "2^1 4", "1/1 0", "0x1 8", "1,5", "1__5"]
)
def test_two_numbers_are_not_read_as_one(typed):
    with pytest.raises(ValueError, match="cannot read"):
        wb.ui.float_inspector(typed)


@pytest.mark.parametrize("value", [np.float32(0.1), 2.0**-24, np.float16(0.1)])
def test_a_float_is_taken_with_all_of_its_digits(value):
    assert table(wb.ui.float_inspector(value))["float32"][1:3] == ["exact", "0"]


def test_a_float_at_a_tie_rounds_as_numpy_does():
    for k in (1, 3, 5, 7, 9):
        bits = np.float16(k * 2.0**-25).view(np.uint16)
        assert drawn_bits(wb.ui.float_inspector(k * 2.0**-25), "float16") == f"{bits:016b}"


def test_the_forms_of_a_number():
    forms = {"1/3": Fraction(1, 3), "-2**-3": -0.125, "0x1.8p3": 12, " −1_000 ": -1000}
    forms |= {"1 / 3": Fraction(1, 3), "- 2 ^ - 3": -0.125, "0x1p-2000": Fraction(1, 2**2000)}
    forms |= {"-0x1.00000000000000001": -1 - Fraction(1, 2**68)}
    assert {each: parse(each) for each in forms} == forms


@pytest.mark.parametrize(
    "typed", ["<b>x</b>", "", "1/0", "0^-1", "1e999999999", "9" * 5000, "snan"]
)
def test_what_is_not_a_number_is_said_in_the_widget(typed):
    lab = wb.ui.float_inspector()
    lab.controls["number"].value = typed
    assert f"cannot read {typed[:40]!r}" in text(lab)
    choose(lab, number="2")
    assert drawn_bits(lab, "float16") == "0100000000000000"


def test_bad_arguments():
    with pytest.raises(TypeError, match="value must be a number or a str"):
        wb.ui.float_inspector([1])
    with pytest.raises(ValueError, match="cannot read 'one'"):
        wb.ui.float_inspector("one")
    with pytest.raises(ValueError, match="dtype must be one of"):
        wb.ui.float_inspector(1, "int8")
