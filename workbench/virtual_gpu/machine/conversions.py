"""cvt and cvta, from section 9.7 of the PTX manual."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.virtual_gpu.checks.undefined import MIX, TO_HALVES, moving
from workbench.virtual_gpu.machine.formats import FORMATS, NAN32, decoder, encoder
from workbench.virtual_gpu.machine.handlers import Meaning, Operation, lanewise
from workbench.virtual_gpu.machine.host import ROUNDINGS, as_float32, inline, opaque_one
from workbench.virtual_gpu.machine.integers import extended, low_bits
from workbench.virtual_gpu.machine.spelling import Spelling, Type
from workbench.virtual_gpu.machine.state import LOCAL_WINDOW, SHARED_WINDOW, TAG_SHIFT

_TO_WHOLE: dict[str | None, Callable[[Any], Any]] = {
    "rni": inline(lambda x: np.rint(x)),
    "rzi": inline(lambda x: np.trunc(x)),
    "rmi": inline(lambda x: np.floor(x)),
    "rpi": inline(lambda x: np.ceil(x)),
    None: inline(lambda x: x),
}
_INT64_MAX = (1 << 63) - 1


def _range_of(kind: Type) -> tuple[int, int]:
    """The least number, and the one after the greatest."""
    return (-1 << kind.bits - 1, 1 << kind.bits - 1) if kind.is_signed else (0, 1 << kind.bits)


def _between_integers(spelling: Spelling, to: Type, of: Type) -> Meaning:
    bits, signed, to_bits, to_signed = of.bits, of.is_signed, to.bits, to.is_signed
    if not spelling.has("sat"):
        return lambda a: extended(extended(a, bits, signed), to_bits, to_signed)
    least, most = _range_of(to)[0], min(_range_of(to)[1] - 1, _INT64_MAX)

    def saturated(a: int) -> int:
        x = extended(a, bits, signed)
        return most if x < 0 and not signed else min(max(x, least), most)

    return saturated


def _to_integer(spelling: Spelling, to: Type, of: Type) -> Meaning:
    """It always saturates."""
    decode = decoder(of.name, spelling.has("ftz"))
    to_whole, _ = _TO_WHOLE[spelling.take("rni", "rzi", "rmi", "rpi")], spelling.has("sat")
    least, beyond = _range_of(to)
    low, high = float(least), float(beyond)
    most = beyond - 1 if beyond < 1 << 64 else -1
    of_nan = 0 if 64 not in (to.bits, of.bits) else -1 << to.bits - 1
    of_nan = of_nan if to.is_signed or to.bits == 64 else -of_nan
    whole = np.uint64 if beyond > 1 << 63 else np.int64 if beyond > 1 << 31 else np.int32

    def meaning(a: int) -> int:
        x = to_whole(decode(a))
        inside = int(np.int64(whole(x if low < x < high else np.float32(0))))
        return of_nan if math.isnan(x) else least if x <= low else most if x >= high else inside

    return meaning


def _from_integer(to: Type, of: Type, encode: Meaning, rounding: str) -> Meaning:
    bits, signed, real = of.bits, of.is_signed, np.float32 if to.name == "f32" else np.float64
    if signed:
        return lambda a: encode(real(extended(a, bits, True)))
    if rounding != "rm":
        return lambda a: encode(real(np.uint64(low_bits(a, bits))))
    # x86 converts an unsigned number by a subtraction, which gives -0 when rounding down.
    # LLVM is sure that the sign is 0, so the mask that clears it must be hidden from it.
    ones = np.uint64((1 << to.bits) - 1)

    def rounded_down(a: int) -> int:
        mask = int(np.int64(ones >> np.uint64(opaque_one())))
        return encode(real(np.uint64(low_bits(a, bits)))) & mask

    return rounded_down


def _to_tf32(spelling: Spelling) -> Meaning:
    """To nearest, with ties away from zero."""
    spelling.take("rna")
    limit = (FORMATS["f32"].largest + (not spelling.has("satfinite"))) & ~0x1FFF

    def meaning(a: int) -> int:
        size = min((a & NAN32) + 0x1000 & ~0x1FFF, limit)
        return NAN32 & ~0x1FFF if math.isnan(as_float32(a)) else size | a & 1 << 31

    return meaning


def _between_floats(spelling: Spelling, to: Type, of: Type, encode: Meaning, ftz: bool) -> Meaning:
    decode = decoder(of.name, ftz and of.name == "f32")
    to_whole = _TO_WHOLE[spelling.take("rni", "rzi", "rmi", "rpi")]
    if not to.is_pair:
        return lambda a: encode(to_whole(decode(a)))
    bits, of_bits = to.bits, of.bits
    if of.is_pair:
        return lambda a: encode(decode(a >> of_bits)) << bits | encode(decode(a))
    return lambda a, b: encode(decode(a)) << bits | encode(decode(b))


def convert(spelling: Spelling) -> Operation:
    if len(spelling.types) != 2:
        raise spelling.unknown()
    to, of = spelling.types
    if not to.is_float and not of.is_float:
        only_moves = "sat" not in spelling.modifiers and not (to.is_signed or of.is_signed)
        rule = moving() if only_moves else MIX
        return lanewise(_between_integers(spelling, to, of), spelling, rule)
    if not to.is_float:
        return lanewise(_to_integer(spelling, to, of), spelling)
    if to.name == "tf32":
        return lanewise(_to_tf32(spelling), spelling)
    rounding, ftz = spelling.take(*ROUNDINGS) or "rn", spelling.has("ftz")
    clamp = ".".join(word for word in ("sat", "relu", "satfinite") if spelling.has(word))
    encode = encoder(to.name, ftz and to.name == "f32", clamp or None, rounding)
    if not of.is_float:
        return lanewise(_from_integer(to, of, encode, rounding), spelling, MIX, rounding)
    rule = TO_HALVES if to.is_pair and to.bits == 16 and not of.is_pair else MIX
    return lanewise(_between_floats(spelling, to, of, encode, ftz), spelling, rule, rounding)


_WINDOWS = {"shared": SHARED_WINDOW, "shared::cta": SHARED_WINDOW, "local": LOCAL_WINDOW}


def convert_address(spelling: Spelling) -> Operation:
    """Only shared and local memory have their own addresses: the low 32 bits of a generic one."""
    space = spelling.take("global", "const", "param", *_WINDOWS) or ""
    is_from_generic = spelling.has("to")
    if space not in _WINDOWS:
        return lanewise(lambda a: a, spelling)
    window = 0 if is_from_generic and space != "local" else _WINDOWS[space]
    return lanewise(lambda a: low_bits(a, 32) | window, spelling)


def test_space(spelling: Spelling) -> Operation:
    space = spelling.take("global", *_WINDOWS) or ""
    if space == "global":
        return lanewise(lambda a: -int(a < LOCAL_WINDOW), spelling)
    tag = _WINDOWS.get(space, 0) >> TAG_SHIFT
    return lanewise(lambda a: -int(a >> TAG_SHIFT == tag), spelling)
