GATE = "x * np.where(x < 0, e, 1) / (1 + e)"
LEFT = "2 * t / (1 - t)"
SERIES = """def expm1(x):  # the learner's own
    series = np.zeros_like(x)
    for k in range({terms}, 0, -1):
        series = (series + 1) * x / k
    return np.where(x > {cut}, series, np.exp(x) - 1)
def elu(x): return np.where(x > 0, x, expm1(x))"""

RIGHT = {
    "log-sigmoid": [
        "def log_sigmoid(x): return -np.logaddexp(np.zeros_like(x), -x)",
        "def log_sigmoid(x):\n"
        "    return np.where(x > 0, -np.log1p(np.exp(-x)), x - np.log1p(np.exp(x)))",
    ],
    "gelu-tail": [
        (GATE, "x / (1 + np.exp(-2 * u))"),
        (GATE, "np.where(x > 0, x / 2 * (1 + np.tanh(u)), x * e / (1 + e))", "x * x * x", "x**3"),
        (GATE, "(x * np.exp(-np.logaddexp(0, -2 * u))).astype(x.dtype)"),
    ],
    "elu-without-expm1": [
        SERIES.format(terms=14, cut=-0.5),
        (LEFT, "t * (np.exp(x) + 1)"),
        """def elu(x):
    y = np.exp(x)
    near_zero = np.where(y == 1, x, (y - 1) * x / np.log(y))
    return np.where(x > 0, x, np.where(x < -1, y - 1, near_zero))""",
    ],
}

WRONG = {
    "log-sigmoid": [
        ("def log_sigmoid(x): return np.log(1 / (1 + np.exp(-x)))", "in float32", "absorbs"),
        ("def log_sigmoid(x): return x - np.logaddexp(x, 0 * x)", "in float32", "absorbs"),
        ("def log_sigmoid(x): return -np.log1p(np.exp(-x))", "At x = -88.75", "overflows"),
        (
            "def log_sigmoid(x): return -np.log1p(np.exp(-x.astype(float))).astype(x.dtype)",
            "you get -inf",
            "overflows",
        ),
        ("def log_sigmoid(x): return -np.log1p(np.exp(np.minimum(-x, 80)))", "-80", "unclipped"),
        (("np.minimum(x, 0)", "x * (x < 0)"), "At x = inf", "the limit"),
        (("np.minimum", "np.maximum"), "At x = 1.0", "the formula itself"),
        (("np.minimum", "min"), "ValueError", "a whole array"),
    ],
    "gelu-tail": [
        ((GATE, "x / 2 * (1 + np.tanh(u))"), "At x = -", "cancels"),
        ((GATE, "(x / 2 * (1 + np.tanh(u.astype(float)))).astype(x.dtype)"), "At x = -", "cancels"),
        ((GATE, "x * np.exp(2 * u) / (1 + np.exp(2 * u))"), "you get inf", "overflows"),
        ((GATE, "x / (1 + np.exp(-u))"), "At x = 1.0", "the formula itself"),
        ((GATE, f"np.where(x < -5, 0, {GATE})"), "At x = -5", "cut-off"),
        ((GATE, f"np.minimum({GATE}, 1e5)"), "in float32", "tends to x"),
        (("0.044715", "0.0447"), "At x = ", "the formula itself"),
        (("(2 / np.pi) ** 0.5", "0.79788456"), "in float64", "too few digits"),
    ],
    "elu-without-expm1": [
        ((LEFT, "np.exp(x) - 1"), "At x = -", "no subtraction"),
        ((LEFT, "np.where(x > -1e-3, x, np.exp(x) - 1)"), "At x = -", "no subtraction"),
        (SERIES.format(terms=8, cut=-0.5), "in float64", "too few digits"),
        (SERIES.format(terms=20, cut=-1000), "in float32", "a series is not"),
        ((LEFT, "t"), "At x = -1.0", "the formula itself"),
        ((LEFT, "np.expm1(x)"), "`expm1`", "no expm1"),
        ((LEFT, "np.array([np.expm1(each) for each in x])"), "`expm1`", "no expm1"),
        ("def left(x): return np.expm1(x)\ndef elu(x): return left(x)", "`expm1`", "no expm1"),
        ("def wrap(f): return lambda x: f(x)\nelu = wrap(np.expm1)", "`expm1`", "no expm1"),
        ("elu = ops.elu", "`elu`", "no ELU to borrow"),
    ],
}
