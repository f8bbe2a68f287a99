"""AP by hyperedge size or node degree, to show where a method fails."""

import numpy as np

from hyperbench.archive.reader import Pairs
from hyperbench.evaluation.result import Band, QueryBand
from hyperbench.evaluation.vectors import labels_of
from hyperbench.support.metrics import average_precision
from hyperbench.tasks.data import TaskData

Octaves = dict[int, tuple[int, int, float | None]]
"""For each octave in one fold: its pairs, its positives, and its AP if it has both labels."""


def tally(task: TaskData, pairs: Pairs, scores: np.ndarray) -> Octaves:
    """A pair counts in the octave of its smaller end: 0, 1, 2-3, 4-7 and so on."""
    rows, _ = task.spec.links(task.hypergraph)
    _, octaves = np.frexp(np.minimum(rows.lengths(pairs.left), rows.lengths(pairs.right)))
    found: Octaves = {}
    for octave in np.flatnonzero(np.bincount(octaves)):
        inside = octaves == octave
        labels = labels_of(pairs)[inside]
        positives = int(labels.sum())
        ap = average_precision(labels, scores[inside]) if 0 < positives < len(labels) else None
        found[int(octave)] = (len(labels), positives, ap)
    return found


def bands(task: TaskData, folds: list[Octaves]) -> list[Band]:
    found = []
    for octave in sorted(set().union(*folds)):
        rows = [fold[octave] for fold in folds if octave in fold]
        scored = [row for row in rows if row[2] is not None]
        found.append(
            Band(
                by=task.spec.measure,
                low=2**octave // 2,
                high=2**octave - 1,
                pairs=sum(row[0] for row in rows),
                chance=float(np.mean([positives / pairs for pairs, positives, _ in scored or rows])),
                ap=float(np.mean([ap for *_, ap in rows if ap is not None])) if scored else None,
            )
        )
    return found


def query_bands(task: TaskData, queries: np.ndarray, aps: np.ndarray, chances: np.ndarray) -> list[QueryBand]:
    """A query counts in the octave of its own size or degree."""
    _, octaves = np.frexp(task.spec.links(task.hypergraph)[0].lengths(queries))
    return [
        QueryBand(
            by=task.spec.measure,
            low=2**octave // 2,
            high=2**octave - 1,
            queries=int(np.count_nonzero(inside := octaves == octave)),
            chance=float(chances[inside].mean()),
            ap=float(aps[inside].mean()),
        )
        for octave in np.unique(octaves).tolist()
    ]
