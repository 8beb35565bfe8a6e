"""Lesson 14: eight bits and four."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import workbench as wb
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import Recogniser, brief, call, shown
from workbench.course.shortcuts import forbid
from workbench.ir.dtypes import Array, widened


def _floats(result: Any, count: int, given: str, hint: str) -> Array:
    """The result in float64, if it is so many numbers in a row."""
    try:
        array = widened(result)
    except (TypeError, ValueError):
        raise Mistake(
            f"For {given} the result should be an array of numbers, not {brief(result)}.",
            "Return one array. np.concatenate joins a list of them.",
        ) from None
    if array.shape != (count,):
        message = f"For {given} the result should have shape ({count},), but has {array.shape}."
        raise Mistake(message, hint)
    return array


def _first_difference(actual: Array, expected: Array) -> int | None:
    is_wrong = ~np.isclose(actual, expected, rtol=1e-6, atol=0, equal_nan=True)
    return int(is_wrong.argmax()) if is_wrong.any() else None


_SHORT_BLOCK = "The last block is short here. Keep all of it, and scale it by its own amax."
# No quotient is near a tie, so every way to divide and to break ties gives the same integers.
_INT4_CASES: list[tuple[list[float], int]] = [
    ([7, 3, 1, 0], 4),
    ([7, 2.8, 1.2, 0.3], 4),
    ([70, 28, 12, 3], 4),
    ([-7, 2.8, -1.2, -2.8], 4),
    ([-7, -2.8, -1.2, -0.3], 4),
    ([1, 0.3, 100, 30, 0.01, 0.003], 2),
    ([7, 2.8, 1.2, 2.2, 0.9], 3),
    ([1, 0.3, 0.6, 0.1, 100, 30], 4),
    ([0.05, 0.02], 32),
    ([0, 0, 1, 0.3], 2),
    ([1e-20, 3e-21, 1e-35, 3e-36, 1e30, 3e29], 2),
    ([3, -5], 1),
    (list(np.random.RandomState(14).standard_normal(75).round(5)), 32),
]


def _through_int4(
    x: Array,
    block: int,
    cut: Callable[[Array, int], list[Array]] = lambda x, n: np.split(x, range(n, len(x), n)),
    scale_of: Callable[[Array], float] = lambda part: np.abs(part).max() / 7,
    rounded: Callable[[Array], Array] = np.rint,
) -> Array:
    """The task, with steps that can be exchanged for mistaken ones."""
    parts = [(part, scale_of(part)) for part in cut(x, block)]
    return np.concatenate([s * rounded(part / s) if s else 0 * part for part, s in parts])


def _int4_mistakes(x: Array, block: int) -> list[tuple[Array, str]]:
    """What each common mistake would give, and its hint."""

    def but(**step: Any) -> Array:
        return _through_int4(x, block, **step)

    def split_into(count: int) -> Array:
        return but(cut=lambda x, _: np.array_split(x, min(max(count, 1), len(x))))

    seven = "The largest value must become the element 7: the scale is amax / 7."
    nearest = "Round each quotient to the nearest integer, with np.rint. Mind the signs."
    sizes = "amax is the largest size: take np.abs first. A block may be all negative."
    even = "np.array_split makes the blocks nearly equal. Only the last one may be short."
    tiny = "A constant or a threshold in the scale spoils tiny blocks. Treat only 0 apart."
    roundings = np.trunc, np.floor, np.ceil, lambda q: q, lambda q: np.trunc(q + 0.5)
    exact, is_whole = but(), np.arange(len(x)) < len(x) // block * block
    amax = np.repeat(np.maximum.reduceat(np.abs(x), range(0, len(x), block)), block)[: len(x)]
    return [
        *((but(scale_of=lambda part, n=n: np.abs(part).max() / n), seven) for n in (6, 8, 15, 16)),
        *((but(rounded=rounding), nearest) for rounding in roundings),
        (
            exact / np.where(amax > 0, amax, 1) * 7,
            "Divide by the scale, round, and then multiply by the scale again.",
        ),
        (but(scale_of=lambda part: part.max() / 7), sizes),
        (but(scale_of=lambda part: max(part.max(), 0) / 7), sizes),
        (but(scale_of=lambda part: np.abs(part).max() / 7 * (part.max() > 0)), sizes),
        (np.where(amax < 1e-15, 0, exact), tiny),
        (np.where(amax < 1e-25, 0, exact), tiny),
        (split_into(1), "Each `block` neighbours in a row have their own scale."),
        *((np.where(is_whole, exact, rest), _SHORT_BLOCK) for rest in (0, x)),
        *((split_into(count), even) for count in (len(x) // block, -(-len(x) // block))),
        (np.where(amax > 0, exact, np.nan), "A block of zeros has the scale 0, and 0 / 0 is NaN."),
    ]


@exercise(
    "int4-blocks",
    hint="Loop over range(0, len(x), block). Each slice has the scale amax / 7: divide by that, "
    "round, and multiply by it again.",
)
def int4_blocks(answer: Any) -> str:
    forbid(answer, {"quantize", "fake_quantize", "FakeQuantize"}, "Start from through_integers.")
    recogniser = Recogniser()
    for values, block in _INT4_CASES:
        x = np.array(values, float)
        given, exact = f"x = {shown(x)} in blocks of {block}", _through_int4(x, block)
        try:
            result = call(answer, x, block)
        except Mistake as mistake:
            is_ragged = x.size % block and re.search("reshape|equal division", str(mistake))
            raise Mistake(str(mistake), _SHORT_BLOCK if is_ragged else mistake.hint) from None
        actual = _floats(result, x.size, given, _SHORT_BLOCK if x.size % block else _ONE_ROW)
        hint = recogniser.hint_for(actual, _int4_mistakes(x, block))
        if (i := _first_difference(actual, exact)) is not None:
            raise Mistake(
                f"For {given}, {x[i]:g} becomes {actual[i]:.6g}, not {exact[i]:.6g}.", hint
            )
    return "It handles a short last block, a block of zeros, and blocks of very different sizes."


_ONE_ROW = "Return one value for each element, all in one row."
_WRAPS = (
    "Arithmetic on uint8 wraps round: 1 - 2 is 255, and 2 ** 8 is 0. Convert the codes to int, and "
    "the scales to float, before you compute with them."
)
_SIZES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
# Bytes of codes, which are repeated to fill the blocks, and the bytes of the scales.
_MXFP4_CASES = [
    *(([0x11 * code], [127]) for code in (5, 0, 1, 2, 3, 4, 6, 7)),
    ([0x21, 0x75], [127]),
    ([0x9A, 0xF1, 0x3D, 0x8C], [127]),
    ([0x11 * code for code in range(16)], [127]),
    ([0x21], [130]),
    ([0x21, 0x75], [128, 131, 127]),
    (list(range(256)), [127] * 16),
    ([0x21], [120]),
    ([0x21], [200, 250]),
    ([0x42], [0]),
    ([0x20], [127, 255, 127]),
    ([0x21], list(range(256))),
]


def _elements(*halves: Array, axis: int = 1) -> Array:
    return widened(np.stack(halves, axis).view(wb.formats.float4_e2m1.dtype)).ravel()


def _factors(scales: Array) -> Array:
    return np.repeat(widened(scales.view(wb.formats.float8_e8m0.dtype)), 32)


def _misreadings(codes: Array, scales: Array) -> Iterator[tuple[Array, str]]:
    """What each common mistake would give, and its hint."""
    low, high = codes & 15, codes >> 4
    elements, factors = _elements(low, high), _factors(scales)
    halves, exponents = np.stack([low, high], axis=1).ravel(), np.repeat(scales, 32)
    for sizes in (halves & 7, (halves & 7) / 2):
        yield sizes * factors, "A code is not the size itself. Look the size up in a table."
    order = "The first is byte & 15, the second is byte >> 4, and they alternate."
    yield _elements(high, low) * factors, order
    yield _elements(low, high, axis=0) * factors, order
    sign = "code & 8 is the sign, and code & 7 picks the size."
    yield np.abs(elements) * factors, sign
    yield -elements * factors, sign
    yield np.concatenate([_SIZES, -_SIZES[::-1]])[halves] * factors, sign
    yield np.resize(elements[:32], elements.size) * factors, "Each block has its own 16 bytes."
    for wrong in (factors / 2, factors * 2, 1 / factors, 1):
        yield elements * wrong, "Multiply by 2 ** (E - 127), so that the byte 127 stands for 1."
    in_a_row = "A scale serves 32 elements in a row, which are 16 bytes."
    yield elements * np.tile(factors[::32], 32), in_a_row
    above_127 = exponents - np.uint8(127)
    for wrapped in (2.0**above_127, np.uint8(2) ** above_127, 2 ** above_127.astype(int)):
        yield elements * wrapped, _WRAPS
    never_zero = "A scale is never zero: the byte 0 means 2 ** -127."
    yield elements * factors * (exponents > 0), never_zero
    is_nan = "The byte 255 makes all of its own block NaN, and no other."
    for top in (2.0**128, np.inf, 0):
        yield elements * np.where(exponents == 255, top, factors), is_nan
    yield elements * (factors + 0 * factors.sum()), is_nan


def _needs_wider_integers(answer: Any, codes: Array, scales: Array, exact: Array) -> bool:
    """Whether the answer is right once it is given the same numbers in a signed, wider dtype."""
    try:
        actual = _floats(call(answer, codes.astype(int), scales.astype(int)), exact.size, "", "")
    except Mistake:
        return False
    return _first_difference(actual, exact) is None


@exercise(
    "read-mxfp4",
    hint="Split each byte with & 15 and >> 4, look each code up in a table of 16 values, and "
    "multiply each 32 elements by their 2.0 ** (E - 127).",
)
def read_mxfp4(answer: Any) -> str:
    recogniser = Recogniser()
    for pattern, exponents in _MXFP4_CASES:
        scales = np.array(exponents, np.uint8)
        codes = np.resize(np.array(pattern, np.uint8), 16 * scales.size)
        exact = _elements(codes & 15, codes >> 4) * _factors(scales)
        try:
            _expect_stored(answer, codes, scales, exact, recogniser)
        except Mistake as mistake:
            wraps = _needs_wider_integers(answer, codes, scales, exact)
            raise Mistake(str(mistake), _WRAPS if wraps else mistake.hint) from None
    return "It reads all 16 codes, and every scale from the smallest to NaN."


def _expect_stored(
    answer: Any, codes: Array, scales: Array, exact: Array, recogniser: Recogniser
) -> None:
    given = f"{codes.size} bytes of codes"
    actual = _floats(call(answer, codes, scales), exact.size, given, f"{_TWO_EACH} {_ONE_ROW}")
    hint = recogniser.hint_for(actual, _misreadings(codes, scales))
    if (i := _first_difference(actual, exact)) is not None:
        raise Mistake(
            f"Element {i} comes from the byte {int(codes[i // 2]):#010b}, and its scale from "
            f"the byte {scales[i // 32]}. You get {actual[i]:.6g}, not {exact[i]:.6g}.",
            hint,
        )


_TWO_EACH = "Each byte holds two elements."
_COPIES = 4000  # of each value
_FP4_LEVELS = [-6, -4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 6]
_ROUNDING_CASES: list[tuple[list[float], list[float]]] = [
    ([0, 1, 2, 3, 4, 5], [2.25, 1.5, 3.9]),  # far from the ends, where a wrong index would raise
    ([0, 1, 2, 3], [0.25, 2.9]),
    (_FP4_LEVELS, [0.1, 1.4, 2.25, 4.5, -0.1, -5.5]),
    ([-10, 0.125, 1, 100], [-8, 0.3, 80]),
    ([0, 1, 2, 4], [1, 2, 0, 4]),
]
_OFF_BY_ONE = (
    "That is what an index that is off by one would give. np.searchsorted(levels, x) is the index "
    "of the level above x, so the one below is at that index less 1."
)
_ON_A_LEVEL = "A value on a level stays there. Keep both indices inside `levels`, and apart."
_EQUAL_GAPS = "The gaps differ. Find the two levels around each value, and divide by their gap."
_ONE_DRAW = "All the copies went one way. Draw a separate random number for each value."


@exercise(
    "stochastic-rounding",
    hint="np.searchsorted finds each value's neighbours a and b. Go up where a random number is "
    "below (x - a) / (b - a).",
)
def stochastic_rounding(answer: Any) -> str:
    random = np.random.default_rng(14)

    def rounded(values: list[float], levels: list[float]) -> Array:
        """A column for each value."""
        x = np.tile(np.array(values, float), _COPIES)
        try:
            result = call(answer, x, np.array(levels, float), random)
        except Mistake as mistake:
            is_outside = "IndexError" in str(mistake) and set(values) <= set(levels)
            raise Mistake(str(mistake), _ON_A_LEVEL if is_outside else mistake.hint) from None
        return _floats(result, x.size, f"{x.size:,} values", _ONE_ROW).reshape(_COPIES, -1)

    for levels, values in _ROUNDING_CASES:
        results = rounded(values, levels)
        for value, column in zip(values, results.T, strict=True):
            if fault := _fault_in_draws(value, column, levels):
                hint = _rounding_hint(np.array(values), results, np.array(levels, float))
                raise Mistake(f"With the levels {levels}, {value:g} {fault}.", hint)
    if np.array_equal(rounded([0.5], [0, 1]), rounded([0.5], [0, 1])):
        raise Mistake(
            f"Two calls round {_COPIES:,} copies of 0.5 in the very same way.",
            "Then each weight has the same luck at every step. Use `random`, and set no seed.",
        )
    return "It picks only neighbours, each as often as it should, and afresh at every call."


def _is_draw(results: Array, low: Any, high: Any, chance: Any) -> bool:
    """Whether each column holds `high` with this chance, and otherwise `low`."""
    is_low, is_high = (np.isclose(results, level, rtol=1e-6, atol=1e-9) for level in (low, high))
    chance = np.clip(chance, 0, 1)
    margin = 6 * np.sqrt(chance * (1 - chance) / _COPIES)  # luck exceeds it once in 10⁸ or so
    return bool(np.all(is_low | is_high) and np.all(abs(is_high.mean(axis=0) - chance) <= margin))


def _fault_in_draws(value: float, results: Array, levels: list[float]) -> str:
    low, high = max(x for x in levels if x <= value), min(x for x in levels if x >= value)
    chance = (value - low) / (high - low) if low < high else 1
    if _is_draw(results, low, high, chance):
        return ""
    is_low, is_high = (np.isclose(results, level, rtol=1e-6, atol=1e-9) for level in (low, high))
    if (strays := results[~(is_low | is_high)]).size:
        allowed = f"{low:g} or {high:g}" if low < high else "itself"
        return f"can become {strays[0]:g}. It should become {allowed}"
    return f"goes up to {high:g} in {is_high.mean():.0%} of the copies, not {chance:.0%}"


def _rounding_hint(x: Array, results: Array, levels: Array) -> str:
    """The hint of the mistaken rule that explains the draws of all the values, if one does."""
    if np.isin(x, levels).all():  # everything between the levels was right
        return _ON_A_LEVEL
    above = np.searchsorted(levels, x)
    low, high = levels[above - 1], levels[above]
    chance = (x - low) / (high - low)
    rules = [
        (low, high, 1 - chance, "That is the wrong way round: the nearer level is the likelier."),
        (low, high, x - low, _EQUAL_GAPS),
        (np.floor(x), np.floor(x) + 1, x % 1, _EQUAL_GAPS),
        (above - 1, above, chance, "Those are the indices of the two levels. Return the levels."),
    ]
    for first, second in [(0, 1), (-2, -1), (-1, 1), (-2, 0)]:
        a, b = (levels.take(above + shift, mode="clip") for shift in (first, second))
        rules.append((a, b, np.where(a < b, (x - a) / (b - a), 1), _OFF_BY_ONE))
    for a, b, share, hint in rules:
        if _is_draw(results, a, b, share):
            return hint
    # One number for all sends a value up only if every value with a better chance goes up too.
    goes_up = (results == high)[0, np.argsort(chance)]
    is_one_draw = np.array_equal(goes_up, np.sort(goes_up))
    return _ONE_DRAW if is_one_draw and _is_draw(results, low, high, results[0] == high) else ""
