import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from hyperbench.archive.reader import Pairs
from hyperbench.evaluation import probe
from hyperbench.evaluation.vectors import Vectors

WIDTH = 12


def torch_logits(vectors, weights, train, valid, test):
    """The definition, with a vector for each end of each pair."""
    hidden, readout = torch.nn.Linear(WIDTH, WIDTH), torch.nn.Linear(WIDTH, 1)
    parameters = [*hidden.parameters(), *readout.parameters()]
    torch.nn.utils.vector_to_parameters(torch.tensor(weights), parameters)
    optimizer = torch.optim.Adam(parameters, lr=0.001, weight_decay=1e-6)

    def logits(pairs, rows=slice(None)):
        left, right = (hidden(torch.tensor(vectors[ids[rows]])).relu() for ids in (pairs.left, pairs.right))
        return readout(left * right)[:, 0]

    checkpoints = []
    for epoch in range(1, 101):
        for start in range(0, len(train), probe.BATCH_SIZE):
            rows = slice(start, start + probe.BATCH_SIZE)
            optimizer.zero_grad()
            torch.nn.BCEWithLogitsLoss()(
                logits(train, rows), torch.tensor(train.label[rows]).float()
            ).backward()
            optimizer.step()
        if epoch % 10 == 0:
            checkpoints.append((average_precision_score(valid.label, logits(valid).detach()), logits(test)))
    return max(checkpoints, key=lambda checkpoint: checkpoint[0])[1].detach().numpy()


@pytest.mark.parametrize("batch_size", [100_000, 170])
def test_training_matches_torch(monkeypatch, batch_size):
    monkeypatch.setattr(probe, "BATCH_SIZE", batch_size)
    monkeypatch.setattr(probe, "BLOCK", 64)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(150, WIDTH)).astype(np.float32)
    splits = []
    for left, right in rng.integers(150, size=(3, 2, 400)):
        agreement = (vectors[left] * vectors[right]).sum(axis=1)
        splits.append(Pairs(left, right, (rng.normal(agreement, 6) > 0).astype(np.int8)))
    weights = probe.initial_weights(WIDTH, fold=0)
    expected = torch_logits(vectors, weights, *splits)
    ours = probe.Probe(Vectors(vectors))
    found = ours.score(ours.fit(weights, *splits[:2]), splits[2])
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_weights_start_as_torchs_do():
    ours, theirs = probe.initial_weights(200, fold=0), torch.nn.Linear(200, 200).weight.detach().numpy()
    shares = np.linspace(0, 1, 9)
    np.testing.assert_allclose(np.quantile(ours, shares), np.quantile(theirs, shares), atol=0.003)


@pytest.mark.parametrize("width", [7, 32, 128])
def test_equal_vectors_tie_wherever_they_fall_in_a_block(width):
    count = 2 * probe.BLOCK + 3
    vectors = np.tile(np.random.default_rng(0).normal(size=width).astype(np.float32), (count, 1))
    pairs = Pairs(np.arange(count), np.arange(count)[::-1], None)
    logits = probe.Probe(Vectors(vectors)).score(probe.initial_weights(width, 0), pairs)
    assert len(set(logits)) == 1
