"""Choosing the reader for a file: by how it starts where that tells, or else by its extension."""

import zipfile
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from workbench.cli.files import gguf, npy, onnx, pt, raw, safetensors, text
from workbench.cli.files.dumps import PICKLED, DumpError, Hints, Members, NotArrays

_RAW = (".bin", ".raw", ".dat")
_TEXT = (".csv", ".tsv", ".txt")
_TORCH = (".pt", ".pth", ".ckpt")
KNOWN = (".npy", ".npz", ".safetensors", ".gguf", ".pb", ".onnx", *_TORCH, *_TEXT, *_RAW)
_BYTES = (np.dtype(np.int8), np.dtype(np.uint8))
_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_FRAMED_PICKLES = (b"\x80\x04\x95", b"\x80\x05\x95")  # long enough to tell from raw values


def find_members(path: Path, hints: Hints) -> Members:
    """The file's members by name."""
    if members := _read(path, hints):
        return members
    raise DumpError(f"{path}: holds no arrays")


def _read(path: Path, hints: Hints) -> Members:
    with path.open("rb") as stream:
        start, suffix = stream.read(4096), path.suffix.lower()
    if not start:
        raise DumpError(f"{path}: the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise DumpError(f"{path}: this is a Git LFS pointer, not the data; run git lfs pull")
    if start.startswith(MAGIC_PREFIX):
        return {None: partial(npy.read, path, hints)}
    if start.startswith(b"PK\x03\x04") or (start.startswith(b"PK") and suffix == ".npz"):
        return _read_zip(path, hints)
    if start.startswith(pt.OLD_MAGIC):
        return pt.read(path)
    if start.startswith(gguf.MAGIC):
        return gguf.read(path)
    if suffix in (".pb", ".onnx"):
        return onnx.read(path)
    if suffix == ".safetensors" or safetensors.starts_like_one(start):
        return safetensors.read(path)
    if suffix in _TEXT or (suffix == ".dat" and raw.is_text(start)):
        return {None: partial(text.read, path)}
    # Any text is a sound array of bytes, and integers have no tolerance to slip through.
    if suffix in _RAW and hints.dtype not in _BYTES and raw.is_text(start):
        raise DumpError(f"{path}: holds text, not raw values; to read it as text, name it .txt")
    if suffix in _RAW and not start.startswith(_FRAMED_PICKLES):
        return {None: partial(raw.read, path, hints)}
    if start.startswith(_PICKLES):
        raise DumpError(f"{path}: {PICKLED}")
    if suffix in KNOWN:
        raise DumpError(f"{path}: truncated, or not a {suffix} file: it does not start like one")
    kinds = ".npy, .npz, .safetensors, .pt, .gguf, .pb, .onnx, .csv, .txt or raw .bin"
    raise NotArrays(f"{path}: unknown kind of file; use {kinds}")


def _read_zip(path: Path, hints: Hints) -> Members:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise DumpError(f"{path}: truncated or damaged: its zip directory is missing") from None
    if any(name.endswith("/data.pkl") for name in archive.namelist()):
        return pt.read(path)
    return npy.read_archive(archive, path, hints)  # which is closed when its members are dropped
