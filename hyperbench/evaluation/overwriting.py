"""Telling a saved submission, which another may replace, from every other file."""

import json
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from hyperbench.errors import HyperbenchError
from hyperbench.tasks.protocols import PAIR_PROTOCOLS

PROVENANCE = "hyperbench-provenance"
"""The key, in every format, of the provenance as JSON text."""
EMBEDDED = "hyperbench-embedded"
"""The key under which `embed` records `size_of` the hypergraph that it read."""
UNTRAINED = json.dumps(None)
"""Stands in its place in what `save_submission` wrote and `train` did not make."""
TRAILER = f"\n{PROVENANCE}:".encode()
"""In an .npy it follows the array's bytes, where NumPy does not look."""
FOLD_KEY = re.compile(rf"({'|'.join(PAIR_PROTOCOLS)})[-_/](\d+)", re.IGNORECASE)


def size_of(hypergraph: Any) -> str:
    """It tells a hypergraph, or a manifest's counts, from others however its ids are ordered."""
    return f"{hypergraph.num_hyperedges} hyperedges, {hypergraph.num_incidences} incidences"


def array_end(path: Path) -> int:
    array = np.load(path, mmap_mode="r")
    return array.offset + array.nbytes


def require_replaceable(path: Path, *, trained: bool) -> None:
    """What `train` made replaces only what it made before. Any other submission may also replace its like."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    try:
        record, names = _peek(path) if path.is_file() else (None, [])
    except Exception:  # Each library has its own errors, and a file that cannot be read is not ours.
        record, names = None, []
    # Release 0.1.0 saved pair scores with no mark.
    of_pairs = names == ["protocol", "fold", "score"] or (names and all(map(FOLD_KEY.fullmatch, names)))
    if not (record not in (None, UNTRAINED) if trained else record or of_pairs):
        raise HyperbenchError(
            f"{path} exists, and `{'train' if trained else 'save_submission'}` did not write it. Choose "
            "another name, or remove the file first."
        )


def _peek(path: Path) -> tuple[Any, list[str]]:
    """The provenance and the names of the arrays or columns, without reading their values."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        with path.open("rb") as file:
            file.seek(array_end(path))
            rest = file.read(2**20)
        record = rest.removeprefix(TRAILER).decode().strip() if rest.startswith(TRAILER) else None
        return record, list(np.load(path, mmap_mode="r").dtype.names or ())
    if suffix == ".npz":
        with np.load(path) as arrays:
            return str(arrays[PROVENANCE]) if PROVENANCE in arrays.files else None, arrays.files
    if suffix == ".parquet":
        import pyarrow.parquet as pq

        schema = pq.read_schema(path)
        return (schema.metadata or {}).get(PROVENANCE.encode(), b"").decode() or None, schema.names
    if suffix == ".safetensors":
        from safetensors import safe_open

        with safe_open(path, "np") as tensors:
            return (tensors.metadata() or {}).get(PROVENANCE), tensors.keys()
    import torch

    named = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    return named.get(PROVENANCE), list(map(str, named))
