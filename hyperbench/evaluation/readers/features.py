"""A user's features for a task's nodes. They are read as embeddings are, but sparse ones stay sparse."""

import re
from typing import Any

import numpy as np
import scipy.sparse as sp

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.guards import guard, is_trusted
from hyperbench.evaluation.readers import validate
from hyperbench.evaluation.readers.dispatch import Matrix, read_value
from hyperbench.tasks.data import OtherFeatures, TaskData


def read_features(value: Any, task: TaskData) -> OtherFeatures:
    try:
        found = read_value(value, task)
        if not isinstance(found, Matrix):
            raise HyperbenchError("They are rankings or pair scores. Give a row of numbers for each node.")
        matrix, made = found.values, found.provenance
        validate.require_same_task(made, task, per_node=True)
        if made and made.track != "label-free":
            raise HyperbenchError(f"{made.method} made them from labels, which features may not hold.")
        if sp.issparse(matrix):
            matrix = _sparse(matrix, task)
        else:
            matrix = validate.fit_embeddings(matrix, task)
            validate.require_finite(matrix)
            matrix = matrix if matrix.dtype in (np.float16, np.float32) else matrix.astype(np.float32)
        if not is_trusted(made):
            guard(task, matrix, found.headings, as_features=True)
    except HyperbenchError as error:
        cause = re.sub(r"(?<!')embeddings(?!=)", "features", str(error)).replace("Embeddings", "Features")
        raise HyperbenchError(f"Cannot use these features. {cause}") from None
    source = made.features.source if made and made.features and is_trusted(made) else None
    return OtherFeatures(matrix, source, bool(made and made.uncut))


def _sparse(matrix: Any, task: TaskData) -> sp.csr_array:
    if matrix.ndim != 2 or matrix.shape[0] != task.hypergraph.num_nodes or not matrix.shape[1]:
        raise HyperbenchError(
            f"They have shape {matrix.shape}, but {task.dataset} needs one row for each of its "
            f"{task.hypergraph.num_nodes:,} nodes."
        )
    matrix = sp.csr_array(matrix, dtype=np.float32, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    if not np.isfinite(matrix.data).all():
        raise HyperbenchError("They hold NaN or infinity. Replace those values.")
    return matrix
