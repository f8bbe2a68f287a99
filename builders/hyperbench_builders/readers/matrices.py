"""The arrays in NumPy's, SciPy's, torch's, MATLAB's and MatrixMarket's files, read by their libraries."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from hyperbench.errors import HyperbenchError, require_known
from hyperbench.evaluation.readers.arrays import find_reader
from hyperbench_builders.readers.own_files import OwnFile

_ONE_BASED = (b"%%MatrixMarket", b"MATLAB ")
_DAMAGE = (ValueError, TypeError, KeyError, IndexError, OverflowError, EOFError, OSError, RuntimeError)


def first_index(file: OwnFile) -> int:
    """What the file's own format calls its first row."""
    return int(file.head().startswith(_ONE_BASED))


def read_arrays(file: OwnFile) -> dict[str, Any] | None:
    """NumPy and SciPy arrays by name, or None if the file is of another kind."""
    try:
        found = _read(file)
        if found is None:
            return None
        arrays = {str(name): _plain(value) for name, value in found.items()}
        return {name: array for name, array in arrays.items() if array is not None}
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        raise HyperbenchError(f"{file.origin} is truncated or damaged ({error}). Save it again.") from None


def the_matrix(origin: str, arrays: Mapping[str, Any], name: str | None, advice: str) -> Any:
    """The array called `name`, or else the only one that is a matrix of numbers."""
    matrices = {key: a for key, a in arrays.items() if a.ndim == 2 and a.dtype.kind in "biuf"}
    if name is not None and matrices:
        require_known(f"matrix of {origin}:", name, matrices)
        return matrices[name]
    if len(matrices) > 1:  # MATLAB's numbers and vectors have two dimensions too.
        matrices = {key: matrix for key, matrix in matrices.items() if min(matrix.shape) > 1} or matrices
    if len(matrices) > 1:
        raise HyperbenchError(f"{origin} has several matrices: {', '.join(list(matrices)[:20])}. {advice}")
    if not matrices:
        raise HyperbenchError(f"{origin} has no two-dimensional array of real numbers. Save one.")
    return next(iter(matrices.values()))


def matlab_sparse(group: Any) -> sp.csc_array:
    """From its HDF5 group in a MATLAB 7.3 file. One with no entries has only `jc`."""
    indptr, indices = (group[key][()].ravel() if key in group else np.empty(0, int) for key in ("jc", "ir"))
    values = group["data"][()].ravel() if "data" in group else np.ones(len(indices), bool)
    shape = int(group.attrs["MATLAB_sparse"]), len(indptr) - 1
    return _plain(sp.csc_array((values, indices, indptr), shape))


def _read(file: OwnFile) -> Mapping[Any, Any] | None:
    head = file.head()
    if head.startswith(b"%%MatrixMarket"):
        from scipy.io import mmread

        return {"matrix": mmread(io.BytesIO(file.whole().rstrip() + b"\n"))}
    if head.startswith(b"MATLAB ") and head[126:128] in (b"IM", b"MI"):
        return _matlab_73(file) if head.startswith(b"MATLAB 7.3") else _matlab_5(file)
    if head.startswith(b"PK\3\4"):
        with zipfile.ZipFile(file.path) as archive:
            names = archive.namelist()
        if {"format.npy", "shape.npy", "data.npy"} <= set(names):
            return {"matrix": sp.load_npz(file.path)}
        if not any(name.endswith((".npy", "data.pkl")) for name in names):
            return None
    elif not head.startswith((b"\x93NUMPY", b"\x80\x02\x8a\x0a")) and head[4:9] != b"\0\0\0\0{":
        return None
    reader = find_reader(file.path)
    return reader(file.path) if reader else None


def _matlab_5(file: OwnFile) -> Mapping[str, Any]:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        return loadmat(str(file.path), appendmat=False)
    except MatReadError as error:
        raise ValueError(error) from None


def _matlab_73(file: OwnFile) -> dict[str, Any]:
    """MATLAB stores by column, so HDF5 sees a dense matrix transposed."""
    import h5py

    arrays = {}
    with h5py.File(file.path) as content:
        for name in content:
            if not isinstance(content.get(name, getlink=True), h5py.HardLink):
                continue
            item = content[name]
            if "MATLAB_sparse" in item.attrs:
                arrays[name] = matlab_sparse(item)
            elif isinstance(item, h5py.Dataset) and item.attrs.get("MATLAB_class") != b"char":
                arrays[name] = np.asarray(item[()]).T
    return arrays


def _plain(value: Any) -> Any:
    """None for what is no array. Sparse indices are checked, since SciPy's loops trust them."""
    if type(value).__module__.startswith("torch") and hasattr(value, "layout"):
        if "sparse" not in str(value.layout):
            return value.detach().numpy()
        entries = value.detach().to_sparse_coo().coalesce()
        value = sp.coo_array(
            (entries.values().float().numpy(), entries.indices().numpy()), tuple(value.shape)
        )
    if sp.issparse(value):
        if hasattr(value, "check_format"):
            value.check_format(full_check=True)
        return value
    return value if isinstance(value, np.ndarray) else None
