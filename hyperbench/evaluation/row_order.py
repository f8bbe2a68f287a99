"""Recognising rows that are in the source's order, without labels.

A build shuffles the nodes. Members of a hyperedge have alike rows, and under a wrong reading of the rows they
are strangers. So a reading is scored by how much more alike than strangers they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hyperbench.archive import layout
from hyperbench.hypergraph import Features, chunks
from hyperbench.support import draws
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.pair_keys import distinct, pair_keys

FITS, FITS_OTHER = 4, 6
"""In standard errors: the agreement that the rows as given need, and that another reading needs."""
_VALUES, _FEWEST_PAIRS, _MOST_PAIRS = 2**18, 512, 2048


@dataclass(frozen=True, eq=False)
class Reading:
    rows: np.ndarray
    """For each node, its row."""
    order: str
    """What the rows are then ordered by."""
    ids: str
    """Python for the source id of each row."""


def co_members(task: TaskData, width: int) -> np.ndarray:
    """2 x pairs: distinct pairs of nodes that share a hyperedge. Wide rows need fewer."""
    members, count = task.hypergraph.members, task.hypergraph.num_nodes
    counters = np.arange(2 * min(max(_VALUES // width, _FEWEST_PAIRS), _MOST_PAIRS))
    at = np.sort(draws.below(len(members.indices), counters, "row order")).astype(members.indptr.dtype)
    owners = np.searchsorted(members.indptr, at, side="right") - 1
    other = members.indptr[owners] + draws.below(members.lengths(owners), counters, "row order", "other")
    keys = distinct(pair_keys(members.indices[at], members.indices[other], count)[at != other])
    return np.stack(np.divmod(keys[:: 1 + (len(keys) > len(counters) * 3 // 4)], count))


def agreement(matrix: Features, pairs: np.ndarray) -> float:
    """The pairs' mean cosine after centring, in standard errors. For unrelated rows it is standard normal."""
    if not pairs.size:
        return 0.0
    rows = matrix[pairs.ravel()]
    if not isinstance(rows, np.ndarray):
        uses = np.bincount(rows.indices, minlength=1)
        rows = rows[:, np.argsort(-uses, kind="stable")[:_MOST_PAIRS]].toarray()
    rows = (rows - rows[0].astype(np.promote_types(rows.dtype, np.float32))).astype(np.float32, copy=False)
    rows -= rows.mean(axis=0)
    rows /= np.maximum(np.abs(rows).mean(axis=0), 1e-30)  # No column drowns the others.
    rows /= np.maximum(np.sqrt(np.vecdot(rows, rows)), 1e-30)[:, None]
    rows -= rows.mean(axis=0)
    cosines = np.vecdot(*rows.reshape(2, pairs.shape[1], -1)).astype(np.float64)
    return float(cosines.sum() / np.sqrt(cosines @ cosines + 1e-12))


def source_readings(task: TaskData, *, all_of_them: bool) -> Iterator[Reading]:
    """The orders in which a user may hold the source's nodes. The first is the likeliest."""
    import pyarrow as pa
    import pyarrow.compute as pc

    ids, count = source_ids(task), task.hypergraph.num_nodes
    if (numbers := _whole_numbers(ids)) is not None:
        first = int(numbers.min())
        if numbers.max() - first == count - 1:
            yield Reading(numbers - first, "source ids", f"np.arange({first}, {first + count})")
        else:
            yield Reading(_inverse(np.argsort(numbers)), "source ids", "sorted(ids, key=int)")
        if not all_of_them:
            return
    built = draws.permutation(count, "shuffle", "nodes")
    as_built = ids.take(pa.array(_inverse(built)))
    if ascends := bool(pc.all(pc.less(as_built[:-1], as_built[1:])).as_py()):
        yield Reading(built, "source ids as text", "sorted(map(str, ids))")
    elif numbers is None or (np.diff(numbers[_inverse(built)]) < 0).any():
        yield Reading(built, "place in the source", "ids")
    if all_of_them and not ascends:
        rows = _inverse(np.from_dlpack(pc.sort_indices(ids)))
        yield Reading(rows, "source ids as text", "sorted(map(str, ids))")


def node_ids_reading(task: TaskData) -> np.ndarray | None:
    """For rows that were aligned by source id: each node's row, had those ids been the task's own."""
    numbers = _whole_numbers(source_ids(task))
    if numbers is None or (numbers.min(), numbers.max()) != (0, len(numbers) - 1):
        return None
    return _inverse(numbers)


def source_ids(task: TaskData) -> Any:
    """An Arrow array of text, in the task's node order."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(task._archive.file(layout.NODES)) as file:
        return file.read(["source_id"])["source_id"].cast(pa.large_string()).combine_chunks()


def are_features_reordered(task: TaskData, matrix: Features) -> bool:
    """Whether these are the rows of the dataset's own features, in any order but the task's."""
    features = task._own_features
    if features is None or features.shape != matrix.shape:
        return False
    weights = draws.uniform(np.arange(matrix.shape[1]), "row order") - 0.5
    given, own = (
        np.concatenate([each[rows].astype(np.float64) @ weights for rows in chunks(each.shape[0], 2**12)])
        for each in (matrix, features)
    )
    close = 5e-3 * own.std()  # Allows for float16, and for text of a few digits.
    return bool(np.abs(np.sort(given) - np.sort(own)).max() < close < np.abs(given - own).max())


def _whole_numbers(ids: Any) -> np.ndarray | None:
    import pyarrow as pa

    try:
        ids[:64].cast(pa.int64())  # Arrow reads on after a failure.
        return np.from_dlpack(ids.cast(pa.int64()))
    except pa.ArrowException:
        return None


def _inverse(order: np.ndarray) -> np.ndarray:
    inverse = np.zeros(len(order), np.int64)
    inverse[order] = np.arange(len(order))
    return inverse
