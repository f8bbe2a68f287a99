from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from hyperbench.leaderboard.comparison import Spread, compare, mean_ap, pooled_spread, ranks


def exact(*aps):
    """Runs with no error from the test set."""
    return [SimpleNamespace(ap=ap, replicates=[ap] * 8) for ap in aps]


def test_without_seeds_it_is_the_bootstrap_interval(result):
    scores = result(0.7).search
    assert mean_ap([scores], Spread()).ci95 == pytest.approx(scores.ci95)
    same = compare([scores], [scores])
    assert same.ci95 == (0, 0) and not same.excludes_zero


def test_with_seeds_alone_it_is_welch_s_interval():
    first, second = (0.5, 0.52, 0.57), (0.4, 0.41, 0.43, 0.42)
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert compare(exact(*first), exact(*second)).ci95 == pytest.approx(expected)


def test_single_runs_share_the_pooled_estimate():
    pooled = pooled_spread([exact(0.1, 0.3), exact(0.5), exact(0.4, 0.5, 0.6)])
    assert (pooled.variance, pooled.freedom) == pytest.approx(((0.02 + 2 * 0.01) / 3, 3))
    expected = stats.t.interval(0.95, 3, 0.2, np.sqrt(2 * pooled.variance))
    assert compare(exact(0.7), exact(0.5), pooled).ci95 == pytest.approx(expected)


def test_the_rounding_of_another_processor_is_no_spread_over_seeds():
    varied = exact(0.4, 0.6)
    assert pooled_spread([exact(0.58092147, 0.58092146), varied]) == pooled_spread([varied])


def test_a_method_that_ignores_its_seed_has_no_spread_and_lends_none():
    fixed, varied = exact(0.5, 0.5, 0.5), exact(0.1, 0.3)
    pooled = pooled_spread([fixed, varied])
    assert pooled == pooled_spread([varied])
    assert mean_ap(fixed, pooled).ci95 == (0.5, 0.5)


@pytest.mark.parametrize("seed_std", [0.003, 0.03])
def test_the_interval_covers_the_true_difference(seed_std):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(500):
        picks, shared, sides = rng.integers(0, 100, (256, 100)), rng.normal(0, 0.2, 100), []
        for truth in (0.55, 0.5):
            aps = truth + shared + rng.normal(0, 0.1, 100)
            replicates, shifts = aps[picks].mean(axis=1), rng.normal(0, seed_std, 3)
            sides.append([SimpleNamespace(ap=aps.mean() + s, replicates=replicates + s) for s in shifts])
        low, high = compare(*sides).ci95
        covered += low <= 0.05 <= high
    assert 0.92 <= covered / 500 <= 0.98


def test_ranks_agree_with_each_comparison(result):
    rng = np.random.default_rng(0)
    methods = [
        [result(0.5 + 0.01 * level + rng.normal(0, 0.005), noise=level).search for _ in range(1 + level % 3)]
        for level in range(9)
    ]
    pooled = pooled_spread(methods)
    better = [sum(compare(other, own, pooled).ci95[0] > 0 for other in methods) for own in methods]
    best_first = np.argsort([-mean_ap(runs, pooled).value for runs in methods])
    found = np.array(ranks(methods, pooled))[best_first]
    assert found.tolist() == (1 + np.maximum.accumulate(np.array(better)[best_first])).tolist()
    assert len(set(found)) > 3 and (found <= np.arange(1, 10)).all()
