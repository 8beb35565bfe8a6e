"""The Tensor: an array that operators take and return."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeAlias, cast

import numpy as np

from workbench.backends.cuda import exchange
from workbench.catalog.moving import indexing, joining, shaping, views
from workbench.ir import dtypes
from workbench.ir.dtypes import Array, DType
from workbench.ir.operator import Call, Operator
from workbench.ir.tensors import runtime
from workbench.ir.value import Value
from workbench.runtime import arrays, tape, trees
from workbench.runtime.dispatch import as_one_call, dispatch, reads_late, this_thread
from workbench.runtime.exchange import Exporter
from workbench.runtime.methods import Methods
from workbench.runtime.recording import SCALAR_TYPES, Handle
from workbench.runtime.repeats import remembering
from workbench.runtime.settings import get_context

TensorLike: TypeAlias = "Tensor | Array | np.generic | float | Sequence[Any]"
_reversed = remembering(functools.partial(views.permuted, dims=None))
_indexed = remembering(indexing.indexed)
_MANY = 1 << 18  # elements


class Tensor(Exporter, Methods):
    """An n-dimensional array of one dtype. Operators never write to it.

    Args:
        input_data: the values, which are copied.
        dtype: by default an array's own, float32 for Python's floats, and int64 for its ints.
        shape: in place of values, such as [None, 2], to make a hint for `Cell.set_inputs`.

    Example:
        >>> wb.Tensor([[1, 2, 3]], wb.float16).shape
        (1, 3)
    """

    __slots__ = ()
    __module__ = "workbench.tensor"  # where pickles look for it

    def __init__(
        self, input_data: Any = None, dtype: Any = None, shape: Sequence[int | None] | None = None
    ) -> None:
        dtype = None if dtype is None else dtypes.as_dtype(dtype, "Tensor")
        self._shared = False
        if shape is not None:
            if input_data is not None or dtype is None:
                raise ValueError("Tensor: give either input_data, or a shape and a dtype")
            self._data = _Placeholder(tuple(shape), dtype)
        elif isinstance(input_data, Tensor) or _is_on_gpu(input_data) or _is_taped(input_data):
            input_data = as_tensor(input_data, "Tensor: input_data", beside=dtype)
            call = shaping.cast.bind(dtype=input_data.dtype if dtype is None else dtype)
            dispatch(call, [input_data], self)
        else:
            self._data = arrays.copied(input_data, dtype, "Tensor: input_data")

    @staticmethod
    def from_numpy(array: Array) -> "Tensor":
        """A Tensor that shares the array's memory, whatever its strides."""
        if not isinstance(array, np.ndarray):
            raise TypeError(f"Tensor.from_numpy: expected an array, got {type(array).__name__}")
        return wrap(arrays.readable(array, "Tensor.from_numpy: array"), shared=True)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def numpy(self) -> Array:
        """The same as `asnumpy`."""
        return self.asnumpy()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if type(array := self._data) is np.ndarray and array.size == 1 and not tape.OPEN:
            return array.item()
        tape.note_reading(self)
        return self._only_element()

    def _only_element(self) -> Any:
        if self.size != 1:
            raise ValueError(
                f"Only a Tensor of one element is a number or a truth value; this one has shape "
                f"{self.shape}. Use ops.where, or its any() or all()."
            )
        return self._peek().item()

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers."""
        tape.note_reading(self)
        return self._peek().tolist()

    def __getitem__(self, index: Any) -> "Tensor":
        """Some elements, chosen as in NumPy. They share no memory with this Tensor."""
        array, state = self._data, this_thread.state
        is_followed = tape.OPEN or state.recording or state.observer
        # If nothing will follow the result, to look at a few values need compile no kernel.
        if type(array) is np.ndarray and not is_followed:
            if array.size < _MANY:
                return wrap(np.array(array[_for_numpy(index)], order="C"), False)
            if not _picks_many(array, index):
                return Tensor(array[_for_numpy(index)])
        return cast("Tensor", _indexed(self, index))

    @property
    def T(self) -> "Tensor":
        """The axes in reverse order."""
        return _reversed(self)  # type: ignore[no-any-return]

    def __iter__(self) -> "Iterator[Tensor]":
        return (self[k] for k in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._only_element())

    def __int__(self) -> int:
        return int(self._only_element())

    def __float__(self) -> float:
        tape.note_reading(self, by="float(), or a function of math,")
        return float(self._only_element())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A 0-d Tensor has no len()")
        return self.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        tape.note_reading(self, by="pickle")
        return Tensor, (self._peek(),)

    def __copy__(self) -> "Tensor":
        return Tensor(self)

    def __deepcopy__(self, memo: Any) -> "Tensor":
        return Tensor(self)

    def __str__(self) -> str:
        return repr(self) if isinstance(self._data, _Placeholder) else str(self._peek())

    def __format__(self, spec: str) -> str:
        return format(self._only_element(), spec) if spec else str(self)

    def __repr__(self) -> str:
        head = f"Tensor(shape={list(self.shape)}, dtype={self.dtype}"
        if isinstance(self._data, _Placeholder):
            return f"{head})"
        return f"{head}, value={chr(10) if self.ndim > 1 else ''}{self})"

    __hash__ = Handle.__hash__


def _for_numpy(index: Any) -> Any:
    """NumPy's own way to a Tensor's values would leave that Tensor sharing its memory."""
    if type(index) is tuple:
        return tuple([x._peek() if isinstance(x, Tensor) else x for x in index])
    return index._peek() if isinstance(index, Tensor) else index


def _picks_many(array: Array, index: Any) -> bool:
    """Whether about so many elements are picked that a kernel is quicker than NumPy."""
    if get_context("device_target") != "CPU":
        return False
    items = index if type(index) is tuple else (index,)
    arrays = [x for x in items if isinstance(x, Tensor | np.ndarray | list)]
    if any(getattr(x, "dtype", None) == dtypes.bool_ for x in arrays):
        return False
    others = tuple(0 if any(x is each for each in arrays) else x for x in items)
    try:
        each = np.size(array[others])
    except IndexError:
        return False
    sizes = (len(x) if isinstance(x, list) else x.size for x in arrays)
    return each * max(sizes, default=1) >= _MANY


class _Placeholder:
    def __init__(self, shape: tuple[int | None, ...], dtype: DType) -> None:
        self.shape, self.dtype = shape, dtype

    def to_host(self) -> NoReturn:
        raise ValueError("This Tensor has a shape but no values; it is only for Cell.set_inputs")


def wrap(array: Any, shared: bool) -> Tensor:
    """A Tensor around a back end's array, unchecked."""
    tensor = object.__new__(Tensor)
    tensor._data, tensor._shared = array, shared
    return tensor


def as_tensor(x: Any, who: str, beside: DType | None = None) -> Tensor:
    """Tensors pass, arrays are wrapped, and numbers and lists are converted.

    Python's floats become float32, unless they are to be used `beside` float64.
    """
    if isinstance(x, Tensor):
        if isinstance(x._data, _Placeholder):
            x._data.to_host()
        return x
    if isinstance(x, np.ndarray) or _is_on_gpu(x):
        read = arrays.readable if isinstance(x, np.ndarray) else exchange.borrow
        tensor = wrap(read(x, who), shared=True)
        # A graph reads its inputs later, when the array may hold something else.
        return tensor._snapshot() if reads_late() else tensor
    if _is_taped(x):
        return _stacked(x, who)
    is_wide = beside is not None and beside == dtypes.float64 and arrays.holds_floats(x)
    return wrap(arrays.copied(x, beside if is_wide else None, who), shared=False)


def _is_taped(x: Any) -> bool:
    """A list with Tensors in it, of which NumPy would take the values and lose the gradient."""
    is_list = bool(tape.OPEN) and isinstance(x, list | tuple)
    return is_list and any(isinstance(item, Tensor) for item in trees.leaves(x))


def _stacked(items: Sequence[Any], who: str) -> Tensor:
    """The Tensor that NumPy would make of the list, made by operators."""
    values = trees.mapped(items, lambda x: x._peek() if isinstance(x, Tensor) else x)
    dtype = arrays.copied(values, None, who).dtype
    rows = [x if type(x) is Tensor and x.dtype == dtype else Tensor(x, dtype) for x in items]
    return cast("Tensor", joining.stack(rows))


def _is_on_gpu(x: Any) -> bool:
    """Another library's array in device memory."""
    return not isinstance(x, Tensor) and exchange.is_foreign(x)


def _is_array(x: Any) -> bool:
    """Host arrays of torch and jax are left out, as a function may want them as they are."""
    speaks_only_dlpack = hasattr(x, "__dlpack__") and not hasattr(x, "__array__")
    return isinstance(x, np.ndarray) or speaks_only_dlpack or _is_on_gpu(x)


def wrap_arrays(x: Any, who: str) -> Any:
    """An argument for a user's function: arrays become Tensors, inside lists and tuples too."""
    if _is_array(x):
        return as_tensor(x, who)
    if type(x) in (list, tuple) and any(isinstance(y, list | tuple) or _is_array(y) for y in x):
        return type(x)(wrap_arrays(item, who) for item in x)
    return x


def taken_as_constant(x: Any) -> Any:
    """For a stopwatch: arguments that nothing will write to, and that are therefore not copied."""
    x = wrap_arrays(x, "an input")
    return trees.mapped(x, lambda y: wrap(y._computed(), False) if isinstance(y, Tensor) else y)


def apply(call: Call, *inputs: Any) -> Tensor:
    """Run or record one operator."""
    operands: Sequence[Any] = inputs
    for x in inputs:
        if type(x) is not Tensor:
            if any(isinstance(each, Value) for each in inputs):  # inside a user's formula
                traced: Tensor = call.op.formula(*inputs, **call.attributes)
                return traced
            operands = [_operand(call.op, k, inputs) for k in range(len(inputs))]
            break
    result = object.__new__(Tensor)
    result._shared = False
    dispatch(call, operands, result)
    return result


def _operand(op: Operator, position: int, inputs: Sequence[Any]) -> Any:
    x = inputs[position]
    if type(x) is Tensor or type(x) in SCALAR_TYPES:
        return x
    if isinstance(x, float) and len(inputs) > 1:
        return float(x)  # np.float64, as np.sqrt(2) gives, is a Python float too
    is_wide = isinstance(x, list | tuple) and any(map(_is_float64, inputs))
    who = f"{op.name}: {op.input_name(position)}"
    return as_tensor(x, who, beside=dtypes.float64 if is_wide else None)


def _is_float64(x: Any) -> bool:
    return hasattr(x, "dtype") and str(x.dtype).endswith("float64")  # torch's has a prefix


runtime.tensor_type = Tensor
runtime.apply, runtime.as_tensor, runtime.new_tensor = apply, as_tensor, Tensor
runtime.as_one_graph, runtime.setting = as_one_call, get_context
runtime.values = Tensor._peek  # type: ignore[assignment]
runtime.is_on_host, runtime.strides = Tensor._is_on_host, Tensor._strides  # type: ignore[assignment]
