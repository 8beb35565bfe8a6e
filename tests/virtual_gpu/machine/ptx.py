"""Running PTX that a test spells out, with no compiler in between."""

import textwrap

import numpy as np

from workbench.introspection.launch import Launch
from workbench.virtual_gpu import memory
from workbench.virtual_gpu.device import Device
from workbench.virtual_gpu.program import load
from workbench.virtual_gpu.specs import SPECS

HEAD = ".version 8.4\n.target sm_89\n.address_size 64\n"


def module(body, names, before=""):
    """A kernel with a pointer %name for each name, %t for the thread, and %i for it in the grid."""
    parameters = ", ".join(f".param .u64 {name}_p" for name in names)
    loads = "".join(f".reg .b64 %{x}; ld.param.u64 %{x}, [{x}_p];" for x in names)
    return f"""{HEAD}{textwrap.dedent(before)}
.visible .entry k({parameters}) {{
.reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<40>, %t, %b, %i; .reg .b64 %d<20>; {loads}
mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %i, %ntid.x; mad.lo.u32 %i, %i, %b, %t;
{textwrap.dedent(body)}
ret;
}}"""


def new_gpu():
    return Device(SPECS["L40S"], report=Launch)


def run(body, blocks=1, threads=32, before="", gpu=None, shared=0, **arrays):
    kernel = load(module(body, list(arrays), before)).kernel()
    pointers = [memory.Pointer.to(name, array) for name, array in arrays.items()]
    return (gpu or new_gpu()).launch(kernel, blocks, threads, pointers, shared)


def on_gpu(values, dtype=None):
    return memory.copy_of(np.asarray(values, dtype))


def zeros(count, dtype=np.int32):
    return on_gpu(np.zeros(count, dtype))


_REGISTERS = {2: "%h", 4: "%r", 8: "%d"}


def applied(instruction, result_dtype, *sources):
    """The instruction on each element. In its text D is the result; A, B, C and E are sources."""
    count, body = len(sources[0]), []
    arrays = [np.zeros(count, result_dtype), *sources]
    padded = {f"x{k}": on_gpu(np.resize(x, -(-count // 32) * 32)) for k, x in enumerate(arrays)}
    for k, (letter, x) in enumerate(zip("DABCE", arrays, strict=False)):
        register = f"{_REGISTERS[x.itemsize]}{k}"
        instruction = instruction.replace(f" {letter}", f" {register}")
        body.append(f"mad.wide.u32 %x{k}, %i, {x.itemsize}, %x{k};")
        body += [f"ld.global.b{8 * x.itemsize} {register}, [%x{k}];"] * (k > 0)
    size = arrays[0].itemsize
    body += [f"{instruction};", f"st.global.b{8 * size} [%x0], {_REGISTERS[size]}0;"]
    run("\n".join(body), -(-count // 32), **padded)
    return padded["x0"][:count]
