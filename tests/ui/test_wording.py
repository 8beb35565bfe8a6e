"""What the labs write: numbers in a sensible form, and nothing that the controls have outdated."""

import re

import pytest

import workbench as wb
from tests.ui.plotted import choose, table, text, type_in
from workbench.numerics.formatting import percent
from workbench.ui.labs.matmul import machines

pytestmark = pytest.mark.usefixtures("no_pixels")


@pytest.fixture(autouse=True)
def no_timing(monkeypatch):
    monkeypatch.setattr(machines, "measure_cpu", lambda: machines.PUBLISHED["H100"])


@pytest.mark.parametrize(
    ("name", "control"),
    [
        ("attention_lab", "query"),
        ("explore", "rtol"),
        ("float_inspector", "number"),
        ("matmul_lab", "tile"),
        ("quantization_lab", "times"),
        ("summation_lab", "count"),
        ("tolerance_lab", "atol"),
    ],
)
def test_bad_text_leaves_only_the_controls_and_the_message(name, control):
    lab = getattr(wb.ui, name)()
    before, good = text(lab), lab.controls[control].value
    if control == "number":
        lab.controls[control].value = "oops"
    else:
        type_in(lab, control, "oops")
    assert "cannot read 'oops'" in lab.error
    assert text(lab) == lab.error + text(lab.children[-1])  # the last is the style sheet
    assert lab.picture.layout.visibility == "hidden"
    choose(lab, **{control: good})
    assert text(lab) == before


@pytest.mark.parametrize("size", [1, 3, 500, 1 << 20])
@pytest.mark.parametrize("tile", [1, 4096])
def test_the_matmul_lab_writes_no_exponent_and_no_thousands_of_a_prefix(size, tile):
    lab = wb.ui.matmul_lab(
        shape=(size,) * 3, tile=tile, dtype="float16", machine="H100 tensor cores"
    )
    assert not re.findall(r"\de[-+]?\d|\d,?\d{3}(?:\.\d+)? [kMGTPmµn](?:B|s|FLOP)\b", text(lab))
    assert "3.35 TB/s and 989 TFLOP/s" in text(lab)
    if tile == 1:
        assert "A tile needs 8 bytes" in text(lab)


def test_an_amount_that_rounds_up_takes_the_next_prefix():
    lab = wb.ui.matmul_lab(shape=(1, 249_950, 1), machine="H100")  # a is 999,800 bytes
    assert table(lab)["a"][2] == "1 MB"


def test_a_share_has_no_exponent_and_only_the_whole_is_100():
    shares = [0, 2**-22, 0.01234, 0.5, 0.99999, 1, 2.5]
    written = ["0%", "0.0000238%", "1.23%", "50%", "99.9%", "100%", "250%"]
    assert list(map(percent, shares)) == written
