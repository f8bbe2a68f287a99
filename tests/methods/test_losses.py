"""Each objective against its formula on dense matrices, in value and gradient.

A formula starts from the same seed as the objective and makes the same draws in the same order. It takes
the encoders, which `tests/nn` checks, as given.
"""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import hyperbench
from hyperbench.archive.reader import Pairs
from hyperbench.hypergraph import Hypergraph
from hyperbench.methods.registry import get_method
from hyperbench.nn.cpu.backend import draw_key
from hyperbench.nn.layers import Inputs, activate
from hyperbench.nn.part import Part
from hyperbench.tasks.pair_keys import step

NODES, HYPEREDGES, FEATURES = 40, 12, 6


def dense(hypergraph):
    return torch.tensor(hypergraph.incidence().toarray()).float()


def lin(layer, x):
    return F.linear(x, layer.weight, layer.bias)


def project(head, x):
    return lin(head.output, F.elu(lin(head.hidden, x)))


def cosines(a, b):
    return F.normalize(a) @ F.normalize(b).T


def picking(logits):
    """Row i must pick column i."""
    return (logits.exp().sum(1).log() - logits.diagonal()).mean()


def pcl(model, part, extra=lambda a, b: 0):
    config = model.config
    a, b = (project(model.head, model.encoder(part.view(config.drop_features, config.drop))) for _ in "ab")
    pushed = extra(a, b)
    shifts = [0, *torch.randint(1, NODES, (config.negatives,)).tolist()]
    compared = sum(torch.eye(NODES).roll(shift, 1) for shift in shifts)
    logits = cosines(a, b) / config.temperature + compared.log()
    return picking(logits) + picking(logits.T) - 2 * compared.diagonal().log().mean() + pushed


def pins(model, part):
    def push(a, b):
        torch.randint(NODES, (model.config.kept,))
        logits = cosines(model.memory, torch.cat([a, b])) / model.config.temperature
        return model.config.pins_weight * sum(view.exp().sum(0).log().mean() for view in logits.chunk(2)) / 2

    return pcl(model, part, push)


def bgrl(model, part):
    views = [part.graph_view(model.config.drop_features, model.config.drop) for _ in "ab"]
    guesses = [lin(model.output, F.prelu(lin(model.hidden, model.encoder(v)), model.slope)) for v in views]
    pairs = zip(guesses, reversed(views), strict=True)
    return sum(1 - cosines(guess, model.target(other)).diagonal().mean() for guess, other in pairs)


def ggd(model, part):
    x = part.x * (torch.rand(FEATURES) >= model.config.drop_features)
    z = torch.cat([model.encoder(part.with_inputs(Inputs(each))) for each in (x, x[torch.randperm(NODES)])])
    real = (torch.arange(2 * NODES) < NODES).float()
    return F.binary_cross_entropy(lin(model.head, z).sum(1).sigmoid(), real)


def reconstruction(model, part):
    masked = torch.randperm(NODES)[: NODES // 2]
    z = model.encoder(part.with_inputs(Inputs(part.x.index_fill(0, masked, 0))))
    return 1 - cosines(lin(model.decoder, z), part.x).diagonal()[masked].mean()


def filling(model, part):
    h, rate = dense(part.hypergraph), model.config.drop_features
    entries = (h * (h.sum(0) > 1)).T.nonzero()
    asked = {node: hyperedge for hyperedge, node in entries[torch.randperm(len(entries))].flip(0).tolist()}
    x = part.x * (activate(torch.ones(NODES, FEATURES), 1.0, rate) > 0)
    kept = h[:, torch.rand(HYPEREDGES) >= model.config.drop]
    view = Hypergraph.from_incidences(*kept.nonzero().T.numpy(), *kept.shape)
    z = model.encoder(part.with_inputs(Inputs(x)).with_hypergraph(view))
    others = h.T[list(asked.values())] - torch.eye(NODES)[list(asked)]
    return picking(cosines(model.rest_head(others @ z), model.member_head(z[list(asked)])))


def tricl(model, part):
    config, encoder, entries = model.config, model.encoder, dense(part.hypergraph).T.nonzero()
    groups, nodes = entries[torch.randperm(len(entries))].T
    node_order, group_order = torch.randperm(NODES), torch.randperm(HYPEREDGES)
    z, y = [], []
    for view in (part.view(config.drop_features, config.drop) for _ in "ab"):
        means = F.normalize(dense(view.hypergraph).T, p=1) @ lin(encoder.linears[0], view.x)
        z.append(project(model.node_head, encoder(view)))
        y.append(project(model.group_head, F.prelu(means + encoder.biases[0], encoder.slope)))
    of_nodes, of_groups = cosines(*z) / config.node_temperature, cosines(*y) / config.group_temperature
    total = picking(of_nodes) + picking(of_nodes.T)
    total = total + config.group_weight * (picking(of_groups) + picking(of_groups.T))
    for a, b in ((0, 1), (1, 0)):
        odds = ((lin(model.bilinear, z[a]) @ y[b].T).sigmoid() / config.membership_temperature).exp()
        other_nodes = node_order[torch.randint(NODES, nodes.shape)]
        other_groups = group_order[torch.randint(HYPEREDGES, nodes.shape)]
        true = odds[nodes, groups]
        for false in (odds[nodes, other_groups], odds[other_nodes, groups]):
            total = total - config.membership_weight * (true / (true + false)).log().mean()
    return total / 2


def halves(model, part):
    h, z = dense(part.hypergraph).T, model.encoder(part)
    large = h[h.sum(1) >= model.config.smallest]
    large = large[torch.randperm(len(large))]
    keys = torch.full(large.shape, 2.0).masked_scatter(large > 0, torch.rand(int(large.sum())))
    first = (keys.argsort(1).argsort(1) < large.sum(1, keepdim=True) // 2).float()
    return picking(cosines(first @ z, (large - first) @ z) / model.config.temperature)


def walks(model, part):
    key, hypergraph, linked = draw_key(), part.hypergraph, dense(part.hypergraph).sum(1).nonzero()[:, 0]
    ends = starts = linked[torch.randperm(len(linked))].numpy()
    for hop in range(model.config.hops):
        hyperedges = step(hypergraph.memberships, ends, starts, key, hop, 0)
        ends = step(hypergraph.members, hyperedges, starts, key, hop, 1)
    bank = torch.cat([part.x[torch.randperm(NODES)[:32]], model.bank[:-32]])
    z, others = model.encoder(part), model.encoder(part.with_inputs(Inputs(bank)))
    true = (cosines(z, z)[starts, ends] / model.config.temperature).exp()
    false = (cosines(z[starts], others) / model.config.temperature).exp().sum(1)
    return -(true / (true + false)).log().mean()


def objective(method, inputs, **settings):
    """With parameters and buffers moved off their start, where several terms vanish."""
    torch.manual_seed(0)
    trainer, config = get_method(method).compute, get_method(method).config(**settings)
    model = trainer.objective(trainer.encoder(inputs, 16, config.layers), config, inputs)
    for tensor in model.parameters():
        tensor.data += 0.1 * torch.randn_like(tensor)
    for tensor in model.buffers():
        tensor.copy_(F.normalize(torch.randn_like(tensor)))
    return model


def assert_matches(model, part, formula):
    parameters, outcomes = [p for p in model.parameters() if p.requires_grad], []
    for loss in (formula, type(model).loss):  # In this order, since a step changes the buffers.
        torch.manual_seed(1)
        value = loss(model, part)
        outcomes.append((value, torch.autograd.grad(value, parameters, materialize_grads=True)))
    torch.testing.assert_close(*outcomes, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("method", "formula", "settings"),
    [
        ("pcl", pcl, {"negatives": 3}),
        ("pcl-pins", pins, {"kept": 2}),
        ("bgrl", bgrl, {}),
        ("ggd", ggd, {}),
        ("hypeboy", reconstruction, {}),
        ("hypeboy", filling, {"warmup": 0, "drop": 0.5}),
        ("tricl", tricl, {"membership_temperature": 0.7}),
        ("pcl-plus", halves, {"smallest": 8}),
        ("pcl-plus", walks, {"match": "walks"}),
    ],
)
def test_label_free_losses(method, formula, settings):
    model = objective(method, FEATURES, **settings)
    incidence = torch.rand(NODES, HYPEREDGES) < 0.2
    hypergraph = Hypergraph.from_incidences(*incidence.nonzero().T.numpy(), NODES, HYPEREDGES)
    inputs = Inputs(torch.randn(NODES, FEATURES))
    part = Part(np.arange(NODES), np.arange(HYPEREDGES), NODES, hypergraph, inputs, torch.device("cpu"))
    assert_matches(model, part, formula)


def test_the_pair_loss_is_cross_entropy_on_the_pairs_that_reach_into_the_partition(toy):
    part, every = hyperbench.partitions(toy, 2)[0], toy.pairs("train")
    rows = slice(None, None, 1 + len(every) // 500)
    pairs = Pairs(every.left[rows], every.right[rows], every.label[rows])
    model = objective("hgnn", toy.features.shape[1])
    model.supervise(toy, pairs)

    def formula(model, part):
        ends = (toy.nodes_of(ids).matrix()[:, part.nodes].toarray() for ids in (pairs.left, pairs.right))
        left, right = (torch.tensor(end).float() for end in ends)
        z, inside = model.encoder(part), left.any(1) & right.any(1)
        logits = ((left[inside] @ z) * (right[inside] @ z)).sum(1)
        return (F.softplus(logits) - torch.tensor(pairs.label)[inside] * logits).mean()

    assert_matches(model, part, formula)
