import numpy as np

from tests.course.mutation.trials import Trial
from workbench.course.launching import Launch

COUNTS = "math.ceil(m / rows), math.ceil(n / columns)"
THREE_LOOPS = """def two_by_two(a, b, c):
    for i, j in np.ndindex(c.shape):
        c[i, j] = sum(a[i, p] * b[p, j] for p in range(len(b)))"""
IN_MEMORY = """def two_by_two(a, b, c):
    for i, j, p in itertools.product(range(0, len(c), 2), range(0, c.shape[1], 2), range(len(b))):
        left, right = [a[i, p], a[i + 1, p]], [b[p, j], b[p, j + 1]]
        for y, x in np.ndindex(2, 2):
            c[i + y, j + x] += left[y] * right[x]"""
ALL_AT_ONCE = """def two_by_two(a, b, c):
    c[:] = np.array([list(row) for row in a]) @ np.array([list(row) for row in b])"""
ZEROS = "            s00 = s01 = s10 = s11 = np.float32(0)\n"
OVER_P = "            for p in range(a.shape[1]):\n"

BARRIER = "        cuda.syncthreads()\n"
A_LOAD = "a_slab[y, x] = a[i, start + x] if i < m and start + x < k else zero"
B_LOAD = "b_slab[y, x] = b[start + y, j] if start + y < k and j < n else zero"
A_UNPADDED = "if i < m and start + x < k: a_slab[y, x] = a[i, start + x]"
B_UNPADDED = "if start + y < k and j < n: b_slab[y, x] = b[start + y, j]"
NO_SHARING = """def ragged_matmul(a, b, out):
    j, i = cuda.grid(2)
    if i < len(out) and j < out.shape[1]:
        total = 0
        for p in range(len(b)):
            total += a[i, p] * b[p, j]
        out[i, j] = total"""

RIGHT = {
    "tile-traffic": [
        (COUNTS, "(m + rows - 1) // rows, np.ceil(n / columns)"),
        """def traffic(m, k, n, rows, columns):
    corners = itertools.product(range(0, m, rows), range(0, n, columns))
    return m * n + sum(k * (min(rows, m - i) + min(columns, n - j)) for i, j in corners)""",
    ],
    "register-tile": [
        ("def two", "@numba.njit\ndef two", "np.float32(0)", "0.0"),
        ("a[i, p], a[i + 1, p]", "a[i : i + 2, p]", "b[p, j], b[p, j + 1]", "b[p][j], b[p][j + 1]"),
        """def two_by_two(a, b, c):
    for j in range(0, c.shape[1], 2):
        for i in range(0, len(c), 2):
            sums = np.zeros((2, 2), c.dtype)
            for p in range(len(b)):
                sums += np.outer([a[i, p], a[i + 1, p]], [b[p, j], b[p, j + 1]])
            c[i : i + 2, j : j + 2] = sums""",
    ],
    "ragged-tiles": [
        # No padding: the last slab is only read as far as it goes.
        (A_LOAD, A_UNPADDED, B_LOAD, B_UNPADDED, "in range(4)", "in range(min(4, k - start))"),
        # A thread outside the result loads the nearest element that exists.
        (
            "a[i, start + x] if i < m and",
            "a[min(i, m - 1), start + x] if",
            "b[start + y, j] if start + y < k and j < n",
            "b[start + y, min(j, n - 1)] if start + y < k",
        ),
    ],
}

WRONG = {
    "tile-traffic": [
        ((" + m * n", ""), "count 240", "stored too"),
        ((" + m * n", " + 2 * m * n"), "count 432", "stored but not loaded"),
        (("return m", "return 4 * (m", "+ m * n", "+ m * n)"), "count 1,344", "counts bytes"),
        (("down, across =", "across, down ="), "m = 8", "Which one repeats a?"),
        ((COUNTS, "m / rows, n / columns"), "m = 11", "Round the count up"),
        ((COUNTS, "m // rows, n // columns"), "m = 11", "Round the count up"),
        ((COUNTS, "m // rows + 1, n // columns + 1"), "m = 8", "none is left over"),
        (
            ("m * k * across + k * n * down", "down * across * (rows + columns) * k"),
            "m = 11",
            "that exist",
        ),
        ("def traffic(m, k, n, *_): return m * k + k * n + m * n", "moves 336", "column of tiles"),
    ],
    "register-tile": [
        (THREE_LOOPS, "takes 8 loads", "use that twice"),
        (("s00 + a0 * b0", "s00 + a[i, p] * b0"), "takes 5 loads", "use that twice"),
        (IN_MEMORY, "c is loaded or stored 24 times", "after the loop over p"),
        (ALL_AT_ONCE, "takes 50 loads", "Registers are few"),
        (("= s10, s11\n", "= s10, s11\n    a[0, 0] = 0\n"), "writes to a or b", "Only read"),
        ("def two_by_two(a, b, c): c[:] = a @ b", "whole array", "single elements"),
        ("def two_by_two(a, b, c): np.matmul(a, b, out=c)", "whole array", "single elements"),
        ("def two_by_two(a, b, c): c[:] = a[:, :1] * b[:1]", "whole array", "single elements"),
        (("c[i + 1, j], c[i + 1, j + 1] = s10, s11", "pass"), "c[1, 0] is 0", "all four sums"),
        (("= s00, s01\n", "= s00, s10\n"), "c[0, 1]", "which sum gets which"),
        ((ZEROS + OVER_P, f"{OVER_P}    {ZEROS}"), "(2, 3)", "only the last product"),
        ((ZEROS, "", "c):\n", "c):\n" + ZEROS[8:]), "c[0, 2]", "fresh sums"),
        (("c.shape[0], 2", "c.shape[0]"), "raised IndexError", "past the end"),
    ],
    "ragged-tiles": [
        ((" if i < m and start + x < k else zero", ""), "past the end", "Guard each access"),
        (("if i < m and j < n", "if True"), "race", "Guard each access"),
        (("range(0, k, 4)", "range(0, k - 3, 4)"), "(4, 6)", "short last slab"),
        (
            ("    total = zero", "    if i >= m or j >= n: return\n    total = zero"),
            "barrier",
            "return",
        ),
        (("start + x < k else", "j < n and start + x < k else"), "(5, 3)", "loads its share"),
        ((B_LOAD + "\n" + BARRIER, B_LOAD + "\n"), "no barrier between", "cuda.syncthreads()"),
        ((BARRIER + "    if", "    if"), "no barrier between", "cuda.syncthreads()"),
        ((A_LOAD, A_UNPADDED), "nothing has written", "0 · inf is NaN"),
        ((B_LOAD, B_UNPADDED), "nothing has written", "0 · inf is NaN"),
        (
            (A_LOAD, f"if start == 0: a_slab[y, x] = zero\n        {A_UNPADDED}"),
            "infinities",
            "NaN",
        ),
        (("x, y =", "y, x =", "j, i =", "i, j ="), "out[0, 4] is never written", "so it gives j"),
        (NO_SHARING, "takes 256 loads", "into shared memory"),
        (("out[i, j] = total", "a[i, j] = total"), "changes its input", "Only read a"),
    ],
}


def _factors(random, m, k, n):
    """Whole numbers, so that any order of summation is exact, and now and then an infinity."""
    a, b = (random.integers(-3000, 3000, shape) // k for shape in [(m, k), (k, n)])
    return [np.where(random.random(x.shape) < 0.02, np.inf, x).astype(np.float32) for x in (a, b)]


def _two_by_two(answer, random):
    m, k, n = random.integers(1, 5, 3) * [2, 1, 2]
    (a, b), c = _factors(random, m, k, n), np.zeros((m, n), np.float32)
    answer(a, b, c)
    return a, b, c


def _ragged(kernel, random):
    m, k, n = random.integers(1, 11, 3).tolist()
    inputs = dict(zip("ab", _factors(random, m, k, n), strict=True))
    return Launch(kernel, ((-(-n // 4), -(-m // 4)), (4, 4)), inputs, (m, n)).out


TRIALS = {"register-tile": Trial(_two_by_two), "ragged-tiles": Trial(_ragged, 200)}
