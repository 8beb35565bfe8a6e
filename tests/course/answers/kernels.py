# Each compiled answer takes time, so most of the wrong kernels stay in Python.
PLAIN = ("@numba.njit\n", "")
GUARD = "np.sign(x[i]) if np.isinf(x[i]) else "

RIGHT = {
    "softsign-kernel": [
        """@numba.njit
def softsign_kernel(x, out):
    for i, value in enumerate(x):
        value = 1e30 if value > 1e30 else -1e30 if value < -1e30 else value
        out[i] = value / (1 + abs(value))""",
        (GUARD, "(1 if x[i] > 0 else -1) if abs(x[i]) > 1e10 else "),
    ],
    "share": [
        """def share(size, workers, k):
    each, extra = divmod(size, workers)
    start = k * each + min(k, extra)
    return [start, start + each + (k < extra)]""",
        "def share(size, n, k): return np.arange(k, k + 2) * size // n",
        "def share(size, n, k): return round(k * size / n), round((k + 1) * size / n)",
    ],
    "isru": [
        ("p.clip(x, -1e15, 1e15)", "p.where(x > 1e6, 1e6, p.where(x < -1e6, -1e6, x))"),
        """@wb.operator
def isru(x, *, alpha=1.0):
    far = p.where(x < 0, -1.0, 1.0) / p.sqrt(1 / (x * x) + alpha)
    return p.where(abs(x) > 1, far, x / p.sqrt(1 + alpha * x**2))""",
    ],
}

WRONG = {
    "softsign-kernel": [
        ((GUARD, ""), "At x = -inf", "inf / inf"),
        ((*PLAIN, "np.sign(x[i])", "one"), "At x = -inf", "-1 on the left"),
        ((*PLAIN, GUARD, "(1 if x[i] > 0 else -1) if not abs(x[i]) < 1e30 else "), "x = nan", "!="),
        ((*PLAIN, "abs(x[i])", "x[i]"), "At x = -1.0", "the formula itself"),
        ((*PLAIN, "np.isinf(x[i])", "abs(x[i]) > 1e4"), "ULP away", "as it stands"),
        ((*PLAIN, "x.size", "x.size - 1"), "never written", "Each index"),
        ((*PLAIN, "out[i] =", "out ="), "never written", "`out = ...`"),
        ((*PLAIN, "out[i] =", "x[i] ="), "changed its input", "Only read x"),
        (("x.size", "x.size + 1"), "past the end", "range(x.size)"),
        (("abs(", "absolute("), "name 'absolute' is not defined", "spelling"),
        (PLAIN, "not compiled", "@numba.njit"),
    ],
    "share": [
        (("size // workers", "(size // workers)"), "element 8 goes to 0 workers", "remainder"),
        (("size // workers", "-(-size // workers)"), "index 11 is outside", "remainder"),
        (("1) * size // workers", "1) * size // workers - 1"), "element 3", "`stop` is the first"),
        (("//", "/"), "two integers", "// an integer"),
        (
            "def share(n, w, k): return k * (n // w), n if k == w - 1 else (k + 1) * (n // w)",
            "[2, 2, 2, 4]",
            "Spread the remainder",
        ),
        (
            "def share(n, w, k): return int(k * (n / w)), int((k + 1) * (n / w))",
            "size = 15 and workers = 11",
            "multiply first",
        ),
        ("def share(n, w, k): return 0, 10**15", "outside the array", "`stop`"),
    ],
    "isru": [
        (("p.clip(x, -1e15, 1e15)", "x"), "you get -0.0", "overflows"),
        (("1e15", "100"), "ULP away", "in the thousands"),
        (("alpha * bounded", "bounded"), "alpha = 0.25", "the formula itself"),
        (
            ("p.clip(x, -1e15, 1e15)", "p.where(abs(x) < 1e9, x, p.where(x < 0, -1e9, 1e9))"),
            "nan",
            "!=",
        ),
        (("p.sqrt", "np.sqrt"), "primitives", "p.sqrt"),
        (("p.clip(x, -1e15, 1e15)", "x if x < 1e15 else 1e15"), "where", "p.where"),
        (("@wb.operator\n", ""), "not an operator", "@wb.operator"),
    ],
}
