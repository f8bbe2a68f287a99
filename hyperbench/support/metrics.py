"""Ranking metrics with scikit-learn's definitions, ties included. A higher score means positive."""

import numpy as np
from numpy.typing import ArrayLike

from hyperbench.errors import HyperbenchError


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """The mean, over the positives, of the precision among all that score at least as high."""
    positives, negatives = _sorted_by_label(labels, scores)
    hits = len(positives) - np.searchsorted(positives, positives)
    false_alarms = len(negatives) - np.searchsorted(negatives, positives)
    return float(np.mean(hits / (hits + false_alarms)))


def auroc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative, a tie counting half."""
    positives, negatives = _sorted_by_label(labels, scores)
    beaten = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, side="right")
    return float(beaten.mean() / (2 * len(negatives)))


def _sorted_by_label(labels: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, scores = np.asarray(labels), np.asarray(scores)
    if labels.ndim != 1 or labels.shape != scores.shape:
        raise HyperbenchError(f"Give one score per label, not shapes {scores.shape} and {labels.shape}.")
    if not np.isfinite(scores).all():
        raise HyperbenchError("The scores hold NaN or infinity. Only finite scores can be ranked.")
    positives, negatives = scores[labels == 1], scores[labels == 0]
    if not len(positives) or not len(negatives) or len(positives) + len(negatives) != len(labels):
        raise HyperbenchError("Labels must be 0 or 1, with at least one of each.")
    return np.sort(positives), np.sort(negatives)
