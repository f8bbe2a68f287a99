"""Putting rows that carry node ids into the task's order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hyperbench.archive import layout
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.row_order import source_ids
from hyperbench.evaluation.submission import SOURCE_ID
from hyperbench.hypergraph import chunks
from hyperbench.support.scratch import allocate
from hyperbench.tasks.data import TaskData

ID_NAMES = (SOURCE_ID, "node", "node_id", "nodeid", "nodes", "node_ids", "n_id", "id", "ids", "index", "idx")
"""Names of an id column or array, by precedence. Only `source_id` holds the ids of the raw source."""


def align(matrix: Any, named: Mapping[str, Any], task: TaskData) -> Any:
    """`named` has NumPy or Arrow arrays with an id for each row. The first counts; the rest must agree."""
    for name, ids in named.items():
        if matrix.ndim != 2 or getattr(ids, "ndim", 1) != 1:
            raise HyperbenchError(
                f"Give embeddings as nodes x dimensions, and {name!r} as one id for each row."
            )
        if len(ids) != matrix.shape[0]:
            raise HyperbenchError(
                f"There are {matrix.shape[0]:,} rows but {len(ids):,} ids in {name!r}. Give one for each row."
            )
    (name, ids), *others = named.items()
    nodes = _from_source_ids(ids, task) if name == SOURCE_ID else _as_node_ids(ids, name)
    for other, more in others:
        if not (_as_text(more).equals(_as_text(ids)) or _are(more, nodes)):
            raise HyperbenchError(
                f"The ids in {name!r} and in {other!r} put the rows in different orders. Keep one: "
                f"{SOURCE_ID!r} for the source's ids, or 'node' for the task's."
            )
    _require_each_once(nodes, ids, task)
    if (nodes[1:] > nodes[:-1]).all():
        return matrix
    if not isinstance(matrix, np.ndarray):
        return matrix.tocsr()[np.argsort(nodes)]
    aligned = allocate(matrix.shape, matrix.dtype)
    for rows in chunks(len(nodes), 2**14):
        aligned[nodes[rows]] = matrix[rows]
    return aligned


def counts_rows(ids: Any) -> bool:
    return _are(ids, np.arange(len(ids)))


def _are(ids: Any, nodes: np.ndarray) -> bool:
    try:
        return np.array_equal(_as_node_ids(ids, ""), nodes)
    except HyperbenchError:
        return False


def _as_text(ids: Any) -> Any:
    import pyarrow as pa

    try:
        return pa.chunked_array([ids] if isinstance(ids, np.ndarray) else ids).cast(pa.large_string())
    except pa.ArrowException as error:
        raise HyperbenchError(f"Ids must be all text or all whole numbers ({error}).") from None


def _from_source_ids(ids: Any, task: TaskData) -> np.ndarray:
    import pyarrow.compute as pc

    text, known = _as_text(ids), source_ids(task)
    rows = pc.index_in(text, known)
    if rows.null_count:
        stray = text.filter(rows.is_null())[0].as_py()
        raise HyperbenchError(
            f"{task.dataset} has no node with source id {stray!r} ({rows.null_count:,} unknown in all). "
            f"Remove those rows, or spell their ids like {known[0].as_py()!r}: ids are compared as text. "
            f"The known ones are in {task._archive.file(layout.NODES)}."
        )
    return rows.to_numpy()


def _as_node_ids(ids: Any, name: str) -> np.ndarray:
    import pyarrow as pa

    try:
        column = pa.array(ids) if isinstance(ids, np.ndarray) else ids
        nodes = column.cast(pa.float64()).cast(pa.int64())
    except pa.ArrowException as error:
        raise HyperbenchError(
            f"The ids in {name!r} must be the task's whole numbers ({error}). If they are ids from the raw "
            f"source, name them {SOURCE_ID!r}."
        ) from None
    if nodes.null_count:
        raise HyperbenchError(f"{nodes.null_count:,} rows have no node id. Fill them in or remove them.")
    return np.asarray(nodes)


def _require_each_once(nodes: np.ndarray, ids: Any, task: TaskData) -> None:
    count = task.hypergraph.num_nodes
    wanted = f"{task.dataset} needs exactly one row for each node from 0 to {count - 1}"
    outside = nodes[(nodes < 0) | (nodes >= count)]
    if len(outside):
        one_based = nodes.min() == 1 and nodes.max() == count
        hint = f"If these are the source's ids, name them {SOURCE_ID!r}."
        hint += " If they are the task's and start at 1, subtract 1." * bool(one_based)
        raise HyperbenchError(f"Node id {outside[0]} is out of range: {wanted}. {hint}")
    seen = np.bincount(nodes, minlength=count)
    if seen.max() > 1:
        row = int(np.argmax(seen[nodes] > 1))
        raise HyperbenchError(f"Node id {ids[row]} is repeated ({seen[nodes[row]]} rows): {wanted}.")
    if len(nodes) < count:
        raise HyperbenchError(
            f"Rows are missing for {count - len(nodes):,} node ids, first {seen.argmin()}: {wanted}, "
            "isolated ones too."
        )
