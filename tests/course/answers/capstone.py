import numpy as np

import workbench as wb
from tests.course.mutation.trials import Trial
from workbench import ops

COMPARE = "def is_bug(fn, xs, output): return not wb.compare(output, {})"
EVERYTHING = "np.arange(2**16, dtype=np.uint16).view(np.float16)"

RIGHT = {
    "triage": [
        ('== "bug"', '!= "rounding"'),
        """def is_bug(fn, inputs, output):
    for habit in ("operator", "kernel"):
        with wb.settings(rounding=habit):
            replay = wb.jit(fn)(*inputs).asnumpy()
        if np.mean(replay != output) < 0.005 and np.allclose(replay, output, 3e-3, 2e-7):
            return False
    return True""",
    ],
    "defend-a-tolerance": [
        "tolerance = 0.004, 1e-6",
        "tolerance = [2**-8 + 2**-20, 2**-134]",
        """a, b = np.random.RandomState(0).standard_normal((2, 4096)).astype(wb.bfloat16)
advice = wb.tolerance(lambda a, b: ops.silu(a) * b, a, b)
tolerance = advice.rtol, advice.atol""",
    ],
    "counterexample": [
        """def counterexample(kernel, name):
    x = wb.formats.float16.values()
    bad = x[wb.ulp_error(kernel(x), wb.exact(getattr(ops, name), x)) > 1]
    return float(bad[-1]) if bad.size else None""",
        ("x[error.argmax()]", "x[error > 1][:1]"),
    ],
}

WRONG = {
    "triage": [
        (COMPARE.format("wb.exact(fn, *xs)"), "truncates", "No one tolerance"),
        (
            COMPARE.format("wb.exact(fn, *xs), 5e-4, 1e-7"),
            "after each operator",
            "No one tolerance",
        ),
        (COMPARE.format("fn(*map(Tensor, xs)), 0, 0"), "rounds once", "differ from eager"),
        (('"bug"', '"rounding"'), "You say True", "True means a bug"),
        ((' == "bug"', ""), "not str", '== "bug"'),
        (("diagnose(fn", "diagnose(lambda a, b: ops.silu(a) * b"), "a * b kernel", "not always"),
    ],
    "defend-a-tolerance": [
        ("tolerance = 1.6e-2, 1e-5", "truncates", "Your rtol"),
        ("tolerance = 2**-7, 0", "truncates", "Your rtol"),
        ("tolerance = 1e-3, 1e-5", "rejects a right kernel: at a = ", "8 significant bits"),
        ("tolerance = 0, 0.004", "rejects a right kernel", "rtol comes first"),
        ("tolerance = 0.004, 2e-4", "accepts a kernel", "Your atol"),
        ("tolerance = 0.004, -1e-30", "0 or more", "unit roundoff"),
        ("tolerance = 0.004", "two numbers, rtol and atol", "comma"),
    ],
    "counterexample": [
        (
            """def counterexample(kernel, name):
    audit = wb.audit(kernel, name)
    return audit.worst_input if audit.max_ulp > 1 else None""",
            "inf at x = 100",
            "max_ulp does not",
        ),
        (
            "def counterexample(kernel, name): return 1.0",
            "accuse a tanh kernel at x = 1",
            "only if",
        ),
        (("> 1 ", "> 0.501 "), "accuse", "above 1 ULP"),
        (("> 1 ", "> 4 "), "2 ULP too high", "anything above 1 ULP"),
        (("x[error.argmax()]", "np.flatnonzero(error > 1)[-1]"), "accuse", "not its index"),
        ((EVERYTHING, "np.linspace(-8, 8, 1001).astype(np.float16)"), "x = 100", "large inputs"),
        (("    error =", "    x = x[np.isfinite(x)]\n    error ="), "x = inf", "the infinities"),
        (("    error =", "    x = x[::2]\n    error ="), "nowhere else", "all 65,536"),
    ],
}


def _triage(answer, random):
    fn = random.choice([ops.add, ops.mul, ops.div])
    inputs = tuple(random.standard_normal((2, 500)).astype(np.float16))
    output = wb.exact(fn, *inputs) * random.choice([1, 1 + 2 ** random.uniform(-12, 0)])
    return answer(fn, inputs, output.astype(np.float16))


def _tolerance(answer, random):
    """Whether it accepts a right kernel, and one that truncates."""
    rtol, atol = answer
    a, b = random.standard_normal((2, 4000)).astype(wb.bfloat16).astype(float)
    exact = a / (1 + np.exp(-a)) * b
    stored = (wb.formats.bfloat16.round(exact, mode) for mode in ("nearest", "toward_zero"))
    return [np.allclose(y, exact, rtol, atol) for y in stored]


def _counterexample(answer, random):
    """What it finds in a ReLU that is off by a whole number of ULPs at one input."""
    spot, steps = np.uint16(random.integers(0x7B00)).view(np.float16), random.integers(4)

    def kernel(x):
        y = np.maximum(x, 0)
        return np.where(x == spot, (y.view(np.uint16) + np.uint16(steps)).view(np.float16), y)

    return repr(answer(kernel, "relu"))


TRIALS = {
    "triage": Trial(_triage, 200),
    "defend-a-tolerance": Trial(_tolerance, 200),
    "counterexample": Trial(_counterexample, 200),
}
