"""C's structs and pointers, for numba. All that the machine knows is kept in these.

numba's arrays count references and wrap negative indices, and its unsigned integers turn into
floats beside signed ones. A pointer here does neither: every integer that it reads is an int64.
"""

import ctypes
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from llvmlite import ir
from numba import extending, types

from workbench.native.numba_internals import cgutils, typing

_WORD = ir.IntType(64)

# numba's decorators have no types.
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
intrinsic: Decorator = extending.intrinsic
_on_literals: Decorator = extending.intrinsic(prefer_literal=True)


class Elements(types.Type):  # type: ignore[misc]
    """A pointer to numbers."""

    def __init__(self, stored: Any) -> None:
        self.stored, self.size = stored, stored.bitwidth // 8
        self.number = stored if isinstance(stored, types.Float) else types.int64
        super().__init__(f"elements of {stored}")


U8, U16, U32, I32, I64, F32, F64 = map(
    Elements,
    [
        types.uint8,
        types.uint16,
        types.uint32,
        types.int32,
        types.int64,
        types.float32,
        types.float64,
    ],
)
UNSIGNED = {1: U8, 2: U16, 4: U32, 8: I64}  # by their bytes


class Field(NamedTuple):
    kind: Any  # numba's type for it
    words: int = 0  # of an array inside the struct; otherwise it is one word


def pointer(elements: Elements) -> Any:
    return Field(elements)


def array(count: int, elements: Elements = I64) -> Any:
    return Field(elements, count * elements.size // 8)


class StructPointer(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, Field]) -> None:
        self.fields, self.offsets, self.size = fields, {}, 0
        for key, field in fields.items():
            self.offsets[key] = self.size
            self.size += 8 * (field.words or 1)
        super().__init__(name)


if TYPE_CHECKING:
    from _ctypes import _PyCStructType
else:
    _PyCStructType = type(ctypes.Structure)


class _StructClass(_PyCStructType):
    def __init__(cls: Any, name: str, bases: Any, namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        if bases == (ctypes.Structure,):
            return
        fields = {
            key: namespace.get(key) or Field(getattr(hint, "numba_type", types.int64))
            for key, hint in cls.__annotations__.items()
        }
        cls.numba_type = StructPointer(name, fields)
        cls._fields_ = [
            (key, ctypes.c_int64 * field.words if field.words else ctypes.c_int64)
            for key, field in fields.items()
        ]


class Struct(ctypes.Structure, metaclass=_StructClass):
    """Its fields are ints, pointers and arrays. Python sees a pointer as an address."""

    numba_type: Any

    @classmethod
    def several(cls, count: int) -> Any:
        return (cls * count)()

    def fill(self, **fields: Any) -> None:
        for key, value in fields.items():
            setattr(self, key, value)


extending.typeof_impl.register(_StructClass)(lambda made, _: types.TypeRef(made.numba_type))


@extending.register_model(Elements)
@extending.register_model(StructPointer)
class _PointerModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, cgutils.voidptr_t)


def _place(builder: Any, base: Any, kind: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(base, kind.as_pointer()), [index], inbounds=True)


@extending.infer_getattr
class _Fields(typing.templates.AttributeTemplate):  # type: ignore[misc]
    key = StructPointer

    def generic_resolve(self, struct: StructPointer, name: str) -> Any:
        return struct.fields[name].kind if name in struct.fields else None


def _get_field(context: Any, builder: Any, struct: Any, base: Any, name: str) -> Any:
    field = struct.fields[name]
    place = _place(builder, base, _WORD, _WORD(struct.offsets[name] // 8))
    if field.words:
        return builder.bitcast(place, cgutils.voidptr_t)
    return builder.load(builder.bitcast(place, context.get_value_type(field.kind).as_pointer()))


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, args[1], given, struct.fields[name].kind)
    place = _place(builder, args[0], _WORD, _WORD(struct.offsets[name] // 8))
    builder.store(value, builder.bitcast(place, value.type.as_pointer()))


@typing.templates.infer_global(operator.getitem)
@typing.templates.infer_global(operator.setitem)
class _Items(typing.templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, keywords: Any) -> Any:
        if not isinstance(args[0], Elements):
            return None
        if len(args) == 2:
            return args[0].number(args[0], types.int64)
        return types.none(args[0], types.int64, args[0].number)


def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    elements = signature.args[0]
    place = _place(builder, args[0], context.get_value_type(elements.stored), args[1])
    return context.cast(builder, builder.load(place), elements.stored, elements.number)


def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    elements = signature.args[0]
    value = context.cast(builder, args[2], elements.number, elements.stored)
    builder.store(value, _place(builder, args[0], value.type, args[1]))
    return context.get_dummy_value()


extending.lower_getattr_generic(StructPointer)(_get_field)
extending.lower_setattr_generic(StructPointer)(_set_field)
extending.lower_builtin(operator.getitem, Elements, types.int64)(_get_item)
extending.lower_builtin(operator.setitem, Elements, types.int64, types.Number)(_set_item)


def _address(builder: Any, value: Any) -> Any:
    return builder.inttoptr(value, cgutils.voidptr_t) if value.type == _WORD else value


@intrinsic
def view(context: Any, kind: Any, base: Any, offset: Any) -> Any:
    """view(U32, base, offset): the elements, or the struct, that many bytes after an address."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(_address(builder, args[1]), [args[2]])

    start = types.int64 if isinstance(base, types.Integer) else base
    return kind.instance_type(kind, start, types.int64), lower


@intrinsic
def nth(context: Any, first: Any, index: Any) -> Any:
    """nth(first, k): struct k of an array of them."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [builder.mul(args[1], _WORD(first.size))])

    return first(first, types.int64), lower


@_on_literals
def scratch(context: Any, kind: Any, count: Any) -> Any:
    """scratch(U32, 32): that many elements on the stack, which hold anything."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = context.get_value_type(kind.instance_type.stored)
        with builder.goto_entry_block():
            place = builder.alloca(ir.ArrayType(stored, count.literal_value))
        place.align = 32
        return builder.bitcast(place, cgutils.voidptr_t)

    return kind.instance_type(kind, count), lower
