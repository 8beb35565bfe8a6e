"""Fit the polynomials of the math library, and write them to its coefficients.py.

Run `python -m scripts.fit_polynomials`. The arithmetic has 60 digits. A long polynomial is
interpolated at Chebyshev points, which comes within a small factor of the best one. Where each
term saved is worth it, Lawson's reweighted least squares closes in on the best.
"""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp

TARGET = Path(__file__).parent.parent / "workbench" / "backends" / "mathlib" / "coefficients.py"
HEADER = '"""Written by scripts/fit_polynomials.py. Coefficients go from the highest power down."""'

Function = Callable[[Any], Any]
Interval = tuple[float, float]

HALF_LN2 = (-0.3467, 0.3467)
ERFCX_PIVOT = 3
PIECE_BITS = 28


def exp_rest(r: Any) -> Any:
    """q in exp(r) = 1 + r + r² q(r)"""
    return mp.hyp1f1(1, 3, r) / 2  # the same, with no 0 / 0 at r = 0


def exp_slope(r: Any) -> Any:
    """q in exp(r) = 1 + r q(r)"""
    return mp.hyp1f1(1, 2, r)


def exp_even(z: Any) -> Any:
    """q in exp(r) = (q(r²) + r) / (q(r²) - r)"""
    r = mp.sqrt(z)
    return r * mp.coth(r / 2)


def log_rest(z: Any) -> Any:
    """q in log((1 + s) / (1 - s)) = 2s + s³ q(s²)"""
    s = mp.sqrt(z)
    return (2 * mp.atanh(s) - 2 * s) / s**3


def tanh_rest(z: Any) -> Any:
    """q in tanh(x) = x + x³ q(x²)"""
    x = mp.sqrt(z)
    return (mp.tanh(x) - x) / x**3


def tanh_over_x(z: Any) -> Any:
    """tanh(x) = x top(x²) / bottom(x²)"""
    x = mp.sqrt(z)
    return mp.tanh(x) / x


def erf_rest(z: Any) -> Any:
    """q in erf(x) = x + x q(x²)"""
    x = mp.sqrt(z)
    return mp.erf(x) / x - 1


def erfcx(x: Any) -> Any:
    """exp(x²) erfc(x) = top(x) / bottom(x)"""
    return mp.exp(x * x) * mp.erfc(x)


def erfcx_scaled(t: Any) -> Any:
    """q in exp(x²) erfc(x) = q(t) / (x + 3), where t = (x - 3) / (x + 3)"""
    x = ERFCX_PIVOT * (1 + t) / (1 - t)
    return erfcx(x) * (x + ERFCX_PIVOT)


def sin_pi_rest(z: Any) -> Any:
    """q in sin(π r) = r q(r²)"""
    return mp.pi * mp.sincpi(mp.sqrt(z))


def _written(name: str, ascending: list[Any]) -> str:
    return f"{name} = (\n" + "".join(f"    {float(c)!r},\n" for c in reversed(ascending)) + ")\n"


def _about(function: Function, interval: Interval, accuracy: str) -> str:
    return f"# {function.__doc__}\n# on [{interval[0]:.4g}, {interval[1]:.4g}], {accuracy}\n"


def interpolated(name: str, function: Function, interval: Interval, degree: int) -> str:
    coefficients, error = mp.chebyfit(function, interval, degree + 1, error=True, asc=True)
    return _about(function, interval, f"within {float(error):.1e}") + _written(name, coefficients)


def lawson(
    function: Function, interval: Interval, degrees: tuple[int, int], importance: Function
) -> tuple[list[Any], list[Any], float]:
    """top / bottom of these degrees with bottom(0) = 1, and its largest error times importance."""
    low, high = interval
    xs = [low + (high - low) * mp.sinpi(mp.mpf(2 * k + 1) / 320) ** 2 for k in range(80)]
    points = [(x, function(x), importance(x)) for x in xs]
    weights, bottom = [mp.mpf(1)] * len(xs), [mp.mpf(1)]
    for _ in range(25):
        # top - y bottom is linear in the unknowns; the last round's bottom turns it into an error.
        rows, targets = [], []
        for (x, y, size), weight in zip(points, weights, strict=True):
            scale = mp.sqrt(weight) * size / mp.polyval(bottom, x, asc=True)
            terms = [x**k for k in range(degrees[0] + 1)]
            terms += [-y * x**k for k in range(1, degrees[1] + 1)]
            rows.append([scale * term for term in terms])
            targets.append(scale * y)
        solution = list(mp.lu_solve(mp.matrix(rows), mp.matrix(targets)))
        top, bottom = solution[: degrees[0] + 1], [mp.mpf(1), *solution[degrees[0] + 1 :]]
        errors = [
            abs(mp.polyval(top, x, asc=True) / mp.polyval(bottom, x, asc=True) - y) * size
            for x, y, size in points
        ]
        weights = [w * error / max(errors) for w, error in zip(weights, errors, strict=True)]
    return top, bottom, float(max(errors))


def short_exp() -> str:
    top, _, error = lawson(exp_rest, HALF_LN2, (4, 0), lambda r: r * r / abs(mp.expm1(r)))
    accuracy = f"to a relative error in exp(r) - 1 of {error:.1e}"
    return _about(exp_rest, HALF_LN2, accuracy) + _written("EXP_32", top)


def rough_exp() -> str:
    top, _, error = lawson(exp_slope, HALF_LN2, (4, 0), lambda r: abs(r) / mp.exp(r))
    accuracy = f"to a relative error in exp(r) of {error:.1e}"
    return _about(exp_slope, HALF_LN2, accuracy) + _written("EXP_16", top)


def near_tanh() -> str:
    interval = (0, 1)
    top, _, error = lawson(tanh_rest, interval, (6, 0), lambda z: z / tanh_over_x(z))
    accuracy = f"to a relative error in tanh(x) of {error:.1e}"
    return _about(tanh_rest, interval, accuracy) + _written("TANH_32", top)


def rational(name: str, function: Function, interval: Interval, degrees: tuple[int, int]) -> str:
    top, bottom, error = lawson(function, interval, degrees, lambda x: 1 / function(x))
    # A leading 1 saves a multiplication.
    top, bottom = ([each / bottom[-1] for each in part] for part in (top, bottom))
    about = _about(function, interval, f"to a relative error of {error:.1e}")
    return about + _written(f"{name}_TOP", top) + _written(f"{name}_BOTTOM", bottom)


def inverse_pi() -> str:
    """Five pieces of 1 / π, and what is left of it after the second, the third and so on."""
    heads = [mp.floor(2 ** (PIECE_BITS * k) / mp.pi) / 2 ** (PIECE_BITS * k) for k in range(6)]
    pieces = [longer - shorter for shorter, longer in itertools.pairwise(heads)]
    tails = [1 / mp.pi - head for head in heads[2:]]
    return (
        f"# 1 / π in pieces of so many bits, and what is left after 2, 3, 4 and 5 of them\n"
        f"PIECE_BITS = {PIECE_BITS}\n"
        + _written("INVERSE_PI", pieces[::-1])
        + _written("INVERSE_PI_TAILS", tails[::-1])
    )


def text() -> str:
    with mp.workdps(60):
        fits = [
            rough_exp(),
            short_exp(),
            interpolated("EXP_64", exp_rest, HALF_LN2, 10),
            interpolated("EXP_EVEN_32", exp_even, (0, HALF_LN2[1] ** 2), 2),
            interpolated("LOG_32", log_rest, (0, 0.02944), 2),
            interpolated("LOG_64", log_rest, (0, 0.02944), 7),
            interpolated("LOG1P_32", log_rest, (0, 1 / 9), 3),
            rational("TANH_16", tanh_over_x, (0, 81), (4, 4)),
            near_tanh(),
            interpolated("TANH_64", tanh_rest, (0, 0.625**2), 11),
            interpolated("ERF_32", erf_rest, (0, 1), 6),
            interpolated("ERF_64", erf_rest, (0, 1), 12),
            rational("ERFCX_32", erfcx, (0, 10.6), (4, 5)),
            interpolated("ERFCX_64", erfcx_scaled, (-1, 0.81), 23),
            interpolated("SIN_PI_32", sin_pi_rest, (0, 0.2501), 5),
            inverse_pi(),
        ]
    return "\n".join([HEADER, "", f"ERFCX_PIVOT = {ERFCX_PIVOT}\n", *fits])


if __name__ == "__main__":
    TARGET.write_text(text(), encoding="utf-8")
