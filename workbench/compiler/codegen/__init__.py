"""A kernel as Python source. There is a printer for each kind, and a table for each target."""

from collections.abc import Callable
from typing import Any

from workbench.compiler.codegen.attention.printer import AttentionPrinter
from workbench.compiler.codegen.axes.bounds import BoundsPrinter
from workbench.compiler.codegen.axes.gathers import GatherPrinter
from workbench.compiler.codegen.axes.scans import ScanPrinter
from workbench.compiler.codegen.axes.scatters_cpu import cpu_scatter_printer
from workbench.compiler.codegen.axes.scatters_cuda import CudaScatterPrinter
from workbench.compiler.codegen.axes.sorts_cpu import CpuSortPrinter
from workbench.compiler.codegen.axes.sorts_cuda import cuda_sort_printer
from workbench.compiler.codegen.convolution.cpu import CpuConvolutionPrinter
from workbench.compiler.codegen.convolution.cuda import CudaSlidingPrinter
from workbench.compiler.codegen.convolution.gradient_cpu import CpuFilterGradientPrinter
from workbench.compiler.codegen.maps.cpu import CpuMapPrinter
from workbench.compiler.codegen.maps.cuda import CudaMapPrinter
from workbench.compiler.codegen.maps.short import ShortMapPrinter
from workbench.compiler.codegen.pooling.printer import pooling_printer
from workbench.compiler.codegen.printer import Printer
from workbench.compiler.codegen.products.cpu import CpuProductPrinter
from workbench.compiler.codegen.products.cuda import CudaProductPrinter
from workbench.compiler.codegen.products.dots import DotsPrinter
from workbench.compiler.codegen.products.thin import ThinProductPrinter, is_thin
from workbench.compiler.codegen.rows.bundles import BundlePrinter
from workbench.compiler.codegen.rows.columns import ColumnPrinter
from workbench.compiler.codegen.rows.cpu import CpuRowPrinter
from workbench.compiler.codegen.rows.cuda import cuda_row_printer
from workbench.compiler.codegen.rows.long import LongRowPrinter
from workbench.compiler.codegen.targets import CPU, CUDA, TARGETS, Target
from workbench.compiler.kernels.base import Kernel
from workbench.compiler.kernels.loops import LoopKernel
from workbench.compiler.kernels.product import ProductKernel
from workbench.ir import kinds
from workbench.ir.convolution import CONVOLUTION, FILTER_GRADIENT
from workbench.ir.pooling import POOLING


def _cpu_map(kernel: LoopKernel, target: Target) -> Printer:
    return (ShortMapPrinter if ShortMapPrinter.suits(kernel) else CpuMapPrinter)(kernel, target)


def _cpu_row(kernel: LoopKernel, target: Target) -> Printer:
    """All of these give the same bits."""
    across = () if kernel.jumps else (ColumnPrinter, BundlePrinter)
    special = (x for x in (*across, LongRowPrinter) if x.suits(kernel))
    return next(special, CpuRowPrinter)(kernel, target)


def _cpu_product(kernel: ProductKernel, target: Target) -> Printer:
    if DotsPrinter.suits(kernel):
        return DotsPrinter(kernel, target)
    return (ThinProductPrinter if is_thin(kernel) else CpuProductPrinter)(kernel, target)


_Table = dict[kinds.Kind, Callable[[Any, Target], Printer]]

_ON_BOTH: _Table = {
    POOLING: pooling_printer,
    kinds.ATTENTION: AttentionPrinter,
    kinds.ATTENTION_GRADIENT: AttentionPrinter,
    kinds.BOUNDS: BoundsPrinter,
    kinds.GATHER: GatherPrinter,
    kinds.SCAN: ScanPrinter,
}
_PRINTERS: dict[Target, _Table] = {
    CPU: {
        kinds.MAP: _cpu_map,
        kinds.ROW: _cpu_row,
        kinds.PRODUCT: _cpu_product,
        CONVOLUTION: CpuConvolutionPrinter,
        FILTER_GRADIENT: CpuFilterGradientPrinter,
        **_ON_BOTH,
        **dict.fromkeys([kinds.SCATTER, kinds.SCATTER_ADD], cpu_scatter_printer),
        kinds.SORT: CpuSortPrinter,
    },
    CUDA: {
        kinds.MAP: CudaMapPrinter,
        kinds.ROW: cuda_row_printer,
        kinds.PRODUCT: CudaProductPrinter,
        CONVOLUTION: CudaSlidingPrinter,
        FILTER_GRADIENT: CudaSlidingPrinter,
        **_ON_BOTH,
        **dict.fromkeys([kinds.SCATTER, kinds.SCATTER_ADD], CudaScatterPrinter),
        kinds.SORT: cuda_sort_printer,
    },
}


def printer_for(kernel: Kernel, target: str) -> Printer:
    return _PRINTERS[TARGETS[target]][kernel.kind](kernel, TARGETS[target])


def emit(kernel: Kernel, target: str) -> str:
    """The text of a module whose last function is the kernel."""
    return printer_for(kernel, target).module()
