"""An operator: one formula, with all else that there is to know about it.

Fixing its options gives a Form, and all its attributes a Call. A Form on given dtypes is Typed.
"""

import functools
import inspect
import re
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from workbench.ir import dtypes
from workbench.ir.derive import slope
from workbench.ir.dtypes import FLOATS, Array, DType, bool_
from workbench.ir.evaluate import evaluate
from workbench.ir.faults import Fault
from workbench.ir.kinds import MAP, Kind, Loop
from workbench.ir.parameters import Apart, Parameters, read_parameters
from workbench.ir.tensors import Tensor, runtime
from workbench.ir.tracing import INPUT, Trace, trace
from workbench.ir.traits import Counterpart, ErrorRule
from workbench.ir.value import Value

F = TypeVar("F", bound=Callable[..., Any])

# What is known of an input before its values: a dtype, or the type of a Python scalar.
InputType: TypeAlias = DType | type

# So that a kernel also has room for a gradient's dy and for the result.
MOST_INPUTS = 30


@dataclass
class Rules:
    """The functions that an operator's decorators have been given."""

    gradient: Callable[..., Any] | None = None
    vjp: Callable[..., Any] | None = None
    reference: Callable[..., Any] | None = None
    gradient_reference: Callable[..., Any] | None = None
    faults: list[Fault] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Operator:
    """Call it on Tensors or arrays, with attributes by name, or inside another formula."""

    formula: Callable[..., Any]
    name: str
    dtypes: Collection[DType] = tuple(FLOATS)
    latex: str = ""
    kind: Kind = MAP
    family: str = "custom"  # the heading that the docs list it under
    kinks: Mapping[float, float] = field(default_factory=dict)  # x -> the derivative taken there
    integers_as: DType | None = None  # what integer inputs are converted to, as in 1 / 2
    casts: bool = False  # the formula chooses the result's dtype
    gives: DType = bool_  # the result's dtype, if all the inputs are apart
    result_dtype: DType | None = None  # if it is the same for any inputs, as that of indices is
    beside: "Operator | None" = None  # whose further result this is; see `further_result`
    errs: ErrorRule = field(default_factory=ErrorRule)
    counterpart: Counterpart | None = None
    rules: Rules = field(default_factory=Rules)
    function: Callable[..., Any] | None = None  # its public function, if that was written out
    gradient_of: "Operator | None" = None  # if this is a gradient, then of what,
    position: int = 0  # and for which input
    parameters: Parameters | None = None  # by default, read from the formula
    reads_globals: bool = False  # as a user's formula may, so that its traces can go stale

    def __post_init__(self) -> None:
        self.__doc__ = inspect.getdoc(self.formula) or ""
        parameters = self.parameters or read_parameters(self.formula, self.name)
        self.inputs, self.variadic, self.apart, self.attributes = parameters
        self.masks = {name for name, each in self.apart.items() if each.dtypes == (dtypes.bool_,)}
        if self.kind.has_kernel and not self.kind.is_traced:
            self.rules.reference = self.formula
        self._backward: dict[int, Operator] = {}
        self._forms: weakref.WeakValueDictionary[Any, Form] = weakref.WeakValueDictionary()
        self._bind = functools.lru_cache(maxsize=256, typed=True)(self._bind_anew)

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

    def apart_at(self, position: int) -> Apart | None:
        return self.apart.get(self.inputs[min(position, len(self.inputs) - 1)])

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        if not any(isinstance(x, Value) for x in inputs):
            return runtime.apply(self.bind(**attributes), *inputs)
        defaults = {name: attribute.default for name, attribute in self.attributes.items()}
        return self.formula(*inputs, **(defaults | attributes))

    def further_result(self, **fields: Any) -> Callable[[Callable[..., Any]], "Operator"]:
        """Decorate the formula of another result, such as the indices of a sort.

        It takes the same inputs and options. It is an operator in its own right, with its own
        gradient and rule of error, so every node of a graph still stands for one array. Where a
        graph has several results of one call, `compiler/results.py` gives them one kernel.

        Args:
            fields: those of `Operator`, such as `result_dtype`. `kind` and `dtypes` are inherited.
        """
        fields = {"kind": self.kind, "dtypes": self.dtypes, "family": self.family, **fields}
        return lambda formula: Operator(formula, formula.__name__, beside=self, **fields)

    def vjp(self, function: F) -> F:
        """Decorate the gradient on tensors: `(dy, *inputs, **attributes)`, which calls operators.

        It returns one gradient for each input. One that costs something and may not be needed can
        be a function of no arguments, and None stands for zero.
        """
        self.rules.vjp = function
        return function

    def gradient(self, formula: F) -> F:
        """Decorate `(dy, *inputs, **attributes)`, which returns one gradient for each input."""
        self.rules.gradient, self._backward = formula, {}
        return formula

    def reference(self, function: F) -> F:
        """Decorate the same function in float64 NumPy. It should share no code with the formula."""
        self.rules.reference = function
        return function

    def gradient_reference(self, function: F) -> F:
        """Decorate the gradient in float64 NumPy, with the parameters of `gradient`."""
        self.rules.gradient_reference, self._backward = function, {}
        return function

    def fault(self, name: str, description: str) -> Callable[[F], F]:
        """Decorate a textbook mistake: the reference as a kernel with that mistake computes it.

        `tolerance` plants it under `name`, and `diagnose` gives `description`, with the operator
        for `{op}`, if it explains a result. It returns None where the mistake cannot be made.

            @cube.fault("wrong power", "{op} squares its input")
            def _(x):
                return x * x
        """

        def declare(function: F) -> F:
            self.rules.faults.append(Fault(name, description, function))
            return function

        return declare

    def error_terms(self, function: F) -> F:
        """Decorate `ErrorRule.terms`."""
        self.errs = replace(self.errs, terms=function)
        return function

    def gradient_error_terms(self, function: F) -> F:
        """Decorate `ErrorRule.gradient_terms`."""
        self.errs, self._backward = replace(self.errs, gradient_terms=function), {}
        return function

    def narrow_error_terms(self, function: F) -> F:
        """Decorate `ErrorRule.narrow_terms`."""
        self.errs = replace(self.errs, narrow_terms=function)
        return function

    def gradient_narrow_error_terms(self, function: F) -> F:
        """Decorate `ErrorRule.gradient_narrow_terms`."""
        self.errs, self._backward = replace(self.errs, gradient_narrow_terms=function), {}
        return function

    def gradient_textbook(self, function: F) -> F:
        """Decorate `ErrorRule.gradient_textbook`."""
        self.errs, self._backward = replace(self.errs, gradient_textbook=function), {}
        return function

    @property
    def has_reference(self) -> bool:
        return self.rules.reference is not None

    def bind(self, **attributes: Any) -> "Call":
        """This operator with checked attributes."""
        try:
            call = self._bind(**attributes)
        except TypeError:  # perhaps only unhashable: let the checks say what is wrong
            call = self._bind_anew(**attributes)
        if self.reads_globals and self._is_stale(call.form):
            self._forms.clear()  # kernels are found by their Form, so they go with it
            self._bind.cache_clear()
            call = self._bind(**attributes)
        return call

    def _is_stale(self, form: "Form") -> bool:
        return not form.traces_the_same()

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

    def pull_back(self, dy: Tensor, /, *inputs: Any, **attributes: Any) -> Sequence[Any]:
        """The vjp. Given none, it has a kernel for each input, made from the scalar gradient."""
        if self.rules.vjp:
            return _as_several(self.rules.vjp(dy, *inputs, **attributes))
        assert isinstance(self.kind, Loop), "an operator of this kind needs a vjp"
        dy = self.kind.aligned(dy, inputs[0])
        may_be_dy = self.kind.keeps_shape and len(inputs) > 1  # an activation is spared the test

        def gradient(position: int) -> Tensor:
            call = self.backward(position).bind(**attributes)
            is_dy = may_be_dy and _is_its_first_input(call, dy, *inputs)
            return dy if is_dy else runtime.apply(call, dy, *inputs)

        return [functools.partial(gradient, position) for position in range(len(inputs))]

    def backward(self, position: int) -> "Operator":
        """The operator `(dy, *inputs)` that gives the gradient of one input."""
        if position not in self._backward:
            self._backward[position] = _backward_of(self, position)
        return self._backward[position]


def _is_its_first_input(call: "Call", *inputs: Any) -> bool:
    """As the gradient of a norm's bias is, which then needs no kernel."""
    typed = call.form.typed(tuple([getattr(x, "dtype", type(x)) for x in inputs]))
    return typed.trace.result is typed.trace.inputs[0] and typed.result == inputs[0].dtype


def _as_several(gradients: Any) -> Sequence[Any]:
    return gradients if isinstance(gradients, tuple | list) else [gradients]


def _backward_of(op: Operator, position: int) -> Operator:
    given, reference = op.rules.gradient, op.rules.gradient_reference

    def pick(function: Any, dy: Any, /, *inputs: Any, **attributes: Any) -> Any:
        gradients = _as_several(function(dy, *inputs, **attributes))
        if len(gradients) != len(inputs):
            raise TypeError(f"{op.name}: the gradient must return {len(inputs)} value(s)")
        return gradients[position]

    def derived(dy: Value, /, *inputs: Value, **attributes: Any) -> Any:
        return dy * slope(op.formula(*inputs, **attributes), inputs[position])

    def own_terms(terms: Any, y: Array, /, *inputs: Array, **attributes: Any) -> Any:
        sizes = terms(*inputs, **attributes) if terms else 0.0
        return sizes[position] if isinstance(sizes, tuple) else sizes

    assert isinstance(op.kind, Loop)
    return Operator(
        functools.partial(pick, given) if given else derived,
        f"{op.name}_grad" + (f"_{op.input_name(position)}" if len(op.inputs) > 1 else ""),
        kind=op.kind.of_gradient,
        errs=ErrorRule(
            terms=functools.partial(own_terms, op.errs.gradient_terms),
            narrow_terms=functools.partial(
                own_terms, op.errs.gradient_narrow_terms or op.errs.gradient_terms
            ),
            textbook=None if position else op.errs.gradient_textbook,
            rounds_in_eager_code=True,
        ),
        rules=Rules(reference=functools.partial(pick, reference) if reference else None),
        gradient_of=op,
        position=position,
        reads_globals=op.reads_globals,
        parameters=Parameters(("dy", *op.inputs), op.variadic, op.apart, op.attributes),
    )


@dataclass(frozen=True, eq=False)
class Typed:
    """An operator for inputs of known dtypes: the steps of its formula, and what they give."""

    dtype: DType  # what the inputs are promoted to
    result: DType
    trace: Trace  # over the inputs and then the float attributes, all in their compute dtypes
    kind: Kind  # of the kernel that it needs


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

    def traces_the_same(self) -> bool:
        """Whether the formula still takes the steps that it took, for each dtype so far."""
        by_dtype = {typed.dtype: (types, typed) for types, typed in list(self._typed.items())}
        return all(
            self._trace(types, dtype).trace.outline() == typed.trace.outline()
            for dtype, (types, typed) in by_dtype.items()
        )

    def _promote(self, types: Sequence[InputType]) -> DType:
        op = self.op
        fewest = len(op.inputs) - (op.variadic and op.inputs[-1] in op.apart)  # an optional mask
        if len(types) < fewest or (len(types) > len(op.inputs) and not op.variadic):
            expected = f"{len(op.inputs)} input(s) ({', '.join(op.inputs)})"
            hint = "; give attributes by name" if op.attributes else ""
            raise TypeError(f"{op.name}: expected {expected}, got {len(types)}{hint}")
        promoted = []
        for k, each in enumerate(types):
            if (apart := op.apart_at(k)) is None:
                promoted.append(each)
            elif each not in apart.dtypes:
                got = _describe(each)
                raise TypeError(
                    f"{op.name}: {op.input_name(k)} must be {apart.expected}, got {got}"
                )
        dtype = op.gives
        for each in promoted:
            if not isinstance(each, type):
                dtype = dtypes.promote(dtype, each, op.name)
        for each in promoted:
            if isinstance(each, type):
                dtype = dtypes.promote_weak(dtype, each)
        if op.integers_as is not None and dtype not in FLOATS:
            dtype = op.integers_as
        if dtype not in op.dtypes:
            which = " and ".join(name for name in op.inputs if name not in op.apart)
            raise TypeError(
                f"{op.name}: the dtype of {which} must be one of {dtypes.names(op.dtypes)}; "
                f"got {dtype}"
            )
        return dtype

    def _trace(self, types: Sequence[InputType], dtype: DType) -> Typed:
        op, count = self.op, len(types)
        compute = dtypes.compute_dtype(dtype)
        own = (dtypes.compute_dtype(np.dtype(each)) for each in types)
        inputs = [each if op.apart_at(k) else compute for k, each in enumerate(own)]
        floats = [name for name, attribute in op.attributes.items() if attribute.rule]
        inputs += [compute if compute in FLOATS else dtypes.float64] * len(floats)

        def formula(*values: Value) -> Any:
            attributes = dict(zip(floats, values[count:], strict=True))
            return op.formula(*values[:count], **attributes, **self.options)

        # Any other formula has no steps to show, and its kernel computes in the compute dtype.
        traced = trace(formula if op.kind.is_traced else lambda *x: INPUT(compute), inputs, dtype)
        keeps_own_dtype = op.casts or traced.result.dtype == dtypes.bool_
        result = traced.result.dtype if keeps_own_dtype else dtype
        result = result if op.result_dtype is None else op.result_dtype
        return Typed(dtype, result, traced, op.kind.of_kernel(traced))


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
            arrays, copy = map(np.asarray, inputs), self.op.kind.has_kernel  # a view needs none
            wide = [x.astype(float, copy=copy) if x.dtype in FLOATS else x for x in arrays]
            if self.op.rules.reference:
                rounded = {name: float(value) for name, value in floats.items()}
                result = self.op.rules.reference(*wide, **(self.attributes | rounded))
            else:
                traced = self.form.typed(tuple(x.dtype for x in wide)).trace
                args = zip([*wide, *floats.values()], traced.inputs, strict=True)
                result = evaluate(traced, [x.astype(each.dtype) for x, each in args])
        if not self.op.kind.keeps_shape:
            return np.asarray(result)
        shape = np.broadcast_shapes(*(x.shape for x in wide))
        return np.asarray(result) if np.shape(result) == shape else np.broadcast_to(result, shape)
