"""From staged tables of text or integer ids to a `Source`, numbered in the order of the ids."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp

from hyperbench.building.source import Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph, Rows, index_dtype
from hyperbench.progress import progress
from hyperbench_builders.options import ClassOptions
from hyperbench_builders.staging import Staging, write_part

_BATCH = 1 << 18
_HYPEREDGES = "hyperedges.parquet"
_MAX_IDS = 2**31 - 1


def to_source(
    staging: Staging,
    *,
    incidences: str,
    nodes: str | None = None,
    hyperedges: str | None = None,
    classes: ClassOptions | None = None,
) -> Source:
    """Map ids, given SQL queries. Ids are text or integers, never NULL.

    incidences: `node` and `hyperedge`. Repeats count once; those of other nodes than `nodes` are dropped.
    nodes: `node`, each once, and optionally `label` (NULL for none), `label_name`, `title` and any others.
        Default: the nodes of `incidences`.
    hyperedges: `hyperedge`, to add empty ones.
    classes: which classes to keep. Default: all.

    Afterwards the view `mapped_nodes` has the columns of `nodes`, with `node` renamed `source_id`, and each
    node's index as `file_row_number`. `incidences` may read it, and give that `index` in place of `node`.
    """
    nodes = nodes or f"SELECT DISTINCT node FROM ({incidences})"
    labelled = "label" in staging.columns(nodes)
    if labelled:
        _choose_classes(staging, nodes, classes)
        if classes and classes.drop_unlabelled:
            kept = f"SELECT * FROM ({nodes}) SEMI JOIN mapped_classes USING (label)"
            count = "SELECT count(*) FROM ({})".format
            staging.dropped["unlabelled node"] += staging.value(count(nodes)) - staging.value(count(kept))
            nodes = kept
    query = f"SELECT * RENAME (node AS source_id) FROM ({nodes}) ORDER BY source_id"
    node_file = staging.table("mapped_nodes", "Numbering nodes", query)
    num_nodes = _count(node_file)

    folder = staging.folder("hypergraph")
    work = partial(_index, staging, incidences, hyperedges, num_nodes)
    staging.dropped.update(staging.stage("hypergraph", work))
    arrays = [np.load(folder / f"{number}.npy", mmap_mode="r") for number in range(4)]
    hypergraph = Hypergraph(
        Rows(arrays[0], arrays[1], num_nodes), Rows(arrays[2], arrays[3], len(arrays[0]) - 1)
    )
    labels, names = _labels(staging, num_nodes) if labelled else (None, None)
    return Source(
        hypergraph,
        labels=labels,
        class_names=names,
        nodes=node_file,
        hyperedges=folder / _HYPEREDGES,
        dropped={reason: count for reason, count in sorted(staging.dropped.items()) if count},
    )


def _count(file: Path) -> int:
    count = pq.read_metadata(file).num_rows
    if count > _MAX_IDS:
        raise HyperbenchError(f"The source has over {_MAX_IDS:,} nodes or hyperedges. Build a part of it.")
    return count


def _choose_classes(staging: Staging, nodes: str, options: ClassOptions | None) -> None:
    """Make the view `mapped_classes`, and count the labels that it leaves out."""
    name = "min(label_name)" if "label_name" in staging.columns(nodes) else "NULL"
    query = f"""SELECT label, coalesce({name}, label::VARCHAR) AS name, count(*) AS size
        FROM ({nodes}) WHERE label IS NOT NULL GROUP BY label ORDER BY size DESC, label"""
    staging.table("all_classes", "Counting classes", query)
    smallest, most = (options.min_class_size, options.max_classes) if options else (1, _MAX_IDS)
    for reason, condition in {
        "label of a small class": f"size < {smallest}",
        "label beyond the largest classes": f"size >= {smallest} AND file_row_number >= {most}",
    }.items():
        staging.dropped[reason] += staging.value(f"SELECT sum(size) FROM all_classes WHERE {condition}") or 0
    staging.db.execute(f"""CREATE OR REPLACE TABLE mapped_classes AS
        SELECT label, name, (row_number() OVER (ORDER BY label) - 1)::INTEGER AS class
        FROM all_classes WHERE size >= {smallest} AND file_row_number < {most}""")


def _labels(staging: Staging, num_nodes: int) -> tuple[np.ndarray | None, list[str] | None]:
    names = [name for (name,) in staging.db.sql("SELECT name FROM mapped_classes ORDER BY class").fetchall()]
    if not names:
        return None, None
    labels = np.full(num_nodes, -1, np.int32)
    query = "SELECT file_row_number, class FROM mapped_nodes JOIN mapped_classes USING (label)"
    for batch in staging.db.sql(query).to_arrow_reader(_BATCH):
        labels[batch[0].to_numpy()] = batch[1].to_numpy()
    return labels, names


def _index(
    staging: Staging, incidences: str, extra: str | None, num_nodes: int, folder: Path
) -> dict[str, int]:
    """Store the hypergraph and the hyperedges' ids in `folder`, and return the dropped counts."""
    total = staging.value(f"SELECT count(*) FROM ({incidences})")
    if "index" not in staging.columns(incidences):
        incidences = f"""SELECT n.file_row_number AS index, i.hyperedge
            FROM ({incidences}) i JOIN mapped_nodes n ON i.node = n.source_id"""
    with progress("Numbering hyperedges", None):
        if not extra and staging.db.sql(f"SELECT hyperedge FROM ({incidences})").types == ["BIGINT"]:
            members, joined = _sort_members(staging, incidences, total, num_nodes, folder / _HYPEREDGES)
        else:
            members, joined = _join_members(
                staging, incidences, extra, total, num_nodes, folder / _HYPEREDGES
            )
    with progress("Indexing incidences", None):
        memberships = members.transpose()
        for number, array in enumerate(
            [members.indptr, members.indices, memberships.indptr, memberships.indices]
        ):
            np.save(folder / f"{number}.npy", array)
    return {
        "incidence of an absent node": total - joined,
        "repeated incidence": joined - len(members.indices),
    }


def _sort_members(
    staging: Staging, incidences: str, total: int, num_nodes: int, ids: Path
) -> tuple[Rows, int]:
    """For integer ids, which sort faster than they join: one sort gives the ids and the rows."""
    query = f"SELECT hyperedge, index::INTEGER FROM ({incidences}) ORDER BY ALL"
    indices = np.empty(total, np.int32)
    keys, starts = [np.empty(0, np.int64)], []
    joined = size = 0
    last = (None, None)
    for batch in staging.db.sql(query).to_arrow_reader(_BATCH):
        key, node = (column.to_numpy() for column in batch.columns)
        opens = np.append(key[0] != last[0], key[1:] != key[:-1])
        fresh = opens | np.append(node[0] != last[1], node[1:] != node[:-1])
        keys.append(key[opens])
        starts.append(size + np.flatnonzero(opens[fresh]))
        kept = node[fresh]
        indices[size : size + len(kept)] = kept
        joined, size, last = joined + len(key), size + len(kept), (key[-1], node[-1])
    write_part(pa.table({"source_id": pa.chunked_array(keys)}), ids)
    _count(ids)
    dtype = index_dtype(size)
    indptr = np.concatenate([*starts, [size]], dtype=dtype, casting="unsafe")
    return Rows(indptr, indices[:size].astype(dtype, copy=False), num_nodes), joined


def _join_members(
    staging: Staging, incidences: str, extra: str | None, total: int, num_nodes: int, ids: Path
) -> tuple[Rows, int]:
    query = " UNION ALL ".join(f"SELECT hyperedge FROM ({part})" for part in (incidences, extra) if part)
    staging.copy(f"SELECT DISTINCT hyperedge AS source_id FROM ({query}) ORDER BY source_id", ids)
    staging.view("mapped_hyperedges", [ids], "*, file_row_number")
    query = f"""SELECT h.file_row_number::INTEGER, i.index::INTEGER
        FROM ({incidences}) i JOIN mapped_hyperedges h ON i.hyperedge = h.source_id"""
    pairs = np.empty((2, total), np.int32)
    joined = 0
    for batch in staging.db.sql(query).to_arrow_reader(_BATCH):
        pairs[:, joined : joined + len(batch)] = [column.to_numpy() for column in batch.columns]
        joined += len(batch)
    matrix = sp.coo_array(
        (np.ones(joined, np.bool_), tuple(pairs[:, :joined])), shape=(_count(ids), num_nodes)
    )
    return Rows.of(matrix.tocsr()), joined
