"""Mistakes that learners make, each with words that the checker's reply must hold.

A wrong answer is either whole code, or a pair (old, new) that edits the worked solution.
"""

WRONG_ANSWERS = {
    "blend": [(("alpha=2.0", "alpha=1.0"), "At x = -4")],
    "first-one": [
        ("first_one = 510", "softsign(510) is 0.996"),
        ("first_one = 511", "cannot hold 511"),
        ("first_one = 4096", "smaller number"),
    ],
    "tightest-rtol": [
        ("tightest_rtol = 1e-3", "fails at x = "),
        ("tightest_rtol = 0.1", "so does 0.01"),
        ("tightest_rtol = 0.004", "power of ten"),
    ],
    "decode": [
        (("elif field == 0", "elif False"), "0x0001"),
        (("2.0**-14", "2.0**-15"), "0x0001"),
        (("if field == 31", "if False"), "0x7c00"),
        (("-size if", "0 - size if"), "is -0.0"),
    ],
    "spacing": [
        (("max(abs(x), 2.0**e_min)", "x"), "stops shrinking"),
        (("exponent - precision", "exponent - precision - 1"), "spacing(1.0, 11, -14)"),
    ],
    "round-to-bfloat16": [
        ((" + 0x7FFF + is_odd", ""), "0x3f80c000"),
        (("0x7FFF + is_odd", "0x8000"), "a tie"),
        ((".astype(np.uint16)", ""), "should be uint16"),
    ],
    "softsign-kernel": [
        (("np.sign(x[i]) if np.isinf(x[i]) else ", ""), "At x = -inf"),
        (("range(x.size)", "range(x.size - 1)"), "never written"),
        (("@numba.njit\n", ""), "not compiled"),
        (("out[i] =", "x[i] ="), "changed its input"),
    ],
    "share": [
        (
            ("size // workers", "(size // workers)"),
            "size = 10 and workers = 4, element 8 goes to 0 workers",
        ),
        ("def share(size, workers, k): return (0, size) if k == 0 else (0, 0)", "[8, 0]"),
        (("//", "/"), "two integers"),
    ],
    "isru": [
        (("p.clip(x, -1e15, 1e15)", "x"), "overflows"),
        (("alpha * bounded", "bounded"), "alpha = 0.25"),
        (("p.sqrt", "np.sqrt"), "primitives"),
    ],
    "log-sigmoid": [
        ("def log_sigmoid(x): return np.log(1 / (1 + np.exp(-x)))", "absorbs"),
        ("def log_sigmoid(x): return -np.log1p(np.exp(-x))", "At x = -88.75"),
        (
            "def log_sigmoid(x): return -np.log1p(np.exp(-x.astype(float))).astype(x.dtype)",
            "overflows",
        ),
    ],
    "gelu-tail": [
        (("x * np.where(x < 0, e, 1) / (1 + e)", "x / 2 * (1 + np.tanh(u))"), "At x = -")
    ],
    "elu-without-expm1": [
        (("2 * t / (1 - t)", "np.exp(x) - 1"), "At x = -"),
        (("2 * t / (1 - t)", "np.where(x > -1e-3, x, np.exp(x) - 1)"), "At x = -"),
        (("2 * t / (1 - t)", "np.expm1(x)"), "no expm1"),
    ],
    "tanh-slope": [
        ("def tanh_slope(x): return 1 - np.tanh(x) ** 2", "cancels"),
        (("np.abs(x)", "x"), "At x = -"),
    ],
    "safe-entropy": [
        (("-p * ops.log(safe)", "ops.where(p > 0, -p * ops.log(p), 0.0)"), "for the gradient"),
        (("ops.log(safe)", "ops.log(p + 1e-8)"), "epsilon"),
        (("ops.log(safe)", "ops.log(p)"), "At x = 0.0 in float32, for the value"),
    ],
    "loss-scale": [
        (("np.abs(gradients)", "gradients"), "-0.02"),
        (("2.0 ** (np.frexp(room)[1] - 1)", "room"), "not a power of two"),
        (("[1] - 1", "[1] - 2"), "would fit too"),
    ],
    "isclose": [
        (("(within & np.isfinite(expected))", "within"), "actual = 1, expected = inf"),
        (("rtol * np.abs(expected)", "rtol * np.abs(actual)"), "actual = 9, expected = 10"),
    ],
    "impostor": [
        ("def impostor(x): return ops.celu(x)", "too honest"),
        ("def impostor(x): return ops.relu(x)", "stops it: at x = -"),
    ],
    "strict-test": [
        ("def strict_test(kernel): return True", "x = 0.0004"),
        ("def strict_test(kernel): return False", "rejects a right kernel"),
        ((", equal_nan=True", ""), "rejects a right kernel"),
        (("1.002 * 2**-11, atol=2**-25", "1e-3, atol=1e-7"), "truncates"),
        (("atol=2**-25", "atol=1e-4"), "subnormals"),
        (("(everything, odd_length)", "[everything]"), "multiple of 8"),
    ],
    "variance": [
        ("def variance(x): return (x * x).mean() - x.mean() ** 2", "For float32 values [1000"),
        ("def variance(x): return x.var(ddof=1)", "n - 1"),
    ],
    "logsumexp": [
        ("def logsumexp(x): return np.log(np.exp(x).sum())", "[1000.0, 1001.0]"),
        (("np.isinf(top)", "False"), "[-inf, -inf]"),
    ],
    "online-softmax": [
        ("def merge(a, b): return max(a[0], b[0]), a[1] + b[1]", "[1, 2] and [3, 5]"),
        (("max(top_a, top_b)", "top_a"), "[1, 2] and [3, 5]"),
    ],
    "predict-bytes": [
        (("7 * n + columns", "8 * n"), "rows = 10, columns = 100"),
        (("3 * n + columns", "2 * n + columns"), "fused"),
    ],
    "one-kernel": [
        (
            "def limit(x):\n    top = ops.amax(abs(x))\n    return x / top if top > 1 else x",
            "should be one kernel",
        ),
        ("def limit(x): return x / max(float(np.abs(x.asnumpy()).max()), 1.0)", "ops.amax"),
        ("def limit(x): return x / ops.amax(abs(x))", "[0.5, -0.25, 0.125]"),
    ],
    "roofline": [(("max(moved / bandwidth, ", "(moved / bandwidth + "), "gives 0.0008 s")],
    "grid-stride": [
        (("range(cuda.grid(1), x.size, cuda.gridsize(1))", "[cuda.grid(1)]"), "on 5 elements"),
        (("x.size, cuda", "min(x.size, cuda.gridsize(1)), cuda"), "out[8] is written 0 times"),
        (("cuda.grid(1), x.size, cuda.gridsize(1)", "x.size"), "written 8 times"),
    ],
    "row-max": [
        (("np.float32(-np.inf)", "np.float32(0)"), "you get 0"),
        (("(4, 2, 1)", "(2, 1)"), "you get 3, not 7"),
    ],
    "sectors": [
        ("def sectors(first, stride, itemsize): return stride * itemsize", "stride = 1024"),
        (("first + ", ""), "first = 1"),
    ],
    "triage": [
        (
            "def is_bug(fn, inputs, output): return not wb.compare(output, wb.exact(fn, *inputs))",
            "truncates",
        ),
        (
            "def is_bug(fn, inputs, output):\n"
            "    return not wb.compare(output, wb.exact(fn, *inputs), 5e-4, 1e-7)",
            "rounds after each operator",
        ),
    ],
    "defend-a-tolerance": [
        ("tolerance = 1.6e-2, 1e-5", "truncates"),
        ("tolerance = 1e-3, 1e-5", "rejects a right kernel: at a = "),
        ("tolerance = 0.004, 2e-4", "accepts a kernel"),
    ],
    "counterexample": [
        (
            "def counterexample(kernel, name):\n"
            "    audit = wb.audit(kernel, name)\n"
            "    return audit.worst_input if audit.max_ulp > 1 else None",
            "inf at x = 100",
        ),
        ("def counterexample(kernel, name): return 1.0", "accuse a tanh kernel at x = 1"),
    ],
}
