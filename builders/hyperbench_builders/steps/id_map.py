"""From staged tables of text or integer ids to a `Source`, numbered in the order of the ids."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hyperbench.building.source import Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph, Rows, chunks, index_dtype
from hyperbench.support.progress import progress
from hyperbench_builders.steps.options import ClassOptions
from hyperbench_builders.steps.workspace import Staging, write_part

_BATCH = 1 << 16
_HYPEREDGES = "hyperedges.parquet"
_NODE_BITS = 31
_MAX_IDS = 2**_NODE_BITS - 1


def to_source(
    staging: Staging,
    *,
    incidences: str | None,
    nodes: str | None = None,
    hyperedges: str | None = None,
    classes: ClassOptions | None = None,
) -> Source:
    """Map ids, given SQL queries. Ids are text or integers, never NULL.

    incidences: `node` and `hyperedge`. Repeats count once; those of other nodes than `nodes` are dropped.
        None if `nodes` has the list `hyperedges` and the `record` of `Staging.numbered`.
    nodes: `node`, each once, and optionally `label` (NULL for none), `label_name`, `title` and any others.
        Default: the nodes of `incidences`.
    hyperedges: `hyperedge`, to add empty ones.
    classes: which classes to keep. Default: all.

    Afterwards the view `mapped_nodes` has the columns of `nodes`, with `node` renamed `source_id`, `class` in
    place of the label, no `hyperedges`, and each node's index as `file_row_number`.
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
    # Sorting is the dearest step, so lists and the labels' text stay out of it.
    spent = ("node", "label", "label_name", "hyperedges")
    carried = "".join(f', n."{name}"' for name in staging.columns(nodes) if name not in spent)
    query = f"SELECT node AS source_id {carried}"
    if labelled:
        query += f", coalesce(class, -1) AS class FROM ({nodes}) n LEFT JOIN mapped_classes USING (label)"
    else:
        query += f" FROM ({nodes}) n"
    node_file = staging.table("mapped_nodes", "Numbering nodes", f"{query} ORDER BY source_id")
    num_nodes = _count(node_file)

    folder = staging.folder("hypergraph")
    work = partial(_index, staging, incidences, nodes, hyperedges, node_file)
    staging.dropped.update(staging.stage("hypergraph", work))
    arrays = [np.load(folder / f"{number}.npy", mmap_mode="r") for number in range(4)]
    hypergraph = Hypergraph(
        Rows(arrays[0], arrays[1], num_nodes), Rows(arrays[2], arrays[3], len(arrays[0]) - 1)
    )
    labels, names = _labels(staging, node_file) if labelled else (None, None)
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


def _column(file: Path, name: str) -> np.ndarray:
    with pq.ParquetFile(file) as table:
        # Older PyArrow cannot read a file without row groups.
        rows = table.read([name]) if table.num_row_groups else table.schema_arrow.empty_table()
        return np.require(rows[name].to_numpy(), requirements="W")


def _labels(staging: Staging, node_file: Path) -> tuple[np.ndarray | None, list[str] | None]:
    names = [name for (name,) in staging.db.sql("SELECT name FROM mapped_classes ORDER BY class").fetchall()]
    return (_column(node_file, "class"), names) if names else (None, None)


def _index(
    staging: Staging, incidences: str | None, nodes: str, extra: str | None, node_file: Path, folder: Path
) -> dict[str, int]:
    """Store the hypergraph and the hyperedges' ids in `folder`, and return the dropped counts."""
    ids, total, places = folder / _HYPEREDGES, None, None
    with progress("Numbering hyperedges", None):
        if incidences:
            total = staging.value(f"SELECT count(*) FROM ({incidences})")
            pairs = f"""SELECT i.hyperedge, n.file_row_number AS index
                FROM ({incidences}) i JOIN mapped_nodes n ON i.node = n.source_id"""
        else:
            pairs = f"SELECT unnest(hyperedges) AS hyperedge, record AS index FROM ({nodes})"
            places = _inverse(_column(node_file, "record"))
        if direct := bool(incidences) and not extra and _are_small_integers(staging, incidences):
            keys = _keys(staging, pairs, places)
        else:
            keys = _keys(staging, _number_hyperedges(staging, pairs, extra, ids), places)
    with progress("Indexing incidences", None):
        joined = len(keys)
        present, sizes, indices = _group(keys)
        del keys
        if direct:
            write_part(pa.table({"source_id": present}), ids)
        indptr = np.zeros(_count(ids) + 1, index_dtype(len(indices)))
        indptr[1:][slice(None) if direct else present] = sizes
        members = Rows(indptr.cumsum(out=indptr), indices.astype(indptr.dtype, copy=False), _count(node_file))
        memberships = members.transpose()
        for number, array in enumerate(
            [members.indptr, members.indices, memberships.indptr, memberships.indices]
        ):
            np.save(folder / f"{number}.npy", array)
    return {
        "incidence of an absent node": (total or joined) - joined,
        "repeated incidence": joined - len(indices),
    }


def _inverse(records: np.ndarray) -> np.ndarray:
    places = np.empty(records.max(initial=-1) + 1, np.int32)
    places[records] = np.arange(len(records), dtype=np.int32)
    return places


def _are_small_integers(staging: Staging, incidences: str | None) -> bool:
    """Whether the hyperedges' ids fit in a key as they are, and so need no join."""
    return staging.db.sql(f"SELECT hyperedge FROM ({incidences})").types == ["BIGINT"] and staging.value(
        f"SELECT min(hyperedge) >= 0 AND max(hyperedge) < {2 ** (63 - _NODE_BITS)} FROM ({incidences})"
    )


def _number_hyperedges(staging: Staging, pairs: str, extra: str | None, ids: Path) -> str:
    """Store the distinct ids in order, and return `pairs` with their places instead."""
    query = " UNION ALL ".join(f"SELECT hyperedge FROM ({part})" for part in (pairs, extra) if part)
    staging.copy(f"SELECT DISTINCT hyperedge AS source_id FROM ({query}) ORDER BY source_id", ids)
    staging.view("mapped_hyperedges", [ids], "*, file_row_number")
    # The planner cannot count unnested lists. As written, hash tables hold ids, never incidences.
    staging.db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    return f"SELECT h.file_row_number, index FROM ({pairs}) JOIN mapped_hyperedges h ON hyperedge = source_id"


def _keys(staging: Staging, pairs: str, places: np.ndarray | None) -> np.ndarray:
    """An int64 for each incidence, in order: the hyperedge above the bits of the node."""
    parts = [np.empty(0, np.int64)]
    for batch in staging.db.sql(pairs).to_arrow_reader(_BATCH):
        hyperedges, nodes = (column.to_numpy() for column in batch.columns)
        parts.append(hyperedges << _NODE_BITS | (nodes if places is None else places[nodes]))
    staging.db.execute("RESET disabled_optimizers")
    keys = np.concatenate(parts)
    keys.sort()
    return keys


def _group(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hyperedges in sorted `keys`, their sizes, and their nodes end to end, without repeats."""
    indices = np.empty(len(keys), np.int32)
    present, starts = [np.empty(0, np.int64)], []
    size, last = 0, -1
    for part in chunks(len(keys), _BATCH):
        fresh = keys[part][np.diff(keys[part], prepend=last) != 0]
        hyperedges = fresh >> _NODE_BITS
        opens = np.flatnonzero(np.diff(hyperedges, prepend=last >> _NODE_BITS))
        present.append(hyperedges[opens])
        starts.append(size + opens)
        indices[size : size + len(fresh)] = fresh & _MAX_IDS
        size, last = size + len(fresh), keys[part.stop - 1]
    return np.concatenate(present), np.diff(np.concatenate([*starts, [size]])), indices[:size]
