"""An incidence matrix, whose rows are nodes; or PyG's `hyperedge_index`, whose first row is."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from hyperbench.errors import HyperbenchError
from hyperbench_builders.layouts.items import MAX_ISOLATED, Items, numbered, rows
from hyperbench_builders.layouts.options import LayoutOptions
from hyperbench_builders.readers.matrices import the_matrix


def array_items(origin: str, arrays: Mapping[str, Any], first: int, options: LayoutOptions) -> Items:
    """A matrix's rows and columns are numbered from `first`. An index holds its own ids."""
    name = options.variable or ("hyperedge_index" if "hyperedge_index" in arrays else None)
    array = the_matrix(origin, arrays, name, "Name the hypergraph's with --variable.")
    layout = _layout(origin, array) if options.layout == "auto" else options.layout
    if layout not in ("matrix", "index"):
        raise HyperbenchError(f"{origin} holds an array. Leave out --layout, or choose matrix or index.")
    return _matrix(origin, array, first, options) if layout == "matrix" else _index(origin, array, options)


def _layout(origin: str, array: Any) -> str:
    if sp.issparse(array):
        return "matrix"
    binary = ((array == 0) | (array == 1)).all()
    if 2 in array.shape and not binary and _is_ids(array):
        return "index"
    if binary and (2 not in array.shape or array.dtype.kind in "bf"):
        return "matrix"
    raise HyperbenchError(
        f"{origin} has a dense array of shape {array.shape} that is not clearly a hypergraph. Pass --layout "
        "matrix if each entry that is not 0 is an incidence, or --layout index if it pairs nodes' and "
        "hyperedges' ids."
    )


def _is_ids(array: np.ndarray) -> bool:
    return bool(((array >= 0) & (array < 2**63) & (array == np.floor(array))).all())


def _matrix(origin: str, matrix: Any, first: int, options: LayoutOptions) -> Items:
    """Weights and signs are left out, and a stored zero is no incidence."""
    entries = sp.coo_array(matrix if sp.issparse(matrix) or matrix.itemsize != 2 else matrix.astype("f"))
    if not np.isfinite(entries.data).all():
        raise HyperbenchError(f"{origin} holds NaN or infinity. Put 0 where there is no incidence.")
    nodes, hyperedges = (ids[entries.data != 0].astype(np.int64) + first for ids in entries.coords)
    kinds = ("hyperedges", "nodes") if options.transpose else ("nodes", "hyperedges")
    return Items(
        f"a matrix of {entries.shape[0]:,} {kinds[0]} by {entries.shape[1]:,} {kinds[1]}, numbered from "
        f"{first}" + ("" if options.transpose else " (if its rows are hyperedges, pass --transpose)"),
        chain(
            numbered(origin, "node", entries.shape[0], first, len(nodes)),
            numbered(origin, "hyperedge", entries.shape[1], first, len(nodes)),
            rows(node=nodes, hyperedge=hyperedges),
        ),
    )


def _index(origin: str, array: Any, options: LayoutOptions) -> Items:
    if sp.issparse(array) or 2 not in array.shape or not array.size or not _is_ids(array):
        raise HyperbenchError(
            f"{origin} is no hyperedge_index: that is 2 x incidences, of whole numbers from 0. If it is an "
            "incidence matrix, pass --layout matrix."
        )
    nodes, hyperedges = (array if len(array) == 2 else array.T).astype(np.int64)
    if options.layout == "auto" and (nodes != hyperedges).all() and _is_symmetric(nodes, hyperedges):
        raise HyperbenchError(
            f"{origin} has every pair both ways round, as a graph's edge_index does. Save only the pairs of "
            "node, then hyperedge; or pass --layout index to make each node's neighbours a hyperedge."
        )
    parts = rows(node=nodes, hyperedge=hyperedges)
    kind, count = ("hyperedge", hyperedges.max() + 1) if options.transpose else ("node", nodes.max() + 1)
    if len(array) == 2 and count <= len(nodes) + MAX_ISOLATED:  # To PyG, an unused id is an isolated node.
        parts = chain(numbered(origin, kind, int(count), 0, len(nodes)), parts)
    return Items(f"a hyperedge_index, with {kind}s first", parts)


def _is_symmetric(left: np.ndarray, right: np.ndarray) -> bool:
    if left.sum() != right.sum():
        return False
    there, back = np.lexsort((left, right)), np.lexsort((right, left))
    return np.array_equal(left[there], right[back]) and np.array_equal(right[there], left[back])
