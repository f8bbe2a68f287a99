"""A task as Parquet tables."""

import shutil
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hyperbench.archive import layout
from hyperbench.exchange.incidences import CHUNK, incidence_chunks
from hyperbench.exchange.source_ids import ids_of, warn_of_halves
from hyperbench.hypergraph import Features, Hypergraph, chunks
from hyperbench.names import SPLITS
from hyperbench.tasks.data import TaskData


def write_tables(task: TaskData, folder: Path, *, labels: bool, source_ids: bool) -> None:
    write(incidence_tables(task.hypergraph), folder / "incidences.parquet")
    write(pair_tables(task, labels=labels), folder / "pairs.parquet")
    write(query_tables(task), folder / "queries.parquet")
    write(candidate_tables(task, labels=labels), folder / "candidates.parquet")
    write(_node_tables(task, labels, source_ids), folder / "nodes.parquet")
    if task.features is not None:
        task._check_features()
        write(_feature_tables(task.features), folder / "features.parquet")
    if task.text is not None:
        write(_text_tables(task.text.to_arrow()), folder / "text.parquet")
    if labels and layout.CLASSES in task._archive.manifest.files:
        shutil.copyfile(task._archive.file(layout.CLASSES), folder / "classes.parquet")


def write_hyperedge_ids(task: TaskData, folder: Path) -> None:
    warn_of_halves(task)
    ids = ids_of(task, hyperedges=True)
    pq.write_table(
        pa.table({"hyperedge": np.arange(len(ids)), "source_id": ids}), folder / "hyperedges.parquet"
    )


def write(tables: Iterator[pa.Table], path: Path) -> None:
    first = next(tables)
    few_values = [name for name in ("protocol", "fold", "split", "label") if name in first.schema.names]
    with pq.ParquetWriter(path, first.schema, use_dictionary=few_values) as file:
        file.write_table(first)
        for table in tables:
            file.write_table(table)


def incidence_tables(hypergraph: Hypergraph) -> Iterator[pa.Table]:
    for nodes, hyperedges in incidence_chunks(hypergraph):
        yield pa.table({"node": nodes, "hyperedge": hyperedges})


def pair_tables(task: TaskData, *, labels: bool) -> Iterator[pa.Table]:
    """Each split of each fold. `label` is null for test pairs, unless `labels` is set."""
    for protocol, fold, split in product(task.protocols, task.folds, SPLITS):
        pairs = task.pairs(split, protocol, fold, labels=labels)
        place = {"protocol": protocol, "fold": pa.scalar(fold, pa.int8()), "split": split}
        label = pa.nulls(len(pairs), pa.int8()) if pairs.label is None else pairs.label
        columns = {name: pa.repeat(value, len(pairs)) for name, value in place.items()}
        yield pa.table({**columns, "left": pairs.left, "right": pairs.right, "label": label})


def query_tables(task: TaskData) -> Iterator[pa.Table]:
    for split in SPLITS:
        queries = task.search(split).queries
        yield pa.table({"split": pa.repeat(split, len(queries)), "query": queries})


def candidate_tables(task: TaskData, *, labels: bool) -> Iterator[pa.Table]:
    """`group` is null for a candidate with none in the split, and for test ones unless `labels` is set."""
    for split in SPLITS:
        search = task.search(split, labels=labels)
        groups = np.full(len(search.candidates), -1) if search.groups is None else search.groups
        group = pa.array(groups, pa.int64(), mask=groups < 0)
        yield pa.table(
            {"split": pa.repeat(split, len(groups)), "candidate": search.candidates, "group": group}
        )


def _node_tables(task: TaskData, labels: bool, source_ids: bool) -> Iterator[pa.Table]:
    classes = task._archive.labels() if labels else None
    file = pq.ParquetFile(task._archive.file(layout.NODES))
    for batch in file.iter_batches(CHUNK, columns=None if source_ids else ["node"]):
        table = pa.table(batch)
        if classes is not None:
            label = classes[table["node"].to_numpy()]
            table = table.append_column("label", pa.array(label, mask=label < 0))
        yield table


def _text_tables(text: pa.Array) -> Iterator[pa.Table]:
    for part in chunks(len(text), CHUNK // 16):
        yield pa.table({"node": np.arange(part.start, part.stop), "text": text[part]})


def _feature_tables(features: Features) -> Iterator[pa.Table]:
    """Dense: `node` and a list, `features`. Sparse: `node`, `column` and `value` for each non-zero."""
    count, width = features.shape
    if isinstance(features, np.ndarray):
        for part in chunks(count, max(1, 8 * CHUNK // width)):
            rows = pa.FixedSizeListArray.from_arrays(features[part].astype(np.float32).ravel(), width)
            yield pa.table({"node": np.arange(part.start, part.stop), "features": rows})
        return
    for part in chunks(count, CHUNK // 16):
        entries = features[part].tocoo()
        nodes = entries.row.astype(np.int64) + part.start
        yield pa.table({"node": nodes, "column": entries.col.astype(np.int32), "value": entries.data})
