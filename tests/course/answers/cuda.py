import numpy as np

from tests.course.mutation.trials import Trial, floats
from workbench.course.launching import Launch

STRIDES = "range(cuda.grid(1), x.size, cuda.gridsize(1))"
BARRIER = "        cuda.syncthreads()\n"
STEP = """        if t < half and shared[t + half] > shared[t]:
            shared[t] = shared[t + half]
"""
TREE = f"    for half in (4, 2, 1):\n{BARRIER}{STEP}"
INSIDE_THE_IF = """        if t < half:
            cuda.syncthreads()
            shared[t] = max(shared[t], shared[t + half])
"""
LARGEST = f"max({', '.join(f'shared[{k}]' for k in range(8))})"

RIGHT = {
    "grid-stride": [
        """from numba.cuda import simulator  # as the lesson once had it
@simulator.jit
def leaky_relu_kernel(x, out):
    for i in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        out[i] = max(x[i], 0.2 * x[i])""",
        """def me(): return cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
def leaky_relu_kernel(x, out):
    threads = cuda.gridDim.x * cuda.blockDim.x
    for i in range(me() * x.size // threads, (me() + 1) * x.size // threads):
        out[i] = x[i] * (1 if x[i] > 0 else 0.2)""",
        """def leaky_relu_kernel(source, target):
    mine = slice(cuda.grid(1), None, cuda.gridsize(1))
    for k, value in enumerate(source[mine]):
        target[mine][k] = max(value, value / 5)""",
    ],
    "row-max": [
        # Barriers after each step, every thread stores, and no thread starts from -inf.
        (
            TREE,
            "    cuda.syncthreads()\n    for half in (4, 2, 1):\n"
            "        shared[t] = max(shared[t], shared[t + half]) if t < half else shared[t]\n"
            + BARRIER,
            "if t == 0",
            "if True",
            "np.float32(-np.inf)",
            "x[row, 0]",
        ),
        (TREE, "    cuda.syncthreads()\n", "= shared[0]", "= " + LARGEST),
        """import numba
def row_max(x, out):
    best = cuda.shared.array(shape=1, dtype=numba.float32)
    if cuda.threadIdx.x == 0:
        best[0] = -np.inf
    cuda.syncthreads()
    for value in x[cuda.blockIdx.x][cuda.threadIdx.x :: cuda.blockDim.x]:
        cuda.atomic.max(best, 0, value)
    cuda.syncthreads()
    out[cuda.blockIdx.x] = best[0]""",
    ],
    "sectors": [
        "def sectors(i, step, size): return np.unique((i + np.arange(32) * step) * size >> 5).size",
        "def sectors(i, s, n): return min(32, (i + 31 * s) * n // 32 - i * n // 32 + 1)",
    ],
}

WRONG = {
    "grid-stride": [
        ((STRIDES, "(cuda.grid(1),)"), "1 element past the end of x", "past the end"),
        ((STRIDES, "sorted(k for k in range(8))"), "cannot run on a GPU", "no lists"),
        ((STRIDES, "range(cuda.grid(1), x.size, 0 * x.size + 1)"), "written 2", "step by"),
        (("out[i] =", "out[i] +="), "nothing has written", "before its use"),
        (("for i in " + STRIDES, "i = 0\n    while x[0] < 0"), "hang", "never ends"),
        (("x.size, cuda", "min(x.size, cuda.gridsize(1)), cuda"), "out[8] is written 0", "step by"),
        ((STRIDES, "range(x.size)"), "written 8 times", "Start at cuda.grid(1)"),
        (("cuda.gridsize(1)", "cuda.blockDim.x"), "written 2 times", "cuda.gridsize(1)"),
        (("cuda.gridsize(1)", "8"), "[3, 2]", "cuda.gridsize(1)"),
        (("0.2", "0.01"), "not -0.6", "the formula"),
        (("out[i] =", "out[i] = x[i]; out[i] ="), "written 2 times", "stores it again"),
        (("out[i] =", "x[i] ="), "changes its input", "Only read x"),
    ],
    "row-max": [
        (
            (BARRIER + STEP, INSIDE_THE_IF),
            "4 threads that never reach it",
            "Every thread must reach",
        ),
        (
            (BARRIER, "        if t >= half: return\n" + BARRIER),
            "finished without it",
            "no thread return",
        ),
        (("        best = x", BARRIER + "        best = x"), "this barrier", "any `if` or loop"),
        ((BARRIER, ""), "no barrier between", "Put cuda.syncthreads()"),
        ((BARRIER, "", "= best\n", "= best\n    cuda.syncthreads()\n"), "no barrier", "Put cuda"),
        ((BARRIER + STEP, STEP + BARRIER), "no barrier between", "Put cuda.syncthreads()"),
        (("if t == 0", "if t == 7"), "no barrier between", "Put cuda.syncthreads()"),
        (("np.float32(-np.inf)", "np.float32(0)"), "you get 0", "starting value"),
        (("-np.inf", "-1e30"), "not -inf", "starting value"),
        (("np.float32(-np.inf)", "x[row, t]"), "past the end of x", "past the end"),
        (
            ("shared[t] = best", "if t < x.shape[1]: shared[t] = best"),
            "which nothing has written",
            "held before",
        ),
        (("(4, 2, 1)", "(2, 1)"), "you get 4, not 9", "reach thread 0"),
        (("shared[t] = shared", "shared[t] += shared"), "not 9", "keep the larger"),
        (("x[row, i] if x[row, i] > best else best", "x[row, i]"), "not 2", "In a long row"),
        (("x.shape[1]", "min(x.shape[1], 16)"), "not 18", "up to the end"),
        (("if t == 0", "if t == 8"), "out[0] is never written", "stores out[k]"),
        (("x[row, i]", "x[0, i]"), "For row 1", "Block k works on row k"),
    ],
    "sectors": [
        ("def sectors(first, stride, size): return stride * size", "stride = 1024", "between two"),
        (
            "def sectors(first, stride, size): return min(32, stride * size)",
            "first = 1",
            "start of",
        ),
        (("first + ", ""), "first = 1", "start of a sector"),
        (
            ("(first + t * stride) * itemsize", "(first + t * stride * itemsize)"),
            "first = 1",
            "in elements",
        ),
        (("* itemsize", "* 4"), "itemsize = 2", "not always 4"),
        (("{", "[", "}", "]"), "you count 32", "different values"),
    ],
}


def _leaky_relu(kernel, random):
    x, grid = floats(random, random.integers(1, 40), np.float32), random.integers(1, 6, 2).tolist()
    return Launch(kernel, tuple(grid), {"x": x}, x.size).out


def _row_max(kernel, random):
    x = floats(random, random.integers(1, [4, 30]), np.float32)
    x[random.random(x.shape) < random.choice([0, 0.5, 1])] = -np.inf
    return Launch(kernel, (len(x), 8), {"x": x}, len(x)).out


TRIALS = {"grid-stride": Trial(_leaky_relu, 200), "row-max": Trial(_row_max, 200)}
