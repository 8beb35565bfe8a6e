"""The base class of a user's network."""

from typing import Any, Self

from workbench.runtime.jit import call_in_mode


class Cell:
    """A piece of a network. Subclass it and write `construct`; call the object to run it.

    In graph mode each call records `construct` and runs it as one graph.
    """

    __module__ = "workbench.nn"  # where pickles look for it
    construct: Any

    def __init__(self, auto_prefix: bool = True, flags: Any = None) -> None:
        """The arguments are MindSpore's; they concern Parameters, and have no effect here."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(self, "construct"):
            raise NotImplementedError(f"{type(self).__name__} must define construct()")
        return call_in_mode(self.construct, type(self).__name__, *args, **kwargs)

    def set_inputs(self, *inputs: Any) -> None:
        """Accept MindSpore's hint of the shapes to come. Kernels here take any size anyway."""

    def set_train(self, mode: bool = True) -> Self:
        """Accepted as in MindSpore. No operator here behaves differently in training."""
        return self

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Accepted as in MindSpore. Any Cell can be differentiated without it."""
        return self
