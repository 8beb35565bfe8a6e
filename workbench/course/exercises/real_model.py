"""Lesson 15: a real model."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.course.checking import Mistake, exercise
from workbench.course.judging import brief, call, shown
from workbench.ir.dtypes import Array
from workbench.numerics.layers.report import Layer, LayerBlame
from workbench.ui.captured import distilgpt2

_THE_DEFINITION = "Take each channel's median size, and compare it with the median of those."
_BY_SIZE = "Those are the right channels. Put the one with the largest median size first."
_RELATIVE = "Compare with `factor` times the typical channel's size, not with a fixed number."


def _activations() -> Iterator[tuple[str, Array, float, str]]:
    """Words for an array, the array, a factor, and the hint for the difficulty that it adds."""

    def four_tokens(*channels: float) -> tuple[str, Array]:
        return f"4 tokens that are each {list(channels)}", np.tile(
            np.array(channels, float), (4, 1)
        )

    yield *four_tokens(1, 1, 1, 1, 1, 1, 1, 1, 9), 3, "Each column of x is a channel."
    yield *four_tokens(1, 2, 1, 2, 1), 3, "With no outlier, return an empty list."
    yield *four_tokens(10, 10, 90, 10, 10), 3, _RELATIVE
    yield *four_tokens(1, 5, 1, 1, 1), 10, _RELATIVE
    yield *four_tokens(1, -90, 1, 1, 1), 3, "An outlier can be negative. Use sizes: np.abs(x)."
    yield *four_tokens(1, 9, 1, 900, 1, 30, 1), 3, "One huge channel drags a mean up. Use medians."
    yield *four_tokens(1, 3, 1, 4, 1), 3, "A channel must be more than `factor` times the typical."
    words, x = four_tokens(1, 1, 9, 1, 1)
    x[::2] *= -1
    yield f"{words}, but for their signs", x, 3, "Take the sizes before the median, not after it."
    words, x = four_tokens(1, 1, 9, 1, 1)
    x[0, 4] = 1000
    hint = "One token can move a channel's maximum or its mean, but not its median."
    yield f"{words}, but for one value of 1000 in channel 4", x, 3, hint
    x = np.array([[1.0, 1, 9, 4, 5], [1, 9, 1, 4, 5], [9, 1, 1, 4, 5]])
    hint = "The typical size is the median of the channels' medians, not that of all the values."
    yield f"x = {x.astype(int).tolist()}", x, 3, hint
    for name, x in distilgpt2().activations.items():
        yield f"the saved activations of {name}", x, 10, ""


def _channels(result: Any) -> list[int]:
    """A list, an array or the like of channels' numbers."""
    items: list[Any] = list(result) if np.iterable(result) else [None]
    if any(isinstance(k, bool | np.bool_) for k in items):
        raise Mistake("You return true or false for each channel.", "np.flatnonzero gives numbers.")
    if not all(isinstance(k, int | np.integer) for k in items):
        raise Mistake(
            f"The answer should be a list of channels' numbers, not {brief(result)}.",
            "Return the numbers, not the sizes. np.where gives a tuple; np.flatnonzero does not.",
        )
    return [int(k) for k in items]


@exercise("outlier-channels", hint=_THE_DEFINITION)
def outlier_channels(answer: Any) -> str:
    for words, x, factor, hint in _activations():
        sizes = np.median(np.abs(x), axis=0)
        expected = [int(k) for k in np.argsort(-sizes) if sizes[k] > factor * np.median(sizes)]
        actual = _channels(call(answer, x, factor))
        if actual != expected:
            raise Mistake(
                f"For {words}, at a factor of {factor}, you get {shown(np.array(actual))}, "
                f"not {expected}.",
                _BY_SIZE if sorted(actual) == sorted(expected) else hint,
            )
    return "It finds distilgpt2's outlier channels, and an outlier token does not fool it."


_OUTLIER = 1000.0


def _product(answer: Any, x: Array, w: Array, keep: Array) -> tuple[Array, list[Array]]:
    """The answer's result, and the arrays that it quantised."""
    given: list[Array] = []

    def quantise(a: Any) -> Array:
        """A stand-in, so crude that the result shows what went through it."""
        given.append(np.array(a))
        return given[-1] / 2

    result = call(answer, x, w, keep, quantise)
    shape = len(x), len(w)
    if getattr(result, "shape", None) != shape or np.asarray(result).dtype.kind != "f":
        raise Mistake(
            f"For x of shape {x.shape} and w of shape {w.shape}, the result should be an array "
            f"of floats of shape {shape}, not {brief(result)}.",
            "Return the sum of the two products. Each is like x @ w.T, on some of the channels.",
        )
    return np.asarray(result), given


def _split_hint(actual: Array, kept: Array, rest: Array) -> str:
    """Halving both factors leaves a quarter of a product, and halving one leaves a half."""
    mistakes = [
        (kept + rest, "Nothing was quantised. `quantise` returns its result, and changes nothing."),
        (kept + rest / 2, "Quantise both factors of the rest, each by itself, and then multiply."),
        (rest / 4, "Add the product of the kept channels."),
        (kept, "Add the product of the other channels."),
        (kept / 4 + rest, "`keep` is true for the channels that are not quantised."),
        ((kept + rest) / 4, "The kept channels must not go through `quantise`."),
        (kept / 2 + rest / 4, "In the kept channels, both x and w stay precise."),
        (kept * 1.25 + rest / 4, "The kept channels are counted twice. Take them out of the rest."),
    ]
    return next((hint for value, hint in mistakes if np.allclose(actual, value, atol=1e-3)), "")


def _check_scales(given: list[Array], channels: int, keep: Array) -> None:
    for a in given:
        if np.any(np.abs(a) >= _OUTLIER):
            raise Mistake(
                f"With outliers in channels {np.flatnonzero(keep).tolist()}, you pass "
                f"{np.abs(a).max():g} to `quantise`, where it would set its neighbours' scale.",
                "Take the kept channels out of x before you quantise it, not afterwards.",
            )
        if a.shape[-1:] not in [(channels,), (channels - keep.sum(),)]:
            raise Mistake(
                f"With {channels} channels, you pass an array of shape {a.shape} to `quantise`.",
                "Scales are shared along the last axis, which must be the channels. Transpose w "
                "after you quantise it.",
            )


def _check_with_rounding(answer: Any, x: Array, w: Array, keep: Array) -> None:
    """Halving cannot tell which factor was halved, or by whom. Rounding can."""

    def quantise(a: Any) -> Array:
        return np.asarray(np.floor_divide(a, 4) * 4)

    expected = x[:, keep] @ w[:, keep].T + quantise(x[:, ~keep]) @ quantise(w[:, ~keep]).T
    actual = np.asarray(call(answer, x, w, keep, quantise))
    if not np.allclose(actual, expected, rtol=0, atol=1e-3):
        raise Mistake(
            f"With a `quantise` that rounds down to multiples of 4, you get {shown(actual)}, "
            f"not {shown(expected)}.",
            "Pass each factor of the rest through `quantise` once, and multiply what it returns.",
        )


@exercise(
    "split-product",
    hint="Add two products: that of the kept channels as they are, and that of the others with "
    "each factor quantised.",
)
def split_product(answer: Any) -> str:
    random = np.random.RandomState(15)
    for tokens, words, channels, outliers in [(3, 5, 8, [1, 6]), (1, 2, 7, [0]), (2, 3, 4, [])]:
        x, w = (random.randint(1, 10, (n, channels)).astype(float) for n in (tokens, words))
        keep = np.isin(np.arange(channels), outliers)
        x[:, keep] *= _OUTLIER
        kept, rest = x[:, keep] @ w[:, keep].T, x[:, ~keep] @ w[:, ~keep].T
        actual, given = _product(answer, x, w, keep)
        if not np.allclose(actual, expected := kept + rest / 4, rtol=0, atol=1e-3):
            at = np.unravel_index(np.argmax(np.abs(actual - expected)), actual.shape)
            raise Mistake(
                f"The check's `quantise` halves every value. For the token {shown(x[at[0]])} and "
                f"the word {shown(w[at[1]])}, with channels {outliers} kept, you get "
                f"{actual[at]:.8g}, not {expected[at]:.8g}.",
                _split_hint(actual, kept, rest),
            )
        _check_scales(given, channels, keep)
        _check_with_rounding(answer, x, w, keep)
    return "Only the other channels are quantised, in both factors, and no outlier sets a scale."


_BY_ALONE = "Keep the layers with the largest `alone`, wherever they are in the model."
_BUDGETS: list[tuple[list[float], float, str]] = [
    ([8, 1, 1], 4, "Return those that stay precise: the layers with the largest `alone`."),
    ([1, 8, 1], 4, _BY_ALONE),
    ([1, 2, 1], 5, "If all the layers fit in the budget, none need stay precise."),
    ([3, 2, 4, 2], 5, "The budget is for the sum over all the low layers, not for each."),
    ([1, 8, 3], 4, "A sum that equals the budget is within it."),
    ([2, 3, 2, 2], 5, "Of layers that do equal harm, keep only as many as you must."),
    ([2, 1, 4], 0.5, "If even the mildest layer is over the budget, all must stay precise."),
    ([0, 2, 0, 1], 0, "A layer that does no harm can always go low."),
    ([1, math.inf, 4, 2], 3, "inf - inf is NaN. Add up the low layers, from the mildest."),
]


def _budgets() -> Iterator[tuple[str, LayerBlame, float, str]]:
    """Words for a report, the report, a budget, and a hint."""
    for harms, budget, hint in _BUDGETS:
        alone = dict(zip("abcd", harms, strict=False))
        # As in distilgpt2, a layer's own error says little about the harm that it does.
        layers = [
            Layer(name, 1 / (1 + x), 1.0, float(x), x == math.inf, False, 1.0, "bfloat16")
            for name, x in alone.items()
        ]
        report = LayerBlame("bfloat16", "kl", float(sum(harms)), layers)
        yield f"layers whose `alone` is {alone}", report, budget, hint
    saved, hint = distilgpt2(), "Add up `alone` yourself: `report.total` is only near that sum."
    for dtype in ("nvfp4", "mxfp4"):
        yield f"distilgpt2's saved table in {dtype}", saved.saved_blame(dtype, "kl"), 0.05, hint


def _names(result: Any, report: LayerBlame) -> set[str]:
    items = list(result) if np.iterable(result) and not isinstance(result, str) else [None]
    if not all(isinstance(x, str) and x in {y.name for y in report.layers} for x in items):
        raise Mistake(
            f"The answer should be a list of layers' names, not {brief(result)}.",
            "Return the `.name` of each layer that stays precise, in a list even if there is one.",
        )
    return set(map(str, items))


@exercise("keep-precise", hint=_BY_ALONE)
def keep_precise(answer: Any) -> str:
    for words, report, budget, hint in _budgets():
        kept = _names(call(answer, report, budget), report)
        harm = math.fsum(x.alone for x in report.layers if x.name not in kept)
        fewest = np.count_nonzero(np.cumsum(sorted(x.alone for x in report.layers)) > budget)
        if harm > budget or len(kept) > fewest:
            listed = sorted(kept) if len(kept) <= 4 else f"{len(kept)} layers"
            fault = f"The others add up to {harm:.3g}."
            if harm <= budget:
                fault = f"It is enough to keep {fewest}."
            raise Mistake(
                f"For {words} and a budget of {budget}, you keep {listed}. {fault}",
                hint,
            )
    return "It keeps the fewest layers, even with ties and with a layer that ruins the output."
