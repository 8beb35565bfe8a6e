from fractions import Fraction

import numpy as np
import pytest

import workbench as wb
from tests.ui.plotted import choose, line, options, table, type_in
from workbench.ui.labs.summation import sums, widget
from workbench.ui.labs.summation.figures import EXACT, OVERFLOW

pytestmark = pytest.mark.usefixtures("no_pixels")
FLOATS = ["float16", "bfloat16", "float32", "float64"]


# The orders again, one NumPy scalar at a time.
def in_turn(terms):
    return sum(terms[1:], terms[0])


def tree(terms):
    half = 1 << (len(terms) - 1).bit_length() >> 1
    return terms[0] if len(terms) == 1 else tree(terms[:half]) + tree(terms[half:])


def compensated(terms):
    total = lost = type(terms[0])(0)
    for term in terms:
        corrected = term - lost
        total, lost = total + corrected, ((total + corrected) - total) - corrected
    return total


BY_HAND = {
    "left to right": in_turn,
    "smallest first": lambda terms: in_turn(sorted(terms, key=lambda x: (abs(x), x < 0))),
    "8 lanes": lambda terms: in_turn([in_turn(terms[k::8]) for k in range(8)]),
    "pairwise": tree,
    "Kahan": compensated,
}


def height(total, terms):
    exact = sum(Fraction(float(term)) for term in terms)
    return pytest.approx(float(abs(Fraction(float(total)) / exact - 1)) or EXACT, rel=1e-9, abs=0)


def first(terms, dtype, count):
    values = sums.TERMS[terms](np.random.default_rng(0), count)
    return list(wb.Tensor(values, dtype).asnumpy())


@pytest.fixture
def few_terms(monkeypatch):
    """The counts stop at 1024, which spares adding millions of terms for each option."""
    for module in (sums, widget):
        monkeypatch.setattr(module, "COUNTS", sums.COUNTS[sums.COUNTS <= 1024])


@pytest.mark.usefixtures("few_terms")
def test_every_order_and_accumulator():
    lab = wb.ui.summation_lab("normal, mean 0", dtype="float32", count=724)
    terms = first("normal, mean 0", "float32", 724)
    assert options(lab, "order") == list(BY_HAND)
    for accumulator in options(lab, "accumulator"):
        for k, order in enumerate(BY_HAND):
            choose(lab, accumulator=accumulator, order=order)
            total = BY_HAND[order]([getattr(wb, accumulator).type(term) for term in terms])
            growth, orders = lab.figure.axes
            counts, errors = line(growth, accumulator)
            assert errors[counts == 724][0] == line(orders, "orders")[1][k] == height(total, terms)
            assert float(table(lab)[order][0]) == pytest.approx(float(total), rel=1e-8)


@pytest.mark.usefixtures("few_terms")
def test_every_kind_of_term_and_dtype():
    lab = wb.ui.summation_lab(count=362)
    kinds = options(lab, "terms")
    for kind, dtype in zip(kinds, ["float64", *FLOATS], strict=True):
        choose(lab, terms=kind, dtype=dtype, accumulator=dtype)
        terms = first(kind, dtype, 362)
        assert line(lab.figure.axes[0], "chosen")[1][0] == height(in_turn(terms), terms)
        counts, errors = line(lab.figure.axes[0], "ops.sum")
        assert errors[counts == 362][0] == height(wb.ops.sum(np.array(terms)), terms)


def test_float16_stops_counting_at_2048():
    lab = wb.ui.summation_lab("all 1")
    for count in options(lab, "count"):
        choose(lab, count=count)
        totals = table(lab)
        assert totals["exact"] + totals["left to right"] == [str(count), str(min(count, 2048))]
        x, y = line(lab.figure.axes[0], "chosen")
        assert (x[0], y[0]) == (count, pytest.approx(max(1 - 2048 / count, EXACT), rel=1e-9, abs=0))
    assert line(lab.figure.axes[1], "orders")[1][3] == OVERFLOW  # pairwise does not stall


@pytest.mark.usefixtures("few_terms")
def test_a_count_between_the_steps_is_the_one_that_is_added():
    lab = wb.ui.summation_lab(count=1000)
    for count in (1000, 777):
        terms = first("uniform, 0 to 0.1", "float16", count)
        x, y = line(lab.figure.axes[0], "chosen")
        assert (x[0], y[0]) == (count, height(in_turn(terms), terms))
        assert float(table(lab)["pairwise"][0]) == pytest.approx(float(tree(terms)), rel=1e-8)
        type_in(lab, "count", "777")
    type_in(lab, "count", "7.5")
    assert "count must be an int, got 7.5" in lab.error


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_compiled_kahan_loop_rounds_as_the_dtype_does(dtype):
    random = np.random.default_rng(1)
    for scale in (1, 1e-6, 3e3):  # in float16: normal, subnormal, and overflowing
        terms = (scale * random.uniform(-0.5, 1, 300)).astype(getattr(wb, dtype))
        with np.errstate(all="ignore"):
            np.testing.assert_equal(sums.kahan(terms), float(compensated(list(terms))))


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"terms": "primes"}, ValueError, "terms must be one of"),
        ({"order": "random"}, ValueError, "order must be one of"),
        ({"accumulator": "int8"}, ValueError, "accumulator must be one of"),
        ({"count": 1}, ValueError, "count must be from 2"),
        ({"count": 1e3}, TypeError, "count must be an int"),
    ],
)
def test_bad_arguments(keywords, error, message):
    with pytest.raises(error, match=message):
        wb.ui.summation_lab(**keywords)
