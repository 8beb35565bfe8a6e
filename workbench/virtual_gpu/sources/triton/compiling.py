"""From what Triton compiled to a kernel of the virtual GPU.

Triton compiles as for a real GPU, down to machine code. So `ptxas` refuses what it would refuse
there, and tells how many registers a thread needs.
"""

import hashlib
import re
import subprocess
from typing import Any

from triton import knobs
from triton.compiler import ASTSource, CompiledKernel

from workbench.virtual_gpu.program import load

_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_LOCATION = re.compile(r"\.loc\s.*")
_hash = ASTSource.hash
_init_handles = CompiledKernel._init_handles


def hash_with_file(source: Any) -> str:
    """Triton's key leaves out where the `def` is, so a kernel could get another's line numbers."""
    key = f"{_hash(source)} {source.fn.file_name} {source.fn.def_file_line_number}"
    return hashlib.sha256(key.encode()).hexdigest()


def load_kernel(compiled: Any) -> None:
    """Triton hands its driver the machine code alone, and we need the PTX."""
    if compiled.module is not None:
        return
    cubin, compiled.kernel = compiled.kernel, compiled
    try:
        _init_handles(compiled)
    finally:
        compiled.kernel = cubin
        compiled._module_pid = None  # or it would ask a real driver to unload it, after the block


def decoded(compiled: Any) -> tuple[Any, Any]:
    # Triton's loads are inline assembly, whose second line LLVM takes for the source's next line.
    ptx = _INLINE_ASSEMBLY.sub(lambda found: _LOCATION.sub("", found[0]), compiled.asm["ptx"])
    module = load(ptx)
    return module, module.kernel(compiled.name)


def registers_and_spills(compiled: Any) -> tuple[int, int]:
    """For each thread. Like Triton, we count each word of local memory as a spill."""
    [cubin] = (path for name, path in compiled.metadata_group.items() if name.endswith(".cubin"))
    command = [knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.search(rf"Function {re.escape(compiled.name)}:\s+REG:(\d+) STACK:(\d+)", report)
    if found is None:
        raise RuntimeError(f"cuobjdump does not say what {compiled.name} needs:\n{report}")
    return int(found[1]), int(found[2]) // 4
