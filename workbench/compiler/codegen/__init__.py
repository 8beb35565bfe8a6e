"""A kernel as Python source. There is a printer for each kind, and a table for each target."""

from collections.abc import Callable
from typing import Any

from workbench.compiler.codegen.attention import AttentionPrinter
from workbench.compiler.codegen.axis import AxisPrinter
from workbench.compiler.codegen.map import MapPrinter
from workbench.compiler.codegen.printer import Printer
from workbench.compiler.codegen.product_cpu import CpuProductPrinter
from workbench.compiler.codegen.product_cuda import CudaProductPrinter
from workbench.compiler.codegen.product_thin import ThinProductPrinter, is_thin
from workbench.compiler.codegen.row import RowPrinter
from workbench.compiler.codegen.targets import CUDA, TARGETS, Target
from workbench.compiler.kernels.base import Kernel
from workbench.compiler.kernels.product import ProductKernel
from workbench.ir import kinds


def _product(kernel: ProductKernel, target: Target) -> Printer:
    if target is CUDA:
        return CudaProductPrinter(kernel, target)
    return (ThinProductPrinter if is_thin(kernel) else CpuProductPrinter)(kernel, target)


_PRINTERS: dict[kinds.Kind, Callable[[Any, Target], Printer]] = {
    kinds.MAP: MapPrinter,
    kinds.ROW: RowPrinter,
    kinds.PRODUCT: _product,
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
