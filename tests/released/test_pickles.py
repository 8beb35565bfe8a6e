"""What a release pickled still opens, and gives what it gave then."""

import pickle

import numpy as np

import workbench as wb
from tests.released import own
from tests.released.releases import each_entry
from tests.released.results import as_arrays, assert_same


@each_entry("tensors.pickle")
def test_a_tensor_opens_with_the_same_bits(name, pinned):
    tensor, values = pickle.loads(pinned["pickle"]), pinned["values"]
    assert type(tensor) is wb.Tensor
    assert (tensor.dtype, tensor.shape) == (values.dtype, values.shape)
    assert tensor.asnumpy().tobytes() == values.tobytes()


@each_entry("callables.pickle")
def test_a_callable_opens_and_gives_the_same_results(name, pinned):
    opened, arguments = pickle.loads(pinned["pickle"]), pinned["arguments"]
    assert {key: getattr(opened, key) for key in pinned["attributes"]} == pinned["attributes"]
    assert_same(as_arrays(opened(*arguments.values())), pinned["results"])
    # A generated signature can show names that the code behind it does not take.
    assert_same(as_arrays(opened(**arguments)), pinned["results"])


@each_entry("gradients.pickle")
def test_a_grad_operation_opens_and_gives_the_same_gradients(name, pinned):
    gradient = pickle.loads(pinned["pickle"])(own.block)
    assert_same(as_arrays(gradient(*map(wb.Tensor, pinned["arguments"]))), pinned["results"])


@each_entry("expressions.pickle")
def test_an_expression_on_a_tensor_gives_the_same_result(name, pinned):
    result = eval(name, {"np": np, "t": wb.Tensor(pinned["t"])})
    assert isinstance(result, wb.Tensor) == pinned["is a Tensor"]
    assert_same(as_arrays(result), pinned["results"])
