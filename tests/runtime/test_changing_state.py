"""What a program changes between two operators, or between two calls, is seen as Python sees it."""

import collections
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from tests.support import FLOATS, MODES, Net, python
from workbench import Tensor, ops
from workbench import primitives as p
from workbench.backends.cpu import helper
from workbench.catalog import OPERATORS
from workbench.ir.kinds import MAP

SLOPE = 2.0


def by_global():
    return (lambda x: x * SLOPE), lambda value: globals().update(SLOPE=value)


def by_closure():
    slope = 2.0

    def change(value):
        nonlocal slope
        slope = value

    return (lambda x: p.maximum(x, 0) * slope), change


def by_attribute():
    config = SimpleNamespace(slope=2.0)
    return (lambda x: x * config.slope), lambda value: setattr(config, "slope", value)


def by_another_operator():
    formula, change = by_closure()
    inner = wb.operator(formula)
    return (lambda x: inner(x)), change


@pytest.mark.parametrize("make", [by_global, by_closure, by_attribute, by_another_operator])
def test_an_operator_follows_what_its_formula_reads_in_every_use(make):
    formula, change = make()
    op = wb.operator(formula)
    fused, x = wb.jit(lambda x: op(x) + 0), np.ones(1, np.float32)
    for slope, dtypes in [(3.0, [wb.float32]), (5.0, [wb.float16, wb.float32]), (2.0, [])]:
        change(slope)
        results = [op(x.astype(dtype)) for dtype in dtypes] + [wb.exact(op, x)]
        results += [fused(x), fused(x), wb.grad(op)(x)] if dtypes else []
        assert [y.item() for y in results] == [slope] * len(results)


def test_a_given_gradient_follows_too_and_tells_the_zeros_apart():
    config, op = {"slope": 0.0}, wb.operator(lambda x: x)
    op.gradient(lambda dy, x: dy * config["slope"])
    assert not np.signbit(wb.grad(op)(Tensor(1.0)).item())
    config["slope"] = -0.0
    assert np.signbit(wb.grad(op)(Tensor(1.0)).item())


def test_a_formula_that_has_not_changed_keeps_its_kernels():
    for built_in in OPERATORS.values():
        if built_in.kind is MAP and len(built_in.inputs) == 1 and not built_in.attributes:
            config = {"op": built_in, "nan": float("nan")}
            op = wb.operator(lambda x, *, k=1.0: config["op"](x) + config["nan"])  # noqa: B023
            form = op.bind().form
            for dtype in FLOATS:
                form.typed((dtype,))
            assert op.bind().form is form, built_in


def passed(buffer, body):
    return body, buffer


def shared(buffer, body):
    return body, Tensor.from_numpy(buffer)


def closed_over(buffer, body):
    held = Tensor.from_numpy(buffer)
    return (lambda _: body(held)), Tensor(0.0)


def through_a_cell(buffer, body):
    return (lambda _: Net(body)(buffer)), Tensor(0.0)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("way", [passed, shared, closed_over, through_a_cell])
def test_an_operator_reads_shared_memory_as_it_is_when_called(way, mode):
    memory = np.ones(4, np.float32)

    def body(x):
        memory[:] = 2
        first, again = x + 1, x + 1
        memory[:] = 100
        last = x + 1
        memory[:] = 0
        return first + again + last

    fn, argument = way(memory[::2], body)
    with wb.settings(**MODES[mode]):
        assert Net(fn)(argument).tolist() == [107, 107]


def test_a_function_of_nothing_but_operators_can_still_write_through_asnumpy():
    def square(x):
        values = x.asnumpy()
        y = x * x
        values += 10
        return y

    assert wb.jit(square)(np.float32([3])).tolist() == [9]
    assert wb.grad(square)(np.float32([3])).tolist() == [6]


@pytest.mark.parametrize("transform", [wb.grad, lambda fn: wb.jit(wb.grad(fn))])
def test_a_gradient_reads_an_argument_as_it_was(transform):
    x = np.float32([3])

    def square(y):
        result = y * y
        x[:] = 100
        return result

    assert transform(square)(x).tolist() == [6]


def test_an_unchanged_array_is_one_input_of_the_fused_kernel():
    x = np.full(8, np.nan, np.float32)
    [kernel] = wb.explain(wb.jit(Net(lambda x: x * x + x)), x).kernels
    assert kernel.bytes_read == x.nbytes


def test_nothing_is_copied_for_a_function_that_cannot_write():
    x, peaks = np.ones(1 << 18, np.float32), []
    for fn in [lambda x: (x * x).sum()] * 2:  # the first call compiles
        tracemalloc.start()
        wb.jit(fn)(x)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[-1] < x.nbytes / 4


MASKED = np.ma.masked_less(np.float32([-7, 1]), 0)


class Variable:
    """As a variable of a netCDF file gives its values."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


@pytest.mark.filterwarnings("ignore:.*converting a masked element")
@pytest.mark.parametrize(
    "data",
    [
        [MASKED],
        [[1.0, 2.0], MASKED],
        ([MASKED.data], (MASKED,)),
        [collections.deque([MASKED])],
        [1.0, np.ma.masked],
        Variable(),
    ],
)
def test_a_mask_is_never_dropped(data):
    for use in (ops.sum, Tensor, lambda x: ops.add(np.float64([1, 1]), x)):
        with pytest.raises(TypeError, match="is a masked array"):
            use(data)


def test_helpers_are_shared_only_if_they_compute_the_same():
    def by_default(by):
        return helper(lambda v, by=by: v * by)

    def by_cell(by):
        return helper(lambda v: v * by)

    def by_name(by):
        return helper(eval("lambda v: v * by", {"by": by}))

    for scaling in (by_default, by_cell, by_name):
        assert len({scaling(by) for by in (2, 2.0, 3, 0.0, -0.0, 2)}) == 5
    assert (by_cell(2).py_func(5), by_cell(3).py_func(5)) == (10, 15)


def test_numbas_variables_may_change_while_running():
    code = """
        import os, numba, numpy as np
        from workbench import ops
        from workbench.backends.cpu import threads
        from workbench.native import numba_internals

        def state():
            compiled_for = numba_internals._Codegen().magic_tuple()
            return threads.count(), numba_internals.machine(), compiled_for

        ops.neg([1.0])
        before = state()
        os.environ.update(NUMBA_NUM_THREADS="2", NUMBA_CPU_NAME="generic")
        numba.core.config.reload_config()  # as any compilation does
        print(before[0], state() == before)
    """
    assert python(code, NUMBA_NUM_THREADS=8) == "8 True\n"
