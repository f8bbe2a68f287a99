"""Each objective against its formula on dense matrices, in value and gradient.

A formula starts from the same seed as the objective and makes the same draws in the same order. It takes
the encoders, which `tests/nn` checks, as given.
"""

from itertools import pairwise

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


def without_hyperedges(part, rate):
    kept = dense(part.hypergraph)[:, torch.rand(HYPEREDGES) >= rate]
    return part.with_hypergraph(Hypergraph.from_incidences(*kept.nonzero().T.numpy(), *kept.shape))


def reconstruction(model, part):
    masked = torch.randperm(NODES)[: NODES // 2]
    z = model.encoder(without_hyperedges(part, 0.2).with_inputs(Inputs(part.x.index_fill(0, masked, 0))))
    return 1 - cosines(lin(model.decoder, z), part.x).diagonal()[masked].mean()


def filling(model, part):
    h, rate = dense(part.hypergraph), model.config.drop_features
    entries = (h * (h.sum(0) > 1)).T.nonzero()
    asked = {node: hyperedge for hyperedge, node in entries[torch.randperm(len(entries))].flip(0).tolist()}
    x = part.x * (activate(torch.ones(NODES, FEATURES), 1.0, rate) > 0)
    z = model.encoder(without_hyperedges(part, model.config.drop).with_inputs(Inputs(x)))
    others = h.T[list(asked.values())] - torch.eye(NODES)[list(asked)]
    return picking(cosines(model.rest_head(others @ z), model.member_head(z[list(asked)])))


def tricl(model, part):
    config, encoder, entries = model.config, model.encoder, dense(part.hypergraph).T.nonzero()
    views = [part.view(config.drop_features, config.drop) for _ in "ab"]
    alive = dense(views[0].hypergraph).any(0) & dense(views[1].hypergraph).any(0)
    assert not alive.all()
    entries = entries[alive[entries[:, 0]]]
    groups, nodes = entries[torch.randperm(len(entries))].T
    group_order = alive.nonzero()[torch.randperm(int(alive.sum())), 0]
    node_order, z, y = torch.randperm(NODES), [], []
    for view in views:
        means = F.normalize(dense(view.hypergraph).T, p=1) @ lin(encoder.linears[0], view.x)
        z.append(project(model.node_head, encoder(view)))
        y.append(project(model.group_head, F.prelu(means + encoder.biases[0], encoder.slope)))
    of_nodes, of_groups = (
        cosines(*z) / config.node_temperature,
        cosines(*y)[alive][:, alive] / config.group_temperature,
    )
    total = picking(of_nodes) + picking(of_nodes.T)
    total = total + config.group_weight * (picking(of_groups) + picking(of_groups.T))
    for a, b in ((0, 1), (1, 0)):
        odds = ((lin(model.bilinear, z[a]) @ y[b].T).sigmoid() / config.membership_temperature).exp()
        other_nodes = node_order[torch.randint(NODES, nodes.shape)]
        other_groups = group_order[torch.randint(len(group_order), nodes.shape)]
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
    for hop in range(model.config.walk_hops):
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
        ("tricl", tricl, {"membership_temperature": 0.7, "drop": 0.75}),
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


def ends_within(task, part, ids):
    return torch.tensor(task.nodes_of(ids).matrix()[:, part.nodes].toarray()).float()


@pytest.mark.parametrize("scorer", ["cosine", "dot"])
def test_the_pair_loss_is_cross_entropy_on_the_pairs_that_reach_into_the_partition(toy, scorer):
    part, every = hyperbench.partitions(toy, 2)[0], toy.pairs("train")
    rows = slice(None, None, 1 + len(every) // 500)
    pairs = Pairs(every.left[rows], every.right[rows], every.label[rows])
    model = objective("hgnn", toy.features.shape[1], scorer=scorer, temperature=0.3)
    model.supervise(toy, pairs)

    def formula(model, part):
        left, right = (ends_within(toy, part, ids) for ids in (pairs.left, pairs.right))
        z, inside = model.encoder(part), left.any(1) & right.any(1)
        a, b = left[inside] @ z, right[inside] @ z
        logits = (a * b).sum(1) if scorer == "dot" else (F.cosine_similarity(a, b) - model.threshold) / 0.3
        return (F.softplus(logits) - torch.tensor(pairs.label)[inside] * logits).mean()

    assert_matches(model, part, formula)


def test_a_query_picks_an_answer_from_fresh_candidates_that_are_neither_answers_nor_left_out(toy):
    part, search = hyperbench.partitions(toy, 2)[0], toy.search("train")
    model = objective("hgnn", toy.features.shape[1], negatives=30, temperature=0.3)
    model.supervise(toy, search)

    def formula(model, part):
        ends = ends_within(toy, part, search.candidates)
        ends, groups = ends[ends.any(1)], search.groups[ends.any(1).numpy()]
        order = sorted((i for i in torch.randperm(len(ends)).tolist() if groups[i] >= 0), key=groups.item)
        asked = [(a, b) for a, b in pairwise(order) if groups[a] == groups[b]]
        asked = [asked[i] for i in torch.randperm(len(asked))[:512]]
        others, z = torch.randperm(len(ends))[:30].tolist(), ends @ model.encoder(part)
        odds, touching, losses = (cosines(z, z) / 0.3).exp(), (ends @ ends.T).numpy(), []
        for query, answer in asked:
            wrong = [i for i in others if groups[i] != groups[query] and not touching[query, i]]
            losses.append(-(odds[query, answer] / odds[query, [answer, *wrong]].sum()).log())
        return torch.stack(losses).mean()

    assert_matches(model, part, formula)


def test_bgrl_warms_its_learning_rate_up_and_then_stills_itself_and_its_target():
    model, paces, moves = objective("bgrl", FEATURES, epochs=100), [], []
    for model.epoch in (0, 9, 50, 99):
        slow, fast = next(model.target.parameters()), next(model.encoder.parameters())
        slow.copy_(fast.detach() - 1)
        with torch.no_grad():
            model.after_step()
        paces.append(model.pace())
        moves.append((slow - fast + 1).mean().item())
    assert paces == pytest.approx([0.05, 0.95, 0.578, 0], abs=1e-3)
    assert moves == pytest.approx([0.01, 0.0098, 0.005, 0], abs=1e-5)
