"""What a kernel asks of the host: printf, a failed assert, and a trap."""

import re
import struct
import sys

from workbench.virtual_gpu import memory
from workbench.virtual_gpu.explaining import Scene
from workbench.virtual_gpu.machine.host import lanes_in
from workbench.virtual_gpu.machine.state import LOCAL_WINDOW, TAG_SHIFT
from workbench.virtual_gpu.specs import WARP

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(hh|h|ll|l|z)?([diuoxXeEfFgGaAcsp%])")
_LONGEST = 1 << 16  # bytes of a string


def _bytes_from(scene: Scene, thread: int, address: int) -> bytes:
    """Up to the end of the array that the address is in; nothing if it is in none."""
    stack = scene.workspace.regions[0]
    if address >> TAG_SHIFT == LOCAL_WINDOW >> TAG_SHIFT:
        start, size, host = stack.start, stack.size, stack.host + thread * stack.per_thread
    elif found := memory.allocation_at(address := address & (1 << TAG_SHIFT) - 1):
        start, size, host = found.address, found.size, found.address
    else:
        return b""
    if not 0 <= address - start < size:
        return b""
    return memory.bytes_at(host + address - start, min(start + size - address, _LONGEST)).tobytes()


def _string(scene: Scene, thread: int, address: int) -> str:
    return _bytes_from(scene, thread, address).partition(b"\0")[0].decode(errors="replace")


def _formatted(scene: Scene, thread: int, text: int, arguments: int) -> str:
    """The arguments are packed as in a struct, and promoted as in C."""
    packed, offset = _bytes_from(scene, thread, arguments), 0

    def converted(found: re.Match[str]) -> str:
        nonlocal offset
        flags, length, letter = found.groups()
        if letter == "%":
            return "%"
        is_long = length in ("l", "ll", "z") or letter in "sp"
        code = "d" if letter in "eEfFgGaA" else "Q" if is_long else "I"
        code = code.lower() if letter in "di" else code
        size = struct.calcsize(code)
        start = -(-offset // size) * size
        offset = start + size
        [value] = struct.unpack(f"<{code}", packed[start:offset].ljust(size, b"\0"))
        if letter in "saAp":
            text = (
                _string(scene, thread, value)
                if letter == "s"
                else hex(value)
                if letter == "p"
                else value.hex()
            )
            return f"%{flags}s" % text
        return str(f"%{flags}{letter}" % (value & 0xFF if letter == "c" else value))

    return _CONVERSION.sub(converted, _string(scene, thread, text))


def serve(scene: Scene) -> None:
    stop, code = scene.stop, scene.workspace.code
    statement, warp = code.statements[stop.pc], stop.thread // WARP
    rows = [scene.workspace.row(x)[warp].tolist() for x in code.sides[stop.pc][1]]
    if statement.words == ("vprintf",):
        for lane in lanes_in(stop.address):
            sys.stdout.write(_formatted(scene, warp * WARP + lane, rows[0][lane], rows[1][lane]))
        return
    what = "reaches a trap"
    if statement.words:
        what = f"fails an assertion: {_string(scene, stop.thread, rows[0][stop.thread % WARP])}"
    raise AssertionError(
        f"In {scene.name}, {scene.thread(stop.thread)} {what}\n{scene.quoted(stop.pc)}"
    )
