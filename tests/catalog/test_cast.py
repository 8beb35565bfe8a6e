from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.support import (
    FLOATS,
    INTEGERS,
    SWEPT_TARGETS,
    as_float64,
    assert_same_bits,
    inputs_for,
    name_of,
    run_in,
    special_values,
)
from workbench import Tensor, ops

ALL = (*FLOATS, *INTEGERS, wb.bool_)


def nearest(number, dtype):
    """Round a Python int or float once, in exact arithmetic."""
    if number == 0 or (isinstance(number, float) and not np.isfinite(number)):
        return float(number)
    info, size = ml_dtypes.finfo(dtype), abs(Fraction(number))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    spacing = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    result = round(size / spacing) * spacing  # Python rounds a tie to even
    return np.copysign(np.inf if result > float(info.max) else float(result), float(number))


def by_hand(number, source, target):
    if target == wb.bool_:
        return number != 0
    if target in FLOATS:
        return nearest(number, target)
    low, high = int(np.iinfo(target).min), int(np.iinfo(target).max)
    if source not in FLOATS:
        return (int(number) - low) % (high - low + 1) + low
    return 0 if number != number else int(min(max(number, low), high))


def awkward_values(dtype):
    """Just beside the ties of each narrower float, and the ends of each integer."""
    if dtype == wb.bool_:
        return np.array([True, False, True])
    ties = [
        sign * (2**power + odd * 2 ** (power - bits) + nudge)
        for power in (12, 30, 62)
        for bits in (8, 11, 24)
        for odd in (1, 3)
        for nudge in (-1, 0, 1)
        for sign in (1, -1)
        if power >= bits
    ]
    ends = [n + d for t in INTEGERS for n in (np.iinfo(t).min, np.iinfo(t).max) for d in (-1, 0, 1)]
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        return np.array([n for n in [*ties, *ends] if info.min <= n <= info.max], dtype)
    tiny = [n * 2.0**-shift for n in ties[:72] for shift in (45, 54, 160)]
    with np.errstate(over="ignore"):
        chosen = np.array([*map(float, ties + ends), *tiny, 65519.99, 65520, -2.9, 2.9]).astype(
            dtype
        )
    return np.concatenate([chosen, special_values(dtype)])


@pytest.mark.parametrize("target", SWEPT_TARGETS)
@pytest.mark.parametrize("source", ALL, ids=name_of)
def test_every_pair_of_dtypes(source, target):
    x = awkward_values(source)
    numbers = (as_float64(x) if source in FLOATS else x).tolist()
    results = run_in("fused", lambda x: [ops.cast(x, to) for to in ALL], x, device_target=target)
    for dtype, actual in zip(ALL, results, strict=True):
        expected = np.array([by_hand(number, source, dtype) for number in numbers], dtype)
        assert_same_bits(actual, expected)
        assert_same_bits(Tensor(x, dtype), expected)


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=name_of)
def test_every_16_bit_value_and_every_tie_between_two(dtype):
    x = inputs_for(dtype)
    assert_same_bits(ops.cast(x, wb.float32), x.astype(np.float32))
    low, high = as_float64(x[:-1]), as_float64(x[1:])
    usable = np.isfinite(low) & np.isfinite(high)
    tie = (low[usable] + high[usable]) / 2
    below, above = x[:-1][usable], x[1:][usable]
    even = np.where(below.view(np.uint16) % 2 == 0, below, above)
    for wide, nudge in ((wb.float32, 2.0**-14), (wb.float64, 2.0**-40)):
        step = (high[usable] - low[usable]) * nudge * (4 if dtype == wb.float16 else 1)
        for offset, expected in ((-step, below), (0, even), (step, above)):
            assert_same_bits(ops.cast((tie + offset).astype(wide), dtype), expected)


def test_a_python_float_does_not_pass_through_float32():
    assert ops.cast(0.1, wb.float64).item() == 0.1
    assert Tensor([0.1], wb.float64).item() == 0.1
    assert (Tensor([0.0], wb.float64) + 0.1).item() == 0.1
