"""Refusing a matrix that has the right shape and finite values, yet would give a wrong score."""

import numpy as np

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation import row_order
from hyperbench.evaluation.row_order import FITS, FITS_OTHER, agreement
from hyperbench.evaluation.submission import SOURCE_ID, Headings, Provenance
from hyperbench.hypergraph import Features
from hyperbench.support.progress import note
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.label_columns import find_label_columns

_GIVE_IDS = (
    "Give each row's source id: name a table's id column 'source_id', or put an array `z` into "
    "{{'embeddings': z, 'source_id': {0}}} or np.savez('z.npz', embeddings=z, source_id={0})."
)


def is_trusted(made: Provenance | None) -> bool:
    """A built-in method is known to have read only the task, unless it was given a user's features."""
    return bool(made and made.built_in and (not made.features or made.features.source))


def guard(task: TaskData, matrix: Features, headings: Headings, *, as_features: bool = False) -> None:
    """All the checks of a user's embeddings or features."""
    doubt = require_task_order(task, matrix, headings, thorough=True)
    found = find_label_columns(matrix, task._archive.labels())
    if found and found.alone and len(found.columns) > 1 and not as_features:
        doubt = (
            "The embeddings give each class exactly one vector, so they are a flawless clustering or a copy "
            "of the labels. The score counts only if your method never read the labels."
        )
    elif found:
        raise HyperbenchError(
            f"Among the embeddings, {found.describe(headings.columns)}, which would give away the answers. "
            "Remove the labels. If your method found these clusters by itself, evaluate them alone, as "
            "one-hot columns."
        )
    if doubt:
        note(f"Warning: {doubt.replace('The embeddings', 'The features') if as_features else doubt}")


def require_task_order(
    task: TaskData, matrix: Features, headings: Headings, *, thorough: bool = False
) -> str | None:
    """Refuse rows that fit the hypergraph only under another reading. If `thorough`, return any doubt."""
    if isinstance(matrix, np.ndarray):
        _require_no_ids(matrix, headings)
    pairs = row_order.co_members(task, matrix.shape[1])
    if fits := agreement(matrix, pairs[:, ::4]) > FITS_OTHER:
        pairs = pairs[:, ::4]  # Most embeddings leave no doubt on so few.
    fits = fits or agreement(matrix, pairs) > FITS
    if headings.ids == SOURCE_ID:
        rows = None if fits else row_order.node_ids_reading(task)
        if rows is not None and agreement(matrix, rows[pairs]) > FITS_OTHER:
            raise HyperbenchError(
                f"The ids under {SOURCE_ID!r} are the task's own, not the source's: members of a hyperedge "
                "have alike rows only when they are read so. Name them 'node'."
            )
        return None
    if fits and not thorough:
        return None
    scores = [
        (agreement(matrix, reading.rows[pairs]), reading.order, reading.ids)
        for reading in row_order.source_readings(task, all_of_them=not fits)
    ]
    best, order, ids = max(scores)
    if fits:
        doubt = (
            f"The embeddings fit the task's order of nodes, and also the order of their {order}. Was a part "
            "of them, or of your model's input, left in the source's order?"
        )
        return doubt if best > FITS_OTHER else None
    if best > FITS_OTHER:
        raise HyperbenchError(
            f"The rows are in the order of the nodes' {order}: members of a hyperedge have alike rows only "
            f"when they are read so. But the build shuffled the nodes of {task.dataset}, and "
            f"{f'{headings.ids!r} means' if headings.ids else 'rows without ids follow'} the shuffled ids. "
            + _GIVE_IDS.format(ids)
        )
    if row_order.are_features_reordered(task, matrix):
        raise HyperbenchError(
            f"The rows are the features of {task.dataset} in another order than the task's, such as that of "
            "the file that built it. " + _GIVE_IDS.format("ids")
        )
    return (
        "The embeddings are not measurably more alike within hyperedges than random ones. If their rows "
        f"follow a file of yours, and not the task's shuffled ids, give each row's {SOURCE_ID!r}."
    )


def _require_no_ids(matrix: np.ndarray, headings: Headings) -> None:
    """Beside real dimensions, a column of ids would drown them all, and the rows would not follow it."""
    rows = matrix[:: -(-len(matrix) // 256)]
    whole = np.flatnonzero((rows[:8] == np.floor(rows[:8])).all(axis=0))
    values = np.sort(rows[:, whole].astype(np.float64), axis=0)
    ids = whole[(values == np.floor(values)).all(axis=0) & (values[1:] > values[:-1]).all(axis=0)]
    if len(rows) > 100 and 0 < len(ids) < matrix.shape[1] / 2:
        name = headings.columns and headings.columns[ids[0]]
        raise HyperbenchError(
            f"Column {repr(name) if name else ids[0]} holds a different whole number in each row, so it is "
            f"an id and no dimension. Remove it, or give it apart: as 'node' or {SOURCE_ID!r}, in a table or "
            "a dictionary. If it is a measurement, scale it to fractions."
        )
