"""Lesson 11: matmul."""

from collections import Counter
from typing import Any

import numpy as np

from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, hint_for, number, run
from workbench.course.launching import Launch, kernel_from
from workbench.ir.dtypes import Array

_EDGE = "A tile at the edge is cut short, but it is a tile all the same. Round the count up."


@exercise(
    "tile-traffic",
    hint="All of a is loaded once for each column of tiles, and all of b once for each row of "
    "tiles. Then c is stored once.",
)
def tile_traffic(answer: Any) -> str:
    for m, k, n, rows, columns in [
        (8, 5, 12, 4, 4),
        (24, 7, 20, 2, 10),
        (11, 3, 23, 4, 6),
        (9, 6, 13, 4, 3),
        (1, 50, 70, 16, 32),
        (5, 9, 3, 8, 8),
    ]:
        heights = [min(rows, m - i) for i in range(0, m, rows)]
        widths = [min(columns, n - j) for j in range(0, n, columns)]
        moved = sum(h * k + k * w + h * w for h in heights for w in widths)
        actual = number(call(answer, m, k, n, rows, columns), "The count")
        if actual != moved:
            raise Mistake(
                f"With m = {m}, k = {k}, n = {n} and tiles of {rows} × {columns}, `tiled` moves "
                f"{moved:,} elements, but you count {actual:,g}.",
                hint_for(actual, _miscounts(m, k, n, rows, columns)),
            )
    return "It is right for tiles that fit exactly, are cut short, or exceed the whole result."


def _miscounts(m: int, k: int, n: int, rows: int, columns: int) -> list[tuple[float, str]]:
    def moved(down: float, across: float) -> float:
        return m * k * across + k * n * down + m * n

    down, across = -(-m // rows), -(-n // columns)
    whole_tiles = down * across * (rows + columns) * k
    padded = "A tile at the edge loads and stores only the rows and columns that exist."
    swapped = "A tile's `rows` divide m, and its `columns` divide n. Which one repeats a?"
    return [
        (moved(down, across) - m * n, "That counts the loads. The result has to be stored too."),
        (moved(down, across) + m * n, "The sums start from zero, so c is stored but not loaded."),
        (4 * moved(down, across), "That counts bytes. The task asks for elements."),
        (moved(across, down), swapped),
        (moved(-(-m // columns), -(-n // rows)), swapped),
        (moved(m / rows, n / columns), _EDGE),
        (moved(m // rows, n // columns), _EDGE),
        (moved(m // rows + 1, n // columns + 1), "If the tiles fit exactly, none is left over."),
        (whole_tiles + m * n, padded),
        (whole_tiles + down * across * rows * columns, padded),
    ]


def _factors(m: int, k: int, n: int) -> tuple[Array, Array]:
    """Whole numbers, so that any order of summation is exact. No two are alike."""
    values = 1 + np.random.RandomState(0).permutation(m * k + k * n).astype(np.float32)
    return values[: m * k].reshape(m, k), values[m * k :].reshape(k, n)


def _product(a: Array, b: Array) -> Array:
    """With no BLAS, which can make a NaN of an infinity beside its own padding."""
    return np.asarray((a[:, :, None] * b).sum(axis=1))


def _first_difference(actual: Array, expected: Array) -> tuple[int, ...] | None:
    return next((tuple(at) for at in np.argwhere(actual != expected).tolist()), None)


class _Metered:
    """A matrix that counts its loads and stores, and allows only one element at a time."""

    def __init__(self, values: Array, counts: Counter[str]) -> None:
        self._values, self._counts = values, counts
        self.shape, self.size, self.dtype = values.shape, values.size, values.dtype

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Any) -> Any:
        found = self._values[index]
        if isinstance(found, np.ndarray):  # a view moves nothing yet
            return _Metered(found, self._counts)
        self._counts["loads"] += 1
        return found

    def __setitem__(self, index: Any, value: Any) -> None:
        self._values[index] = value
        self._counts["stores"] += np.size(self._values[index])

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise Mistake(
            "Your answer computes with a whole array, or a slice of one.",
            "Work as a kernel does: load single elements, such as a[i, p], into variables.",
        )

    __array__ = __matmul__ = __mul__ = __add__ = copy = dot = _refuse


@exercise(
    "register-tile",
    hint="Step i and j by 2. For each p, load two elements of a and two of b into variables, and "
    "add their four products to four sums.",
)
def register_tile(answer: Any) -> str:
    for m, k, n in [(2, 1, 2), (2, 3, 2), (4, 5, 6), (6, 2, 4)]:
        a, b = _factors(m, k, n)
        c, expected = np.zeros((m, n), np.float32), _product(a, b)
        factors: Counter[str] = Counter()
        result: Counter[str] = Counter()
        matrices = _Metered(a, factors), _Metered(b, factors), _Metered(c, result)
        said = f"For a of shape {a.shape} and b of shape {b.shape}"
        try:
            run(getattr(answer, "py_func", answer), *matrices)
        except Mistake as mistake:
            raise Mistake(_with_shapes(str(mistake), said), mistake.hint) from None
        if factors["stores"]:
            raise Mistake(f"{said}, the kernel writes to a or b.", "Only read them. Store in c.")
        if at := _first_difference(c, expected):
            message = f"{said}, c{list(at)} is {c[at]:g}, not {expected[at]:g}."
            raise Mistake(message, _register_hint(c, a, b, at))
        _expect_register_traffic(said, factors["loads"], result.total(), m, k, n)
    return "The product is right, with one load for each multiply-add in place of two."


def _with_shapes(message: str, said: str) -> str:
    before, raised, after = message.partition(", your function raised")
    return f"{said}{raised}{after}" if raised else before


def _register_hint(c: Array, a: Array, b: Array, at: tuple[int, ...]) -> str:
    i, j = at
    if c[at] == 0:
        return "Store all four sums of every tile in c. The function returns nothing."
    if c[at] == a[i, -1] * b[-1, j]:
        return (
            "That is only the last product. Set the sums to zero before the loop over p, and add."
        )
    if max(at) >= 2:
        return "The first tile is right. Each of the others needs its own i and j, and fresh sums."
    return "The sum for c[i, j] takes a[i, p] · b[p, j] for every p. Check which sum gets which."


def _expect_register_traffic(said: str, loads: int, to_c: int, m: int, k: int, n: int) -> None:
    if loads != m * k * n:
        raise Mistake(
            f"{said}, the result is right, but it takes {loads} loads from a and b. Tiles of "
            f"2 × 2 take {m * k * n}.",
            "Each a[...] or b[...] is a load. Put the value in a variable, and use that twice."
            if loads > m * k * n
            else "Registers are few. Keep only the four sums and the four values for this p.",
        )
    if to_c > 2 * m * n:  # `c[i, j] += total` loads as well as stores
        raise Mistake(
            f"{said}, the result is right, but c is loaded or stored {to_c} times, and has only "
            f"{m * n} elements.",
            "Keep the four sums in variables, and store them after the loop over p.",
        )


_TILE = 4
_PAST_THE_END = (
    "Guard each access by itself: a[i, p] needs i < m and p < k, b[p, j] needs p < k and j < n, "
    "and out[i, j] needs i < m and j < n."
)
_UNWRITTEN = (
    "The thread at row i and column j stores out[i, j], if both exist. The grid's x runs along a "
    "row, so it gives j."
)
_STALE = (
    "Where a slab runs past k, store 0 in both arrays. What is left there may be infinite, and "
    "0 · inf is NaN."
)
_OUTSIDE = "A thread outside the result still loads its share of the slabs for the others."
# Each adds one difficulty.
_SHAPES = [
    ((4, 8, 4), "Begin from shared_matmul, and change only its loads and its store."),
    ((4, 6, 4), "k need not be a multiple of 4. Take the short last slab too, padded with zeros."),
    ((5, 3, 6), _OUTSIDE),
    ((1, 5, 5), _OUTSIDE),  # a grid that is not square tells x from y
]


@exercise("ragged-tiles", hint="Begin from shared_matmul, and keep both barriers.")
def ragged_tiles(answer: Any) -> str:
    kernel = kernel_from(answer)
    for shape, hint in _SHAPES:
        _expect_product(kernel, *_factors(*shape), hint)
    a, b = _factors(2, 2, 2)
    for odd in [(a + 4096, b), (a, b + 4096)]:  # too many digits for 16 bits
        _expect_product(kernel, *odd, "Keep both slabs and the total in float32.")
    a, b = _factors(4, 6, 4)
    a[0, 3] = a[1, 5] = b[3, 0] = b[5, 1] = np.inf  # in the slab before the last, and at the edge
    _expect_product(kernel, a, b, _STALE)
    return "On the virtual GPU it is right for odd shapes, with no race and no skipped barrier."


def _expect_product(kernel: Any, a: Array, b: Array, hint: str) -> None:
    (m, _), n = a.shape, b.shape[1]
    across, down = -(-n // _TILE), -(-m // _TILE)
    hints = {"out of bounds": _PAST_THE_END, "uninitialised": f"{_OUTSIDE} {_STALE}"}
    if across > 1:  # a barrier that is missing has shown by now, in a grid of one block
        hints["race"] = f"A column past the end of a row lands in the next row. {_PAST_THE_END}"
    launch = Launch(kernel, ((across, down), (_TILE, _TILE)), {"a": a, "b": b}, (m, n), hints)
    expected = _product(a, b)
    if at := _first_difference(launch.out, expected):
        said = launch.said + (", with some infinities" if np.isinf(a).any() else "")
        if not launch.writers(*at):
            raise Mistake(f"{said}, out{list(at)} is never written.", _UNWRITTEN)
        raise Mistake(f"{said}, out{list(at)} is {launch.out[at]:g}, not {expected[at]:g}.", hint)
    # Whole tiles only: at an edge, a sound kernel may load an element again in place of a guard.
    loads, needed = launch.loads("a") + launch.loads("b"), a.size * across + b.size * down
    if loads > needed and not any(size % _TILE for size in (*a.shape, n)):
        raise Mistake(
            f"{launch.said}, the result is right, but takes {loads} loads from a and b, where "
            f"{needed} would do.",
            "Each thread loads one element of each slab into shared memory, and all then use them.",
        )
