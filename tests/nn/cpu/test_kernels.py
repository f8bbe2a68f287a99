"""The fused kernels against plain torch, at widths around the vector lanes and on any number of threads."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.cpu.operations import Normalise, ScaleHeads
from hyperbench.nn.layers import linear, linear_elu, linear_prelu
from hyperbench.nn.losses import shifted_cosines
from hyperbench.nn.sparse import Operator, Pattern, mean_pool

WIDTHS = [1, 15, 16, 63, 64, 65, 128, 129, 300]
widths = st.sampled_from(WIDTHS)


@pytest.fixture(scope="module", params=[1, 3])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def assert_agrees(ours, formula, *shapes):
    """In output and gradients; `formula` runs in float64."""
    torch.manual_seed(0)
    given = [torch.randn(shape).requires_grad_() for shape in shapes]
    exact = [tensor.detach().double().requires_grad_() for tensor in given]
    out, expected = ours(*(tensor.clone() for tensor in given)), formula(*exact)
    upstream = torch.randn_like(out)
    found = out, *torch.autograd.grad(out, given, upstream)
    wanted = expected, *torch.autograd.grad(expected, exact, upstream.double())
    for got, value in zip(found, wanted, strict=True):
        torch.testing.assert_close(
            got.double(), value, rtol=0, atol=2e-5 * (1 + value.norm(torch.inf).item())
        )


def random_hypergraph(nodes, hyperedges, incidences):
    rng = np.random.default_rng(0)
    ids = rng.integers(nodes, size=incidences), rng.integers(hyperedges, size=incidences)
    return Hypergraph.from_incidences(*ids, nodes, hyperedges)


@pytest.mark.usefixtures("threads")
@given(
    rows=st.integers(1, 200), inputs=widths, outputs=widths, slope=st.sampled_from([0.25, 1e-3, 0.0, -0.5])
)
def test_layers(rows, inputs, outputs, slope):
    shapes = (rows, inputs), (outputs, inputs), (outputs,)
    assert_agrees(linear, F.linear, *shapes[:2])
    assert_agrees(linear, F.linear, *shapes)
    assert_agrees(linear_elu, lambda *given: F.elu(F.linear(*given)), *shapes)
    assert_agrees(
        lambda x, w, b, s: linear_prelu(x, w, b, s - s.detach() + slope),
        lambda x, w, b, s: F.prelu(F.linear(x, w, b), s - s.detach() + slope),
        *shapes,
        (1,),
    )


def test_a_layer_lets_divergence_show():
    x = torch.tensor([[torch.nan], [torch.inf], [-torch.inf], [-1e-6]])
    weight, bias = torch.ones(16, 1), torch.zeros(16)
    torch.testing.assert_close(
        linear_elu(x, weight, bias),
        F.elu(x.double()).float().expand(4, 16),
        equal_nan=True,
        atol=0,
        rtol=1e-6,
    )


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.usefixtures("threads")
def test_sparse_products(width):
    """From width 129, the tall side outgrows the cache, and is prefetched."""
    matrix = sp.random_array(
        (2100, 40), density=0.05, format="csr", dtype=np.float32, random_state=np.random.default_rng(0)
    )
    tall, dense = Operator.of(matrix), torch.tensor(matrix.toarray()).double()
    assert_agrees(tall.__matmul__, dense.matmul, (40, width))
    assert_agrees(tall.transpose.__matmul__, dense.T.matmul, (2100, width))
    entries = tall.rows.owners(), tall.rows.indices
    assert_agrees(Pattern(tall.rows).dots, lambda a, b: (a @ b.T)[entries], (2100, width), (40, width))


@pytest.mark.parametrize("width", WIDTHS[1:])
def test_pooling_and_cosines(width):
    """Their float64 paths are plain torch, which other tests compare with the formulas."""
    hypergraph = random_hypergraph(300, 400, 700)

    def pool(h, bias, slope):
        return mean_pool(h, bias, slope, hypergraph)

    def cosines(a, b):
        return shifted_cosines(a, b, [0, 7])

    assert_agrees(pool, pool, (300, width), (width,), (1,))
    assert_agrees(cosines, cosines, (300, width), (300, width))


@pytest.mark.usefixtures("threads")
@given(rows=st.integers(1, 300), width=widths)
def test_scaled_heads(rows, width):
    assert_agrees(
        ScaleHeads.apply,
        lambda x, factors, shift: x * factors.repeat_interleave(width, 1) + shift.flatten(),
        *((rows, 3 * width), (rows, 3), (3, width)),
    )


@pytest.mark.usefixtures("threads")
@given(rows=st.integers(1, 300), width=widths.filter(lambda width: width > 1))
def test_layer_normalisation(rows, width):
    assert_agrees(
        Normalise.apply,
        lambda x, other, *affine: F.layer_norm(x + other, [width], *affine),
        *((rows, width), (rows, width), width, width),
    )
    assert_agrees(
        lambda x, *affine: Normalise.apply(x, None, *affine),
        lambda x, *affine: F.layer_norm(x, [width], *affine),
        *((rows, width), width, width),
    )
