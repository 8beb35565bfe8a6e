"""An operator: one formula, with its gradient, its reference and the dtypes that it takes."""

import functools
import inspect
import re
import typing
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from workbench import dtypes
from workbench.dtypes import FLOATS, Array, DType
from workbench.ir.attributes import Attribute, Mask, read_attribute
from workbench.ir.derive import slope
from workbench.ir.evaluate import evaluate
from workbench.ir.trace import Trace, Value, trace

F = TypeVar("F", bound=Callable[..., Any])

# What is known of an input before its values: a dtype, or the type of a Python scalar.
InputType: TypeAlias = DType | type

# "map" works element by element, "row" on whole rows of the last axis, and "reduce" gives one
# value a row. A "view" computes nothing: it only reads the same memory in another way.
# For "host" there is no kernel: NumPy moves the values at once.
Loop: TypeAlias = Literal["map", "row", "reduce", "view", "host"]


@dataclass(eq=False, repr=False)
class Operator:
    """Positional parameters of the formula are tensors; keyword-only ones are attributes."""

    formula: Callable[..., Any]
    name: str
    dtypes: Collection[DType] = FLOATS
    latex: str = ""
    loop: Loop = "map"
    family: str = "custom"  # the heading that the docs list it under
    kinks: Mapping[float, float] = field(default_factory=dict)  # x -> the derivative taken there
    integers_as: DType | None = None  # what integer inputs are converted to, as in 1 / 2
    casts: bool = False  # the formula chooses the result's dtype
    identity_gradient: bool = False  # each input's gradient is dy itself, so it needs no kernel
    gradient_of: "Operator | None" = None

    def __post_init__(self) -> None:
        self.__doc__ = inspect.getdoc(self.formula) or ""
        self._gradient: Callable[..., Any] | None = None
        self._reference: Callable[..., Any] | None = None
        self._gradient_reference: Callable[..., Any] | None = None
        self._backward: dict[int, Operator] = {}
        self._forms: weakref.WeakValueDictionary[Any, Form] = weakref.WeakValueDictionary()
        self._bind = functools.lru_cache(maxsize=256, typed=True)(self._bind_anew)
        self._read_parameters()

    def _read_parameters(self) -> None:
        parameters = inspect.signature(self.formula).parameters.values()
        hints = _type_hints(self.formula)
        if any(p.kind == p.VAR_KEYWORD for p in parameters):
            raise TypeError(f"{self.name}: name each attribute; a formula cannot take **kwargs")
        inputs = [p for p in parameters if p.kind != p.KEYWORD_ONLY]
        if not inputs:
            raise TypeError(f"{self.name}: a formula needs at least one input")
        for p in inputs:
            if p.default is not p.empty:
                raise TypeError(
                    f"{self.name}: attributes come after a *, as in (x, *, {p.name}={p.default!r})"
                )
        self.inputs = tuple(p.name for p in inputs)
        self.variadic = inputs[-1].kind == inputs[-1].VAR_POSITIONAL
        self.masks = {p.name for p in inputs if hints.get(p.name) == Mask}
        self.attributes: dict[str, Attribute] = {
            p.name: read_attribute(p, hints.get(p.name), self.name)
            for p in parameters
            if p.kind == p.KEYWORD_ONLY
        }

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    @property
    def label(self) -> str:
        """The name, made safe for generated source."""
        return re.sub(r"[^A-Za-z0-9_]", "_", self.name)[:40]

    def input_name(self, position: int) -> str:
        last = len(self.inputs) - 1
        if self.variadic and position >= last:
            return f"{self.inputs[last]}[{position - last}]"
        return self.inputs[position] if position <= last else f"input {position}"

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        """Use this operator's formula inside another formula."""
        defaults = {name: attribute.default for name, attribute in self.attributes.items()}
        return self.formula(*inputs, **(defaults | attributes))

    def gradient(self, formula: F) -> F:
        """Decorate `(dy, *inputs, **attributes)`, which returns one gradient for each input."""
        self._gradient = formula
        self._backward = {}
        return formula

    def reference(self, function: F) -> F:
        """Decorate the same function in float64 NumPy. It should share no code with the formula."""
        self._reference = function
        return function

    def gradient_reference(self, function: F) -> F:
        """Decorate the gradient in float64 NumPy, with the parameters of `gradient`."""
        self._gradient_reference = function
        self._backward = {}
        return function

    @property
    def has_reference(self) -> bool:
        return self._reference is not None

    def bind(self, **attributes: Any) -> "Call":
        """This operator with checked attributes."""
        try:
            return self._bind(**attributes)
        except TypeError:  # perhaps only unhashable: let the checks say what is wrong
            return self._bind_anew(**attributes)

    def _bind_anew(self, **given: Any) -> "Call":
        for name in given.keys() - self.attributes.keys():
            known = ", ".join(self.attributes) or "none"
            raise TypeError(f"{self.name}: unknown attribute {name!r}; it has {known}")
        values = {
            name: attribute.check(given.get(name, attribute.default), self.name)
            for name, attribute in self.attributes.items()
        }
        options = tuple(item for item in values.items() if not self.attributes[item[0]].rule)
        return Call(self._forms.setdefault(options, Form(self, dict(options))), values)

    def backward(self, position: int) -> "Operator":
        """The operator `(dy, *inputs)` that gives the gradient of one input."""
        if position not in self._backward:
            self._backward[position] = self._make_backward(position)
        return self._backward[position]

    def _make_backward(self, position: int) -> "Operator":
        given, reference = self._gradient, self._gradient_reference

        def pick(gradients: Any, count: int) -> Any:
            each = gradients if isinstance(gradients, tuple | list) else [gradients]
            if len(each) != count:
                raise TypeError(f"{self.name}: the gradient must return {count} value(s)")
            return each[position]

        def formula(dy: Value, /, *inputs: Value, **attributes: Any) -> Any:
            if given:
                return pick(given(dy, *inputs, **attributes), len(inputs))
            return dy * slope(self.formula(*inputs, **attributes), inputs[position])

        suffix = f"_{self.input_name(position)}" if len(self.inputs) > 1 else ""
        loop: Loop = "map" if self.loop == "map" else "row"
        name = f"{self.name}_grad{suffix}"
        result = Operator(lambda dy: dy, name, FLOATS, loop=loop, gradient_of=self)
        result.formula, result.inputs = formula, ("dy", *self.inputs)
        result.variadic, result.masks = self.variadic, self.masks
        result.attributes = self.attributes
        if reference:
            result.reference(lambda dy, /, *xs, **kw: pick(reference(dy, *xs, **kw), len(xs)))
        return result


def _type_hints(formula: Callable[..., Any]) -> dict[str, Any]:
    try:
        return typing.get_type_hints(formula, include_extras=True)
    except NameError:  # hints are optional, so one that cannot be resolved is no error
        return {}


@dataclass(frozen=True, eq=False)
class Typed:
    """An operator for inputs of known dtypes: the steps of its formula, and what they give."""

    dtype: DType  # what the inputs are promoted to
    result: DType
    trace: Trace  # over the inputs and then the float attributes, all in their compute dtypes

    @functools.cached_property
    def uses_rows(self) -> bool:
        return any(value.primitive.startswith("row_") for value in self.trace.steps)


@dataclass(eq=False)
class Form:
    """An operator with its options fixed. Kernels depend on this, never on float attributes."""

    op: Operator
    options: dict[str, Any]
    _typed: dict[tuple[InputType, ...], Typed] = field(default_factory=dict)

    def typed(self, types: tuple[InputType, ...]) -> Typed:
        """Check the inputs' dtypes, and trace the formula for them."""
        if types not in self._typed:
            self._typed[types] = self._trace(types, self._promote(types))
        return self._typed[types]

    def _promote(self, types: Sequence[InputType]) -> DType:
        op = self.op
        if len(types) < len(op.inputs) or (len(types) > len(op.inputs) and not op.variadic):
            expected = f"{len(op.inputs)} input(s) ({', '.join(op.inputs)})"
            hint = "; give attributes by name" if op.attributes else ""
            raise TypeError(f"{op.name}: expected {expected}, got {len(types)}{hint}")
        named = {op.input_name(k): each for k, each in enumerate(types)}
        for name in op.masks:
            if (mask := named.pop(name)) != dtypes.bool_:
                raise TypeError(f"{op.name}: {name} must be bool, got {_describe(mask)}")
        dtype = dtypes.bool_
        for each in named.values():
            if not isinstance(each, type):
                dtype = dtypes.promote(dtype, each, op.name)
        for each in named.values():
            if isinstance(each, type):
                dtype = dtypes.promote_weak(dtype, each)
        if op.integers_as is not None and dtype not in FLOATS:
            dtype = op.integers_as
        if dtype not in op.dtypes:
            which = " and ".join(name for name in op.inputs if name not in op.masks)
            raise TypeError(
                f"{op.name}: the dtype of {which} must be one of {dtypes.names(op.dtypes)}; "
                f"got {dtype}"
            )
        return dtype

    def _trace(self, types: Sequence[InputType], dtype: DType) -> Typed:
        op, count = self.op, len(types)
        compute = dtypes.compute_dtype(dtype)
        inputs = [dtypes.bool_ if op.input_name(k) in op.masks else compute for k in range(count)]
        floats = [name for name, attribute in op.attributes.items() if attribute.rule]
        inputs += [compute if compute in FLOATS else dtypes.float64] * len(floats)

        def formula(*values: Value) -> Any:
            attributes = dict(zip(floats, values[count:], strict=True))
            return op.formula(*values[:count], **attributes, **self.options)

        traced = trace(formula, inputs, dtype)
        keeps_own_dtype = op.casts or traced.result.dtype == dtypes.bool_
        return Typed(dtype, traced.result.dtype if keeps_own_dtype else dtype, traced)


def _describe(input_type: InputType) -> str:
    return f"a Python {input_type.__name__}" if isinstance(input_type, type) else input_type.name


class Call:
    """An operator with a value for each of its attributes."""

    def __init__(self, form: Form, attributes: dict[str, Any]) -> None:
        self.form = form
        self.op = form.op
        self.attributes = attributes
        self.floats = {k: v for k, v in attributes.items() if k not in form.options}
        self._scalars: dict[Typed, list[Array]] = {}

    def scalars(self, typed: Typed) -> list[Array]:
        """The float attributes as kernel arguments: 0-d arrays of the compute dtype."""
        if typed not in self._scalars:
            self._scalars[typed] = [
                self.op.attributes[name].rounded(value, typed.trace.inputs[-1].dtype, self.op.name)
                for name, value in self.floats.items()
            ]
        return self._scalars[typed]

    def exact(self, *inputs: Array, dtype: DType = dtypes.float64) -> Array:
        """The reference's result, in float64 for floats; with no reference, the formula's own.

        Float attributes are first rounded as they would be for tensors of `dtype`.
        """
        compute = dtypes.compute_dtype(dtype) if dtype in FLOATS else dtypes.float64
        floats = {k: dtypes.scalar(v, compute, self.op.name) for k, v in self.floats.items()}
        with np.errstate(all="ignore"):
            wide = [x.astype(float) if x.dtype in FLOATS else x for x in map(np.asarray, inputs)]
            if self.op._reference:
                rounded = {name: float(value) for name, value in floats.items()}
                result = self.op._reference(*wide, **(self.attributes | rounded))
            else:
                traced = self.form.typed(tuple(x.dtype for x in wide)).trace
                args = zip([*wide, *floats.values()], traced.inputs, strict=True)
                result = evaluate(traced, [x.astype(each.dtype) for x, each in args])
        if self.op.loop in ("reduce", "view", "host"):
            return np.asarray(result)
        shape = np.broadcast_shapes(*(x.shape for x in wide))
        return np.asarray(result) if np.shape(result) == shape else np.broadcast_to(result, shape)
