"""`hyperbench.by_source_id`: a built dataset's embeddings under the ids that it was built from."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hyperbench.api.embed import hyperedge_vectors
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.overwriting import PROVENANCE
from hyperbench.evaluation.readers.dispatch import as_submission
from hyperbench.exchange.source_ids import ids_of, warn_of_halves
from hyperbench.exchange.vectors import VectorFile, as_frame
from hyperbench.tasks.data import TaskData


def by_source_id(
    task: TaskData,
    embeddings: Any,
    out: str | PathLike[str] | None = None,
    *,
    hyperedge_ids: bool = False,
    escape_ids: bool = False,
) -> pd.DataFrame:
    """A row for each node, from embeddings or their file. `out` also saves them, and `evaluate` reads that.

    With `hyperedge_ids`, a row for each of the task's hyperedges instead. Both halves of a cut hyperedge have
    its source id, which gives away the answers to disambiguation.
    """
    file = None if out is None else VectorFile(Path(out).expanduser(), escape_ids)
    found = as_submission(embeddings, task)
    if not isinstance(found, np.ndarray):
        raise HyperbenchError("Only embeddings can be put under source ids, and these are scores.")
    provenance = None if hyperedge_ids else found.provenance
    ids = ids_of(task, hyperedges=hyperedge_ids)
    vectors = hyperedge_vectors(task.hypergraph, found) if hyperedge_ids else np.asarray(found)
    if hyperedge_ids:
        warn_of_halves(task)
    if file:
        file.write(ids, vectors, {PROVENANCE: provenance.model_dump_json()} if provenance else None)
    return as_frame(ids, vectors)


def require_writable(task: TaskData, method: Any, out: Path, hyperedge_ids: bool, escape_ids: bool) -> None:
    """Whatever `by_source_id` would refuse of this method's output, before the training."""
    if not method.embeds:
        raise HyperbenchError(f"{method.name} makes scores. Only embeddings can be put under source ids.")
    VectorFile(out.expanduser(), escape_ids).spelt(ids_of(task, hyperedges=hyperedge_ids))
