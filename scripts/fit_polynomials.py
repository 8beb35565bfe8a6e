"""Fit the polynomials of the vector math, and write them to workbench/backends/coefficients.py.

Run `python -m scripts.fit_polynomials`. Each fit interpolates at Chebyshev points in 60-digit
arithmetic, which is within a small factor of the best polynomial of its degree.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp

TARGET = Path(__file__).parent.parent / "workbench" / "backends" / "coefficients.py"
HEADER = (
    '"""Written by scripts/fit_polynomials.py. Coefficients run from the highest power down."""\n'
)

ERFCX_PIVOT = 3


def exp_rest(r: Any) -> Any:
    """q in exp(r) = 1 + r + r² q(r)"""
    return mp.hyp1f1(1, 3, r) / 2  # the same, with no 0 / 0 at r = 0


def log_rest(z: Any) -> Any:
    """q in log((1 + s) / (1 - s)) = 2s + s³ q(s²)"""
    s = mp.sqrt(z)
    return (2 * mp.atanh(s) - 2 * s) / s**3


def tanh_rest(z: Any) -> Any:
    """q in tanh(x) = x + x³ q(x²)"""
    x = mp.sqrt(z)
    return (mp.tanh(x) - x) / x**3


def erf_rest(z: Any) -> Any:
    """q in erf(x) = x + x q(x²)"""
    x = mp.sqrt(z)
    return mp.erf(x) / x - 1


def erfcx_scaled(t: Any) -> Any:
    """q in exp(x²) erfc(x) = q(t) / (x + 3), where t = (x - 3) / (x + 3)"""
    x = ERFCX_PIVOT * (1 + t) / (1 - t)
    return mp.exp(x * x) * mp.erfc(x) * (x + ERFCX_PIVOT)


# name: (function, interval, degree)
FITS: dict[str, tuple[Callable[[Any], Any], tuple[float, float], int]] = {
    "EXP_32": (exp_rest, (-0.3467, 0.3467), 5),
    "EXP_64": (exp_rest, (-0.3467, 0.3467), 10),
    "EXP_SHORT": (exp_rest, (-0.3467, 0.3467), 4),
    "LOG_32": (log_rest, (0, 0.02944), 2),
    "LOG_64": (log_rest, (0, 0.02944), 7),
    "LOG_SHORT": (log_rest, (0, 1 / 9), 3),
    "TANH_32": (tanh_rest, (0, 0.625**2), 4),
    "TANH_64": (tanh_rest, (0, 0.625**2), 11),
    "ERF_32": (erf_rest, (0, 1), 6),
    "ERF_64": (erf_rest, (0, 1), 12),
    "ERFCX_32": (erfcx_scaled, (-1, 0.56), 9),
    "ERFCX_64": (erfcx_scaled, (-1, 0.81), 23),
}


def fit(name: str) -> str:
    function, interval, degree = FITS[name]
    coefficients, error = mp.chebyfit(function, interval, degree + 1, error=True, asc=True)
    lines = "".join(f"    {float(c)!r},\n" for c in reversed(coefficients))
    about = f"# {function.__doc__}\n# on [{interval[0]:.4g}, {interval[1]:.4g}]"
    return f"\n{about}, within {float(error):.1e}\n{name} = (\n{lines})\n"


def text() -> str:
    with mp.workdps(60):
        return HEADER + f"\nERFCX_PIVOT = {ERFCX_PIVOT}\n" + "".join(map(fit, FITS))


if __name__ == "__main__":
    TARGET.write_text(text(), encoding="utf-8")
