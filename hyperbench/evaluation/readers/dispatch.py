"""From a file, or whatever a user holds in memory, to a submission that fits the task."""

import re
import struct
import sys
import zipfile
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.readers import validate
from hyperbench.evaluation.readers.arrays import find_reader
from hyperbench.evaluation.readers.node_ids import ID_NAMES, align
from hyperbench.evaluation.saving import EMBEDDINGS, PROVENANCE
from hyperbench.evaluation.submission import Embeddings, PairScores, Provenance
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.protocols import PAIR_PROTOCOLS

_DAMAGE = (ValueError, EOFError, IndexError, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error)


def read_submission(path: str | PathLike[str], task: TaskData) -> Embeddings | PairScores:
    """Embeddings come back in the task's node order, and mapped where the format allows."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise HyperbenchError(f"There is no file {path}. Give a file of embeddings or pair scores.")
    try:
        reader = find_reader(path)
        named = reader(path) if reader else None
    except _DAMAGE as error:
        raise HyperbenchError(f"{path} is cut short or damaged ({error}). Save or copy it again.") from None
    if named is not None:
        return _from_named(named, task, str(path))
    from hyperbench.tables.reader import open_table

    headers = [["score", "fold"], *([name] for name in ID_NAMES)]
    return _from_table(open_table(path, *headers, numeric=True), task)


def from_memory(value: Any, task: TaskData) -> Embeddings | PairScores:
    if isinstance(value, PairScores):
        return validate.fit_pair_scores(value, task)
    if isinstance(value, Mapping):
        return _from_named(value, task, "The dictionary")
    pandas, pyarrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if (pandas and isinstance(value, pandas.DataFrame)) or (pyarrow and isinstance(value, pyarrow.Table)):
        from hyperbench.tables.reader import table_of

        return _from_table(table_of(value), task)
    return _embeddings(value, task, getattr(value, "provenance", None))


def _embeddings(value: Any, task: TaskData, provenance: Provenance | None) -> Embeddings:
    validate.require_same_task(provenance, task)
    embeddings = validate.fit_embeddings(value, task).view(Embeddings)
    embeddings.provenance = provenance
    return embeddings


def _provenance(text: Any, task: TaskData) -> Provenance | None:
    try:
        text = text if isinstance(text, bytes | None) else str(text)
        provenance = None if text is None else Provenance.model_validate_json(text)
    except ValidationError:
        raise HyperbenchError("The submission's record of its training is damaged. Copy it again.") from None
    validate.require_same_task(provenance, task)
    return provenance


def _from_table(table: Any, task: TaskData) -> Embeddings | PairScores:
    from hyperbench.evaluation.readers import tables

    provenance = _provenance(table.metadata.get(PROVENANCE.encode()), task)
    if {"score", "fold"} <= set(table.names):
        return validate.fit_pair_scores(PairScores(tables.read_scores(table, task), provenance), task)
    return _embeddings(tables.read_embeddings(table, task), task, provenance)


def _from_named(named: Mapping[Any, Any], task: TaskData, origin: str) -> Embeddings | PairScores:
    """Arrays named `paper-0` and so on are pair scores. Otherwise, one matrix and perhaps its rows' ids."""
    provenance = _provenance(named.get(PROVENANCE), task)
    if scores := {fold: value for key, value in named.items() if (fold := _fold_of(key))}:
        return validate.fit_pair_scores(PairScores(scores, provenance), task)
    named = {str(key).lower(): value for key, value in named.items()}
    matrices = [key for key, value in named.items() if getattr(value, "ndim", 0) == 2 and key not in ID_NAMES]
    if EMBEDDINGS not in named and len(matrices) != 1:
        raise HyperbenchError(
            f"{origin} has {len(matrices)} matrices among its entries ({', '.join(list(named)[:8])}). Give "
            f"one array of nodes x dimensions, or name the right one {EMBEDDINGS!r}."
        )
    matrix = named[EMBEDDINGS if EMBEDDINGS in named else matrices[0]]
    validate.require_same_task(getattr(matrix, "provenance", None), task)
    if id_name := next((name for name in ID_NAMES if name in named), None):
        matrix = align(validate.as_numbers(matrix, "Embeddings"), np.asarray(named[id_name]), id_name, task)
    return _embeddings(matrix, task, provenance)


def _fold_of(key: Any) -> tuple[str, int] | None:
    if isinstance(key, tuple):
        return key
    match = re.fullmatch(rf"({'|'.join(PAIR_PROTOCOLS)})[-_/](\d+)", str(key).lower())
    return (match[1], int(match[2])) if match else None
