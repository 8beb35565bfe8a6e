"""`with wb.virtual_gpu():`, inside which numba, Triton and torch find a GPU.

Each library has a front end in sources/, whose `patched(gpu)` points it at the virtual GPU. The
block imports no library itself: one that is first imported inside the block is patched then.
"""

import contextlib
import importlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from workbench.virtual_gpu.sources import patching

if TYPE_CHECKING:
    from workbench.virtual_gpu.device import Device

FRONT_ENDS = {
    "numba.cuda": "workbench.virtual_gpu.sources.numba",
    "torch": "workbench.virtual_gpu.sources.torch",
    "torch._dynamo": "workbench.virtual_gpu.sources.torch.dynamo",
    "triton": "workbench.virtual_gpu.sources.triton",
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


def current() -> "Device | None":
    """The GPU of the innermost block, or None outside any."""
    return _blocks[-1].gpu if _blocks else None


@contextlib.contextmanager
def opened(new_gpu: Callable[[], "Device"]) -> Iterator["Device"]:
    block = _Block(new_gpu())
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
        package, _, child = self._library.rpartition(".")
        with patching.lifted(package or child):  # torch._dynamo keeps what it finds in torch.cuda
            self._loader.exec_module(module)
        if package:  # Python would bind a submodule to its package only after this returns
            setattr(sys.modules[package], child, sys.modules[self._library])
        for block in list(_blocks):
            block.patch(self._library)
