"""Lesson 13: attention."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.course.checking import Mistake, exercise
from workbench.course.judging import brief, call, shown
from workbench.course.shortcuts import forbid
from workbench.ir.dtypes import Array

Pair = tuple[Array, Array]
Known = list[tuple[Array, str]]  # what each common mistake would give, and its hint

_SCALE = "The scale is 1 / sqrt(d), where d is the number of channels of a key: k.shape[1]."
_WRONG_SCALES = 1, 1 / 4, 2**-0.5, 1 / 8  # none, 1 / d, that of the values, and the lesson's own


def _inputs(
    queries: int, keys: int, dtype: Any = np.float64, channels: int = 4
) -> tuple[Array, Array, Array]:
    """No two sizes are equal, so that a wrong axis shows."""
    random = np.random.RandomState(13)
    shapes = (queries, channels), (keys, channels), (keys, 2)
    q, k, v = (random.standard_normal(shape).round(2).astype(dtype) for shape in shapes)
    return q, k, v


def _attend(q: Array, k: Array, v: Array, is_seen: Any = True, scale: float = 0) -> Pair:
    """The output and the log-sum-exp, in float64. Each query gets only the keys that it sees."""
    scale = scale or k.shape[1] ** -0.5
    out, lse = np.zeros((len(q), v.shape[1])), np.full((len(q), 1), -np.inf)
    for i, seen in enumerate(np.broadcast_to(is_seen, (len(q), len(k)))):
        if seen.any():
            scores = k[seen].astype(float) @ q[i] * scale
            weights = np.exp(scores - scores.max())
            out[i], lse[i] = weights @ v[seen] / weights.sum(), scores.max() + np.log(weights.sum())
    return out, lse


def _is_close(actual: Array, exact: Array) -> Array:
    """Float32 arithmetic passes, even on scores in the hundreds."""
    return np.isclose(actual, exact, rtol=2e-4, atol=2e-4, equal_nan=True)


def _matrix(result: Any, name: str, shape: tuple[int, ...], hint: str) -> Array:
    try:
        array = np.asarray(result, float)
    except (TypeError, ValueError):
        raise Mistake(f"{name} should be one array, not {brief(result)}.", hint) from None
    if array.shape != shape:
        raise Mistake(f"{name} should have shape {shape}, but has {array.shape}.", hint)
    return array


def _two(result: Any, names: str) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise Mistake(f"Return two arrays, {names}.", "Write them with a comma between.")
    return result[0], result[1]


def _expect(actual: Array, exact: Array, what: str, hint: str, known: Known) -> None:
    """`what` has a place for the number of the first wrong row."""
    for row in np.flatnonzero(~_is_close(actual, exact).all(axis=1)):
        got, wanted = (f"[{', '.join(f'{x:.5g}' for x in y[row])}]" for y in (actual, exact))
        is_finite = np.isfinite(actual).all()  # a NaN says nothing of where it came from
        fitting = (text for result, text in known if is_finite and _is_close(actual, result).all())
        raise Mistake(f"{what.format(row)} is {got}, not {wanted}.", next(fitting, hint))


def _spoiled(x: Array, row: int, rubbish: float) -> Array:
    x = x.copy()
    x[row] = rubbish
    return x


_NO_FINITE_MASK = "No finite number can stand for -inf: a real score can always be lower."
_SELECT_SCORES = "Adding -inf or multiplying by 0 leaves a NaN in place. Select with np.where."
_SELECT_VALUES = (
    "A weight of 0 times NaN or inf is NaN. Before the product, put zeros in place of the values "
    "that no query sees."
)
_KEEP_NAN = "That NaN is real, and your answer hides it. Choose by the mask, not by what is NaN."


def _masked_cases() -> Iterator[tuple[str, tuple[Array, ...], str]]:
    """What each case is, its arguments and its hint. Each adds one difficulty."""
    q, k, v = _inputs(3, 5, np.float32)
    everything, some = np.ones((3, 5), bool), np.tri(3, 5, 1, dtype=bool)
    formula = "Nothing is masked here. Softmax goes along each row of q @ k.T, after the scale."
    yield "With nothing masked", (q, k, v, everything), formula
    yield "With keys of 7 channels", (*_inputs(3, 5, np.float32, 7), everything), _SCALE
    where = "With query i seeing the keys up to i + 1"
    yield where, (q, k, v, some), "Where is_seen is False, the score is -inf before the softmax."
    holes = np.array([[0, 1, 0, 1, 1], [1, 0, 0, 1, 0], [0, 0, 1, 0, 1]], bool)
    yield "With a scattered mask", (q, k, v, holes), "A mask may have any pattern. Use all of it."
    shift = "Subtract from each row its own maximum, taken after masking."
    yield "With scores in the thousands", (2000 * q, k, v, some), shift
    ones = np.ones_like(q)
    yield "With a masked score of 2,000", (ones, _spoiled(k, 4, 1000), v, some), shift
    empty = "Its maximum is -inf and its sum is 0. Guard the subtraction, and the division too."
    yield "With query 1 seeing no key", (q, k, v, _spoiled(some, 1, False)), empty
    for lowest in (np.float32(-(2.0**40)), np.finfo(np.float32).min, np.finfo(np.float64).min):
        low = np.ones((3, 1), lowest.dtype), np.full((5, 1), lowest), v.astype(lowest.dtype)
        yield f"With every score at {lowest:.2g} in {lowest.dtype}", (*low, some), _NO_FINITE_MASK
    for rubbish in (np.nan, np.inf):
        where = f"With {rubbish} in {{}} 4, which no query sees"
        yield where.format("key"), (q, _spoiled(k, 4, rubbish), v, some), _SELECT_SCORES
        yield where.format("value"), (q, k, _spoiled(v, 4, rubbish), some), _SELECT_VALUES
    where = "With nan in {} 0, which every query sees"
    yield where.format("value"), (q, k, _spoiled(v, 0, np.nan), some), _KEEP_NAN
    yield where.format("key"), (q, _spoiled(k, 0, np.nan), v, some), _KEEP_NAN


def _masked_mistakes(q: Array, k: Array, v: Array, is_seen: Array) -> Known:
    if is_seen.all():
        known = [(_attend(q, k, v, scale=scale)[0], _SCALE) for scale in _WRONG_SCALES]
        return [*known, (np.zeros((1, 1)), "True means that the query may see the key.")]
    if is_seen.any(axis=1).all():
        return []
    out, lse = _attend(q, k, v, is_seen)
    means = v.mean(axis=0), (v * is_seen.T.any(axis=1, keepdims=True)).mean(axis=0)
    leak = "That is the mean of all the values, which a finite mask lets in."
    return [(np.where(lse == -np.inf, mean, out), leak) for mean in means]


@exercise("masked-attention", hint="Start from `textbook`, and select with np.where.")
def masked_attention(answer: Any) -> str:
    forbid(answer, {"scaled_dot_product_attention"}, "Start from `textbook`, in NumPy.")
    for where, (q, k, v, is_seen), hint in _masked_cases():
        exact, _ = _attend(q, k, v, is_seen)
        rows = "Return the output alone, with a row for each query."
        actual = _matrix(call(answer, q, k, v, is_seen), "The output", exact.shape, rows)
        known = _masked_mistakes(q, k, v, is_seen)
        _expect(actual, exact, f"{where}, the output of query {{}}", hint, known)
    return "It copes with large scores, empty rows and masked rubbish, and hides no real NaN."


_SHARES = "Each part's share of the weight is exp(its lse - the lse of both together)."


def _split_cases() -> Iterator[tuple[Pair, Pair, Pair, str]]:
    """Two parts, the whole, and a hint."""
    q, k, v = _inputs(3, 7)
    first, everything = np.arange(7) < 3, np.ones((3, 7), bool)
    far = np.array([[500.0], [-500.0], [0]])  # as a first channel, it moves all of a row's scores
    overflow = "exp(lse) overflows or underflows. Subtract before you take exp, row by row."
    empty = "A part that saw no key has a share of exp(-inf), which is 0."
    nothing = "Both are -inf here, and -inf - -inf is NaN. The result is zeros, and -inf."
    cases = [
        (q, k, everything, ""),
        (
            np.hstack([far, q[:, 1:]]),
            np.hstack([np.full((7, 1), 4), k[:, 1:]]),
            everything,
            overflow,
        ),
        (2000 * q, k, everything, overflow),
        (q, k, np.array([first, ~first, everything[0]]), empty),
        (q, k, _spoiled(everything, 1, False), nothing),
    ]
    for queries, keys, is_seen, hint in cases:
        a, b, whole = (_attend(queries, keys, v, is_seen & x) for x in (first, ~first, True))
        yield a, b, whole, hint


@exercise("split-keys", hint=f"The output is a weighted mean of the two outputs. {_SHARES}")
def split_keys(answer: Any) -> str:
    for a, b, (out, lse), hint in _split_cases():
        results = _two(call(answer, a, b), "out and lse")
        shapes = "Return out first, and then lse as a column, both shaped as they were given."
        your_out = _matrix(results[0], "out", out.shape, shapes)
        your_lse = _matrix(results[1], "lse", lse.shape, shapes)
        top = np.maximum(a[1], b[1])
        undivided = out * np.exp(lse - top)
        known = (
            [] if hint else [(undivided, "The two shares must add up to 1. Divide by their sum.")]
        )
        for i in range(len(out)):
            where = f"For a query whose parts have lse = {a[1][i, 0]:.5g} and {b[1][i, 0]:.5g}, "
            row, total = slice(i, i + 1), "The sums add, and lse is the logarithm of a sum."
            _expect(your_lse[row], lse[row], f"{where}your lse", hint or total, [])
            where += f"and the outputs {shown(a[0][i].round(4))} and {shown(b[0][i].round(4))}, "
            _expect(your_out[row], out[row], f"{where}yours", hint, [(x[row], y) for x, y in known])
    return "Two parts merge into the whole, even when they are far apart or empty."


def _key_gradients(q: Array, k: Array, v: Array, lse: Array, d_out: Array, mean: Any) -> Pair:
    scale = k.shape[1] ** -0.5
    p = np.exp(q @ k.T * scale - lse)
    return (p * (d_out @ v.T - mean)).T @ q * scale, p.T @ d_out


@exercise(
    "key-gradients",
    hint="Find p and ds as query_gradient does. Then follow the formulas for dV and dK.",
)
def key_gradients(answer: Any) -> str:
    small, k, v = _inputs(6, 9)
    d_out = np.random.RandomState(14).standard_normal((6, 2))
    overflow = "Subtract lse from the scores before you take exp, so that nothing overflows."
    for block in (slice(3, 8), slice(8, 9), slice(9)):
        _expect_gradients(answer, small, k, v, d_out, block, "")
    _expect_gradients(answer, *_inputs(6, 9, channels=7), d_out, slice(3, 8), _SCALE)
    large, level = (np.hstack([np.full((len(x), 1), 40), x[:, 1:]]) for x in (small, k))
    _expect_gradients(answer, large, level, v, d_out, slice(3, 8), overflow)
    return "Both gradients are right for any block, from only the saved output and log-sum-exp."


def _expect_gradients(
    answer: Any, q: Array, k: Array, v: Array, d_out: Array, block: slice, hint: str
) -> None:
    out, lse = _attend(q, k, v)
    where = (
        f"For {len(k[block])} of {len(k)} keys, and an lse of up to {lse.max():.3g}, row {{}} of"
    )
    k, v = k[block], v[block]
    results = _two(call(answer, q, k, v, out, lse, d_out), "dk and dv")
    shapes = "Return dk first, in the shape of k, and then dv, in the shape of v."
    your_dk = _matrix(results[0], "dk", k.shape, shapes)
    your_dv = _matrix(results[1], "dv", v.shape, shapes)

    def gradients(lse: Array, out: Array) -> Pair:
        return _key_gradients(q, k, v, lse, d_out, (d_out * out).sum(axis=1, keepdims=True))

    (dk, dv), (own_out, own_lse) = gradients(lse, out), _attend(q, k, v)
    alone = "That is the softmax of this block alone. The saved lse covers all the keys: use it."
    known = [(gradients(own_lse, out)[1], alone), (dv / 2, "The scale has no part in dv.")]
    known += [(np.exp(q @ k.T * x - lse).T @ d_out, _SCALE) for x in _WRONG_SCALES]
    _expect(your_dv, dv, f"{where} dv", hint, known)
    this_blocks_part = own_out * np.exp(own_lse - lse)
    known = [
        (2 * dk, "The scores were scaled, so by the chain rule dk is scaled too."),
        (gradients(lse, 0 * out)[0], "Softmax's gradient takes the row's mean D from each dp."),
        (gradients(lse, this_blocks_part)[0], "D is a sum over all the keys. Get it from `out`."),
    ]
    _expect(your_dk, dk, f"{where} dk", hint, known)
