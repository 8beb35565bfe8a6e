"""`compare` on tuples, lists and dicts of outputs."""

import collections

import ml_dtypes
import numpy as np
import pytest

import workbench as wb

HALF, SINGLE, INDEX = np.ones(4, np.float16), np.ones(4, np.float32), np.arange(4) + 30_000_000
Pair = collections.namedtuple("Pair", "first second")
HOLDERS = {
    "tuple": lambda a, b: (a, b),
    "list": lambda a, b: [a, b],
    "deque": lambda a, b: collections.deque([a, b]),
    "namedtuple": Pair,
    "dict": lambda a, b: {"out": a, "extra": b},
    "nested": lambda a, b: ([a], {"more": (None, [b])}),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    ("neighbour", "right", "wrong"),
    [
        (SINGLE, INDEX, INDEX + 1),
        (HALF, np.int8([1, 2, 3, 4]), np.int8([1, 2, 3, 5])),
        (HALF, SINGLE, SINGLE + 1e-4),
        (SINGLE.astype(ml_dtypes.bfloat16), wb.Tensor(HALF), wb.Tensor(HALF + 0.01)),
        (np.float32(1), np.int16(1), np.int16(2)),
        (np.float64(1), np.int64(30_000_000), np.int64(30_000_001)),
        (0.5, 30_000_000, 30_000_001),
        (-1, 2**63, 2**63 + 1),
        (np.ones((2, 3)), [1.0, 2.0], [1.0, 2.1]),
    ],
)
def test_no_output_takes_its_neighbours_tolerance(holder, neighbour, right, wrong):
    hold = HOLDERS[holder]
    wb.assert_close(hold(neighbour, right), hold(neighbour, right))
    assert not wb.compare(hold(neighbour, wrong), hold(neighbour, right))


def test_a_narrow_output_keeps_its_own_tolerance_beside_a_wide_one():
    exact = np.linspace(1, 2, 4)
    result = wb.compare((exact.astype(np.float16), exact), (exact, exact))
    assert (result.ok, result.outputs[0].rtol, result.outputs[1].rtol) == (True, 1e-3, 1e-7)


def test_a_given_tolerance_holds_for_every_output():
    assert wb.compare((HALF + 1, INDEX + 1), (HALF, INDEX), 0, 1)


def test_the_report_names_the_output_and_adds_up():
    wrong = SINGLE.copy()
    wrong[2] = 3
    actual, expected = {"y": HALF, "grads": [INDEX, wrong]}, {"grads": [INDEX, SINGLE], "y": HALF}
    result = wb.compare(actual, expected)
    assert (result.count, result.mismatches, result.max_abs) == (12, 1, 2)
    assert result.worst[0].at == ("grads", 1, 2)
    assert result.outputs["grads"].outputs[1].to_dict() == wb.compare(wrong, SINGLE).to_dict()
    assert result.to_dict()["outputs"]["y"]["ok"]
    with pytest.raises(AssertionError, match=r"(?s)1 of 3 outputs fail.*Output \['grads'\]\[1\]"):
        wb.assert_close(actual, expected)


def test_outputs_of_one_shape_and_dtype_have_the_figures_of_their_stack():
    expected = np.random.default_rng(0).normal(size=(3, 2, 5))
    actual = expected.copy()
    actual[1, 0, 4], actual[2, 1, 1], actual[2, 1, 2] = 9, np.nan, -7
    stacked = wb.compare(actual, expected).to_dict()
    for sides in [(list(actual), list(expected)), (tuple(actual), expected)]:
        assert stacked.items() <= wb.compare(*sides).to_dict().items()
    assert stacked.items() <= wb.compare(actual, [list(x) for x in expected]).to_dict().items()


def test_a_list_of_numbers_is_one_array():
    for numbers in ([[1, 2.5], [0, True]], list(SINGLE), (1, 2**40)):
        assert (
            wb.compare(numbers, numbers).to_dict()
            == wb.compare(np.array(numbers), np.array(numbers)).to_dict()
        )


def test_one_number_stands_for_every_output():
    assert wb.compare((HALF, {"x": SINGLE[:2]}), 1)
    assert wb.compare((HALF, {"x": SINGLE[:2] + 1e-4}), 1).mismatches == 2


def test_a_long_list_prints_briefly_with_its_failures_first():
    text = str(wb.compare([SINGLE] * 300 + [SINGLE + 1], [SINGLE] * 301))
    assert text.splitlines()[2].split()[0] == "[300]"
    assert text.count("\n") < 40


@pytest.mark.parametrize(
    ("actual", "expected", "cause"),
    [
        ((HALF,), (HALF, HALF), "actual has 1 outputs, but expected has 2"),
        ((), (HALF,), "actual has 0 outputs"),
        ((HALF, HALF), HALF, "actual has 2 outputs, but expected has 4"),
        ({"a": HALF}, {"b": HALF}, "actual lacks 'b', and expected lacks 'a'"),
        ({}, {"a": HALF}, "actual lacks 'a'"),
        ({0: HALF}, [HALF], "actual is of type dict, but expected of type list"),
        ((HALF, None), (HALF, HALF), r"actual\[1\] is None"),
        ((HALF, HALF), (HALF, 1.0), r"actual\[1\] has shape \(4,\), but expected\[1\] has shape"),
        (1.0, (HALF, HALF), "actual is one number"),
    ],
)
def test_sides_of_different_structure_fail(actual, expected, cause):
    with pytest.raises(AssertionError, match=cause):
        wb.assert_close(actual, expected)


@pytest.mark.parametrize(
    ("odd", "cause"), [("text", "real numbers"), (np.ma.masked_array(HALF, True), "mask")]
)
def test_an_output_that_is_not_an_array_is_named(odd, cause):
    with pytest.raises(TypeError, match=rf"actual\[1\] .*{cause}"):
        wb.compare([HALF, odd], [HALF, HALF])
