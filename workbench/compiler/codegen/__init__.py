"""A kernel as Python source. There is a printer for each kind, and a table for each target."""

from workbench.compiler.codegen.map import MapPrinter
from workbench.compiler.codegen.printer import Printer
from workbench.compiler.codegen.row import RowPrinter
from workbench.compiler.codegen.targets import TARGETS
from workbench.compiler.kernel import Kernel
from workbench.ir.kinds import MAP, ROW, Kind

_PRINTERS: dict[Kind, type[Printer]] = {MAP: MapPrinter, ROW: RowPrinter}


def emit(kernel: Kernel, target: str) -> str:
    """The text of a module whose last function is the kernel."""
    return _PRINTERS[kernel.kind](kernel, TARGETS[target]).module()


def width(kernel: Kernel, target: str) -> int:
    """How many lanes the kernel's vectors have."""
    return _PRINTERS[kernel.kind].widths[TARGETS[target]](kernel)
