"""A kernel as a GPU's machine code, SASS, and a thread's way through it."""

import re
import subprocess
from collections import deque
from importlib import metadata

from workbench.backends.cuda import driver, toolkit


def tool(name):
    ptxas = "nvidia-cuda-nvcc" if toolkit.linker_version() >= (13, 0) else "nvidia-cuda-nvcc-cu12"
    package = {"ptxas": ptxas, "nvdisasm": "nvidia-cuda-nvdisasm"}[name]
    [path] = [file.locate() for file in metadata.files(package) if file.stem == name]
    return path


class Sass:
    def __init__(self, source, folder, capability=(9, 0)):
        self.ptx = driver.ptx(source, capability)
        (folder / "kernel.ptx").write_text(self.ptx)
        arch = "-arch=sm_{}{}".format(*capability)
        subprocess.run([tool("ptxas"), arch, "kernel.ptx", "-o", "cubin"], cwd=folder, check=True)
        text = subprocess.check_output([tool("nvdisasm"), "-c", "cubin"], cwd=folder, text=True)
        self.code, self.labels = [], {}
        for label, instruction in re.findall(r"(?m)^(\.L\w+):|/\*[0-9a-f]{4}\*/ +(.*?) *;", text):
            if label:
                self.labels[label] = len(self.code)
            else:
                self.code.append(instruction)

    def count(self, name):
        return sum(name in instruction for instruction in self.code)

    def way_to(self, load, count=1):
        """The fewest instructions that a thread can run until it has issued so many such loads."""
        ways, seen = deque([([0], frozenset())]), set()
        while True:
            way, loads = ways.popleft()
            at = way[-1]
            if re.match(load, self.code[at]) and len(loads := loads | {at}) == count:
                return [self.code[k] for k in way]
            following = [(k, loads) for k in self._after(at) if (k, loads) not in seen]
            ways += [([*way, k], loads) for k, _ in following]
            seen.update(following)

    def _after(self, at):
        jumps = [self.labels[label] for label in re.findall(r"BRA .*`\((.*)\)", self.code[at])]
        return jumps if re.match("BRA `|EXIT", self.code[at]) else [at + 1, *jumps]


def waits(way):
    """The instructions that touch a register for which a load may still be under way."""
    pending, found = set(), []
    for instruction in way:
        registers = [int(number) for number in re.findall(r"\bR(\d+)", instruction)]
        if pending.intersection(registers):
            found.append(instruction)
        if load := re.match(r"LDG\.E(?:\.(64|128))?", instruction):
            pending.update(range(registers[0], registers[0] + int(load[1] or 32) // 32))
    return found
