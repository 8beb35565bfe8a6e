"""Reading what `torch.save` wrote. torch does it, and builds only tensors and plain containers."""

import hashlib
import pickle
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from workbench.cli.files.dumps import Dump, DumpError, Members, Odd, damage_named, named_once
from workbench.numerics.accuracy.outputs import by_key, is_several
from workbench.numerics.frameworks import to_numpy

OLD_MAGIC = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"  # before torch 1.6 the file was not a zip


def read(path: Path) -> Members:
    saved = _load(path)
    if not is_several(saved):
        return {None: _member(saved, path, str(path))}
    if not isinstance(saved, Mapping):  # named as np.savez(file, *outputs) names them
        saved = {f"arr_{k}": item for k, item in enumerate(saved)}
    items = named_once(list(_flattened(saved)), path)
    return {name: _member(item, path, f"{path}[{name}]") for name, item in items.items()}


def _load(path: Path) -> Any:
    needs = f"{path}: holds pickled tensors, which only torch 2.6 or later reads safely"
    try:
        import torch
    except ImportError:
        raise DumpError(f"{needs}; run pip install torch") from None
    if torch.__version__ < "2.6":  # until then, a file could run code in spite of weights_only
        raise DumpError(f"{needs}; run pip install --upgrade torch")
    with damage_named(str(path)), warnings.catch_warnings(action="ignore"):
        try:
            return torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        except pickle.UnpicklingError:
            raise DumpError(
                f"{path}: holds pickled objects other than tensors, such as a module or a NumPy "
                "array, which are never loaded; save tensors or a state_dict"
            ) from None


def _flattened(saved: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested items get dotted names, as in a state_dict."""
    for key, item in by_key(saved).items():
        if is_several(item):
            yield from _flattened(item, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", item


def _member(item: Any, path: Path, label: str) -> Dump | Odd:
    import torch

    is_tensor = isinstance(item, torch.Tensor)
    try:
        values = to_numpy(item, label)
    except (TypeError, RuntimeError):
        if is_tensor:
            reason = f"is not a dense tensor of real numbers ({item.dtype}, {item.layout})"
            return Odd(label, reason, _fingerprint(item))
        reason = f"is of type {type(item).__name__}, not numbers"
        is_note = isinstance(item, str | bytes | torch.dtype | torch.device | None)
        return Odd(label, reason, repr(item) if is_note else None, is_note)
    return Dump(path, label, values.dtype, values.shape, values=values)


def _fingerprint(tensor: Any) -> str | None:
    """Of a complex tensor. The bytes of other odd tensors are not all that they hold."""
    import torch

    if not tensor.is_complex() or tensor.layout != torch.strided or tensor.is_meta:
        return None
    data = tensor.detach().resolve_conj().contiguous().reshape(-1).view(torch.uint8).numpy()
    return f"{tensor.dtype} {tensor.shape} {hashlib.sha256(data).hexdigest()}"
