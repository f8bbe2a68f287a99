"""A user's features: a table of numbers, a column of text, or an array, matched to the nodes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hyperbench.building.source import Source
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.overwriting import EMBEDDED, size_of
from hyperbench.hypergraph import Features, chunks
from hyperbench.support.progress import note, progress
from hyperbench.tables.dialect import column_name
from hyperbench.tables.reader import Table
from hyperbench_builders.readers.matrices import read_arrays, the_matrix
from hyperbench_builders.readers.own_files import OwnFile, own_files
from hyperbench_builders.steps.node_tables import node_table
from hyperbench_builders.steps.options import OwnOptions
from hyperbench_builders.steps.text_features import text_features
from hyperbench_builders.steps.workspace import Staging


def with_features(staging: Staging, source: Source, path: Path, options: OwnOptions) -> Source:
    for number, file in enumerate(own_files([path], staging.job.workspace)):
        if number:
            raise HyperbenchError(f"--features takes one file, and {path} holds several.")
        source = _with_file(staging, source, file, options)
    return source


def _with_file(staging: Staging, source: Source, file: OwnFile, options: OwnOptions) -> Source:
    count = source.hypergraph.num_nodes
    if (arrays := read_arrays(file)) is not None:
        given = the_matrix(file.origin, arrays, None, "Keep only the features'.")
        ids = _row_ids(staging, file.origin, arrays, given.shape, options)
        embedded = str(arrays.get(EMBEDDED))
    else:
        wanted = {"text": options.text_column} if options.text_column else {}
        table, (key, *text) = node_table(file, options, **wanted)
        if text or _is_text(table, text := _feature_columns(table, key, options)):
            return _with_text(staging, source, table, key, text[0], options)
        copy = staging.job.workspace / "features-as-given"
        with copy.open("w+b") as scratch, progress("Reading features", None):
            given, ids = table.matrix(text, key, scratch)
        source = replace(source, feature_names=table.value_names(text))
        embedded = table.metadata.get(EMBEDDED.encode(), b"").decode(errors="replace")
    source = replace(source, features_saw_uncut=embedded == size_of(source.hypergraph))
    rows = _feature_rows(staging, ids, file.origin, count)
    staging.dropped["features of an absent node"] += given.shape[0] - count
    return replace(source, features=_in_order(staging, given, rows, ids, file.origin))


def _feature_columns(table: Table, key: int, options: OwnOptions) -> list[int]:
    if {"label", "class", column_name(options.label_column)} & set(table.names):
        raise HyperbenchError(
            f"{table.origin} has a column of labels, which would give away the answers. Remove it."
        )
    return [at for at in range(len(table.names)) if at != key and at not in table.row_labels()]


def _is_text(table: Table, columns: list[int]) -> bool:
    """Whether they are one column of words. Words beside other columns are refused."""
    batch = next(table.batches(), None)
    words = [at for at in columns if batch and table.holds_words(batch[:1000], at)]
    if words and len(columns) > 1:
        name = table.names[words[0]] or words[0] + 1
        raise HyperbenchError(
            f"{table.origin} has text in column {name!r}, and other columns too. Pass --text-column {name} "
            "to make features from that one alone, or remove it to use the numbers."
        )
    return bool(words)


def _with_text(
    staging: Staging, source: Source, table: Table, key: int, column: int, options: OwnOptions
) -> Source:
    """A node with no row has no text. Rows may repeat, as they do in a table of incidences."""
    schema = pa.schema(dict.fromkeys(("source_id", "text"), pa.string()))

    def batches() -> Any:
        yield schema.empty_table()
        for batch in table.batches():
            yield pa.table([table.text(batch, key), table.text(batch, column, lines=True)], schema)

    staging.load("given_text", "Reading text", batches)
    texts = "SELECT DISTINCT source_id, text FROM given_text WHERE text NOTNULL AND source_id NOTNULL"
    if twice := staging.value(f"SELECT source_id FROM ({texts}) GROUP BY ALL HAVING count(*) > 1 ORDER BY 1"):
        raise HyperbenchError(f"{table.origin} has two texts for node {twice!r}. Keep one.")
    label = "class" if source.labels is not None else "-1 AS class"
    query = f"""SELECT text, {label} FROM mapped_nodes LEFT JOIN ({texts}) USING (source_id)
        ORDER BY mapped_nodes.file_row_number"""
    path = staging.table("own_text", "Matching text", query)
    if not staging.value("SELECT count(text) FROM own_text"):
        raise HyperbenchError(
            f"{table.origin} has text for no node. Ids are compared as text: spell them the same."
        )
    query = f"SELECT count(*), min(source_id) FROM ({texts}) ANTI JOIN mapped_nodes USING (source_id)"
    [(strays, example)] = staging.db.sql(query).fetchall()
    if strays:
        staging.dropped["text of an absent node"] += strays
        note(f"Left out the text of {strays:,} ids that are not nodes, such as {example!r}.")
    query = """SELECT count(DISTINCT text) = count(DISTINCT (text, class))
        AND 2 * count(DISTINCT text) < count(*) FROM own_text WHERE class >= 0 AND text NOTNULL"""
    if staging.value(query):
        raise HyperbenchError(
            f"The text in {table.origin} is a name for each node's class, which would give away the answers. "
            "Choose another --text-column."
        )
    return replace(source, features=text_features(staging, path, options.feature_width), text=path)


def _row_ids(
    staging: Staging, origin: str, arrays: dict[str, Any], shape: tuple[int, int], options: OwnOptions
) -> pa.Array:
    """Those that are stored beside the matrix, or else its rows' numbers."""
    count = shape[0]
    if not shape[1]:
        raise HyperbenchError(f"{origin} has no columns of numbers.")
    lists = {name: array for name, array in arrays.items() if array.shape == (count,)}
    if names := [
        name for name in lists if column_name(name) in ("source_id", column_name(options.node_column))
    ]:
        return pc.utf8_trim_whitespace(pa.array(lists[names[0]]).cast(pa.string()))
    if lists:
        raise HyperbenchError(
            f"{origin} also has {next(iter(lists))!r}. If those are the nodes' ids, name them source_id. "
            "If not, remove them."
        )
    query = """SELECT min(n), max(n), min(source_id) FILTER (n::VARCHAR IS DISTINCT FROM source_id) FROM (
        SELECT node AS source_id, TRY_CAST(node AS BIGINT) AS n FROM own_nodes)"""
    [(least, most, other)] = staging.db.sql(query).fetchall()
    if other is not None:
        raise HyperbenchError(
            f"{origin} has rows without ids, and node {other!r} is no row number. Save an .npz with the ids "
            "as `source_id` beside the matrix, or a table with a column of ids."
        )
    first = options.first_id
    if first is None:
        first = 0 if (least, most) == (0, count - 1) else 1 if least > 0 and most == count else None
    if first is None or least < first or most >= first + count:
        fits = least >= 0 and most < count + min(least, 1) and first is None
        raise HyperbenchError(
            f"{origin} has {count:,} rows, and the nodes' ids run from {least:,} to {most:,}. "
            + ("Say which id its first row has: --first-id 0 or 1. " if fits else "Give a row for each id. ")
            + "If nodes and hyperedges are the wrong way round, pass --transpose."
        )
    return pa.array(np.arange(first, first + count)).cast(pa.string())


def _feature_rows(staging: Staging, ids: Any, origin: str, num_nodes: int) -> np.ndarray:
    """For each node, its row among `ids`."""
    staging.db.register("feature_ids", pa.table({"source_id": ids, "given": np.arange(len(ids))}))
    query = "SELECT file_row_number, given FROM mapped_nodes JOIN feature_ids USING (source_id)"
    nodes, given = staging.db.sql(query).fetchnumpy().values()
    counts = np.bincount(nodes, minlength=num_nodes)
    if len(wrong := np.flatnonzero(counts != 1)):
        node = staging.value(f"SELECT source_id FROM mapped_nodes WHERE file_row_number = {wrong[0]}")
        raise HyperbenchError(
            f"{origin} has {counts[wrong[0]] or 'no'} rows for node {node!r} ({len(wrong):,} nodes have none "
            "or several). Give exactly one row for each node. Ids are compared as text."
        )
    rows = np.empty(num_nodes, np.int64)
    rows[nodes] = given
    return rows


def _in_order(staging: Staging, given: Any, rows: np.ndarray, ids: Any, origin: str) -> Features:
    """Those rows as float32: sparse, or else mapped."""

    def refusal(row: int) -> HyperbenchError:
        return HyperbenchError(
            f"{origin} has a gap, NaN or infinity for node {ids[rows[row]].as_py()!r}. Give a number."
        )

    if sp.issparse(given):
        matrix = sp.csr_array(given, dtype=np.float32)[rows]
        matrix.sum_duplicates()
        if not (finite := np.isfinite(matrix.data)).all():
            raise refusal(int(np.searchsorted(matrix.indptr, finite.argmin(), "right")) - 1)
        return matrix
    with (staging.job.workspace / "features").open("w+b") as file, np.errstate(over="ignore"):
        for part in chunks(len(rows), max(1, 2**22 // given.shape[1])):
            block = np.ascontiguousarray(given[rows[part]], np.float32)
            if not np.isfinite(block).all():
                raise refusal(part.start + int(np.isfinite(block).all(axis=1).argmin()))
            file.write(block.data)
        file.flush()
        return np.memmap(file, np.float32, "r", shape=(len(rows), given.shape[1]))
