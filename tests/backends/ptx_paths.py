"""What a thread executes in PTX, on its shortest way to a load."""

import re
from collections import deque


def instructions(ptx):
    """Those of the kernel, and the place of each label among them."""
    code, labels = [], {}
    for line in map(str.strip, ptx[ptx.index(".entry") :].splitlines()):
        if line.endswith(":"):
            labels[line[:-1]] = len(code)
        elif line.endswith(";") and not line.startswith("."):
            code.append(" ".join(line.split()))
    return code, labels


def way_to(ptx, load, count=1):
    """The fewest instructions that a thread can run until it has issued that many such loads."""
    code, labels = instructions(ptx)
    ways, seen = deque([([0], frozenset())]), set()
    while True:
        way, loads = ways.popleft()
        at = way[-1]
        if re.search(load, code[at]) and len(loads := loads | {at}) == count:
            return [code[k] for k in way]
        following = [] if re.match(r"bra|ret", code[at]) else [at + 1]
        following += [labels[x] for x in re.findall(r"bra\S* (\S+);", code[at])]
        ways += [([*way, k], loads) for k in following if (k, loads) not in seen]
        seen |= {(k, loads) for k in following}


def uses_of_loads(way):
    """The instructions that would wait for memory. A plain move only gives a register a name."""
    loaded, uses = set(), []
    for line in way:
        registers = re.findall(r"%\w+", line)
        if line.startswith("ld.global"):
            loaded.update(re.findall(r"%\w+", line.partition("[")[0]))
        elif loaded.intersection(registers[1:]):
            is_move = line.startswith("mov") and len(registers) == 2
            loaded.update(registers[:1] * is_move)
            uses += [line] * (not is_move)
    return uses
