"""An instruction's name taken apart: its opcode, its types and its modifiers."""

import re
from typing import NamedTuple

from workbench.virtual_gpu.ptx.syntax import lacking

_TYPE = re.compile(r"(?P<kind>bf|tf|[bsuf])(?P<bits>\d+)(x2)?|(?P<narrow>e4m3|e5m2)(x2)?|pred")


class Type(NamedTuple):
    name: str  # of one element
    bits: int
    is_pair: bool  # two elements in one register, as in f16x2

    @property
    def is_float(self) -> bool:
        return self.name[0] in "fet" or self.name == "bf16"

    @property
    def is_signed(self) -> bool:
        return self.name[0] == "s"

    @property
    def size(self) -> int:
        return self.bits // 8 * (2 if self.is_pair else 1)


def type_named(word: str) -> Type | None:
    if not (found := _TYPE.fullmatch(word)):
        return None
    bits = int(found["bits"] or (8 if found["narrow"] else 32))
    return Type(word.removesuffix("x2"), bits, word.endswith("x2"))


class Spelling:
    """A modifier must be taken to be understood, so none is ever ignored unsaid."""

    def __init__(self, opcode: str, words: tuple[str, ...], widths: tuple[int, ...]) -> None:
        self.opcode, self.text = opcode, ".".join((opcode, *words))
        self.widths = widths  # the bytes in a lane of each operand's row
        self.types = [found for word in words if (found := type_named(word))]
        self.modifiers = [word for word in words if not type_named(word)]

    def take(self, *choices: str) -> str | None:
        """The first of its modifiers that is among these."""
        for word in self.modifiers:
            if word in choices:
                self.modifiers.remove(word)
                return word
        return None

    def has(self, modifier: str) -> bool:
        return self.take(modifier) is not None

    def take_matching(self, pattern: str) -> list[str]:
        taken = [word for word in self.modifiers if re.fullmatch(pattern, word)]
        self.modifiers = [word for word in self.modifiers if word not in taken]
        return taken

    def unknown(self) -> NotImplementedError:
        return lacking(f"the instruction {self.text}")
