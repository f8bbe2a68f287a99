"""Heads turn the two vectors of a pair into a score."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from hyperbench.archive.reader import Pairs
from hyperbench.evaluation.readers.validate import fit_embeddings
from hyperbench.evaluation.search_scores import for_validation
from hyperbench.evaluation.vectors import Head, Vectors, cosines, labels_of
from hyperbench.support.metrics import average_precision
from hyperbench.tasks.data import TaskData


def cosine(vectors: Vectors, pairs: Pairs) -> np.ndarray:
    scores = np.zeros(len(pairs))
    for rows in vectors.blocks(len(pairs), 2**16):
        scores[rows] = cosines(*(vectors[ids[rows]].astype(np.float64) for ids in (pairs.left, pairs.right)))
    return scores


@contextmanager
def open_head(name: str, task: TaskData, vectors: Vectors) -> Iterator[Head]:
    if name == "cosine":
        yield lambda protocol, fold: partial(cosine, vectors)
        return
    from hyperbench.evaluation.probe import open_probe  # Brings in numba, which cosine does not need.

    with open_probe(task, vectors) as head:
        yield head


def validation_ap(task: TaskData, embeddings: Any, protocol: str) -> float:
    """The cosine head's AP on validation pairs, as a mean over the folds. It reads no test pair."""
    folds = [task.pairs("valid", protocol, fold) for fold in task.folds]
    embeddings = fit_embeddings(for_validation(task, embeddings), task)
    vectors = Vectors.of(task, embeddings, (np.append(p.left, p.right) for p in folds))
    return float(np.mean([average_precision(labels_of(pairs), cosine(vectors, pairs)) for pairs in folds]))
