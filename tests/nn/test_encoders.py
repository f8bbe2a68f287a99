"""Each encoder against a dense formula or PyG's layers, in output and gradient.

float32 takes the fused kernels; float64 takes the plain torch path, which is also the one for CUDA.
"""

import math

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch_geometric.nn import GATConv, GCNConv

from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.attention import AllSet, Gat
from hyperbench.nn.encoders import Gcn, Hgnn, LinearUniGcnII, MeanPool, Mlp, PreluGcn, UniGcnII
from hyperbench.nn.layers import Inputs
from hyperbench.nn.part import Part
from hyperbench.nn.sparse import Operator

NODES, HYPEREDGES, FEATURES, WIDTH = 150, 140, 9, 20


def lin(layer, x):
    return F.linear(x, layer.weight, layer.bias)


def means(h):
    return h / h.sum(1, keepdim=True).clamp_min(1)


def edges(h):
    return (h @ h.T).fill_diagonal_(0).nonzero().T


def mean_pool(model, x, h):
    for there, bias, back in zip(model.linears, model.biases, model.returns, strict=True):
        q = F.prelu(means(h.T) @ lin(there, x) + bias, model.slope)
        x = F.prelu(means(h) @ (q @ back.weight.T) + back.bias, model.slope)
    return x


def mlp(model, x, h):
    return lin(model.linears[1], lin(model.linears[0], x).relu()).relu()


def gcn(model, x, h):
    for depth, layer in enumerate(model.linears):
        weights = {"lin.weight": layer.weight, "bias": model.biases[depth]}
        x = torch.func.functional_call(GCNConv(x.shape[1], WIDTH), weights, (x, edges(h)))
        x = F.prelu(x, model.slopes[depth]) if isinstance(model, PreluGcn) else x.relu()
    return x


def gat(model, x, h):
    for layer, scorer, bias in zip(model.linears, model.scorers, model.biases, strict=True):
        own, other = scorer.weight.view(2, 1, 1, WIDTH)
        weights = {"lin.weight": layer.weight, "att_dst": own, "att_src": other, "bias": bias}
        x = F.elu(torch.func.functional_call(GATConv(x.shape[1], WIDTH), weights, (x, edges(h))))
    return x


def hgnn(model, x, h):
    scale = h.sum(1).rsqrt().diag()
    for layer, bias in zip(model.linears, model.biases, strict=True):
        x = (scale @ h @ means(h.T) @ scale @ lin(layer, x) + bias).relu()
    return x


def unigcnii(model, x, h):
    degrees = h.sum(1)
    scaled = h / (degrees[:, None] * (means(h.T) @ degrees).clamp_min(1)).sqrt()
    x = start = lin(model.first, x).relu()
    for depth, layer in enumerate(model.linears, 1):
        mixed, share = 0.9 * scaled @ means(h.T) @ x + 0.1 * start, math.log(1 + 0.5 / depth)
        x = (1 - share) * mixed + share * lin(layer, mixed)
        x = x if isinstance(model, LinearUniGcnII) and depth == 2 else x.relu()
    return x


def allset(model, x, h):
    h = h[:, h.sum(0) > 0]
    for i, step in enumerate(model.steps):
        x, sets = x.relu() if i else x, h if i % 2 else h.T
        keys, values = (lin(layer, x).view(len(x), 4, -1) for layer in (step.keys, step.values))
        scores = F.leaky_relu((keys * step.seed).sum(2), 0.2)
        weights = (scores[None] + sets.log()[:, :, None]).softmax(1)
        y = step.first_norm((step.seed + torch.einsum("sik,ikd->skd", weights, values)).flatten(1))
        x = step.second_norm(y + lin(step.output, lin(step.hidden, y).relu()).relu())
    return x


FORMULAS = {MeanPool: mean_pool, Mlp: mlp, Gcn: gcn, Gat: gat, Hgnn: hgnn, UniGcnII: unigcnii, AllSet: allset}
FORMULAS |= {PreluGcn: gcn, LinearUniGcnII: unigcnii}


@pytest.mark.parametrize("nodes", [None, [7, 0, 149, 31]])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("encoder", FORMULAS)
def test_output_and_gradients(encoder, sparse, dtype, nodes):
    torch.manual_seed(0)
    incidence = torch.rand(NODES, HYPEREDGES) < 0.02
    incidence[0], incidence[:, 0] = False, False  # An isolated node and an empty hyperedge.
    x = (torch.randn(NODES, FEATURES) * (torch.rand(NODES, FEATURES) < 0.5)).to(dtype)
    hypergraph = Hypergraph.from_incidences(*incidence.nonzero().T.numpy(), NODES, HYPEREDGES)
    inputs = Inputs(Operator.of(sp.csr_array(x.numpy())) if sparse else x).mask_columns(0.3)
    part = Part(np.arange(NODES), np.arange(HYPEREDGES), NODES, hypergraph, inputs, torch.device("cpu"))
    model = encoder(FEATURES, WIDTH, 2, 0.5).to(dtype).eval()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)

    ours = model.only(part, np.array(nodes))(part) if nodes else model(part)
    expected = FORMULAS[encoder](
        model, x * inputs.columns, torch.cat([incidence, torch.eye(NODES)], 1).to(dtype)
    )[nodes or slice(None)]
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    upstream = torch.randn_like(ours)
    gradients = (torch.autograd.grad(out, list(model.parameters()), upstream) for out in (ours, expected))
    for got, wanted in zip(*gradients, strict=True):
        torch.testing.assert_close(got, wanted, atol=1e-4 * (1 + wanted.abs().max().item()), rtol=0)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("rescale", "kept"), [(True, 4.0), (False, 3.0)])
def test_dropping_entries_of_the_input(sparse, rescale, kept):
    torch.manual_seed(0)
    x = torch.full((200, 50), 3.0)
    inputs = Inputs(Operator.of(sp.csr_array(x.numpy())) if sparse else x)
    dropped = inputs.drop(0.25, rescale=rescale).dense()
    assert dropped.unique().tolist() == pytest.approx([0, kept])
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert (inputs.dense() == 3).all()
