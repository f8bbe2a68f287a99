"""Bootstrap replicates of AP, by draws that depend on the dataset and task alone.

Under a pair protocol, a replicate doubles or drops each anchor with even odds, and an anchor keeps its weight
in every fold. The change in AP is taken to first order in the weights, so the cost grows with the pairs plus
the anchors, not with pairs times replicates.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from hyperbench.evaluation.result import NUM_REPLICATES
from hyperbench.support import draws

_SIGNS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) * 2.0 - 1
"""For each byte, its 8 bits as the change in an anchor's weight: -1 or 1."""


def influence(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The derivative of AP by each pair's weight, with the share of positives held at its fixed value."""
    _, level = np.unique(scores, return_inverse=True)
    positive = labels == 1
    here = np.bincount(level, positive)
    hits, ranked = np.cumsum(here[::-1])[::-1], np.cumsum(np.bincount(level)[::-1])[::-1]
    # A pair changes the precision of every positive that it scores at least as high as.
    as_positive = hits / ranked + np.cumsum(here * (ranked - hits) / ranked**2)
    as_negative = -np.cumsum(here * hits / ranked**2)
    slopes = np.empty(len(labels), np.float32)
    for side, table in ((positive, as_positive), (~positive, as_negative)):
        values = table[level[side]]
        slopes[side] = (values - values.mean()) / hits[0]
    return slopes


def replicates(
    ap: float, anchors: Sequence[np.ndarray], influences: Sequence[np.ndarray], *stream: object
) -> np.ndarray:
    """For each fold, `anchors` is 2 x pairs and `influences` has a value per pair. `ap` is their mean AP."""
    size = max(int(ends.max()) for ends in anchors) + 1
    low = np.concatenate([ends.min(axis=0) for ends in anchors])
    high = np.concatenate([ends.max(axis=0) for ends in anchors])
    # Pairs with the same anchors, in any fold, add up to one link.
    links = sp.coo_array((np.concatenate(influences), (low, high)), shape=(size, size)).tocsr()
    links = links.astype(np.float64) / len(influences)
    own = links.diagonal()
    totals = links.sum(axis=0) + links.sum(axis=1) - own

    # A link between two anchors is in both of their totals, so the draws count its noise twice.
    independent = links.data @ links.data
    variance = max(totals @ totals - (independent - own @ own), independent)
    shifts = _shifts(totals, stream)
    if not 0 < ap < 1 or not shifts.any():
        return np.full(NUM_REPLICATES, ap)
    shifts = (shifts - shifts.mean()) * np.sqrt(variance) / shifts.std()
    # Added to the log odds, which keeps replicates below 1 and leans the interval away from it.
    odds = ap / (1 - ap) * np.exp(np.clip(shifts / (ap * (1 - ap)), -30, 30))
    return odds / (1 + odds)


def _shifts(totals: np.ndarray, stream: tuple[object, ...]) -> np.ndarray:
    """For each replicate, the sum of `totals` under a random sign for each anchor."""
    ids = np.flatnonzero(totals)
    totals, shifts = totals[ids], []
    for word in range(NUM_REPLICATES // 64):
        octets = draws.bits(ids, "bootstrap", word, *stream).astype("<u8").view(np.uint8).reshape(-1, 8)
        shifts += [np.bincount(octet, totals, minlength=256) @ _SIGNS for octet in octets.T]
    return np.concatenate(shifts)


def query_replicates(aps: np.ndarray, *stream: object) -> np.ndarray:
    """Replicates of the mean of the queries' `aps`, from resampling the queries."""
    picks = draws.below(len(aps), np.arange(NUM_REPLICATES * len(aps)), "bootstrap", "queries", *stream)
    return aps[picks].reshape(NUM_REPLICATES, -1).mean(axis=1)
