"""Readers of binary array formats. None runs code from a file, and large arrays end up mapped."""

import math
import pickle
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.overwriting import PROVENANCE, TRAILER, array_end
from hyperbench.evaluation.saving import EMBEDDINGS
from hyperbench.hypergraph import chunks
from hyperbench.support.scratch import allocate

_BLOCK = 2**22
_NO_PICKLES = "which is never loaded, because it can run code. Save plain numbers with numpy.save"


def find_reader(path: Path) -> Callable[[Path], Mapping[Any, Any]] | None:
    """The reader that the file's first bytes call for, or none for a table. It gives arrays by name."""
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"\x93NUMPY"):
        return _read_npy
    if start.startswith(b"PK") and path.suffix.lower() not in (".zip", ".xlsx"):
        return _read_zipped
    if start.startswith(b"\x80\x02\x8a\x0a"):
        return _read_torch
    if start[4:9] == b"\0\0\0\0{":
        return _read_safetensors
    if start.startswith(b"\x80"):
        raise HyperbenchError(f"{path} is a pickle, {_NO_PICKLES}.")
    if start.startswith(b"{") and b'"dataset"' in start:
        raise HyperbenchError(f"{path} is a result. Give the embeddings or pair scores that it scored.")
    if path.suffix.lower() in (".npy", ".npz", ".pt", ".pth", ".safetensors"):
        raise ValueError(f"it does not start like a {path.suffix} file")
    return None


def _read_header(file: IO[bytes], path: Path) -> tuple[tuple[int, ...], bool, np.dtype]:
    formats = np.lib.format
    read = (
        formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    )
    shape, fortran, dtype = read(file)
    if dtype.hasobject:
        raise HyperbenchError(f"{path} holds a pickled Python object, {_NO_PICKLES}.")
    return shape, fortran, dtype


def _read_npy(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        _read_header(file, path)
        array = np.load(path, mmap_mode="r")
        file.seek(array_end(path))
        rest = file.read(2**20)
    if rest and not rest.startswith(TRAILER):
        raise ValueError("unknown bytes follow its array")
    fields = array.dtype.names if array.shape == (1,) else None
    named = {name: array[name][0] for name in fields} if fields else {EMBEDDINGS: array}
    return named | ({PROVENANCE: rest.removeprefix(TRAILER).decode()} if rest else {})


def _read_zipped(path: Path) -> Mapping[Any, Any]:
    with zipfile.ZipFile(path) as archive:
        if any(name.endswith("data.pkl") for name in archive.namelist()):
            return _read_torch(path)
        return {name.removesuffix(".npy"): _read_member(archive, name, path) for name in archive.namelist()}


def _read_member(archive: zipfile.ZipFile, name: str, path: Path) -> np.ndarray:
    with archive.open(name) as file:
        shape, fortran, dtype = _read_header(file, path)
        if file.tell() + math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size:
            raise ValueError(f"{name} does not have the size that its header gives")
        flat = allocate((math.prod(shape),), dtype)
        for part in chunks(len(flat), _BLOCK):
            flat[part] = np.frombuffer(file.read(flat[part].nbytes), dtype)
    return flat.reshape(shape, order="F" if fortran else "C")


def _read_torch(path: Path) -> Mapping[Any, Any]:
    import torch

    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        raise HyperbenchError(
            f"{path} holds a pickled object other than tensors, {_NO_PICKLES}, or a tensor with torch.save."
        ) from None
    named = content if isinstance(content, Mapping) else {EMBEDDINGS: content}
    return {key: _widened(value) for key, value in named.items()}


def _read_safetensors(path: Path) -> dict[str, Any]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:  # Its NumPy side copies every array, and lacks bfloat16.
            kinds = {name: file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
            for name, kind in kinds.items():
                if not re.fullmatch(r"(B?F|I|U)\d+|BOOL", kind):
                    raise HyperbenchError(f"{path} holds {name!r} as {kind}. Save it as float16 or wider.")
            arrays = {name: np.asarray(_widened(file.get_tensor(name))) for name in kinds}
            return {**(file.metadata() or {}), **arrays}
    except SafetensorError as error:
        raise ValueError(error) from None


def _widened(value: Any) -> Any:
    """NumPy has no bfloat16, which is the upper half of a float32. Any other value stays as it is."""
    import torch

    if not isinstance(value, torch.Tensor) or value.dtype != torch.bfloat16 or value.is_sparse:
        return value
    bits = np.atleast_1d(value.detach().view(torch.uint16).numpy())
    wide = allocate(bits.shape, np.uint32)
    np.left_shift(bits, 16, out=wide, dtype=np.uint32)
    return wide.view(np.float32)
