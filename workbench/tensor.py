"""The Tensor: an array that operators take and return."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from workbench import arrays, dtypes, tape, trees
from workbench.backends import dlpack
from workbench.backends.base import to_host
from workbench.backends.cuda import exchange
from workbench.catalog import arithmetic, elementary, exponential, logic, reductions, shaping
from workbench.dispatch import dispatch, is_recording, run_recorded
from workbench.dtypes import Array, DType
from workbench.ir.graph import Shape
from workbench.ir.operator import Call, Operator
from workbench.ir.trace import Value
from workbench.recording import SCALAR_TYPES, Handle

TensorLike: TypeAlias = "Tensor | Array | np.generic | float | Sequence[Any]"


def _method(op: Operator, reflected: bool = False) -> Any:
    call = op.bind()

    def method(self: "Tensor", other: Any) -> Any:
        is_known = isinstance(other, Tensor | np.generic | int | float | list | tuple)
        if not (is_known or hasattr(other, "__dlpack__") or _is_on_gpu(other)):
            return NotImplemented
        return apply(call, other, self) if reflected else apply(call, self, other)

    return method


def _named(op: Operator) -> "Callable[..., Tensor]":
    def method(*inputs: Any, **attributes: Any) -> "Tensor":
        return apply(op.bind(**attributes), *inputs)

    method.__name__, method.__doc__ = op.name, op.__doc__
    return method


def _along(op: Operator, x: "Tensor", axis: Any, keep_dims: bool) -> "Tensor":
    from workbench import axes  # which is built on Tensor

    return axes.reduce(op, x, axis, keep_dims)


class Tensor(Handle):
    """An n-dimensional array of one dtype. Operators never write to it.

    `Tensor(data)` copies. An array keeps its dtype; Python floats become float32, and ints int64.
    `Tensor(shape=[None, 2], dtype=...)` has no values, and is only a hint for `Cell.set_inputs`.
    """

    __slots__ = ()
    __array_priority__ = 100  # so that array + tensor is a Tensor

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

    def asnumpy(self) -> Array:
        """The values, as a NumPy array that shares the Tensor's memory from now on.

        If the Tensor shares GPU memory with another library, it stays there and this is a copy.
        """
        tape.note_reading(self)
        self._prepare_for_writes()
        if self._shared:
            return self._peek()
        array = self._data = to_host(self._computed())
        self._shared = True
        return array

    @property
    def shape(self) -> Shape:
        shape: Shape = (self._node if self._data is None else self._data).shape
        return shape

    @property
    def dtype(self) -> DType:
        dtype: DType = (self._node if self._data is None else self._data).dtype
        return dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def astype(self, dtype: Any) -> "Tensor":
        """A copy in another dtype; see `ops.cast`."""
        return apply(shaping.cast.bind(dtype=dtype), self)

    def reshape(self, *shape: Any) -> "Tensor":
        """The same values in another shape. One size may be -1."""
        sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
        return apply(shaping.view(shaping.reshape, shape=_resolved(sizes, self.shape)), self)

    def item(self) -> Any:
        """The only element, as a Python number."""
        tape.note_reading(self)
        return self._only_element()

    def _only_element(self) -> Any:
        if self.size != 1:
            raise ValueError(
                f"Only a Tensor of one element is a number or a truth value; this one has shape "
                f"{self.shape}. Use ops.where, or asnumpy().any() or .all()."
            )
        return self._peek().item()

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers."""
        tape.note_reading(self)
        return self._peek().tolist()

    def __getitem__(self, index: Any) -> "Tensor":
        """A copy of some elements, chosen as in NumPy. This is no operator: NumPy does it."""
        if tape.following(self):
            raise NotImplementedError(
                "Indexing a Tensor is not an operator, so wb.grad and wb.exact cannot follow it. "
                "Index the array before you pass it in, or multiply by a mask."
            )
        return Tensor(self._peek()[index])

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

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        tape.note_reading(self, by="NumPy")
        if copy or (dtype is not None and dtype != self.dtype):
            return np.array(self._peek(), dtype)
        return self.asnumpy()

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """NumPy's functions get an array. `np.sum` would call our `sum` with NumPy's keywords."""
        if args and args[0] is self and function not in (np.shape, np.ndim, np.size):
            args = (np.asarray(self), *args[1:])
        return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """For `torch.as_tensor(tensor, device="cuda")` and `cupy.asarray(tensor)`, with no copy."""
        if not exchange.is_on_real_gpu(self._computed()):  # which the protocol says in this way
            raise AttributeError("only a Tensor on a real GPU has __cuda_array_interface__")
        tape.note_reading(self, by="The CUDA Array Interface")
        self._share_on_gpu()
        return exchange.interface_of(self._data)

    def __dlpack_device__(self) -> tuple[int, int]:
        return exchange.dlpack_device(self._computed())

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """For `torch.from_dlpack(tensor)` and the like, which then share the Tensor's memory."""
        tape.note_reading(self, by="DLPack")
        request = dlpack.Request(stream, max_version, dl_device, copy)
        if not exchange.is_on_real_gpu(self._computed()):
            return dlpack.lend_from_host(self.asnumpy(), request)
        self._share_on_gpu()
        return exchange.dlpack_capsule(self._data, request)

    def _share_on_gpu(self) -> None:
        self._shared = True
        self._prepare_for_writes()

    def _prepare_for_writes(self) -> None:
        """Recorded operators and open tapes must see the values as they are now."""
        run_recorded()
        for each in tuple(tape.OPEN):
            each.keep_values_of(self)

    def _snapshot(self) -> "Tensor":
        if self._shared and exchange.is_on_real_gpu(self._computed()):
            return wrap(self._data.copy(), shared=False)
        return super()._snapshot()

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

    __add__, __radd__ = _method(arithmetic.add), _method(arithmetic.add, reflected=True)
    __sub__, __rsub__ = _method(arithmetic.sub), _method(arithmetic.sub, reflected=True)
    __mul__, __rmul__ = _method(arithmetic.mul), _method(arithmetic.mul, reflected=True)
    __truediv__, __rtruediv__ = _method(arithmetic.div), _method(arithmetic.div, reflected=True)
    __pow__, __rpow__ = _method(elementary.pow_), _method(elementary.pow_, reflected=True)
    __lt__, __le__ = _method(logic.less), _method(logic.less_equal)
    __gt__, __ge__ = _method(logic.greater), _method(logic.greater_equal)
    __eq__, __ne__ = _method(logic.equal), _method(logic.not_equal)
    __hash__ = Handle.__hash__

    __neg__, __abs__ = _named(arithmetic.neg), _named(arithmetic.abs_)

    abs, square = __abs__, _named(arithmetic.square)
    sqrt, rsqrt, pow = _named(elementary.sqrt), _named(elementary.rsqrt), _named(elementary.pow_)
    exp, log = _named(elementary.exp), _named(elementary.log)
    sigmoid, tanh = _named(exponential.sigmoid), _named(exponential.tanh)

    def sum(self, axis: Any = None, *, keepdims: bool = False) -> "Tensor":
        """The sum along some axes, or all. bool is counted in int64."""
        terms = self.astype(dtypes.int64) if self.dtype == dtypes.bool_ else self
        return _along(reductions.sum_, terms, axis, keepdims)

    def mean(self, axis: Any = None, keep_dims: bool = False) -> "Tensor":
        """The average along some axes, or all."""
        return _along(reductions.mean, self, axis, keep_dims)

    def amax(self, axis: Any = None, keepdims: bool = False) -> "Tensor":
        """The largest value along some axes, or all."""
        return _along(reductions.amax, self, axis, keepdims)

    def amin(self, axis: Any = None, keepdims: bool = False) -> "Tensor":
        """The smallest value along some axes, or all."""
        return _along(reductions.amin, self, axis, keepdims)


class _Placeholder:
    def __init__(self, shape: tuple[int | None, ...], dtype: DType) -> None:
        self.shape, self.dtype = shape, dtype

    def to_host(self) -> NoReturn:
        raise ValueError("This Tensor has a shape but no values; it is only for Cell.set_inputs")


def _resolved(sizes: Sequence[Any], old: Shape) -> Shape:
    try:
        shape = tuple(map(operator.index, sizes))
    except TypeError:
        raise TypeError(f"reshape: shape must be a tuple of ints, got {sizes!r}") from None
    known = -math.prod(shape)
    if shape.count(-1) == 1 and known > 0:
        shape = tuple(math.prod(old) // known if n == -1 else n for n in shape)
    if min(shape, default=0) < 0 or math.prod(shape) != math.prod(old):
        raise ValueError(f"reshape: shape {tuple(sizes)} does not fit a tensor of shape {old}")
    return shape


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
        return tensor._snapshot() if is_recording() else tensor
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
    return apply(shaping.stack.bind(), *rows)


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
