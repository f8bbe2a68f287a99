import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

from hyperbench.archive.text import Text
from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.methods.rerank import retriever, shortlist
from hyperbench.methods.rerank.content import Content
from hyperbench.methods.rerank.words import count_words


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


@pytest.fixture(scope="module")
def described():
    """Small enough that no walk is cut short."""
    rng = np.random.default_rng(0)
    members, counts = rng.random((30, 60)) < 0.07, rng.poisson(0.08, (60, 100)).astype(np.float32)
    hypergraph = Hypergraph.from_members(Rows.of(sp.csr_array(members)))
    content = Content.of(hypergraph, sp.csr_array(counts), None)
    shortlists, evidence = retriever.Retriever(hypergraph, content, 2)(np.arange(30), 32)
    queries, columns = np.nonzero(shortlists >= 0)
    return members * 1.0, counts, queries, shortlists[queries, columns], evidence[queries, columns]


def test_the_cosine_of_neighbours_equals_the_dense_formula_and_none_is_missed(described):
    members, _, queries, candidates, evidence = described
    shared = members @ members.T
    vectors = unit(np.sqrt(shared * (1 - np.eye(30)) / members.sum(1).clip(1)))
    cosines, allowed = vectors @ vectors.T, (shared == 0) & (members.sum(1) >= 2)
    assert allowed[queries, candidates].all()
    np.testing.assert_allclose(evidence[:, 0] ** 2, cosines[queries, candidates], atol=1e-6)
    assert np.count_nonzero(evidence[:, 0]) == np.count_nonzero(cosines * allowed) > 100


def test_the_cosine_of_words_equals_the_dense_formula(described):
    members, counts, queries, candidates, evidence = described
    nodes = (counts > 0).sum(0)
    vectors = unit(members @ unit(counts * ((nodes > 1) & (nodes <= 12)) * np.log(1 + 60 / nodes.clip(1))))
    expected = (vectors @ vectors.T)[queries, candidates]
    np.testing.assert_allclose(evidence[:, retriever.WORDS.start], expected, atol=1e-5)


def test_the_walk_equals_the_dense_formula(described):
    members, _, queries, candidates, evidence = described
    sizes, degrees = members.sum(1).clip(1), members.sum(0).clip(1)
    for query in np.unique(queries):
        mass = members @ (members[query] / (degrees - 1).clip(1)) / sizes[query] * (np.arange(30) != query)
        for hop in range(2):
            on_nodes = (mass / sizes) @ members / degrees
            means = (members @ on_nodes / sizes)[candidates[queries == query]]
            found = np.expm1(evidence[queries == query, retriever.WALKS.start + hop]) / (16 * shortlist.WORK)
            np.testing.assert_allclose(found, means, rtol=1e-3, atol=2 / shortlist.WORK)
            mass = members @ (on_nodes * (1 - members[query]))


def test_dense_features_pick_the_direction_that_members_share():
    rng, owners = np.random.default_rng(0), np.arange(2000) // 10
    features = rng.normal(size=(2000, 4)) * [0.1, 50, 50, 50]
    features[:, 0] += 10 * rng.normal(size=200)[owners]
    hypergraph = Hypergraph.from_incidences(np.arange(2000), owners, 2000, 200)
    vectors = Content.of(hypergraph, features.astype(np.float16), None).vectors
    assert vectors.shares[-1] > 0.9 > 0.1 > vectors.shares[-2]
    assert abs(np.corrcoef(vectors.of(hypergraph, np.arange(200))[:, -1], features[::10, 0])[0, 1]) > 0.99


def test_words_are_counted_as_by_scikit_learn():
    lines = ["Deep nets, deep NETS; deep-3", "", "naïve nets\nand 3 x", "x", "?!"]
    ours = count_words(Text.from_arrow(pa.array(lines)))
    theirs = CountVectorizer(token_pattern=r"\w+").fit_transform(lines).astype(float)
    theirs.data = 1 + np.log(theirs.data)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), rtol=1e-6)


def test_a_hub_and_a_giant_are_never_suggested_to_those_that_they_touch():
    """Hyperedge i joins nodes i and i + 1 of a ring. Two in three have the hub, and the last is a giant."""
    count = 30_000
    ring, with_hub = np.arange(count), np.flatnonzero(np.arange(count) % 3)
    nodes = np.concatenate([ring, (ring + 1) % count, np.full(len(with_hub), count), ring[:20_000]])
    hyperedges = np.concatenate([ring, ring, with_hub, np.full(20_000, count)])
    hypergraph = Hypergraph.from_incidences(nodes, hyperedges, count + 1, count + 1)
    queries = np.array([5, 20_002, 25_000, count])
    shortlists, evidence = retriever.Retriever(hypergraph, Content.of(hypergraph, None, None), 1)(queries, 16)
    touching = (hypergraph.members.take(queries).matrix() @ hypergraph.incidence()).toarray() > 0
    assert not (np.take_along_axis(touching, shortlists, 1) & (shortlists >= 0)).any()
    assert 25_002 in shortlists[2]
    assert np.isfinite(evidence).all()
