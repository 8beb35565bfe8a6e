import numpy as np

from tests.course.mutation.trials import Trial

SPLIT_K = """def steady_matmul(a, b, dot):
    pieces = {}
    return sum(map(dot, np.array_split(a, pieces, axis=1), np.array_split(b, pieces)))"""
RUNS = """def steady_matmul(a, b, dot):
    runs = [dot(a[:, p : p + 100], b[p : p + 100]) for p in range(0, len(b), 100)]
    """
PAIRS = """while len(runs) > 1:
        runs = [sum(runs[i : i + 2]) for i in range(0, len(runs), 2)]
    return runs[0]"""
ONE_RUN = "dot(a[:, start : start + 64], b[start : start + 64])"

ROUNDED = "wb.formats.tf32.cast(a), wb.formats.tf32.cast(b)"
SUM = "dot(a_big, b_big) + (dot(a_small, b_big) + dot(a_big, b_small))"
IN_FLOAT64 = "(a.astype(float) @ b).astype(np.float32)"

RULE = "3 * 2**-24 * np.sqrt(k) * np.abs(a @ b).max()"

RIGHT = {
    "fixed-order": [
        ("64", "256"),
        RUNS + PAIRS,
        RUNS + "return sum(run.astype(float) for run in runs).astype(np.float32)",
    ],
    "three-products": [
        (ROUNDED, "((x.view(np.uint32) >> 13 << 13).view(np.float32) for x in (a, b))"),
        (SUM, "dot(np.hstack([a_small, a_big, a_big]), np.vstack([b_big, b_small, b_big]))"),
        (SUM, "dot(a_big, b_big) + dot(a_small, b) + dot(a, b_small)"),
    ],
    "matmul-atol": [
        (RULE, "np.finfo(np.float32).eps * k**0.5 * max(map(abs, np.dot(a, b).flat))"),
        (RULE, "8 * 2**-24 * np.sqrt(k * np.mean(np.square(a.astype(float) @ b)))"),
    ],
}

WRONG = {
    "fixed-order": [
        ("def steady_matmul(a, b, dot): return dot(a, b)", "at most half", "r + k / r"),
        (SPLIT_K.format("16"), "zeros make k grow", "fixed length"),
        (SPLIT_K.format("int(len(b) ** 0.5)"), "zeros make k grow", "fixed length"),
        (SPLIT_K.format("max(1, 16 // len(a))"), "other bits alone", "number of rows"),
        (RUNS + "return np.sum(runs, axis=0)", "shape (1, 1)", "np.sum chooses"),
        (("len(b), 64", "len(b) - 63, 64"), "(3, 1001)", "short last run"),
        (("len(b), 64", "len(b) - 1, 64"), "(2, 1)", "short last run"),
        (("total +=", "total ="), "is off by", "add the results"),
        ((", np.float32)", ")"), "is float64", "np.zeros gives float64"),
        (("b[start : start + 64]", "b"), "do not match", "same places"),
        (
            (ONE_RUN, "a[:, start : start + 64] @ b[start : start + 64]"),
            "through `dot`",
            "not with @",
        ),
        (f"def steady_matmul(a, b, dot): return {IN_FLOAT64}", "through `dot`", "not with @"),
        (RUNS + "return runs", "should have shape (3, 4)", "one matrix"),
    ],
    "three-products": [
        ((SUM, "dot(a, b)"), "100 times smaller", "big + small"),
        ((SUM, f"{SUM} + dot(a_small, b_small)"), "4 times", "left out"),
        ((" + dot(a_big, b_small)", ""), "100 times smaller", "Both a and b"),
        (("dot(a_big, b_big)", "dot(a, b)"), "100 times smaller", "it truncates"),
        (("dot(a_big, b_big)", "dot(a_small, b_small)"), "100 times smaller", "only small · small"),
        ((ROUNDED, "a.astype(np.float16), b.astype(np.float16)"), "about 1e+06", "not its range"),
        ((SUM, IN_FLOAT64), "through `dot`", "not with @"),
        (("dot(a_small, b_big)", "a_small @ b_big"), "through `dot`", "not with @"),
    ],
    "matmul-atol": [
        ((RULE, "1e-5"), "it would fail", "√k times"),
        ((RULE, "2e-4"), "k = 16", "worst-case bound"),
        ((RULE, "4 * k * 2**-24"), "1000 in a", "in proportion"),
        ((RULE, "4 * k * 2**-24 * a.std()"), "0.0001 in b", "in proportion"),
        ((RULE, "4 * k * 2**-24 * a.std() * b.std()"), "one sign", "size of the result"),
        ((RULE, "k * 2**-24 * (abs(a) @ abs(b)).max()"), "bugs can hide", "√k times"),
        (("3 *", "10 *", "np.sqrt(k) * ", ""), "k = 16,384", "add up like √k"),
        (("np.abs(a @ b)", "(a @ b)"), "-100 in a", "Take abs"),
        (("3 * ", ""), "k = 6,", "wider margin"),
        (("3 * ", "6 * "), "k = 38,", "2 to 5 times"),
        ((".max()", ""), "should be one number", "Read again"),
        ((RULE, "np.inf"), "bugs can hide", "margin"),
        ((RULE, "wb.tolerance(ops.matmul, a, b).atol"), "uses `tolerance`", "Work it out"),
    ],
}


def _atol(answer, random):
    """Whether it lies between the largest error and 30 times that."""
    k, scale = int(2 ** random.uniform(2, 10)), 10 ** random.uniform(-6, 6)
    a, b = (random.normal(size=shape).astype(np.float32) for shape in [(8, k), (k, 8)])
    a, b = (abs(a), abs(b)) if random.random() < 0.5 else (a, b)
    a = a * np.float32(scale)
    terms = a.T[:, :, None] * b[:, None, :]
    sums = np.array([np.cumsum(x, axis=0)[-1] for x in (terms, terms[::-1])])
    worst = abs(sums - a.astype(float) @ b).max()
    return worst <= answer(a, b) <= 30 * worst


TRIALS = {"matmul-atol": Trial(_atol, 500)}
