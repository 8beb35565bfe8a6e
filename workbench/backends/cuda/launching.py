"""Launching a compiled kernel, with as little as possible left to do for each call.

`kernel[blocks, threads](...)` would look at every argument's type and build its launch anew. Here
that is settled once, and the call goes to cuda.core, which is what numba-cuda ends up calling too.
"""

from collections.abc import Callable
from typing import Any

from cuda import core
from cuda.bindings.driver import cuCtxGetCurrent


class Launcher:
    """Call it with addresses for the arrays, and NumPy's scalars for the numbers."""

    def __init__(
        self,
        compile_kernel: Callable[[], Any],
        blocks: int,
        threads: int | tuple[int, int],
        stream: int,
        sizes: list[int],
    ) -> None:
        self._compile_kernel, self._stream, self._sizes = compile_kernel, stream, sizes
        self._config = core.LaunchConfig(grid=blocks, block=threads)
        self._loaded = self._load()

    def _load(self) -> tuple[int, Any, Any]:
        """numba-cuda gives this thread a context if it has none, and loads the kernel into it."""
        [compiled] = self._compile_kernel().overloads.values()  # for the current device
        function = compiled.library.get_cufunc()
        return _context(), core.Stream.from_handle(self._stream), function.kernel

    def __call__(self, arguments: list[Any]) -> None:
        context, stream, kernel = self._loaded
        if _context() != context:
            _, stream, kernel = self._loaded = self._load()
        core.launch(stream, self._config, kernel, *self._sizes, *arguments)


def _context() -> int:
    return int(cuCtxGetCurrent()[1] or 0)
