"""Submissions as tables: embeddings with or without an id column, word2vec text, and pair scores."""

import tempfile
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.readers.node_ids import ID_NAMES, align
from hyperbench.support.files import home
from hyperbench.tables.reader import Table
from hyperbench.tasks.data import TaskData

_END_OF_SENTENCE = "</s>"
"""The word2vec tool adds a vector under this key."""


def read_embeddings(table: Table, task: TaskData) -> np.ndarray:
    """In the task's node order, by the id column if there is one."""
    if "label" in table.names:
        raise HyperbenchError(f"{table.origin} has a column 'label', which is not a dimension. Remove it.")
    key, columns = _find_columns(table)
    if key is not None:
        batches = table.batches
        table = replace(table, batches=lambda: (_without_sentinel(table, batch, key) for batch in batches()))
    home().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=home()) as file:
        matrix, ids = table.matrix(columns, key, file)
    transposed = matrix.shape[1] in (task.hypergraph.num_nodes, task.hypergraph.num_nodes - 1)
    if transposed and len(matrix) < matrix.shape[1] - 1:
        raise HyperbenchError(f"{table.origin} looks transposed: it has a column for each node. Give rows.")
    return matrix if key is None else align(matrix, ids, table.names[key], task)


def _without_sentinel(table: Table, batch: pa.RecordBatch, key: int) -> pa.RecordBatch:
    return batch.filter(pc.not_equal(table.text(batch, key), _END_OF_SENTENCE).fill_null(True))


def _find_columns(table: Table) -> tuple[int | None, list[int]]:
    """The id column and the dimensions. Ids go by their name, else their look, else a frame's index."""
    names, indexes = table.names, table.row_labels()
    columns = [at for at, name in enumerate(names) if name not in ID_NAMES and at not in indexes]
    if named := [name for name in ID_NAMES if name in names and names.index(name) not in indexes]:
        return table.column(named[0]), columns
    batch = next(table.batches(), None)
    if batch is not None and len(columns) > 1:
        for at in columns:
            if _looks_like_ids(table, batch, at):
                return at, [other for other in columns if other != at]
    # Saving a frame again puts a new count of the rows in front of its old index.
    return (indexes[-1] if indexes else None), columns


def _looks_like_ids(table: Table, batch: pa.RecordBatch, column: int) -> bool:
    """Whole numbers that hardly repeat. Taking them for a dimension would score rows in the wrong order."""
    if pa.types.is_nested(batch[column].type):
        return False
    cells = _without_sentinel(table, batch[:1000], column)
    try:
        values = table.numbers(cells, [column], np.float64)
    except HyperbenchError:
        return column == 0 and not table.names[0]
    return bool((values == np.floor(values)).all()) and len(np.unique(values)) > 0.9 * len(values)


def read_scores(table: Table, task: TaskData) -> dict[tuple[str, int], np.ndarray]:
    """Rows of `protocol`, `fold` and `score`; aligned by `left` and `right`, if given, else by row order."""
    with_ends = "left" in table.names or "right" in table.names
    protocol = table.column("protocol")
    columns = [table.column(name) for name in ("fold", "score", "left", "right")[: 4 if with_ends else 2]]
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
    return {key: _by_pair(rows, task, *key) if with_ends else rows[:, 0] for key, rows in folds}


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
