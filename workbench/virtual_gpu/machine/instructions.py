"""The table of instructions: from a spelling to the handler that executes it."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from workbench.virtual_gpu.checks import undefined
from workbench.virtual_gpu.machine import (
    asynchronous,
    collectives,
    control,
    conversions,
    floats,
    integers,
    library,
    matrices,
    transfers,
)
from workbench.virtual_gpu.machine.handlers import (
    Handler,
    Operation,
    address_of,
    shared,
    with_rounding,
)
from workbench.virtual_gpu.machine.host import ROUNDINGS
from workbench.virtual_gpu.machine.spelling import Spelling


def _always(handler: Handler, modifiers: str = "") -> Callable[[Spelling], Operation]:
    """For an instruction on which those modifiers have no effect here."""

    def operation(spelling: Spelling) -> Operation:
        spelling.take_matching(modifiers)
        return shared(handler)

    return operation


def _barrier(spelling: Spelling) -> Operation:
    if spelling.has("warp") and spelling.has("sync"):
        return collectives.SYNC_WARP
    return control.barrier_operation(spelling)


def _arithmetic(spelling: Spelling) -> Operation:
    if not spelling.types:
        raise spelling.unknown()
    only_moves = spelling.opcode in ("mov", "selp", "pack", "unpack")
    family = floats if spelling.types[0].is_float and not only_moves else integers
    operation: Operation = family.operation(spelling)
    return operation


_FENCE = _always(control.fence, "sc|acq_rel|acquire|release|cta|gl|gpu|sys")
_HINT = _always(control.do_nothing, ".*")
OPCODES: dict[str, Callable[[Spelling], Operation]] = {
    "ld": transfers.load,
    "ldu": transfers.load,
    "st": transfers.store,
    "atom": transfers.atomic,
    "cp": asynchronous.operation,
    "cvt": conversions.convert,
    "cvta": conversions.convert_address,
    "isspacep": conversions.test_space,
    "bra": _always(control.branch, "uni"),
    "exit": _always(control.leave),
    "trap": _always(control.call_host),
    "bar": _barrier,
    "barrier": _barrier,
    "fence": _FENCE,
    "membar": _FENCE,
    "shfl": collectives.shuffle,
    "vote": collectives.vote,
    "match": collectives.match,
    "redux": collectives.reduce,
    "activemask": _always(collectives.active_mask),
    "mma": matrices.multiply_matrices,
    "ldmatrix": matrices.load_matrices,
    "movmatrix": _always(matrices.transpose_matrix, "sync|aligned|m8n8|trans"),
    **dict.fromkeys("prefetch prefetchu applypriority nanosleep pmevent".split(), _HINT),
    # These are steps that the files in ptx/ make of other instructions.
    "return": _always(control.return_to_caller),
    "host": _always(control.call_host, ".*"),
    "join": lambda spelling: shared(undefined.join, spelling.has("last")),
    "tally": control.tally_operation,
    "libdevice": library.operation,
}


class Prepared(NamedTuple):
    """The fields of an Instruction that its spelling decides."""

    handler: int
    taint_rule: int
    flags: int
    rounding: int
    inner: int


@functools.cache
def prepared(opcode: str, words: tuple[str, ...], widths: tuple[int, ...]) -> Prepared:
    spelling = Spelling(opcode, words, widths)
    operation = OPCODES.get(opcode, _arithmetic)(spelling)
    if spelling.modifiers:
        raise spelling.unknown()
    handler = address_of(operation.handler, operation.name or f"{spelling.text} {widths}")
    if operation.rounding == "rn":
        return Prepared(handler, operation.taint_rule, operation.flags, 0, 0)
    rounding = ROUNDINGS[operation.rounding]
    return Prepared(address_of(with_rounding), operation.taint_rule, 0, rounding, handler)
