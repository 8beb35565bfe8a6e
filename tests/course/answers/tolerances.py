import numpy as np

import workbench as wb
from tests.course.mutation.trials import Trial

RULE = "atol + rtol * np.abs(expected)"
INPUTS = "(everything, odd_length)"

RIGHT = {
    "isclose": [
        """def isclose(a, b, rtol, atol):  # without np.isclose
    return np.where(np.isfinite(a) & np.isfinite(b), abs(a - b) <= atol + rtol * abs(b), a == b)""",
        """def close(a, b, rtol, atol):
    return a == b if np.isinf(b) else abs(a - b) <= atol + rtol * abs(b)
isclose = np.vectorize(close)""",
    ],
    "impostor": [
        "def impostor(x): return ops.celu(np.clip(x, -4, 4)) * (abs(x) > 5e-4).astype(np.float16)",
        "def impostor(x): return np.where(abs(x) > 3, np.float16(0), ops.celu(x).asnumpy())",
    ],
    "strict-test": [
        'def strict_test(kernel): return wb.audit(kernel, "celu")',
        """def strict_test(kernel):
    for x in (wb.formats.float16.values(), np.float16([1, 2, 3])):
        wb.assert_close(kernel(x), wb.exact(ops.celu, x), 4.9e-4, 3e-8, equal_nan=True)
    return True""",
        """def strict_test(kernel):
    x = np.append(wb.formats.float16.values(), np.float16([1, -1, 2]))
    return wb.ulp_error(kernel(x), wb.exact(ops.celu, x)).max() <= 0.501""",
    ],
}

WRONG = {
    "isclose": [
        (
            ("(within & np.isfinite(expected))", "within"),
            "actual = 1, expected = inf",
            "Infinities",
        ),
        ((" | (actual == expected)", ""), "actual = inf, expected = inf", "Infinities"),
        (("(actual == expected)", "(np.isinf(actual) & np.isinf(expected))"), "-inf", "same sign"),
        (("np.isfinite(expected)", "(expected != np.inf)"), "expected = -inf", "Infinities"),
        (("np.abs(expected)", "np.abs(actual)"), "actual = 9, expected = 10", "|expected| alone"),
        (("np.abs(expected)", "expected"), "expected = -10", "never negative"),
        (("np.abs(actual - expected)", "actual - expected"), "expected = 1.5", "either side"),
        (("<=", "<"), "actual = 1.5", "The bound itself"),
        ((RULE, "np.maximum(atol, rtol * np.abs(expected))"), "11.5", "add up"),
        (
            ("(actual == expected)", "(actual == expected) | np.isnan(actual)"),
            "nan",
            "NaN is close",
        ),
        (("np.isfinite(expected)", "np.isfinite(expected).all()"), "you say False", "by itself"),
        (
            "def isclose(a, b, rtol, atol):\n"
            "    return a == b if np.isinf(b) else abs(a - b) <= atol + rtol * abs(b)",
            "ValueError",
            "a whole array",
        ),
        (
            ("return (within", "return np.all((within", "== expected)", "== expected))"),
            "shape",
            "each element",
        ),
        ("def isclose(*args): return np.isclose(*args)", "`isclose`", "yourself"),
        ("from numpy import isclose", "`isclose`", "yourself"),
        ("def isclose(*args): return ops.isclose(*args).asnumpy()", "`isclose`", "yourself"),
    ],
    "impostor": [
        ("def impostor(x): return ops.celu(x)", "too honest", "never feeds"),
        (
            "def impostor(x): return ops.celu(np.minimum(x, np.float16(1000)))",
            "too honest",
            "never feeds",
        ),
        ("def impostor(x): return ops.relu(x)", "stops it: at x = -", "stay within 0.001"),
        (("np.float16(4)", "np.float16(2)"), "stops it: at x = 2", "within ±3"),
        (("np.float16(4))", "4).astype(float)"), "should be float16", "changed the dtype"),
    ],
    "strict-test": [
        ("def strict_test(kernel): return True", "x = 0.0004", "None of your inputs"),
        ("def strict_test(kernel): return False", "rejects a right kernel", "Allow half a ULP"),
        ((", equal_nan=True", ""), "rejects a right kernel", "NaN equal NaN"),
        (("1.002 * 2**-11, atol=2**-25", "1e-3, atol=1e-7"), "truncates", "rtol can be"),
        (("1.002 * 2**-11", "2**-10"), "truncates", "rtol can be"),
        (("atol=2**-25", "atol=1e-6"), "1.8e-07", "its atol hides"),
        (("return False", "pass"), "x = 0.0004", "half the right size"),
        (("atol=2**-25", "atol=1e-4"), "subnormals", "its atol hides"),
        ((INPUTS, "[everything]"), "multiple of 8", "odd length"),
        ((INPUTS, "[odd_length]"), "x = 0.0004", "every bit pattern"),
        ((INPUTS, "[everything[np.isfinite(everything)]]"), "x = nan", "None of your inputs"),
        (
            """def strict_test(kernel):
    x = wb.formats.float16.values()
    exact = wb.exact(ops.celu, x)
    return not np.any(abs(kernel(x) - exact) > 3e-8 + 4.9e-4 * abs(exact))""",
            "x = nan",
            "NaN > tolerance is false",
        ),
        ((".astype(np.float16)", ""), "take float16 arrays", "Convert the inputs"),
        (("    return True", ""), "not NoneType", "also when the kernel passes"),
    ],
}


_EVERYTHING = np.arange(2**16, dtype=np.uint16).view(np.float16)


def _celu(x):
    return np.where(x > 0, x, np.expm1(np.minimum(x.astype(float), 0)))


_FINITE = _EVERYTHING[np.isfinite(_EVERYTHING)]
with np.errstate(invalid="ignore"):
    _ROUNDED = _celu(_EVERYTHING).astype(np.float16)


def _impostor(answer, _):
    """The task fixes two properties, and no result."""
    typical = np.random.RandomState(0).standard_normal(100).astype(np.float16)
    is_far = abs(answer(_FINITE) - _celu(_FINITE)) > 0.1 * abs(_celu(_FINITE))
    return np.allclose(answer(typical), _celu(typical), 1e-3, 1e-3), is_far.mean() >= 0.25


def _strict_test(answer, random):
    """The verdict on a kernel that is plainly right, or has a random fault that is plainly one."""
    fault = random.choice(["none", "one input", "truncates", "flushes", "tail"])
    spot, block = random.choice(_FINITE), 2 ** random.integers(2, 7)
    low, flushed = 2.0 ** random.integers(-4, 2), 2.0 ** random.integers(-22, -13)

    def kernel(x):
        y = _ROUNDED[x.view(np.uint16)]
        if fault == "one input":
            y.view(np.uint16)[x == spot] ^= 4
        elif fault == "truncates":
            inside = (-2 * low < x) & (x < -low)
            y[inside] = wb.formats.float16.round(_celu(x[inside]), "toward_zero")
        elif fault == "flushes":
            y[abs(x) < flushed] = 0
        elif fault == "tail":
            y[len(x) // block * block :] = 0
        return y

    return answer(kernel)


TRIALS = {"impostor": Trial(_impostor, 1), "strict-test": Trial(_strict_test, 200)}
