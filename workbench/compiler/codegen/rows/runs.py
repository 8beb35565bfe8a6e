"""The CPU's loop along a row, or along each of its runs in turn: see `compiler/runs.py`."""

from workbench.compiler.codegen.rows.accumulator import Accumulator
from workbench.compiler.codegen.targets import LANES, cpu_vectors
from workbench.compiler.codegen.tree import Assign, Block, For
from workbench.compiler.kernels.loops import LoopKernel


def along_row(
    kernel: LoopKernel, width: int, begin: str, end: str, body: Block, running: list[Accumulator]
) -> Block:
    """Element i goes to the same running result as it would in a row of one run."""
    if "run" not in kernel.numbers:
        return cpu_vectors(kernel, width, begin, end, body)
    is_whole = kernel.numbers["run"] % LANES == 0
    count = Assign("n", f"lanes({LANES if is_whole else 'run_end - i'}, {LANES})")
    loop: Block = [
        Assign("run_begin, run_end", f"max({begin}, k * run), min({end}, (k + 1) * run)"),
        For("i", f"range(run_begin, run_end, {LANES})", [count, *body]),
    ]
    if running and not is_whole:
        # Lanes are merged half with half, which pairs the same ones however far they have turned.
        turn = f"positions(int32(run_end - run_begin), lanes({LANES}, {LANES}))"
        loop += ["# The next element's running result comes to lane 0.", Assign("turn", turn)]
        loop += [Assign(x, f"permute({x}, turn)") for a in running for x in (a.name, a.lost) if x]
    return [For("k", f"range({begin} // run, ({end} + run - 1) // run)", loop)]
