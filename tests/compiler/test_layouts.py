"""Columns, short rows and long rows get loops of their own on the CPU. That changes no bit."""

import numpy as np
import pytest

import workbench as wb
from tests.support import assert_same_bits, name_of, rounded
from workbench import ops
from workbench.compiler.codegen.rows.bundles import MANY_ROWS
from workbench.compiler.codegen.targets import LANES, LARGE, PIECE


def touchy(shape, dtype=wb.float32, seed=0):
    """Values so far apart that even a sum in float64 depends on its order."""
    random = np.random.default_rng(seed)
    x = random.normal(size=shape) * 2.0 ** random.integers(-20, 1, shape)
    x[..., 0] = 2.0 ** (12 if dtype == wb.float16 else 45)
    x[..., -1] = -x[..., 0]
    return rounded(x, dtype)


def as_columns(x):
    """The same values, with the last two axes exchanged in memory."""
    return np.ascontiguousarray(x.swapaxes(-1, -2)).swapaxes(-1, -2)


def source_of(function, *inputs):
    [kernel] = wb.explain(function, *inputs).kernels
    return kernel.source


def by_general_loops(function, x, *others):
    """From calls on so few contiguous rows that they get no special loops."""
    rows = np.ascontiguousarray(x).reshape(-1, x.shape[-1])
    few = min((LARGE - 1) // x.shape[-1], MANY_ROWS - 1)
    parts = [function(rows[k : k + few], *others).asnumpy() for k in range(0, len(rows), few)]
    return np.concatenate(parts).reshape(x.shape[:-1] + parts[0].shape[1:])


def documented_sum(row):
    """The order that docs/arithmetic.md gives, in NumPy."""
    total = 0.0
    for piece in np.split(row.astype(float), range(PIECE, len(row), PIECE)):
        lanes = np.pad(piece, (0, -len(piece) % LANES)).reshape(-1, LANES).cumsum(axis=0)[-1]
        while len(lanes) > 1:
            lanes = np.add(*np.split(lanes, 2))
        total += lanes[0]
    return np.float32(total)


@pytest.mark.parametrize("length", [PIECE, 8 * PIECE + 77])
def test_a_sum_has_the_documented_order_alone_in_a_batch_and_down_a_column(length):
    x = touchy((19, length))
    expected = np.array([documented_sum(row) for row in x])
    assert (expected != x.sum(-1, dtype=float).astype(np.float32)).any()
    assert_same_bits(ops.sum(x, -1), expected)
    assert_same_bits(ops.sum(x[:1], -1), expected[:1])
    assert_same_bits(ops.sum(x.T.copy(), 0), expected)
    assert ("stage" in source_of(ops.sum, x[0])) == (length > PIECE)


ONE_PASS = {
    "extremes": lambda x, row: ops.amax(x, -1) - ops.amin(x * row, -1),
    "masked": lambda x, row: ops.mean(ops.where(x > row, x * row, 0), -1).exp(),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("extremes", wb.float32, (591, 137)),
        ("masked", wb.float16, (3, 1100, 21)),
        ("masked", wb.float32, (2, 5, PIECE + 2999)),
    ],
)
def test_one_pass_down_columns(name, dtype, shape):
    x, row, function = touchy(shape, dtype), touchy(shape[-1:], dtype, 1), wb.jit(ONE_PASS[name])
    x[..., 1, 9] = np.nan
    assert "for slot in" in source_of(function, as_columns(x), row)
    assert_same_bits(function(as_columns(x), row), by_general_loops(function, x, row))


@wb.jit
def several_passes(x, row):
    top = ops.argmax(x, -1, keepdim=True).astype(x.dtype)
    return ops.log_softmax(x * row) + ops.layer_norm(x, x.shape[-1], row) * top


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "shape", "turn"),
    [
        (wb.float32, (3, 1101, 21), as_columns),
        (wb.float64, (1400, 49), np.asarray),
        (wb.bfloat16, (22_001, 3), np.asarray),
    ],
    ids=name_of,
)
def test_several_passes_over_bundles_of_rows(dtype, shape, turn):
    x, row = touchy(shape, dtype), touchy(shape[-1:], dtype, 1)
    x[..., 1:4, 1] = np.nan, np.inf, -np.inf
    x[..., 4, :], x[..., 5, :] = -0.0, np.resize([0.0, -0.0], shape[-1])
    kernels = wb.explain(several_passes, turn(x), row).kernels
    assert any("transpose_back(" in kernel.source for kernel in kernels)
    assert_same_bits(several_passes(turn(x), row), by_general_loops(several_passes, x, row))


def spaced(x):
    return np.repeat(x, 2, -1)[..., ::2]


STRIDED = {
    "every other column": ((3301, 21), lambda x: spaced(x.T).T),
    "short rows with gaps": ((14_001, 5), spaced),
    "backwards": ((3301, 21), lambda x: as_columns(x[::-1])[::-1]),
    "permuted": ((40, 250, 7), np.asfortranarray),
    "many small rows": ((300, 3), np.asarray),
    "small columns": ((130, 40), as_columns),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", STRIDED)
def test_bundles_of_rows_that_lie_in_other_ways(name):
    shape, laid_out = STRIDED[name]
    x = touchy(shape)
    x[..., 1, 1], x[..., 2, :] = np.nan, 0
    for function in (lambda x: ops.sum(x, -1), lambda x: ops.logsumexp(x, -1)):
        assert "last bundle" in source_of(function, laid_out(x))
        assert_same_bits(function(laid_out(x)), by_general_loops(function, x))
    assert_same_bits(ops.all(laid_out(x), -1), x.all(-1))
    assert_same_bits(ops.any(laid_out(x), -1), x.any(-1))


@pytest.mark.parametrize("length", [2, 10, 16, 17])
def test_the_shortest_rows_are_unrolled_and_keep_the_documented_order(length):
    x = touchy((LARGE // length + 5, length))
    source = source_of(lambda x: ops.sum(x, -1), x)
    assert (f"length = {length}" in source) == (length <= 16)
    expected = np.array([documented_sum(row) for row in x[-200:]])
    assert_same_bits(ops.sum(x, -1).asnumpy()[-200:], expected)


@pytest.mark.slow
@pytest.mark.parametrize("function", [ops.log_softmax, lambda x: ops.logsumexp(x, -1)])
def test_it_does_not_matter_which_zero_a_bundle_takes_for_the_largest(function):
    x = np.random.default_rng(5).choice(np.float32([0.0, -0.0, *[-np.inf] * 30]), (1400, 49))
    assert_same_bits(function(x), by_general_loops(function, x))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(2, 5, 3), (2, 17, PIECE + 5)])
def test_a_softmax_along_another_axis_is_one_kernel(shape):
    x = np.random.default_rng(2).normal(0, 2, shape).astype(np.float32)
    turned = x.swapaxes(1, 2).copy()
    assert len(wb.explain(lambda x: ops.softmax(x, 1), turned).kernels) == 1
    assert_same_bits(ops.softmax(turned, 1), ops.softmax(x).asnumpy().swapaxes(1, 2))


def test_a_result_that_is_also_read_is_still_copied():
    x = np.random.default_rng(3).normal(0, 2, (5, 7)).astype(np.float32)

    @wb.jit
    def both(x):
        y = ops.softmax(x.T)
        return y.T, y

    turned, plain = both(x)
    assert_same_bits(plain, ops.softmax(x.T.copy()).asnumpy())
    assert_same_bits(turned, plain.asnumpy().T)


@pytest.mark.slow
def test_a_long_row_keeps_its_exponentials_where_there_is_space():
    x = np.random.default_rng(1).normal(0, 2, (40, 9001)).astype(np.float32)
    longer = np.pad(x, [(0, 0), (0, 130_000)], constant_values=-np.inf)
    expected = ops.softmax(x).asnumpy()
    for rows, place in ((x, "workspace"), (longer[:3], "kept0"), (longer, None)):
        source = source_of(ops.softmax, rows)
        assert [name for name in ("workspace", "kept0") if name in source] == [place] * bool(place)
        assert_same_bits(ops.softmax(rows).asnumpy()[:, :9001], expected[: len(rows)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 7, 1043, 3), wb.float32), ((5, 61, 5, 49), wb.float16)], ids=name_of
)
def test_a_map_over_short_rows_spreads_what_is_broadcast(shape, dtype):
    random = np.random.default_rng(4)
    shapes = [(shape[0] + 1, *shape[1:]), shape[-1:], (shape[1], 1, 1), (*shape[:-1], 60)]
    x, row, channel, wider = (rounded(random.normal(size=each), dtype) for each in shapes)
    mask = random.random((shape[0], 1, *shape[2:])) < 0.5

    def function(where, x, row, channel, wider, mask):
        return where(mask, x[1:] + row, channel * wider[..., 2 : 2 + shape[-1]])

    ours = wb.jit(lambda *inputs: function(ops.where, *inputs))
    inputs = [wb.Tensor(each) for each in (x, row, channel, wider, mask)]
    assert "height" in source_of(ours, *inputs)
    assert_same_bits(ours(*inputs), function(np.where, x, row, channel, wider, mask))


@pytest.mark.parametrize(
    ("shape", "order", "dtype", "mark"),
    [
        ((2, 3, 11_003), (0, 2, 1), wb.float32, "scatter(out0, at"),
        ((2, 11_003, 3), (0, 2, 1), wb.float16, "* 3, 3, n)"),
        ((9_001, 9), (1, 0), wb.float32, "transpose("),
        ((21, 5, 19, 37), (3, 2, 1, 0), wb.float64, "transpose("),
    ],
)
def test_a_copy_in_any_order_of_loops_moves_every_element(shape, order, dtype, mark):
    x = touchy(shape, dtype)
    assert mark in source_of(lambda x: x.permute(order), wb.Tensor(x))
    assert_same_bits(wb.Tensor(x).permute(order), x.transpose(order))


def test_parts_that_interleave_leave_each_others_elements_alone():
    x, y = touchy((2, LARGE + 5))
    assert_same_bits(ops.stack([x, y], -1), np.stack([x, y], -1))


def test_a_map_stores_where_a_copy_would_have_put_its_result():
    x, turned = touchy((3, 4, 10)), wb.jit(lambda x: (-x).reshape(3, 4, 2, 5).permute(2, 3, 1, 0))
    assert len(wb.explain(turned, x).kernels) == 1
    assert_same_bits(turned(x), -x.reshape(3, 4, 2, 5).transpose(2, 3, 1, 0))


def test_a_sum_down_three_columns_keeps_the_documented_order():
    x = touchy((3, 3 * PIECE + 5))
    assert_same_bits(ops.sum(x.T.copy(), 0), np.array([documented_sum(row) for row in x]))


def test_many_elements_are_picked_as_few_are():
    x = np.arange(600 * 700, dtype=np.int32).reshape(600, 700)
    i = np.arange(-300, 300) ** 3 % 1200 - 600
    for index in (np.s_[1:], np.s_[:, i], np.s_[list(i), ::-1], np.s_[i[:, None], i], np.s_[i, i]):
        assert_same_bits(wb.Tensor(x)[index], x[index])
    with pytest.raises(IndexError, match="out of bounds"):
        wb.Tensor(x)[i + 1000]


@pytest.mark.parametrize("length", [3, 8, 34, 128])
def test_short_columns_keep_the_documented_order(length):
    x = touchy((LARGE // length + 37, length))
    expected = np.array([documented_sum(row) for row in x[-100:]])
    assert "for turn in" in source_of(lambda x: ops.sum(x, -1), as_columns(x))
    assert_same_bits(ops.sum(as_columns(x), -1).asnumpy()[-100:], expected)


@pytest.mark.parametrize("turn", [np.asarray, as_columns])
def test_a_sum_that_stands_by_runs_for_the_rows_that_overflow(turn):
    x = touchy((300, 256), wb.float64)
    x[5, [0, 32, 64, 96]] = 1.5e308, 1.5e308, -1.5e308, -1e308
    centred = wb.jit(lambda x: x - ops.mean(x, -1, True))
    assert " if " in source_of(centred, turn(x))
    assert np.isfinite(centred(turn(x)).asnumpy()).all()
    assert_same_bits(centred(turn(x)), by_general_loops(centred, x))
