"""The operators as functions. They take Tensors, arrays (with no copy) or numbers.

They are written from the catalogue, as is the stub beside this file. The parameters have
MindSpore's names. Formulas and error messages call the tensors x and y.
"""

from workbench.runtime import publishing
from workbench.runtime.autodiff import grad, value_and_grad

_functions = publishing.run(publishing.functions(), __name__)
globals().update(_functions)

__all__ = ["grad", "value_and_grad"]
__all__ += sorted(_functions)
