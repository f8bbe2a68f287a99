"""What the `table` and `hif` builders share: tables of labels and features, matched to nodes by id."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import Field

from hyperbench.archive.manifest import Terms
from hyperbench.building.source import Source
from hyperbench.datasets.raw_files import expand
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import chunks
from hyperbench.support.progress import note, progress
from hyperbench.tables.dialect import column_name
from hyperbench.tables.reader import Table, open_table
from hyperbench_builders.readers.containers import members
from hyperbench_builders.steps.id_map import to_source
from hyperbench_builders.steps.options import ClassOptions
from hyperbench_builders.steps.workspace import Staging, literal

TERMS = Terms(licence="not stated", credit="The owner of the input files")
_PACKED = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".7z", ".parquet.gz")
_MAYBE_MISSING = "('na', 'n/a', '#n/a', 'nan', 'null', '-1')"


class OwnOptions(ClassOptions):
    labels: Path | None = Field(None, description="A table with each node's class.")
    features: Path | None = Field(None, description="A table with a row of numbers for each node.")
    node_column: str = Field("node", description="The column of node ids, in every table.")
    label_column: str = Field("label", description="The column of classes.")
    no_label: str | None = Field(
        None, description="The label that means none, such as NA; '' if all are real."
    )


def tables(staging: Staging, paths: Iterable[Path], header: Sequence[str]) -> Iterator[Table]:
    """The table in each file. One from a zip or tar file can be read until the next is asked for."""
    paths, found = list(paths), False
    for path in expand(paths):
        if path.name.lower().endswith(_PACKED):
            for member in members([path]):
                copy = staging.job.workspace / "unpacked"
                with copy.open("wb") as file:
                    shutil.copyfileobj(member.stream, file)
                found = True
                yield open_table(copy, header, origin=member.path)
        elif path in paths or not path.name.startswith("_"):  # Spark leaves a _SUCCESS beside its parts.
            found = True
            yield open_table(path, header)
    if not found:
        raise HyperbenchError(f"There are no files in {', '.join(map(str, paths))}. Check the path.")


def finish(
    staging: Staging, options: OwnOptions, *, nodes: str, labels: str | None, **queries: str
) -> Source:
    """`nodes` gives `node`, with repeats; `labels` gives `node` and `label`, unless a table overrides it."""
    if options.labels:
        staging.load("given_labels", "Reading labels", lambda: _label_batches(staging, options))
        labels = "SELECT node, label FROM given_labels"
    staging.table("own_nodes", "Listing nodes", f"SELECT DISTINCT node FROM ({nodes})")
    nodes = "SELECT node FROM own_nodes"
    if labels:
        _check_labels(staging, labels, options)
        nodes = "SELECT node, label FROM own_nodes LEFT JOIN own_labels USING (node)"
    source = to_source(staging, nodes=nodes, classes=options, **queries)
    if options.features and source.hypergraph.num_nodes:
        features, names = _features(staging, options.features, options, source.hypergraph.num_nodes)
        dropped = dict(sorted((+staging.dropped).items()))
        source = replace(source, features=features, feature_names=names, dropped=dropped)
    return source


def _label_batches(staging: Staging, options: OwnOptions) -> Iterator[pa.Table]:
    header = options.node_column, options.label_column
    yield pa.schema(dict.fromkeys(("node", "label"), pa.string())).empty_table()
    for table in tables(staging, filter(None, [options.labels]), header):
        columns = [table.column(name) for name in header]
        for batch in table.batches():
            yield pa.table([table.text(batch, column) for column in columns], ["node", "label"])


def _check_labels(staging: Staging, labels: str, options: OwnOptions) -> None:
    """Make the view `own_labels`, with at most one row for each node."""
    query = f"""SELECT node, min(label) AS label, max(label) AS other FROM ({labels})
        WHERE label IS NOT NULL AND label != {literal(options.no_label or "")} GROUP BY node"""
    staging.table("own_labels", "Checking labels", query)
    query = f"SELECT min(label) FROM own_labels WHERE lower(label) IN {_MAYBE_MISSING}"
    if options.no_label is None and (doubtful := staging.value(query)):
        raise HyperbenchError(
            f"Some nodes have the label {doubtful!r}, which may be a class or mean that they have none. Pass "
            f"--no-label={doubtful} to leave them unlabelled, or --no-label='' to keep it as a class."
        )
    query = "SELECT min([node, label, other]) FROM own_labels WHERE label != other AND node IS NOT NULL"
    if clash := staging.value(query):
        raise HyperbenchError("Node {!r} has two labels, {!r} and {!r}. Keep one.".format(*clash))
    query = "SELECT count(*), min(node) FROM own_labels ANTI JOIN own_nodes USING (node)"
    [(strays, example)] = staging.db.sql(query).fetchall()
    if options.labels and strays == staging.value("SELECT count(*) FROM own_labels"):
        known = staging.value("SELECT min(node) FROM own_nodes")
        raise HyperbenchError(
            f"{options.labels} labels no node of the hypergraph: it has ids like {example!r}, and the nodes "
            f"have ids like {known!r}. Ids are compared as text, so spell them the same."
        )
    if strays:
        staging.dropped["label of an absent node"] += strays
        note(f"Left out the labels of {strays:,} ids that are not nodes, such as {example!r}.")


def _features(
    staging: Staging, path: Path, options: OwnOptions, num_nodes: int
) -> tuple[np.ndarray, list[str]]:
    """Mapped, in the order of `mapped_nodes`; and the columns' names."""
    if len(expand([path])) != 1:
        raise HyperbenchError(f"--features takes one table, and {path} is a folder of several or none.")
    workspace = staging.job.workspace
    with (workspace / "features-as-given").open("w+b") as file, progress("Reading features", None):
        for number, table in enumerate(tables(staging, [path], [options.node_column])):
            if number:
                raise HyperbenchError(f"--features takes one table, and {path} holds several.")
            columns, key = _feature_columns(table, options)
            (given, ids), names = table.matrix(columns, key, file), table.value_names(columns)
    rows = _feature_rows(staging, ids, path, num_nodes)
    staging.dropped["features of an absent node"] += len(given) - num_nodes
    with (workspace / "features").open("w+b") as file:
        for part in chunks(num_nodes, max(1, 2**22 // given.shape[1])):
            block = given[rows[part]]
            if not np.isfinite(block).all():
                node = ids[rows[part][np.isfinite(block).all(axis=1).argmin()]].as_py()
                raise HyperbenchError(f"{path} has a gap, NaN or infinity for node {node!r}. Give a number.")
            file.write(block.data)
        file.flush()
        return np.memmap(file, np.float32, "r", shape=(num_nodes, given.shape[1])), names


def _feature_columns(table: Table, options: OwnOptions) -> tuple[list[int], int]:
    key = table.column(options.node_column)
    if {"label", "class", column_name(options.label_column)} & set(table.names):
        raise HyperbenchError(
            f"{table.origin} has a column of labels, which would give away the answers. Remove it."
        )
    return [at for at in range(len(table.names)) if at != key and at not in table.row_labels()], key


def _feature_rows(staging: Staging, ids: pa.ChunkedArray, path: Path, num_nodes: int) -> np.ndarray:
    """For each node, its row among `ids`."""
    staging.db.register("feature_ids", pa.table({"source_id": ids, "given": np.arange(len(ids))}))
    query = "SELECT file_row_number, given FROM mapped_nodes JOIN feature_ids USING (source_id)"
    nodes, given = staging.db.sql(query).fetchnumpy().values()
    counts = np.bincount(nodes, minlength=num_nodes)
    if len(wrong := np.flatnonzero(counts != 1)):
        node = staging.value(f"SELECT source_id FROM mapped_nodes WHERE file_row_number = {wrong[0]}")
        raise HyperbenchError(
            f"{path} has {counts[wrong[0]] or 'no'} rows for node {node!r} ({len(wrong):,} nodes have none "
            "or several). Give exactly one row for each node. Ids are compared as text."
        )
    rows = np.empty(num_nodes, np.int64)
    rows[nodes] = given
    return rows
