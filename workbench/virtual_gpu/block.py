"""`with wb.virtual_gpu():`, inside which numba, Triton and torch find a GPU.

Each library has a front end in sources/, whose `patched(gpu)` points it at the virtual GPU. The
block imports no library itself: one that is first imported inside the block is patched then.
"""

import contextlib
import importlib
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from workbench.virtual_gpu.specs import Spec, spec_named

if TYPE_CHECKING:
    from workbench.virtual_gpu.device import Device

FRONT_ENDS = {
    "numba.cuda": "workbench.virtual_gpu.sources.numba",
}


class _Block:
    def __init__(self, gpu: "Device") -> None:
        self.gpu = gpu
        self.is_open = True
        self.patches = contextlib.ExitStack()
        self.patched: set[str] = set()

    def patch(self, library: str) -> None:
        if library not in self.patched:
            self.patched.add(library)
            front_end = importlib.import_module(FRONT_ENDS[library])
            self.patches.enter_context(front_end.patched(self.gpu))


_blocks: list[_Block] = []  # the innermost is last
_lock = threading.RLock()


def virtual_gpu(name: str = "A100") -> "contextlib._GeneratorContextManager[Device]":
    """Run numba, CUDA C++ and Triton kernels on the CPU, checking and counting every access.

    `name` is the GPU to stand for: "A100", or "L40S", which has float8. A kernel that goes wrong
    raises KernelFault. Blocks nest, hold for the whole process, and can decorate a function.

        with wb.virtual_gpu() as gpu:
            kernel[blocks, threads](x, out)
        print(gpu.launches[-1])
    """
    return _opened(spec_named(name))


def current() -> "Device | None":
    """The GPU of the innermost block, or None outside any."""
    return _blocks[-1].gpu if _blocks else None


@contextlib.contextmanager
def _opened(spec: Spec) -> Iterator["Device"]:
    from workbench.virtual_gpu.device import Device

    block = _Block(Device(spec))
    try:
        with _lock:
            if not _blocks:
                sys.meta_path.insert(0, _ImportWatcher)
            _blocks.append(block)
            for library in FRONT_ENDS:
                if sys.modules.get(library) is not None:
                    block.patch(library)
        yield block.gpu
    finally:
        block.is_open = False
        _unwind()


def _unwind() -> None:
    """Patches come off in reverse, even if two threads leave their blocks in another order."""
    with _lock, contextlib.ExitStack() as closing:
        closed = []
        while _blocks and not _blocks[-1].is_open:
            closed.append(_blocks.pop())
        if not _blocks and _ImportWatcher in sys.meta_path:
            sys.meta_path.remove(_ImportWatcher)
        for block in reversed(closed):
            closing.push(block.patches)


class _ImportWatcher:
    """A finder that finds what the others would, and has it patched once it has loaded."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in FRONT_ENDS:
            return None
        for finder in sys.meta_path:
            if finder is not cls and (spec := finder.find_spec(name, path, target)):
                if spec.loader is not None:
                    spec.loader = _PatchingLoader(name, spec)  # type: ignore[assignment]
                return spec
        return None


class _PatchingLoader:
    def __init__(self, library: str, spec: ModuleSpec) -> None:
        self._library, self._spec = library, spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        # Python binds a submodule to its package only after this returns.
        package, _, child = self._library.rpartition(".")
        if package:
            setattr(sys.modules[package], child, sys.modules[self._library])
        for block in list(_blocks):
            block.patch(self._library)
