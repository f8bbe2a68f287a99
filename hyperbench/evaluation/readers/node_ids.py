"""Putting rows that carry node ids into the task's order."""

from typing import Any

import numpy as np

from hyperbench.archive import layout
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import chunks
from hyperbench.support.scratch import allocate
from hyperbench.tasks.data import TaskData

SOURCE_ID = "source_id"
ID_NAMES = ("node", "node_id", "nodeid", "nodes", "node_ids", "n_id", SOURCE_ID, "id", "ids", "index", "idx")
"""Names of an id column or array, by precedence. Only `source_id` holds the ids of the raw source."""


def align(matrix: np.ndarray, ids: Any, name: str, task: TaskData) -> np.ndarray:
    """`ids` is a NumPy or Arrow array with an id for each row."""
    if matrix.ndim != 2 or getattr(ids, "ndim", 1) != 1:
        raise HyperbenchError(f"Give embeddings as nodes x dimensions, and {name!r} as one id for each row.")
    if len(ids) != len(matrix):
        raise HyperbenchError(f"There are {len(matrix):,} rows but {len(ids):,} ids. Give one for each row.")
    nodes = _from_source_ids(ids, task) if name == SOURCE_ID else _as_node_ids(ids)
    _require_each_once(nodes, ids, task)
    if (nodes[1:] > nodes[:-1]).all():
        return matrix
    aligned = allocate(matrix.shape, matrix.dtype)
    for rows in chunks(len(nodes), 2**14):
        aligned[nodes[rows]] = matrix[rows]
    return aligned


def _from_source_ids(ids: Any, task: TaskData) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    known = pq.read_table(task._archive.file(layout.NODES), columns=["node", SOURCE_ID])
    text = (pa.array(ids) if isinstance(ids, np.ndarray) else ids).cast(pa.large_string())
    rows = pc.index_in(text, known[SOURCE_ID].cast(pa.large_string()))
    if rows.null_count:
        stray = text.filter(rows.is_null())[0].as_py()
        raise HyperbenchError(
            f"{task.dataset} has no node with source id {stray!r} ({rows.null_count:,} unknown in all). "
            f"Remove those rows. The known ids are in {task._archive.file(layout.NODES)}."
        )
    return known["node"].take(rows).to_numpy()


def _as_node_ids(ids: Any) -> np.ndarray:
    import pyarrow as pa

    try:
        column = pa.array(ids) if isinstance(ids, np.ndarray) else ids
        nodes = column.cast(pa.float64()).cast(pa.int64())
    except pa.ArrowException as error:
        raise HyperbenchError(
            f"Node ids must be the task's whole numbers ({error}). If these are ids from the raw source, "
            f"name their column {SOURCE_ID!r}."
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
        hint = "The ids start at 1: subtract 1." if one_based else f"Name raw ids' column {SOURCE_ID!r}."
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
