"""The operators as classes, under MindSpore's names: `P.CeLU(1.5)(x)`.

They are written from the catalogue, as is the stub beside this file.
"""

from workbench.ops.primitive import Primitive
from workbench.runtime import publishing

_source = publishing.classes("primitive", "Primitive", "__call__")
_classes = publishing.run(_source, __name__, Primitive=Primitive)
globals().update(_classes)

__all__ = sorted(_classes)
