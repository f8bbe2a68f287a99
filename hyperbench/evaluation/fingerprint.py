"""Hashes of values, which are the same whichever format held them."""

import hashlib
from typing import Any

import numpy as np
import scipy.sparse as sp

from hyperbench.evaluation.readers.validate import checked_blocks
from hyperbench.evaluation.saving import scores_key
from hyperbench.evaluation.submission import PairScores, Rankings, SwappedFeatures
from hyperbench.hypergraph import chunks, rows_of
from hyperbench.tasks.data import TaskData


def fingerprint(submission: np.ndarray | Rankings | PairScores) -> str:
    """The SHA-256 of a fitted submission. The same pass refuses embeddings with unusable values."""
    if isinstance(submission, Rankings):
        return _hash_matrix(submission.scores)
    digest = hashlib.sha256()
    if isinstance(submission, PairScores):
        for key, scores in submission.scores.items():
            digest.update(scores_key(*key).encode())
            digest.update(scores.data)
        if submission.search is not None:
            digest.update(fingerprint(submission.search).encode())
    else:
        digest.update(str(submission.shape).encode())
        for block in checked_blocks(np.asarray(submission)):
            digest.update(block.data)
    return digest.hexdigest()


def swapped_features(task: TaskData) -> SwappedFeatures | None:
    """The record of the task's features, unless they are the dataset's own."""
    features = task.features
    if features is None or features is task._own_features:
        return None
    sha256 = fingerprint(features) if isinstance(features, np.ndarray) else _hash_matrix(features)
    return SwappedFeatures(
        sha256=sha256, width=features.shape[1], source=task._other.source if task._other else None
    )


def _hash_matrix(matrix: Any) -> str:
    """Of a CSR or dense matrix. A dense one hashes as the CSR that lists all of it."""
    count, width = map(int, matrix.shape)
    digest = hashlib.sha256(f"{count} x {width}".encode())
    for rows in chunks(count, max(1, 2**22 // width) if count <= 2**16 else 2**16):
        block: Any = rows_of(matrix, rows)
        if sp.issparse(block):
            parts = np.diff(block.indptr), block.indices, block.data
        else:
            parts = np.full(len(block), width), np.tile(np.arange(width, dtype="<i4"), len(block)), block
        for values, dtype in zip(parts, ("<i8", "<i4", "<f8"), strict=True):
            digest.update(np.ascontiguousarray(values, dtype).data)
    return digest.hexdigest()
