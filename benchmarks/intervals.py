"""How often the 95% interval holds the true AP, in simulations.

Under `search`, an answer's rank is geometric. A pair's score is normal with variance 1, and a positive's is
shifted up, so the true AP is an integral; a share of that variance comes from the anchors at its ends.
A second, better submission tests the paired interval.

    python benchmarks/intervals.py --trials 2000
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from hyperbench.evaluation.bootstrap import influence, query_replicates, replicates
from hyperbench.evaluation.result import interval
from hyperbench.support.metrics import average_precision


@dataclass(frozen=True)
class Design:
    anchors: int
    positives: int
    """In each of two folds, with as many negatives."""
    siblings: bool
    """Each positive has one anchor at both ends and recurs in both folds, as in disambiguation."""
    shared: float
    """The anchors' share of a score's variance."""
    shift: float


DESIGNS = {
    "siblings": Design(400, 400, True, 0.5, 1.0),
    "siblings, high AP": Design(400, 400, True, 0.5, 3.0),
    "nodes, strong anchors": Design(150, 600, False, 0.8, 1.0),
    "nodes, no anchor effect": Design(150, 600, False, 0.0, 1.0),
}
FOLDS = 2


def true_ap(shift: float) -> float:
    thresholds = norm.ppf((np.arange(100_000) + 0.5) / 100_000, shift)
    recall, false_alarms = norm.sf(thresholds, shift), norm.sf(thresholds)
    return float(np.mean(recall / (recall + false_alarms)))


def noise(design: Design, anchors: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Folds x pairs. An anchor pulls its positives and its negatives opposite ways, which moves AP most."""
    effects = rng.normal(size=design.anchors)[anchors].sum(axis=1)
    effects /= np.where(anchors[:, 0] == anchors[:, 1], 2, np.sqrt(2))
    own = rng.normal(size=effects.shape)
    if design.siblings:
        own[:, labels == 1] = own[0, labels == 1]
    return np.sqrt(design.shared) * effects * (2 * labels - 1) + np.sqrt(1 - design.shared) * own


def coverage(design: Design, trials: int) -> tuple[float, float]:
    """Of one submission's interval, and of the interval for the difference between two."""
    rng, shifts = np.random.default_rng(0), (design.shift, design.shift + 0.2)
    truths, hits = [true_ap(shift) for shift in shifts], []
    labels = np.repeat([1, 0], design.positives)
    for trial in range(trials):
        left = rng.integers(design.anchors, size=(FOLDS, len(labels)))
        right = (left + rng.integers(1, design.anchors, size=left.shape)) % design.anchors
        anchors = np.stack([left, right], axis=1)
        if design.siblings:
            anchors[:, :, labels == 1] = np.arange(design.positives)
        common, found = noise(design, anchors, labels, rng), []
        for shift in shifts:
            folds = 0.8 * common + 0.6 * noise(design, anchors, labels, rng) + shift * labels
            ap = float(np.mean([average_precision(labels, scores) for scores in folds]))
            found.append(
                replicates(ap, list(anchors), [influence(labels, scores) for scores in folds], trial)
            )
        cases = (interval(found[0]), truths[0]), (interval(found[1] - found[0]), truths[1] - truths[0])
        hits.append([low <= truth <= high for (low, high), truth in cases])
    single, paired = np.mean(hits, axis=0)
    return single, paired


def search_coverage(queries: int, skill: float, trials: int) -> tuple[float, float, float]:
    """The true AP, and the two coverages. `skill` is the chance that an answer ranks first."""
    rng, skills, hits = np.random.default_rng(0), np.array([[skill], [1.1 * skill]]), []
    truths = (-skills * np.log(skills) / (1 - skills))[:, 0]
    for trial in range(trials):
        luck = np.where(rng.random(queries) < 0.5, rng.random(queries), rng.random((2, queries)))
        first, second = (
            query_replicates(1 / ranks, trial) for ranks in np.ceil(np.log(luck) / np.log1p(-skills))
        )
        cases = (interval(first), truths[0]), (interval(second - first), truths[1] - truths[0])
        hits.append([low <= truth <= high for (low, high), truth in cases])
    return truths[0], *np.mean(hits, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    for queries, skill in ((70, 0.5), (1000, 0.8), (1000, 0.005)):
        truth, single, paired = search_coverage(queries, skill, trials)
        print(f"{queries} queries: true AP {truth:.3f}, covered {single:.1%}, difference {paired:.1%}")
    for name, design in DESIGNS.items():
        single, paired = coverage(design, trials)
        print(f"{name}: true AP {true_ap(design.shift):.3f}, covered {single:.1%}, difference {paired:.1%}")
