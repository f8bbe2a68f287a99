"""Fitting rankings to a task: as matrices of queries x candidates, whatever form they came in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.readers.validate import (
    as_numbers,
    require_not_labelled,
    require_same_task,
    require_understood,
)
from hyperbench.evaluation.submission import Rankings
from hyperbench.hypergraph import chunks
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.search import Search, positions

COLUMNS = ("query", "candidate", "score")
_WANTED = "Rankings have 'query', 'candidate' and 'score', where a higher score is better."


def fit_rankings(rankings: Rankings, task: TaskData, split: str = "test") -> Rankings:
    """They must cover `split`. For `valid`, `scores` alone are taken to be its queries'."""
    require_same_task(rankings.provenance, task)
    given = {"test": rankings.scores, "valid": rankings.valid}
    if split == "valid" and rankings.valid is None:
        given = {"valid": rankings.scores}
    matrices: dict[str, Any] = {}
    for name, value in given.items():
        require_not_labelled(getattr(value, "columns", ()), task.search(name))
        if (columns := _columns(value)) is not None:
            found = _from_rows(columns, task, name)
            matrices = found | matrices | {name: found[name]}
        elif value is not None or name == split:
            matrices[name] = _from_matrix(value, task.search(name), name)
    return Rankings(matrices.get("test"), matrices.get("valid"), rankings.provenance)


def read_columns(table: Any) -> dict[str, np.ndarray]:
    """The three columns of a `tables.reader.Table`."""
    from hyperbench.evaluation.readers.tables import require_columns

    columns = [table.column(name) for name in COLUMNS]
    require_columns(table, COLUMNS, ("test", "valid"), _WANTED)
    blocks = [table.numbers(batch, columns, np.float64) for batch in table.batches()]
    return dict(zip(COLUMNS, np.concatenate([np.empty((0, 3)), *blocks]).T, strict=True))


def _columns(value: Any) -> list[np.ndarray] | None:
    """None unless `value` is a table."""
    if hasattr(value, "columns"):
        from hyperbench.tables.reader import table_of

        value = read_columns(table_of(value))
    if sp.issparse(value) or not isinstance(value, Mapping):
        return None
    named = {str(key).lower(): column for key, column in value.items()}
    require_understood("The rankings' table", (name for name in named if name not in COLUMNS), _WANTED)
    columns = [as_numbers(named[name], f"The rankings' {name!r}") for name in COLUMNS if name in named]
    if len(columns) < 3 or any(column.shape != (columns[0].size,) for column in columns):
        raise HyperbenchError(
            "Rankings need `query`, `candidate` and `score`, as three arrays of one length."
        )
    return columns


def _from_rows(columns: list[np.ndarray], task: TaskData, needed: str) -> dict[str, sp.csr_array]:
    """A matrix for `needed`, and for the other split if the rows hold any of its queries."""
    queries, candidates, scores = columns
    places = {split: positions(task.search(split).queries, queries) for split in ("test", "valid")}
    if len(strays := queries[~(places["test"][1] | places["valid"][1])]):
        raise HyperbenchError(
            f"The rankings have the unknown query {strays[0]:.15g} ({len(np.unique(strays)):,} in all). Give "
            f"the ids in task.search({needed!r}).queries of {task.dataset}, {task.name}, not their positions."
        )
    matrices = {}
    for split, (rows, inside) in places.items():
        if split != needed and not inside.any():
            continue
        search, rows = task.search(split), rows[inside]
        if len(missing := search.queries[np.bincount(rows, minlength=len(search.queries)) == 0]):
            raise HyperbenchError(
                f"The rankings miss {len(missing):,} of the {len(search.queries):,} {split} queries, "
                f"first {missing[0]}. To rank nothing for a query, list it as its own candidate."
            )
        at, known = positions(search.candidates, candidates[inside])
        if len(strays := candidates[inside][~known]):
            raise HyperbenchError(
                f"The rankings have the unknown candidate {strays[0]:.15g} (in {len(strays):,} rows in all). "
                f"Rank only the ids in task.search({split!r}).candidates."
            )
        entries = sp.coo_array((_floats(scores[inside]), (rows, at)), shape=search.shape)
        matrices[split] = _from_matrix(entries, search, split)
    return matrices


def _from_matrix(value: Any, search: Search, split: str) -> Any:
    if getattr(value, "layout", None) is not None and "sparse" in str(value.layout):
        entries = value.detach().cpu().to_sparse_coo()  # Made dense, its unlisted candidates would score 0.
        value = sp.coo_array(
            (entries._values().double().numpy(), tuple(entries._indices().numpy())), value.shape
        )
    matrix = value if sp.issparse(value) else as_numbers(value, "Rankings")
    if matrix.shape != search.shape:
        raise HyperbenchError(
            f"The rankings have shape {matrix.shape}, but there are {len(search.queries):,} {split} queries "
            f"and {len(search.candidates):,} candidates. Rows follow task.search({split!r}).queries, and "
            "columns its .candidates. For each query's best few, give a table of query, candidate and score."
        )
    if sp.issparse(matrix):
        matrix = _once_each(matrix, search)
        wrong = np.flatnonzero(~np.isfinite(matrix.data))[:1]
        rows = np.searchsorted(matrix.indptr, wrong, side="right") - 1
    else:
        _require_no_order(matrix, search)
        matrix = _floats(matrix)
        blocks = chunks(len(matrix), 64)
        rows = np.flatnonzero(
            np.concatenate([[], *(~np.isfinite(matrix[part]).all(axis=1) for part in blocks)])
        )
    if len(rows):
        raise HyperbenchError(
            f"The rankings hold NaN or infinity, first for query {search.queries[rows[0]]}. Give finite "
            "scores, and leave out the candidates that have none."
        )
    return matrix


def _require_no_order(matrix: np.ndarray, search: Search) -> None:
    """As scores, what `argsort` gives would pass for a method at chance, and ranks for one below it."""
    if matrix.dtype.kind not in "iu" or matrix.shape[1] < 10:
        return
    rows, places = np.sort(matrix[:16], axis=1), np.arange(matrix.shape[1])
    if any((rows == each).all() for each in (places, places + 1, search.candidates)):
        raise HyperbenchError(
            "Each row of the rankings lists the candidates in some order, or their ranks. Give each "
            "candidate's score instead, where higher is better. If these are scores, give them as floats."
        )


def _once_each(matrix: Any, search: Search) -> sp.csr_array:
    """Canonical CSR. A stored zero is a listed candidate."""
    if matrix.format == "csr" and matrix.has_canonical_format:
        return sp.csr_array((_floats(matrix.data), matrix.indices, matrix.indptr), shape=search.shape)
    entries = sp.coo_array(matrix)
    merged = sp.csr_array((_floats(entries.data), entries.coords), shape=search.shape)
    if merged.nnz < entries.nnz:
        keys = np.sort(entries.row.astype(np.int64) * search.shape[1] + entries.col)
        row, column = divmod(int(keys[1:][keys[1:] == keys[:-1]][0]), search.shape[1])
        raise HyperbenchError(
            f"The rankings repeat query {search.queries[row]} with candidate {search.candidates[column]}. "
            "Give each query once, with one score for each of its candidates."
        )
    return merged


def _floats(values: np.ndarray) -> np.ndarray:
    values = as_numbers(values, "Rankings")
    return values if values.dtype in (np.float32, np.float64) else values.astype(np.float64)
