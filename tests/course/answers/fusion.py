BRANCH = "def limit(x):\n    top = ops.amax(abs(x))\n    return "

RIGHT = {
    "predict-bytes": [
        """def predict_bytes(rows, columns, itemsize):
    array, bias = rows * columns * itemsize, columns * itemsize
    return [(2 * array + bias) + 2 * array + 3 * array, float(3 * array + bias)]""",
        "def predict_bytes(r, c, size): return (np.array([7, 3]) * r + 1) * c * size",
    ],
    "one-kernel": [
        BRANCH + "ops.where(top > 1, x / top, x)",
        BRANCH + "x * ops.minimum(1 / top, 1.0)",
        "def limit(x): return x / ops.amax(ops.maximum(abs(x), 1.0))",
        "def limit(x): return x / ops.maximum(-ops.amin(-abs(x)), 1.0)",
    ],
    "roofline": [
        "def least_time(k, b, p): return (np.array(k) / [b, p]).max(axis=1).sum()",
        "def least_time(k, b, p): return sum(w / p if w / m > p / b else m / b for m, w in k)",
    ],
}

WRONG = {
    "predict-bytes": [
        (("7 * n + columns", "8 * n"), "bytes eager", "counts once"),
        (("3 * n + columns", "3 * n"), "bytes fused", "bias has to be read"),
        (("3 * n + columns", "2 * n + columns"), "bytes fused", "writes its result"),
        (("7 * n", "5 * n"), "bytes eager", "For each kernel"),
        ((" * itemsize", ""), "predict 7100", "counts elements"),
        ((" * itemsize", " * 4"), "itemsize = 2", "not always 4"),
        (("n = rows * columns", "n = wb.explain(abs, np.ones(rows))"), "`explain`", "on paper"),
    ],
    "one-kernel": [
        (BRANCH + "x / top if top > 1 else x", "should be one kernel", "Python `if`"),
        (BRANCH + "x / max(top, 1)", "should be one kernel", "Python `if`"),
        ("def limit(x): return x / max(float(abs(x.asnumpy()).max()), 1.0)", "ops.amax", "asnumpy"),
        (BRANCH + "x / top", "[0.5, -0.25, 0.125]", "stays as it is"),
        (BRANCH + "ops.where(top >= 2, x / top, x)", "1.125", "as soon as"),
        (("abs(x)", "x"), "[3.0, -4.0, 1.0]", "take abs"),
        (("ops.amax(abs(x))", "abs(x)"), "[3.0, 4.0, 1.0]", "the same number"),
    ],
    "roofline": [
        (("max(moved / bandwidth, ", "(moved / bandwidth + "), "gives 0.0008 s", "Do not add"),
        (("max(", "min("), "gives 0.0008 s", "the slower of the two is"),
        (("sum(", "max("), "gives 0.0048 s", "one after another"),
        (("/ peak", "/ 1e11"), "3e+11 operations/s", "time of each kernel"),
        (
            "def least_time(k, b, p): return (np.array(k) / [b, p]).sum(axis=0).max()",
            "gives 0.0048 s",
            "cannot hide behind",
        ),
    ],
}
