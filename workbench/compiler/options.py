"""What the user's settings mean to the compiler."""

from typing import NamedTuple


class Options(NamedTuple):
    is_graph: bool  # the operators were recorded, not called one at a time
    fuses: bool
    rounding: str  # after each "operator", each "kernel" or each "primitive"
    target: str
