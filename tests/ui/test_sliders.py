"""What is given or typed is what is computed. tests/browser checks that no browser changes it."""

import numpy as np
import pytest

import workbench as wb
from tests.ui.plotted import choose, line, text, type_in
from workbench.ui import sliders

pytestmark = pytest.mark.usefixtures("no_pixels")


def slope(lab):
    x, y = line(lab.figure.axes[0], "leaky_relu")
    return y[0] / x[0]


def test_an_attribute_is_used_as_given_typed_or_moved():
    lab = wb.explore("leaky_relu", alpha=0.01, dtype="float64")
    alpha = lab.controls["leaky_relu.alpha"]
    assert (slope(lab), alpha.boxes[0].value) == (0.01, "0.01")
    alpha.handle.value += 1
    assert (slope(lab), alpha.boxes[0].value) == (0.05, "0.05")
    for typed, value in {"1/3": 1 / 3, "2^-30": 2**-30, "-250": -250, "1e3": 1000}.items():
        type_in(lab, "leaky_relu.alpha", typed)
        assert slope(lab) == float(alpha.boxes[0].value) == value
        assert alpha.min < value < alpha.max
        assert abs(alpha.options[alpha.handle.value] - value) <= alpha.max / 120


def test_each_end_of_a_span_stays_until_it_is_moved():
    lab = wb.explore("relu", dtype="float64", span=(-0.123, 4.567))
    type_in(lab, "span", "123.456", box=1)
    assert lab.figure.axes[0].get_xlim() == (-0.123, 123.456)
    handle = lab.controls["span"].handle
    handle.value = (handle.value[0], handle.value[1] + 1)
    assert lab.figure.axes[0].get_xlim() == (-0.123, 126)


def test_a_span_can_be_typed_one_end_at_a_time():
    lab = wb.explore("relu")
    type_in(lab, "span", "10")
    assert "low < high" in lab.error
    type_in(lab, "span", "20", box=1)
    assert (lab.error, lab.figure.axes[0].get_xlim()) == ("", (10, 20))


def test_handles_that_meet_can_part_again():
    lab = wb.explore("relu")
    handle = lab.controls["span"].handle
    low, _ = handle.value
    handle.value = (low, low)
    assert "low < high" in lab.error
    handle.value = (low - 1, low)
    assert (lab.error, lab.controls["span"].value) == ("", (-8.2, -8))


def test_a_typed_tolerance_decides_what_fails():
    lab = wb.explore("softsign")
    type_in(lab, "rtol", "3.3e-4")
    type_in(lab, "atol", "1.7e-6")
    x, y = line(lab.figure.axes[0], "softsign")
    fails = ~np.isclose(y, x / (1 + np.abs(x)), 3.3e-4, 1.7e-6)
    assert list(line(lab.figure.axes[2], "fails")[0]) == list(x[fails]) != []


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("1 5", "cannot read '1 5'"),
        ("<b>", "cannot read '<b>'"),
        ("", "cannot read ''"),
        ("-1", "rtol must be 0 or more"),
        ("nan", "not a finite number"),
        ("1e-400", "within the range of float64"),
    ],
)
def test_text_that_cannot_be_used_is_never_passed_over(typed, message):
    lab = wb.explore("relu")
    type_in(lab, "rtol", typed)
    lab.controls["dtype"].value = "float32"
    assert message in text(lab)
    assert lab.picture.layout.visibility == "hidden"
    choose(lab, rtol=1e-3)  # the value that it had
    assert lab.controls["rtol"].boxes[0].value == "1e-3"


def test_a_bad_value_from_python_is_refused_and_changes_nothing():
    slider = sliders.logarithmic("rtol", 0.5, "test")
    with pytest.raises(ValueError, match="rtol must be 0 or more"):
        slider.value = -1
    slider.handle.value += 1
    assert slider.value == 1
