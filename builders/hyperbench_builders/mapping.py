"""From staged tables of text or integer ids to a `Source`, numbered in the order of the ids."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from hyperbench.building.source import Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.progress import progress
from hyperbench_builders.options import ClassOptions
from hyperbench_builders.staging import Staging

_BATCH = 1 << 20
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

    if "index" not in staging.columns(incidences):
        query = f"""SELECT n.file_row_number::INTEGER AS index, i.hyperedge
            FROM ({incidences}) i JOIN mapped_nodes n ON i.node = n.source_id"""
        joined = pq.read_metadata(staging.table("kept_incidences", "Joining incidences", query)).num_rows
        total = staging.value(f"SELECT count(*) FROM ({incidences})")
        staging.dropped["incidence of an absent node"] += total - joined
        incidences = "SELECT index, hyperedge FROM kept_incidences"
    query = f"SELECT hyperedge FROM ({incidences})"
    if hyperedges:
        query += f" UNION ALL SELECT hyperedge FROM ({hyperedges})"
    query = f"SELECT DISTINCT hyperedge AS source_id FROM ({query}) ORDER BY source_id"
    hyperedge_file = staging.table("mapped_hyperedges", "Numbering hyperedges", query)

    hypergraph = _hypergraph(staging, incidences, num_nodes, _count(hyperedge_file))
    labels, names = _labels(staging, num_nodes) if labelled else (None, None)
    return Source(
        hypergraph,
        labels=labels,
        class_names=names,
        nodes=node_file,
        hyperedges=hyperedge_file,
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


def _hypergraph(staging: Staging, incidences: str, num_nodes: int, num_hyperedges: int) -> Hypergraph:
    query = f"""SELECT i.index::INTEGER AS node, h.file_row_number::INTEGER AS hyperedge
        FROM ({incidences}) i JOIN mapped_hyperedges h ON i.hyperedge = h.source_id"""
    file = pq.ParquetFile(staging.table("mapped_incidences", "Numbering incidences", query))
    with file, progress("Indexing incidences", None):
        ids = np.empty((2, file.metadata.num_rows), np.int32)
        start = 0
        for batch in file.iter_batches(_BATCH):
            for row, column in zip(ids, batch.columns, strict=True):
                row[start : start + len(batch)] = column.to_numpy()
            start += len(batch)
        hypergraph = Hypergraph.from_incidences(ids[0], ids[1], num_nodes, num_hyperedges)
    staging.dropped["repeated incidence"] += start - hypergraph.num_incidences
    return hypergraph
