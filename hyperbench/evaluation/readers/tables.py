"""Submissions as tables: embeddings with or without an id column, word2vec text, and pair scores."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.readers.node_ids import ID_NAMES, align, counts_rows
from hyperbench.evaluation.readers.validate import require_not_labelled, require_understood
from hyperbench.evaluation.submission import SOURCE_ID, Headings
from hyperbench.support.scratch import nameless_file
from hyperbench.tables.reader import Table
from hyperbench.tasks.data import TaskData

_END_OF_SENTENCE = "</s>"
"""The word2vec tool adds a vector under this key."""
_PAIR_COLUMNS = (
    "Pair scores have the columns 'protocol', 'fold' and 'score', and their ends are 'left' and 'right'."
)


def read_embeddings(table: Table, task: TaskData) -> tuple[np.ndarray, Headings]:
    """In the task's node order, by the id column if there is one."""
    if "label" in table.names:
        raise HyperbenchError(f"{table.origin} has a column 'label', which is not a dimension. Remove it.")
    keys, columns = _find_columns(table)
    _require_no_categories(table, columns)
    key, names = next(iter(keys), None), tuple(table.value_names(columns))
    if key is not None:
        batches = table.batches
        table = replace(table, batches=lambda: (_without_sentinel(table, batch, key) for batch in batches()))
    with nameless_file() as file:
        matrix, ids = table.matrix(columns, key, file)
    transposed = matrix.shape[1] in (task.hypergraph.num_nodes, task.hypergraph.num_nodes - 1)
    if transposed and len(matrix) < matrix.shape[1] - 1:
        raise HyperbenchError(f"{table.origin} looks transposed: it has a column for each node. Give rows.")
    named = {_heading(table, at): ids if at == key else _text(table, at) for at in keys}
    if set(keys) <= set(_indexes(table)):  # Each saving or loading of a frame adds a count of its rows.
        named = {name: ids for name, ids in named.items() if not counts_rows(ids)}
    if named and len(matrix) == len(task.search().queries) != task.hypergraph.num_nodes:
        require_not_labelled(names, task.search())
    return align(matrix, named, task) if named else matrix, Headings(next(iter(named), None), names)


def _heading(table: Table, column: int) -> str:
    name = table.names[column]
    return "the index" if name == "__index_level_0__" else name or f"column {column + 1}"


def _text(table: Table, column: int) -> pa.ChunkedArray:
    return pa.chunked_array([table.text(batch, column) for batch in table.batches()], pa.string())


def _indexes(table: Table) -> list[int]:
    """A data frame's index, and the further ones that pandas adds with each round trip through a file."""
    again = [at for at, name in enumerate(table.names) if re.fullmatch(r"unnamed:_0\.\d+|level_0", name)]
    return [*table.row_labels(), *again]


def _require_no_categories(table: Table, columns: list[int]) -> None:
    batch = next(table.batches(), None)
    for at in columns if batch else ():
        kind = batch[at].type  # type: ignore[index]
        if pa.types.is_dictionary(kind) and not pa.types.is_primitive(kind.value_type):
            raise HyperbenchError(
                f"{table.origin} has categories in column {table.names[at]!r}, where numbers belong. Remove "
                f"it, or if they are the source's ids, name it {SOURCE_ID!r}."
            )


def _without_sentinel(table: Table, batch: pa.RecordBatch, key: int) -> pa.RecordBatch:
    return batch.filter(pc.not_equal(table.text(batch, key), _END_OF_SENTENCE).fill_null(True))


def _find_columns(table: Table) -> tuple[list[int], list[int]]:
    """The id columns and the dimensions. Ids go by their name, else their look, else a frame's index."""
    names, indexes = table.names, _indexes(table)
    columns = [at for at, name in enumerate(names) if name not in ID_NAMES and at not in indexes]
    if named := [
        table.column(name) for name in ID_NAMES if name in names and names.index(name) not in indexes
    ]:
        return named, columns
    batch = next(table.batches(), None)
    if batch is not None and len(columns) > 1:
        for at in columns:
            if _looks_like_ids(table, batch, at):
                return [at], [other for other in columns if other != at]
    return indexes, columns


def _looks_like_ids(table: Table, batch: pa.RecordBatch, column: int) -> bool:
    """Whole numbers or words that hardly repeat. As a dimension, they would leave the rows in wrong order."""
    if pa.types.is_nested(batch[column].type):
        return False
    cells = _without_sentinel(table, batch[:1000], column)
    try:
        values = table.numbers(cells, [column], np.float64)
    except HyperbenchError:
        words = table.text(cells, column)
        wordy = pc.mean(pc.match_substring_regex(words, r"^[-+\d.,eE ]*$")).as_py() == 0
        return (column == 0 and not table.names[0]) or (wordy and len(words.unique()) > 0.9 * len(words))
    return bool((values == np.floor(values)).all()) and len(np.unique(values)) > 0.9 * len(values)


def require_columns(table: Table, wanted: Sequence[str], splits: Sequence[str], help: str) -> None:
    """Beside `wanted`, a table of scores may have an index, empty columns, and a `split` among `splits`."""
    strays = []
    for at, name in enumerate(table.names):
        if name not in wanted and at not in _indexes(table):
            allowed = pa.array(splits if name == "split" else [], pa.string())
            if not all(_holds_only(table, batch, at, allowed) for batch in table.batches()):
                strays.append(name)
    require_understood(table.origin, strays, help)


def _holds_only(table: Table, batch: pa.RecordBatch, column: int, allowed: pa.Array) -> bool:
    if pa.types.is_nested(batch[column].type):
        return False
    cells = pc.utf8_lower(table.text(batch, column)).drop_null()
    return pc.all(pc.is_in(cells, allowed), min_count=0).as_py()


def read_scores(table: Table, task: TaskData) -> dict[tuple[str, int], np.ndarray]:
    """Rows of `protocol`, `fold` and `score`; aligned by `left` and `right`, if given, else by row order."""
    with_ends = "left" in table.names or "right" in table.names
    require_columns(table, ("protocol", "fold", "score", "left", "right"), ["test"], _PAIR_COLUMNS)
    protocol = table.column("protocol")
    columns = [table.column(name) for name in ("fold", "score", "left", "right")[: 4 if with_ends else 2]]
    columns += [] if with_ends else _indexes(table)
    parts: dict[tuple[str, int], list[np.ndarray]] = {}
    for batch in table.batches():
        protocols = pc.utf8_lower(table.text(batch, protocol).fill_null("")).dictionary_encode()
        rows, codes = table.numbers(batch, columns, np.float64), protocols.indices.to_numpy()
        for code, name in enumerate(protocols.dictionary.to_pylist()):
            for fold in np.unique(rows[codes == code, 0]).tolist():
                if name not in task.protocols or fold not in task.folds:
                    raise HyperbenchError(
                        f"{table.origin} has a row for protocol {name!r}, fold {fold:g}. The protocols are "
                        f"{', '.join(task.protocols)}, and the folds 0 to {task.folds[-1]}."
                    )
                parts.setdefault((name, int(fold)), []).append(
                    rows[(codes == code) & (rows[:, 0] == fold), 1:]
                )
    folds = ((key, np.concatenate(blocks)) for key, blocks in parts.items())
    return {key: _by_pair(rows, task, *key) if with_ends else _by_row(rows, table) for key, rows in folds}


def _by_row(rows: np.ndarray, table: Table) -> np.ndarray:
    """From one fold's rows of score and any indexes."""
    if not (np.diff(rows[:, 1:], axis=0) > 0).all():
        raise HyperbenchError(
            f"The index of {table.origin} shows that its rows have changed places. Add each pair's 'left' "
            "and 'right', or put the rows in the task's order and drop the index."
        )
    return rows[:, 0]


def _by_pair(rows: np.ndarray, task: TaskData, protocol: str, fold: int) -> np.ndarray:
    """From rows of score, left and right, in any order and with the ends either way round."""
    test = task.pairs("test", protocol, fold)
    wanted, given = np.sort(np.stack([test.left, test.right]), axis=0), np.sort(rows[:, 1:].T, axis=0)
    wanted_order, given_order = np.lexsort(wanted), np.lexsort(given)
    if not np.array_equal(wanted[:, wanted_order], given[:, given_order]):
        raise HyperbenchError(
            f"The {len(rows):,} pairs for protocol {protocol}, fold {fold} are not its {len(test):,} test "
            "pairs: some are missing, repeated or unknown. "
            f"Score each of task.pairs('test', {protocol!r}, {fold}) once."
        )
    scores = np.empty(len(test))
    scores[wanted_order] = rows[given_order, 0]
    return scores
