"""KernelFault, in a module of its own so that `import workbench` stays quick."""

from typing import Any


class KernelFault(RuntimeError):
    """A kernel went wrong on the virtual GPU, at `line` of `file`.

    `kind` is "out of bounds", "misaligned", "uninitialised", "race", "barrier" or "hang".
    """

    def __init__(self, message: str, kind: str, file: str, line: int) -> None:
        super().__init__(message)
        self.kind, self.file, self.line = kind, file, line

    def __reduce__(self) -> Any:
        return type(self), (self.args[0], self.kind, self.file, self.line), vars(self)
