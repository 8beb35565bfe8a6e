"""A kernel before it is text: its operands, and its loops. There is a module for each family."""

from collections.abc import Callable

from workbench.compiler.expand import is_outer_product
from workbench.compiler.fuse import Group
from workbench.compiler.kernels.attention import AttentionKernel, gradient_kernels
from workbench.compiler.kernels.axis import BoundsKernel, one_pass, scatter_kernels, sort_kernels
from workbench.compiler.kernels.base import Kernel
from workbench.compiler.kernels.convolution import FilterGradientKernel, convolution_kernels
from workbench.compiler.kernels.foreign import ForeignKernel
from workbench.compiler.kernels.loops import MapKernel, RowKernel, copies_into
from workbench.compiler.kernels.pooling import pooling_kernels
from workbench.compiler.kernels.product import ProductKernel
from workbench.compiler.options import Options
from workbench.ir import kinds
from workbench.ir.convolution import CONVOLUTION, FILTER_GRADIENT
from workbench.ir.pooling import POOLING

Maker = Callable[[Group, Options], list[Kernel]]


def _one(make: Callable[[Group, Options], Kernel]) -> Maker:
    return lambda group, options: [make(group, options)]


def _product(group: Group, options: Options) -> Kernel:
    is_map = any(map(is_outer_product, group.operations))
    return (MapKernel if is_map else ProductKernel)(group, options)


# The kernels that run a group of each kind.
KERNELS: dict[kinds.Kind, Maker] = {
    kinds.MAP: _one(MapKernel),
    kinds.ROW: _one(RowKernel),
    kinds.PRODUCT: _one(_product),
    CONVOLUTION: convolution_kernels,
    FILTER_GRADIENT: _one(FilterGradientKernel),
    kinds.ATTENTION: _one(AttentionKernel),
    kinds.ATTENTION_GRADIENT: gradient_kernels,
    kinds.BOUNDS: _one(BoundsKernel),
    kinds.GATHER: one_pass,
    kinds.SCATTER: scatter_kernels,
    kinds.SCATTER_ADD: scatter_kernels,
    kinds.SORT: sort_kernels,
    kinds.SCAN: one_pass,
    kinds.ASSEMBLY: copies_into,
    POOLING: pooling_kernels,
    kinds.FOREIGN: _one(ForeignKernel),
}
