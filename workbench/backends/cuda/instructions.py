"""The LLVM and PTX instructions that are particular to CUDA.

A GPU thread has no SIMD registers: a vector is a few scalars that are loaded and stored together,
128 bits at a time.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from workbench.backends.llvm.instructions import I32, I64, Instructions, Vector, vector_type
from workbench.ir import dtypes
from workbench.ir.dtypes import DType

# With .rn spelled out, a multiplication and an addition are never contracted into an fma. That
# would round differently in a fused kernel than in two separate ones.
_PTX = {
    **{name: f"{name}.rn" for name in ("add", "sub", "mul", "div", "fma", "sqrt")},
    **{"neg": "neg", "abs": "abs"},
}
_LIBDEVICE = {"libm_pow": "__nv_pow", "fmod": "__nv_fmod"}
_LIBDEVICE |= {"libm_sin": "__nv_sin", "libm_cos": "__nv_cos"}
_CONVERSIONS = {
    "from_float16": ("cvt.f32.f16 $0, $1;", "=f,h", dtypes.float32),
    "to_float16": ("cvt.rn.f16.f32 $0, $1;", "=h,f", dtypes.uint16),
}
_IN_PAIRS = {"to_bfloat16": "bf16", "to_float16": "f16"}  # from sm_80
ACCESS_BYTES = 16
_SHARED = 3  # NVVM's number for that address space


class CudaInstructions(Instructions):
    def _each_lane(self, args: Sequence[Vector], dtype: DType, run: Callable[..., Any]) -> Any:
        result = vector_type(dtype, args[0].width)(ir.Undefined)
        for k in map(I32, range(args[0].width)):
            scalars = [self.builder.extract_element(x.value, k) for x in args]
            result = self.builder.insert_element(result, run(scalars), k)
        return result

    def _assembly(self, text: str, registers: str, args: Sequence[Vector], dtype: DType) -> Any:
        inputs = [x.value.type.element for x in args]
        kind = ir.FunctionType(vector_type(dtype, 1).element, inputs)
        return self._each_lane(
            args, dtype, lambda xs: self.builder.asm(kind, text, registers, xs, side_effect=False)
        )

    def apply(self, name: str, args: Sequence[Vector]) -> Vector:
        if name in _IN_PAIRS:
            return self._narrowed(name, args[0])
        if name == "from_bfloat16" and args[0].width > 1:
            return self._widened(args[0])
        return self._on_any_gpu(name, args)

    def _widened(self, x: Vector) -> Vector:
        """A word holds two bfloat16: a shift gives the lower as float32, and a mask the upper."""
        builder, half = self.builder, x.width // 2
        words = builder.bitcast(x.value, ir.VectorType(I32, half))
        lower = builder.shl(words, words.type([16] * half))
        upper = builder.and_(words, words.type([0xFFFF0000] * half))
        in_turn = ir.VectorType(I32, x.width)([k // 2 + k % 2 * half for k in range(x.width)])
        bits = Vector(builder.shuffle_vector(lower, upper, in_turn), dtypes.uint32)
        return self.bitcast(bits, dtypes.float32)

    def _narrowed(self, name: str, x: Vector) -> Vector:
        """NVVM knows which GPU it compiles for, and keeps only that side of the branch."""
        narrowed = self.either(
            self.builder.icmp_signed(">=", self._architecture(), I32(800)),
            lambda: self._in_pairs(_IN_PAIRS[name], x),
            lambda: self._on_any_gpu(name, [x]).value,
        )
        return Vector(narrowed, dtypes.uint16)

    def _architecture(self) -> Any:
        """800 for sm_80, as `__CUDA_ARCH__` is in C."""
        module, text = self.builder.module, bytearray(b"__CUDA_ARCH\0")
        name = module.globals.get("architecture")
        if name is None:
            kind = ir.ArrayType(ir.IntType(8), len(text))
            name = ir.GlobalVariable(module, kind, "architecture")
            name.initializer, name.global_constant, name.linkage = kind(text), True, "private"
        letters = name.gep([I32(0), I32(0)])
        return self.builder.call(self.declare("__nvvm_reflect", I32, [letters.type]), [letters])

    def _in_pairs(self, kind: str, x: Vector) -> Any:
        """One instruction rounds two floats and packs them, the first into the upper half."""
        if x.width == 1:
            return self._assembly(f"cvt.rn.{kind}.f32 $0, $1;", "=h,f", [x], dtypes.uint16)
        half = ir.VectorType(I32, x.width // 2)
        picks = (half(list(range(k, x.width, 2))) for k in (1, 0))
        pairs = [Vector(self.builder.shuffle_vector(x.value, x.value, p), x.dtype) for p in picks]
        words = self._assembly(f"cvt.rn.{kind}x2.f32 $0, $1, $2;", "=r,f,f", pairs, dtypes.uint32)
        return self.builder.bitcast(words, vector_type(dtypes.uint16, x.width))

    def _on_any_gpu(self, name: str, args: Sequence[Vector]) -> Vector:
        if name not in _CONVERSIONS:
            return super().apply(name, args)
        text, registers, dtype = _CONVERSIONS[name]
        return Vector(self._assembly(text, registers, args, dtype), dtype)

    def on_floats(self, name: str, args: Sequence[Vector]) -> Any:
        dtype = args[0].dtype
        if name in _LIBDEVICE:
            kind = args[0].value.type.element
            function = self.declare(
                _LIBDEVICE[name] + "f" * (dtype.itemsize == 4), kind, [kind] * len(args)
            )
            return self._each_lane(args, dtype, lambda xs: self.builder.call(function, xs))
        suffix, register = ("f32", "f") if dtype == dtypes.float32 else ("f64", "d")
        operands = ", ".join(f"${k}" for k in range(len(args) + 1))
        registers = "=" + ",".join([register] * (len(args) + 1))
        return self._assembly(f"{_PTX[name]}.{suffix} {operands};", registers, args, dtype)

    def _can_move_whole(self, pointer: Any, used: Any, dtype: DType, width: int) -> Any:
        alignment = min(ACCESS_BYTES, width * dtype.itemsize)
        return self.is_full_and_aligned(used, width, pointer, alignment)

    def _as_words(self, pointer: Any, dtype: DType, width: int) -> tuple[Any, int]:
        """The pointer as one to words of 32 or 64 bits, which is what the wide accesses move."""
        size, word = width * dtype.itemsize, max(dtype.itemsize, 4)
        words = ir.IntType(8 * min(size, word))
        if size > word:
            words = ir.VectorType(words, size // word)
        return self.builder.bitcast(pointer, words.as_pointer()), min(size, ACCESS_BYTES)

    def _kept_whole(self, words: Any) -> Any:
        """Hide what the words hold, or NVVM splits an access to 16-bit elements into two."""
        if not isinstance(words.type, ir.VectorType) or words.type.element != I32:
            return words
        return self._assembly(
            "mov.b32 $0, $1;", "=r,r", [Vector(words, dtypes.uint32)], dtypes.uint32
        )

    def load(self, pointer: Any, used: Any, dtype: DType, width: int) -> Any:
        """Both ways end in whole words. To take them apart here would be to wait for them."""
        builder, kind = self.builder, vector_type(dtype, width)
        words, alignment = self._as_words(pointer, dtype, width)
        loaded = self.either(
            self._can_move_whole(pointer, used, dtype, width),
            lambda: builder.load(words, align=alignment),
            lambda: builder.bitcast(self._one_by_one(pointer, used, kind), words.type.pointee),
        )
        return builder.bitcast(self._kept_whole(loaded), kind)

    def _one_by_one(self, pointer: Any, used: Any, kind: Any) -> Any:
        """The assembler makes these branches into predicates, so each lane is two instructions."""
        builder, result = self.builder, kind(None)
        for k in map(I32, range(kind.count)):
            element = self.either(
                builder.icmp_signed("<", k, builder.trunc(used, I32)),
                functools.partial(builder.load, builder.gep(pointer, [k])),
                functools.partial(kind.element, None),
            )
            result = builder.insert_element(result, element, k)
        return result

    def gather(self, pointer: Any, step: Any, used: Any, dtype: DType, width: int) -> Any:
        """Lanes that are not in use read the first element again, which needs no branch."""
        builder, result = self.builder, vector_type(dtype, width)(None)
        for k in range(width):
            in_use = builder.icmp_signed("<", I32(k), builder.trunc(used, I32))
            offset = builder.select(in_use, builder.mul(step, I64(k)), I64(0))
            element = builder.load(builder.gep(pointer, [offset]))
            result = builder.insert_element(result, element, I32(k))
        return result

    def store(self, pointer: Any, used: Any, x: Vector) -> None:
        builder = self.builder
        with builder.if_else(self._can_move_whole(pointer, used, x.dtype, x.width)) as (
            whole,
            part,
        ):
            with whole:
                words, alignment = self._as_words(pointer, x.dtype, x.width)
                value = self._kept_whole(builder.bitcast(x.value, words.type.pointee))
                builder.store(value, words, align=alignment)
            with part:
                self.scatter(pointer, I64(1), used, x)

    def whole(self, pointer: Any, dtype: DType, width: int) -> tuple[Any, int]:
        # Only numba-cuda's cuda.shared.array can be told its alignment, and numba's own cannot.
        for variable in self.builder.module.globals.values():
            if getattr(variable, "addrspace", 0) == _SHARED:
                variable.align = ACCESS_BYTES
        return super().whole(pointer, dtype, width)[0], min(ACCESS_BYTES, width * dtype.itemsize)
