"""Reading the pickles that upstream projects publish, without running anything but a few constructors."""

import pickle
from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy._core import multiarray, numeric

from hyperbench.errors import HyperbenchError


class SparseState:
    """Stands in for SciPy's CSR classes, and only collects their attributes."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    _shape: tuple[int, int]


def _latin1(text: str, encoding: str) -> bytes:
    """How protocol 2 spells bytes."""
    return text.encode("latin1")


_ALLOWED: dict[str, Any] = {
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    "numpy.core.multiarray._reconstruct": multiarray._reconstruct,
    "numpy.core.multiarray.scalar": multiarray.scalar,
    "numpy.core.numeric._frombuffer": numeric._frombuffer,  # type: ignore[attr-defined]
    "scipy.sparse.csr.csr_matrix": SparseState,
    "scipy.sparse._csr.csr_matrix": SparseState,
    "scipy.sparse._csr.csr_array": SparseState,
    "collections.OrderedDict": OrderedDict,
    "collections.defaultdict": defaultdict,
    "builtins.list": list,
    "builtins.set": set,
    "_codecs.encode": _latin1,
}


class _Unpickler(pickle.Unpickler):
    allowed: Mapping[str, Any]

    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
        if key not in self.allowed:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not plain data")
        return self.allowed[key]


def unpickle(stream: IO[bytes], name: str, also: Mapping[str, Any] | None = None) -> Any:
    """Containers, numbers, text and arrays; `also` maps further dotted names to safe constructors."""
    unpickler = _Unpickler(stream, encoding="latin1")
    unpickler.allowed = {**_ALLOWED, **(also or {})}
    try:
        return unpickler.load()
    except (MemoryError, HyperbenchError):
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        raise HyperbenchError(f"Cannot read {name}: {error}. Get the original file again.") from None
