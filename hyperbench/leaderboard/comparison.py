"""Mean scores and their differences, with 95% intervals that count both the test set and the seeds.

The test set's part is the bootstrap of the runs' mean, paired between methods. The seeds' part is the
variance of a mean over seeds. The two are added, with Student's t at Welch's degrees of freedom.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, variance
from typing import Any

import numpy as np

from hyperbench.evaluation.result import AnyResult

Runs = Sequence[AnyResult]
"""One method's scores, one for each seed, all of the same digest, task and protocol."""
_Z = NormalDist().inv_cdf(0.975)
_ROUNDING = 1e-6
"""How far another processor may move the AP of a method that draws nothing."""


@dataclass(frozen=True)
class Spread:
    """The variance of AP between seeds, and its degrees of freedom: none if it is unknown."""

    variance: float = 0.0
    freedom: int = 0


@dataclass(frozen=True)
class Estimate:
    value: float
    ci95: tuple[float, float]

    @property
    def excludes_zero(self) -> bool:
        return self.ci95[0] > 0 or self.ci95[1] < 0


def seeds_differ(runs: Runs) -> bool:
    return any(abs(run.ap - runs[0].ap) > _ROUNDING for run in runs)


def pooled_spread(methods: Iterable[Runs]) -> Spread:
    """Over those whose seeds differ: a method that draws nothing says nothing about the spread of others."""
    known = [(variance(run.ap for run in runs), len(runs) - 1) for runs in filter(seeds_differ, methods)]
    freedom = sum(count for _, count in known)
    return Spread(sum(each * count for each, count in known) / max(freedom, 1), freedom)


def mean_ap(runs: Runs, pooled: Spread) -> Estimate:
    """A single run takes the `pooled` spread."""
    return _estimate(_terms(runs, pooled))


def compare(first: Runs, second: Runs, pooled: Spread | None = None) -> Estimate:
    """The mean AP of `first` less that of `second`.

    A single run takes the `pooled` spread, such as a table's; by default, the other side's.
    """
    pooled = pooled or pooled_spread([first, second])
    return _estimate(_difference(_terms(first, pooled), _terms(second, pooled)))


def ranks(methods: Sequence[Runs], pooled: Spread) -> list[int]:
    """For each, 1 plus the number of others that `compare` finds better, but never ahead of a higher AP.

    Otherwise unsteady seeds would buy a rank, as nothing is significantly better than a wide interval.
    """
    terms = np.array([_terms(runs, pooled) for runs in methods])
    counts = np.array([(_interval(_difference(terms, own))[0] > 0).sum() for own in terms])
    return [1 + int(counts[terms[:, _AP] >= own[_AP]].max()) for own in terms]


# Along the last axis of a term: the seeds' variance; its square over its degrees of freedom, if the method's
# own; the root of that, if pooled, since one estimate then serves both sides; the AP; its replicates.
_AP = 3


def _terms(runs: Runs, pooled: Spread) -> np.ndarray:
    spread = pooled_spread([runs]) if len(runs) > 1 else pooled
    noise = spread.variance / len(runs)
    doubt = noise / np.sqrt(max(spread.freedom, 1))
    seeds = [noise, doubt**2, 0] if len(runs) > 1 else [noise, 0, doubt]
    return np.concatenate([seeds, np.mean([[run.ap, *run.replicates] for run in runs], axis=0)])


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Scores subtract, and their noise adds up."""
    return first + np.concatenate([second[:_AP], -second[_AP:]])


def _interval(terms: np.ndarray) -> tuple[Any, Any]:
    from scipy.special import stdtrit

    noise, own, pooled, ap = np.moveaxis(terms[..., : _AP + 1], -1, 0)
    low, high = np.quantile(terms[..., _AP + 1 :], [0.025, 0.975], axis=-1, method="median_unbiased")
    total = noise + ((high - low) / (2 * _Z)) ** 2
    freedom = (total**2 + 1e-90) / (own + pooled**2 + 1e-99)
    widen = stdtrit(np.clip(freedom, 1, 1e9), 0.975) / _Z
    below, above = (widen * np.sqrt((end - ap) ** 2 + _Z**2 * noise) for end in (low, high))
    return ap - below, ap + above


def _estimate(terms: np.ndarray) -> Estimate:
    low, high = _interval(terms)
    return Estimate(float(terms[_AP]), (float(low), float(high)))
