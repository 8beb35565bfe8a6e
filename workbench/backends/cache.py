"""Compiled kernels on disk: one file each, named by a hash of all that went into it.

numba's own cache can mix up two processes' code, misses edits to helpers, and raises for good
once a file is truncated. Here a file appears in one rename and carries a checksum. Whatever is
wrong with the folder or a file, the only consequence is a recompile.
"""

import contextlib
import functools
import hashlib
import os
import threading
from pathlib import Path

_CHECKSUM_BYTES = 32


def directory() -> Path:
    if chosen := os.environ.get("WORKBENCH_CACHE_DIR"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("operator-workbench", appauthor=False)


@functools.cache
def _helpers_digest() -> bytes:
    """A kernel's text calls into these files, so its code is stale when one of them changes."""
    package = Path(__file__).parent.parent
    files = [package / name for name in ("dtypes.py", "compiler/loops.py", "compiler/tiles.py")]
    files += [*package.glob("ir/*.py"), *package.glob("backends/**/*.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).digest()


def key(*parts: str) -> str:
    return hashlib.sha256(_helpers_digest() + "\0".join(parts).encode()).hexdigest()[:32]


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def read(name: str) -> bytes | None:
    try:
        stored = (directory() / name).read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if checksum == _checksum(name, content) else None


def write(name: str, content: bytes) -> None:
    replace(directory() / name, _checksum(name, content) + content)


def replace(path: Path, content: bytes) -> bool:
    """Put the file in place whole or not at all, and say which."""
    draft = path.with_name(f"{path.name}.{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
        return False
    return True
