"""A kernel as Python source. There is a printer for each kind, and a table for each target."""

from collections.abc import Callable
from typing import Any

from workbench.compiler.codegen.attention import AttentionPrinter
from workbench.compiler.codegen.axis import AxisPrinter
from workbench.compiler.codegen.map import MapPrinter
from workbench.compiler.codegen.printer import Printer
from workbench.compiler.codegen.product_cpu import CpuProductPrinter
from workbench.compiler.codegen.product_cuda import CudaProductPrinter
from workbench.compiler.codegen.row import RowPrinter
from workbench.compiler.codegen.targets import CPU, CUDA, TARGETS, Target
from workbench.compiler.kernels.base import Kernel
from workbench.ir import kinds

_PRODUCTS = {CPU: CpuProductPrinter, CUDA: CudaProductPrinter}
_PRINTERS: dict[kinds.Kind, Callable[[Any, Target], Printer]] = {
    kinds.MAP: MapPrinter,
    kinds.ROW: RowPrinter,
    kinds.PRODUCT: lambda kernel, target: _PRODUCTS[target](kernel, target),
    kinds.ATTENTION: AttentionPrinter,
    kinds.ATTENTION_GRADIENT: AttentionPrinter,
    kinds.GATHER: AxisPrinter,
    kinds.SEGMENT_SUM: AxisPrinter,
    kinds.SCAN: AxisPrinter,
}


def printer_for(kernel: Kernel, target: str) -> Printer:
    return _PRINTERS[kernel.kind](kernel, TARGETS[target])


def emit(kernel: Kernel, target: str) -> str:
    """The text of a module whose last function is the kernel."""
    return printer_for(kernel, target).module()
