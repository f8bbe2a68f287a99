"""From a file, or whatever a user holds in memory, to a submission that fits the task."""

import re
import struct
import sys
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from pydantic import ValidationError

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.readers import validate
from hyperbench.evaluation.readers.arrays import find_reader
from hyperbench.evaluation.readers.node_ids import ID_NAMES, align
from hyperbench.evaluation.readers.rankings import fit_rankings, read_columns
from hyperbench.evaluation.saving import EMBEDDINGS, PROVENANCE, RANKING_PREFIXES
from hyperbench.evaluation.submission import Embeddings, PairScores, Provenance, Rankings, Submission
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.protocols import PAIR_PROTOCOLS

_DAMAGE = (ValueError, EOFError, IndexError, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error)
Found = PairScores | Rankings | tuple[Any, Provenance | None]
"""The last is a bare matrix, with its provenance."""


def as_submission(value: Any, task: TaskData, split: str = "test") -> Submission:
    """`value`, or what the file of that name holds, fitted to the task. Rankings must cover `split`.

    Embeddings come back in the task's node order, and mapped where the format allows.
    """
    found = read_value(value, task)
    if isinstance(found, PairScores):
        search = None if found.search is None else as_submission(found.search, task, split)
        if isinstance(search, PairScores):
            raise HyperbenchError("The `search` of pair scores must be embeddings or rankings.")
        return replace(validate.fit_pair_scores(found, task), search=search)
    if isinstance(found, Rankings):
        return fit_rankings(found, task, split)
    matrix, provenance = found
    if getattr(matrix, "shape", None) == task.search(split).shape:
        return fit_rankings(Rankings(matrix, provenance=provenance), task, split)
    validate.require_same_task(provenance, task, per_node=True)
    embeddings = validate.fit_embeddings(matrix, task).view(Embeddings)
    embeddings.provenance = provenance
    return embeddings


def read_value(value: Any, task: TaskData) -> Found:
    """Rows that carry node ids are put in order; nothing else is checked yet."""
    if isinstance(value, PairScores | Rankings):
        return value
    if isinstance(value, str | PathLike):
        return _from_file(Path(value).expanduser(), task)
    if isinstance(value, Mapping) and not sp.issparse(value):
        return _from_named(value, task, "The dictionary")
    pandas, pyarrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if (pandas and isinstance(value, pandas.DataFrame)) or (pyarrow and isinstance(value, pyarrow.Table)):
        from hyperbench.tables.reader import table_of

        return _from_table(table_of(value), task)
    return value, getattr(value, "provenance", None)


def _from_file(path: Path, task: TaskData) -> Found:
    if not path.is_file():
        raise HyperbenchError(f"There is no file {path}. Check the path.")
    try:
        if reader := find_reader(path):
            return _from_named(reader(path), task, str(path))
    except _DAMAGE as error:
        raise HyperbenchError(f"{path} is cut short or damaged ({error}). Save or copy it again.") from None
    from hyperbench.tables.reader import open_table

    headers = [["score", "fold"], ["query", "candidate"], *([name] for name in ID_NAMES)]
    return _from_table(open_table(path, *headers, numeric=True), task)


def _provenance(text: Any, task: TaskData) -> Provenance | None:
    try:
        text = text if isinstance(text, bytes | None) else str(text)
        provenance = None if text is None else Provenance.model_validate_json(text)
    except ValidationError:
        raise HyperbenchError("The submission's record of its training is damaged. Copy it again.") from None
    validate.require_same_task(provenance, task, per_node=True)
    return provenance


def _from_table(table: Any, task: TaskData) -> Found:
    from hyperbench.evaluation.readers import tables

    provenance = _provenance(table.metadata.get(PROVENANCE.encode()), task)
    if {"query", "candidate"} & set(table.names):
        return Rankings(read_columns(table), provenance=provenance)
    if {"score", "fold"} <= set(table.names):
        return PairScores(tables.read_scores(table, task), provenance)
    return tables.read_embeddings(table, task), provenance


def _from_named(named: Mapping[Any, Any], task: TaskData, origin: str) -> Found:
    """Arrays named `paper-0` and so on are pair scores. Others are rankings, or one matrix and its ids."""
    provenance = _provenance(named.get(PROVENANCE), task)
    scores = {fold: value for key, value in named.items() if (fold := _fold_of(key))}
    rest = {
        str(key).lower(): value for key, value in named.items() if not _fold_of(key) and key != PROVENANCE
    }
    test, valid = (_scores_named(rest, prefix) for prefix in RANKING_PREFIXES)
    rankings = None if test is None else Rankings(test, valid, provenance)
    if scores:
        return PairScores(scores, provenance, rankings or rest.get(EMBEDDINGS))
    if rankings:
        return rankings
    if {"query", "candidate"} & set(rest):
        return Rankings(rest, provenance=provenance)
    if "format" in rest and "shape" in rest:
        return sp.load_npz(origin), provenance
    matrices = [key for key, value in rest.items() if getattr(value, "ndim", 0) == 2 and key not in ID_NAMES]
    if EMBEDDINGS not in rest and len(matrices) != 1:
        raise HyperbenchError(
            f"{origin} has {len(matrices)} matrices among its entries ({', '.join(list(rest)[:8])}). Give "
            f"one array of nodes x dimensions, or name the right one {EMBEDDINGS!r}."
        )
    matrix = rest[EMBEDDINGS if EMBEDDINGS in rest else matrices[0]]
    provenance = provenance or getattr(matrix, "provenance", None)
    if id_name := next((name for name in ID_NAMES if name in rest), None):
        matrix = align(validate.as_numbers(matrix, "Embeddings"), np.asarray(rest[id_name]), id_name, task)
    return matrix, provenance


def _scores_named(named: Mapping[str, Any], prefix: str) -> Any:
    """One split's rankings, as `save_submission` names their arrays."""
    own = {key.removeprefix(prefix): np.asarray(v) for key, v in named.items() if key.startswith(prefix)}
    if set(own) == {"data", "indices", "indptr", "shape"}:
        matrix = sp.csr_array((own["data"], own["indices"], own["indptr"]), shape=tuple(own["shape"]))
        matrix.check_format()
        return matrix
    return own.get("scores", own or None)


def _fold_of(key: Any) -> tuple[str, int] | None:
    if isinstance(key, tuple):
        return key
    match = re.fullmatch(rf"({'|'.join(PAIR_PROTOCOLS)})[-_/](\d+)", str(key).lower())
    return (match[1], int(match[2])) if match else None
