"""From a file, or whatever a user holds in memory, to a submission that fits the task."""

import struct
import sys
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from pydantic import ValidationError

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.overwriting import EMBEDDED, FOLD_KEY, PROVENANCE, UNTRAINED
from hyperbench.evaluation.readers import validate
from hyperbench.evaluation.readers.arrays import find_reader
from hyperbench.evaluation.readers.node_ids import ID_NAMES, align
from hyperbench.evaluation.readers.rankings import fit_rankings, read_columns
from hyperbench.evaluation.saving import EMBEDDINGS, RANKING_PREFIXES
from hyperbench.evaluation.submission import (
    Embeddings,
    Headings,
    PairScores,
    Provenance,
    Rankings,
    Submission,
    require_in_order,
)
from hyperbench.tasks.data import TaskData

_DAMAGE = (ValueError, EOFError, IndexError, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error)
_SPARSE_PARTS = (
    "format",
    "shape",
    "data",
    "indices",
    "indptr",
    "row",
    "col",
    "coords",
    "offsets",
    "_is_array",
)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Embeddings, features or rankings: only its shape will tell."""

    values: Any
    provenance: Provenance | None
    headings: Headings = field(default_factory=Headings)


Found = PairScores | Rankings | Matrix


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
    matrix, provenance = found.values, found.provenance
    if getattr(matrix, "shape", None) == task.search(split).shape and not found.headings.ids:
        names = [str(name) for name in found.headings.columns or ()]
        if all(map(str.isdecimal, names)) and list(map(int, names)) != sorted(map(int, names)):
            raise HyperbenchError("The rankings' columns are out of order. Sort them by candidate.")
        return fit_rankings(Rankings(matrix, provenance=provenance), task, split)
    validate.require_same_task(provenance, task, per_node=True)
    embeddings = validate.fit_embeddings(matrix, task).view(Embeddings)
    embeddings.provenance, embeddings.headings = provenance, found.headings
    return embeddings


def read_value(value: Any, task: TaskData) -> Found:
    """Rows that carry node ids are put in order; nothing else is checked yet."""
    if isinstance(value, PairScores | Rankings):
        return value
    if isinstance(value, str | PathLike):
        return _from_file(Path(value).expanduser(), task)
    if isinstance(value, Mapping) and not sp.issparse(value):
        return _from_named(value, task, "The dictionary")
    if _is_table(value):
        from hyperbench.tables.reader import table_of

        validate.require_cut(getattr(value, "attrs", {}).get(EMBEDDED), task)
        return _from_table(table_of(value), task)
    return Matrix(value, getattr(value, "provenance", None))


def _is_table(value: Any) -> bool:
    pandas, pyarrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if (pandas and isinstance(value, pandas.DataFrame)) or (pyarrow and isinstance(value, pyarrow.Table)):
        return True
    if hasattr(value, "columns"):
        raise HyperbenchError("This kind of table is not read. Give a pandas frame or an Arrow table.")
    return False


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
        text = (
            text.decode(errors="replace")
            if isinstance(text, bytes)
            else UNTRAINED
            if text is None
            else str(text)
        )
        provenance = None if text.strip() == UNTRAINED else Provenance.model_validate_json(text)
    except ValidationError:
        raise HyperbenchError("The submission's record of its training is damaged. Copy it again.") from None
    validate.require_same_task(provenance, task, per_node=True)
    return provenance


def _from_table(table: Any, task: TaskData) -> Found:
    from hyperbench.evaluation.readers import tables

    validate.require_cut(table.metadata.get(EMBEDDED.encode(), b"").decode(errors="replace"), task)
    provenance = _provenance(table.metadata.get(PROVENANCE.encode()), task)
    if {"query", "candidate"} & set(table.names):
        return Rankings(read_columns(table), provenance=provenance)
    if {"score", "fold"} <= set(table.names):
        return PairScores(tables.read_scores(table, task), provenance)
    matrix, headings = tables.read_embeddings(table, task)
    return Matrix(matrix, provenance, headings)


def _from_named(named: Mapping[Any, Any], task: TaskData, origin: str) -> Found:
    """Arrays named `paper-0` and so on are pair scores. Others are rankings, or one matrix and its ids."""
    validate.require_cut(named.get(EMBEDDED), task)
    provenance = _provenance(named.get(PROVENANCE), task)
    keys = {_fold_of(key) or str(key).lower(): key for key in named if key != PROVENANCE}
    twins = (key for key in named if key != PROVENANCE and key not in keys.values())
    validate.require_understood(origin, twins, "Another entry has the same name in another spelling.")
    scores = {fold: named[key] for fold, key in keys.items() if isinstance(fold, tuple)}
    rest = {name: named[key] for name, key in keys.items() if isinstance(name, str)}
    test, valid = (_scores_named(rest, prefix) for prefix in RANKING_PREFIXES)
    if scores and EMBEDDINGS in rest and test is None:
        return PairScores(scores, provenance, rest)  # type: ignore[arg-type]  # `as_submission` reads it.
    if scores or test is not None:
        rankings = None if test is None else Rankings(test, valid, provenance)
        others = (name for name in rest if not (rankings and name.startswith(RANKING_PREFIXES)))
        validate.require_understood(
            origin,
            (name for name in others if not _is_scalar(rest[name])),
            "Pair scores are arrays named 'paper-0' to 'hard-4', each in the order of its test pairs; with "
            "their ends, they go into a table. Rankings are named as save_submission names them.",
        )
        return PairScores(scores, provenance, rankings) if scores or not rankings else rankings
    if {"query", "candidate"} & set(rest):
        return Rankings({name: v for name, v in rest.items() if not _is_scalar(v)}, provenance=provenance)
    if "format" in rest and "shape" in rest:
        rest = {name: v for name, v in rest.items() if name not in _SPARSE_PARTS}
        rest[EMBEDDINGS] = sp.load_npz(origin)
    return _matrix_named(rest, provenance, task, origin)


def _matrix_named(named: dict[str, Any], provenance: Provenance | None, task: TaskData, origin: str) -> Found:
    matrices = [key for key, value in named.items() if getattr(value, "ndim", 0) == 2 and key not in ID_NAMES]
    if EMBEDDINGS not in named and len(matrices) != 1:
        raise HyperbenchError(
            f"{origin} has {len(matrices)} matrices among its entries ({', '.join(list(named)[:8])}). Give "
            f"one array of nodes x dimensions, or name the right one {EMBEDDINGS!r}. Its rows' ids go beside "
            "it, as 'node' if they are the task's and 'source_id' if they are the source's."
        )
    matrix = named.pop(EMBEDDINGS if EMBEDDINGS in named else matrices[0])
    provenance = provenance or getattr(matrix, "provenance", None)
    ids = {name: np.asarray(named.pop(name)) for name in ID_NAMES if name in named}
    shape, nodes = tuple(getattr(matrix, "shape", ())), task.hypergraph.num_nodes
    counts = shape if shape and shape[0] != nodes else (nodes,)  # The columns of rankings have ids too.
    validate.require_understood(
        origin,
        (name for name, value in named.items() if any(_describes(count, value) for count in counts)),
        "The rows' ids are named 'node' if they are the task's, and 'source_id' if they are the source's.",
    )
    if _is_table(matrix) and not ids:
        return read_value(matrix, task)
    require_in_order(matrix, "The embeddings")
    if ids:
        matrix = align(
            matrix if sp.issparse(matrix) else validate.as_numbers(matrix, "Embeddings"), ids, task
        )
    return Matrix(matrix, provenance, Headings(next(iter(ids), None)))


def _is_scalar(value: Any) -> bool:
    return value is None or np.isscalar(value) or getattr(value, "ndim", None) == 0


def _describes(rows: int, value: Any) -> bool:
    """Whether `value` says something of each row. Another matrix of floats is merely other embeddings."""
    if _is_scalar(value) or not hasattr(value, "__len__"):
        return False
    if isinstance(value, Mapping) and not sp.issparse(value):
        return len(value) == rows or any(_describes(rows, each) for each in value.values())
    shape = getattr(value, "shape", None) or (len(value),)
    return rows in shape and not (
        len(shape) > 1 and min(shape) > 1 and "float" in str(getattr(value, "dtype", ""))
    )


def _scores_named(named: Mapping[str, Any], prefix: str) -> Any:
    """One split's rankings, as `save_submission` names their arrays."""
    own = {key.removeprefix(prefix): np.asarray(v) for key, v in named.items() if key.startswith(prefix)}
    if set(own) == {"data", "indices", "indptr", "shape"}:
        matrix = sp.csr_array((own["data"], own["indices"], own["indptr"]), shape=tuple(own["shape"]))
        matrix.check_format()
        return matrix
    return own["scores"] if set(own) == {"scores"} else own or None


def _fold_of(key: Any) -> tuple[str, int] | None:
    if isinstance(key, tuple):
        return key
    match = FOLD_KEY.fullmatch(str(key).lower())
    return (match[1], int(match[2])) if match else None
