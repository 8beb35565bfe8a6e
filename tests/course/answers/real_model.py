from types import SimpleNamespace

import numpy as np

from tests.course.mutation.trials import Trial

RIGHT = {
    "outlier-channels": [
        """def outlier_channels(x, factor):
    sizes = np.median(abs(x), 0)
    found = np.flatnonzero(sizes / np.median(sizes) > factor)
    return found[np.argsort(sizes[found])[::-1]]""",
        """import statistics
def outlier_channels(x, factor):
    sizes = {k: statistics.median(map(abs, column)) for k, column in enumerate(x.T.tolist())}
    limit = factor * statistics.median(sizes.values())
    return tuple(sorted((k for k in sizes if sizes[k] > limit), key=sizes.get, reverse=True))""",
        ("np.median(np.abs(x), axis=0)", "np.percentile(np.abs(x), 50, axis=0)"),
        ("return [k", "return (k", "limit]", "limit)"),
    ],
    "split-product": [
        ("np.where(keep, 0, x)", "x[:, ~keep]", "np.where(keep, 0, w)", "w[:, ~keep]"),
        ("np.where(keep, 0, w)", "w"),
        ("x[:, keep] @ w[:, keep].T", "(x * keep) @ w.T"),
        ("precise + rest", "ops.add(precise, rest).astype(wb.float32)"),
        """def split_product(x, w, keep, quantise):
    precise = x[:, keep] @ w.T[keep]
    x, w = x.copy(), w.copy()
    x[:, keep] = w[:, keep] = 0
    return precise + np.array([[quantise(a) @ quantise(b) for b in w] for a in x])""",
    ],
    "keep-precise": [
        """def keep_precise(report, budget):
    low, kept = list(report.ranked), set()
    while sum(layer.alone for layer in low) > budget:
        kept.add(low.pop(0).name)
    return kept""",
        """def keep_precise(report, budget):
    names, alone = map(np.array, zip(*[(x.name, x.alone) for x in report.layers]))
    order = np.argsort(alone)
    return names[order][np.cumsum(alone[order]) > budget]""",
        ("sorted(report.layers, key=lambda layer: layer.alone)", "reversed(report.ranked)"),
    ],
}

WRONG = {
    "outlier-channels": [
        (("np.abs(x)", "np.abs(x, out=x)"), "x[0, 1] was -90.0", "work on a copy"),
        (("axis=0", "axis=1"), "you get [], not [8]", "Each column"),
        (("np.abs(x)", "x"), "-90", "can be negative"),
        (("np.median(np.abs(x), axis=0)", "abs(np.median(x, 0))"), "signs", "before the median"),
        (("np.median(np.abs", "np.max(np.abs"), "value of 1000", "One token"),
        (("np.median(np.abs", "np.mean(np.abs"), "value of 1000", "One token"),
        (("np.median(sizes)", "sizes.mean()"), "you get [3], not [", "drags a mean"),
        (("np.median(sizes)", "np.median(abs(x))"), "x = [[1, 1, 9", "not that of all"),
        (("factor * np.median(sizes)", "factor"), "[10, 10, 90", "not with a fixed"),
        (("factor * ", "3 * "), "factor of 10", "`factor` times"),
        (("> limit", ">= limit"), "you get [3, 1], not [3]", "more than"),
        (("-sizes", "sizes"), "not [3, 5, 1]", "largest median size first"),
        (
            ("np.argsort(-sizes)", "range(len(sizes))"),
            "you get [1, 3, 5]",
            "largest median size first",
        ),
        (("[k for", "[sizes[k] for"), "channels' numbers", "not the sizes"),
        (("return [k", "return sizes > limit\n    [k"), "true or false", "flatnonzero"),
        (("return [k", "return np.where(sizes > limit)\n    [k"), "numbers", "gives a tuple"),
        (("return [k", "return [sizes.argmax()]\n    [k"), "not []", "empty list"),
    ],
    "split-product": [
        ("def split_product(x, w, keep, quantise): return x @ w.T", "halves", "Nothing was"),
        (
            "def split_product(x, w, keep, quantise): return quantise(x) @ quantise(w).T",
            "channels [1, 6] kept",
            "must not go through",
        ),
        (("quantise(np.where(keep, 0, w))", "w"), "you get", "both factors"),
        (("x)) @ quantise(np.where(keep, 0, w)).T", "x) @ w.T)"), "you get", "then multiply"),
        (("    rest =", "    w[:, keep] = 0\n    rest ="), "input: w[0, 1] was", "on a copy"),
        (("precise + rest", "rest"), "you get", "product of the kept"),
        (("precise + rest", "precise"), "you get", "product of the other"),
        (("    precise =", "    keep = ~keep\n    precise ="), "you get", "not quantised"),
        (("w[:, keep].T", "quantise(w)[:, keep].T"), "you get", "both x and w stay"),
        (("np.where(keep, 0, x)", "x", "np.where(keep, 0, w)", "w"), "you get", "twice"),
        (("quantise(np.where(keep, 0, x))", "quantise(x)"), "set its neighbours'", "before you"),
        (("quantise(np.where(keep, 0, x))", "(quantise(x) * ~keep)"), "scale", "not afterwards"),
        (("0, w)).T", "0, w).T)"), "shape (8, 5)", "Transpose w"),
        (("quantise(np", "(0.5 * np"), "multiples of 4", "through `quantise` once"),
        (
            ("@ quantise(", "@ (", "= quantise(", "= quantise(quantise(", "0, x))", "0, x)))"),
            "multiples of 4",
            "each factor",
        ),
        (("precise + rest", "(precise + rest).T"), "shape (3, 5)", "x @ w.T"),
        (("precise + rest", "precise, rest"), "shape (3, 5)", "sum of the two"),
    ],
    "keep-precise": [
        (("spent > budget", "spent <= budget"), "you keep ['b', 'c']", "stay precise"),
        (
            ("    for", "    report.layers.sort(key=lambda layer: layer.alone)\n    for"),
            "writes to its input: report.layers[0]",
            ".sort()",
        ),
        (("spent +=", "spent ="), "add up to 11", "not for each"),
        (("spent > budget", "spent >= budget"), "enough to keep 1", "equals the budget"),
        (("layer: layer.alone", "layer: layer.error"), "enough to keep 1", "largest `alone`"),
        (("layer: layer.alone", "layer: -layer.alone"), "enough to keep 1", "largest `alone`"),
        (("layer.name", "layer"), "layers' names", "`.name`"),
        (("return kept", "return len(kept)"), "layers' names", "`.name`"),
        ("def keep_precise(report, budget): return report.worst.name", "names", "in a list"),
        ("def keep_precise(report, budget): return [report.worst.name]", "keep 0", "none need"),
        (
            """def keep_precise(report, budget):
    left, kept = sum(layer.alone for layer in report.layers), []
    for layer in report.ranked:
        if left > budget:
            kept.append(layer.name)
            left -= layer.alone
    return kept""",
            "'b': inf",
            "is NaN",
        ),
        (
            """def keep_precise(report, budget):
    harms = [x.alone for x in report.layers]
    return [x.name for x in report.layers if sum(h for h in harms if h <= x.alone) > budget]""",
            "enough to keep 2",
            "equal harm",
        ),
    ],
}


def _keep_precise(answer, random):
    harms = random.choice([0, 1, 2, 3, 5, np.inf], random.integers(1, 9)) / random.choice([1, 64])
    layers = [SimpleNamespace(name=f"layer {k}", alone=harm) for k, harm in enumerate(harms)]
    return sorted(answer(SimpleNamespace(layers=layers), random.integers(12) / 4))


TRIALS = {"keep-precise": Trial(_keep_precise)}
