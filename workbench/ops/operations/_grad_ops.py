"""The gradients as classes, with MindSpore's names and order of arguments: `ReluGrad()(dy, x)`.

They are written from the catalogue, as is the stub beside this file.
"""

from workbench.ops.primitive import Primitive
from workbench.runtime import publishing

_source = publishing.classes("gradient", "Primitive", "__call__")
_classes = publishing.run(_source, __name__, Primitive=Primitive)
globals().update(_classes)

__all__ = sorted(_classes)
