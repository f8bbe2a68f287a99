"""Each query's scores, against scikit-learn and against counting."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from hyperbench import Hypergraph
from hyperbench.evaluation import cosine_ranks, ranks
from hyperbench.evaluation.bootstrap import query_replicates
from hyperbench.evaluation.result import interval
from hyperbench.evaluation.vectors import Vectors
from hyperbench.tasks.search import Search

CUTOFFS = (1, 4, 100)


def made_up(seed, couples):
    """Ends 0 to 59, of which 40 are candidates. Those that share one of 50 links are left out."""
    rng = np.random.default_rng(seed)
    candidates = np.sort(rng.choice(60, 40, replace=False))
    groups = rng.permutation(np.arange(40) // 2 - 4 if couples else np.arange(40) % 5 - 1).clip(-1)
    links = Hypergraph.from_incidences(rng.integers(50, size=90), rng.integers(60, size=90), 50, 60)
    queries = np.sort(rng.choice(candidates[groups >= 0], 9, replace=False))
    return rng, Search(queries, candidates, groups, (links.members, links.memberships) if seed % 3 else None)


def check(search, scores, found):
    left_out = search.left_out().toarray()
    for row, column in enumerate(search.columns):
        answer = search.groups == search.groups[column]
        answer[column] = False
        kept = answer | ~left_out[row]
        labels, values = answer[kept], scores[row, kept]
        assert found.ap[row] == pytest.approx(average_precision_score(labels, values), abs=1e-12)
        assert found.chance[row] == pytest.approx(labels.mean())
        above, tied = (values > values[:, None]).sum(1), (values == values[:, None]).sum(1)
        assert found.found[row] == pytest.approx([((k - above) / tied).clip(0, 1) @ labels for k in CUTOFFS])


@given(
    st.integers(0, 10**6), st.booleans(), st.sampled_from([1, 3, 10**6]), st.sampled_from([0, 0.1, 0.6, 1])
)
def test_rankings_with_ties_and_unlisted_candidates(seed, couples, levels, listed):
    rng, search = made_up(seed, couples)
    scores, given = (
        rng.integers(-levels, levels, search.shape).astype(float),
        rng.random(search.shape) < listed,
    )
    matrix = sp.csr_array((scores[given], given.nonzero()), shape=search.shape)
    check(search, np.where(given, scores, -1e9), ranks.rank(search, matrix.__getitem__, CUTOFFS))
    check(search, scores, ranks.rank(search, scores.__getitem__, CUTOFFS))


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from(["spread", "few", "close"]))
def test_cosines_with_equal_parallel_zero_and_nearly_equal_vectors(seed, couples, kind):
    rng, search = made_up(seed, couples)
    z = {
        "spread": rng.normal(size=(60, 5)),
        "few": rng.integers(-1, 2, (60, 2)) * rng.integers(1, 9, (60, 1)),
        "close": 2**10 + rng.integers(-3, 4, (60, 2)),  # float32 cannot tell these cosines apart.
    }[kind].astype(np.float32)
    unit = z.astype(np.longdouble)
    unit /= np.sqrt((unit * unit).sum(1, keepdims=True)).clip(1e-30)
    cosines = (unit[search.queries] @ unit[search.candidates].T).astype(float)
    order = cosines.argsort(axis=1)
    steps = np.diff(np.take_along_axis(cosines, order, 1), prepend=-2)
    if ((steps > 1e-15) & (steps < 1e-11)).any():
        return  # Whether those tie is a matter of definition.
    np.put_along_axis(cosines, order, (steps > 1e-12).cumsum(axis=1), 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cosine_ranks, "_QUERIES", 4)
        patch.setattr(cosine_ranks, "_CANDIDATES", 16)
        check(search, cosines, cosine_ranks.rank_by_cosine(search, Vectors(z), CUTOFFS))


@pytest.mark.parametrize(("queries", "skill"), [(100, 0.4), (1000, 0.05)])
def test_the_interval_covers_the_truth(queries, skill):
    """An answer's rank is geometric, so the mean of 1 / rank is known."""
    rng, truth = np.random.default_rng(0), -skill * np.log(skill) / (1 - skill)
    intervals = np.array(
        [interval(query_replicates(1 / rng.geometric(skill, queries), n)) for n in range(600)]
    )
    assert 0.92 <= np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) <= 0.98
