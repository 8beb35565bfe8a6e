RIGHT = {
    "variance": [
        "def variance(x):\n    var = np.sum((x - x.sum() / len(x)) ** 2) / len(x)\n    return var",
        "def variance(x): return ((x - x[0]) ** 2).mean() - (x - x[0]).mean() ** 2",
        """def variance(x):
    mean = total = 0
    for n, value in enumerate(x, 1):  # Welford's method
        step = value - mean
        mean += step / n
        total += step * (value - mean)
    return total / n""",
    ],
    "logsumexp": [
        "def logsumexp(x): return np.logaddexp.reduce(x)",
        """def logsumexp(x):
    shift = max(x) if max(x) > -math.inf else 0
    return float(np.log(sum(math.exp(each - shift) for each in x)) + shift)""",
        ("np.log(np.exp(x - top).sum())", "np.log1p(np.exp(np.sort(x)[:-1] - top).sum())"),
    ],
    "online-softmax": [
        """def merge(a, b):
    low, high = sorted([a, b])
    return [high[0], high[1] + low[1] * np.exp(low[0] - high[0])]""",
        """def merge(a, b):
    tops, totals = np.array([a, b]).T
    return np.array([tops.max(), totals @ np.exp(tops - tops.max())])""",
    ],
}

WRONG = {
    "variance": [
        ("def variance(x): return (x * x).mean() - x.mean() ** 2", "float32", "Subtract first"),
        (
            "def variance(x): return (x.astype(float) ** 2).mean() - x.astype(float).mean() ** 2",
            "float64",
            "Subtract first",
        ),
        (("centred).mean()", "centred).sum() / (x.size - 1)"), "not 29.76", "n - 1"),
        (("centred).mean()", "centred).sum()"), "not 29.76", "Divide it by n"),
        (("centred).mean()", "centred).mean() ** 0.5"), "not 29.76", "standard deviation"),
        (("centred).mean()", "centred).mean() + 1e-5"), "you get 1e-05", "no epsilon"),
        (("centred * centred", "abs(centred)"), "not 29.76", "the formula itself"),
        ("def variance(x): return np.var(x)", "`var`", "definition"),
        ("def variance(x): return x.var()", "`var`", "definition"),
        ("def variance(x): return x.std() ** 2", "`std`", "definition"),
        ("from numpy import var as v\ndef variance(x): return v(x)", "`var`", "definition"),
        ("def variance(x, f=np.var): return f(x)", "`var`", "definition"),
        ("import functools\nvariance = functools.partial(np.var, ddof=0)", "`var`", "definition"),
    ],
    "logsumexp": [
        (
            "def logsumexp(x): return np.log(np.exp(x).sum())",
            "[1000.0, 1001.0]",
            "Take the maximum",
        ),
        (("np.isinf(top)", "False"), "[-inf, -inf]", "is NaN"),
        (("x.max()", "x.mean()"), "you get inf", "Shift by the maximum"),
        (("x.max()", "x[np.isfinite(x)].mean()"), "you get inf", "Shift by the maximum"),
        (("x.max()", "x.min()"), "you get inf", "Shift by the maximum"),
        (("x.max()", "x[-1]"), "you get inf", "Shift by the maximum"),
        (("x.max()", "max(x.max(), 0)"), "[-1000.0, -1001.0]", "negative or not"),
        (("top + np.log", "np.log"), "[1.0, 2.0, 3.0]", "added back"),
        ((".sum()", ".mean()"), "[0.0, 0.0]", "the formula itself"),
        (("np.isinf(top)", "np.isinf(x).any()"), "[-inf, 5.0, 4.0]", "A masked score"),
    ],
    "online-softmax": [
        ("def merge(a, b): return max(a[0], b[0]), a[1] + b[1]", "[1, 2] and [3, 5]", "Rescale"),
        (("max(top_a, top_b)", "top_a"), "[1, 2] and [3, 5]", "larger of the two"),
        (("max(top_a, top_b)", "max(top_a, top_b, 0)"), "[-900]", "larger of the two"),
        (("top_a - top", "top - top_a"), "[1, 2] and [3, 5]", "never positive"),
        (
            ("math.exp(top_a - top)", "math.exp(top_a) / math.exp(top)"),
            "OverflowError",
            "too large",
        ),
        (("return top, ", "return "), "two numbers", "comma"),
    ],
}
