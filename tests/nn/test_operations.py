import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.nn import views
from hyperbench.nn.layers import Inputs, ProjectionHead, activate
from hyperbench.nn.losses import info_nce
from hyperbench.nn.sparse import Operator, Pattern

seeds = st.integers(0, 2**31)


def random_hypergraph(seed, nodes=60, hyperedges=40, incidences=200):
    rng = np.random.default_rng(seed)
    ids = rng.integers(nodes, size=incidences), rng.integers(hyperedges, size=incidences)
    return Hypergraph.from_incidences(*ids, nodes, hyperedges)


def assert_same_with_gradients(ours, expected, inputs):
    torch.testing.assert_close(ours, expected, atol=1e-5, rtol=1e-4)
    upstream = torch.randn_like(ours)
    got, wanted = (torch.autograd.grad(out, inputs, upstream) for out in (ours, expected))
    torch.testing.assert_close(got, wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@given(seed=seeds, rows=st.integers(2, 300), negatives=st.integers(1, 3))
def test_info_nce_matches_the_dense_formula(dtype, seed, rows, negatives):
    torch.manual_seed(seed)
    a, b = (torch.randn(rows, 7, dtype=dtype, requires_grad=True) for _ in "ab")
    torch.manual_seed(seed)
    ours = info_nce(a, b, negatives, 0.5)
    torch.manual_seed(seed)
    shifts, own = torch.cat([torch.zeros(1).long(), torch.randint(1, rows, (negatives,))]), torch.arange(rows)
    cosines = F.normalize(a) @ F.normalize(b).T / 0.5
    forward = cosines.gather(1, (own[:, None] + shifts) % rows)
    backward = cosines.T.gather(1, (own[:, None] - shifts) % rows)
    assert_same_with_gradients(
        ours, F.cross_entropy(forward, own * 0) + F.cross_entropy(backward, own * 0), (a, b)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_pair_dots(dtype):
    rows = random_hypergraph(0).members
    a, b = (torch.randn(count, 5, dtype=dtype, requires_grad=True) for count in (len(rows), rows.width))
    assert_same_with_gradients(Pattern(rows).dots(a, b), (a @ b.T)[rows.owners(), rows.indices], (a, b))


def test_projection_head():
    head, x = ProjectionHead(6), torch.randn(40, 6, requires_grad=True)
    expected = F.linear(F.elu(F.linear(x, *head.hidden.parameters())), *head.output.parameters())
    assert_same_with_gradients(head(x), expected, (x, *head.parameters()))


@pytest.mark.parametrize("spent", [False, True])
@pytest.mark.parametrize("slope", [0.25, -0.5])
def test_dropout_keeps_its_share_and_its_mask_in_the_backward_pass(slope, spent):
    torch.manual_seed(0)
    x, slope = torch.randn(1000, 33, requires_grad=True), torch.tensor([slope], requires_grad=True)
    out = activate(x.clone(), slope, 0.3, spent=spent)
    kept = out != 0
    assert (kept.float().mean(0) - 0.7).abs().max() < 0.06
    assert (kept == (activate(x, slope, 0.3) != 0)).float().mean() == pytest.approx(0.58, abs=0.02)
    assert_same_with_gradients(out, F.prelu(x, slope) * kept / 0.7, (x, slope))


@given(seeds)
def test_dropping_incidences_keeps_both_directions_in_step(seed):
    torch.manual_seed(seed)
    whole = random_hypergraph(seed, 600, 400, 4000)
    view = views.drop_incidences(whole, 0.3)
    assert (view.incidence() != view.members.matrix().T).nnz == 0
    assert (view.incidence() > whole.incidence()).nnz == 0
    assert view.num_incidences / whole.num_incidences == pytest.approx(0.7, abs=0.04)


@given(seeds)
def test_thinned_and_masked_features_keep_their_transposes(seed):
    torch.manual_seed(seed)
    whole = Operator.of(
        sp.random_array(
            (50, 30), density=0.3, format="csr", dtype=np.float32, random_state=np.random.default_rng(seed)
        )
    )
    for changed in (views.drop_entries(whole, 0.4), Inputs(whole).zero_rows(np.arange(20)).values):
        assert 0 < changed.matrix().sum() < whole.matrix().sum()
        assert (changed.matrix() != changed.transpose.matrix().T).nnz == 0


@given(seeds)
def test_clique_expansion_joins_nodes_that_share_a_hyperedge(seed):
    hypergraph = random_hypergraph(seed)
    shared = (hypergraph.incidence() @ hypergraph.incidence().T).toarray() > 0
    np.fill_diagonal(shared, False)
    graph = views.clique_expansion(hypergraph)
    assert (graph.matrix().toarray() == shared).all()
    thinned = views.drop_edges(graph, 0.5).matrix()
    assert (thinned != thinned.T).nnz == 0
    assert 0 < thinned.nnz < shared.sum()


def test_a_huge_hyperedge_is_sampled():
    count = 100_000
    members = Rows(np.array([0, count, count + 3]), np.r_[np.arange(count), count : count + 3], count + 3)
    graph = views.clique_expansion(Hypergraph.from_members(members))
    assert set(graph.lengths()[:count]) == {2 * views.CLIQUE_SAMPLE}
    assert graph.take(np.array([count])).indices.tolist() == [count + 1, count + 2]
