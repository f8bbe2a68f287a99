"""Columns made from the hypergraph alone, by Cleora's rounds, which stand in for missing features."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hyperbench.hypergraph import Features, Hypergraph
from hyperbench.nn.cpu.backend import reusing_buffers
from hyperbench.nn.diffusion import Smoothing
from hyperbench.nn.layers import linear, unit
from hyperbench.support import files
from hyperbench.support.derived import derived
from hyperbench.support.progress import progress
from hyperbench.support.scratch import allocate
from hyperbench.tasks.observed import Observed
from hyperbench.training.blockwise import fill, gaussian
from hyperbench.training.tiles import Tiles

WIDTH, ROUNDS = 128, 16
VERSION = 1
"""Part of the cache key. Raise it with any change to the columns."""


def whiten(tiles: Tiles, prepare: Callable[[Tensor], Tensor] = lambda rows: rows) -> None:
    """Apply `prepare` to the rows, centre them, and give each direction unit variance."""
    count, width = tiles.chunks[-1].stop, tiles.blocks[-1].stop
    mean, moment = torch.zeros(width, dtype=torch.float64), torch.zeros(width, width, dtype=torch.float64)
    for rows in tiles.chunks:
        x = prepare(tiles.rows(rows))
        mean += x.sum(0) / count
        moment += x.T @ x / count
    variances, axes = torch.linalg.eigh(moment - mean.outer(mean))
    # The symmetric root does not depend on the signs that `eigh` gives, nor on its choice among equals.
    weight = (axes * variances.clamp_min(1e-30 + 1e-6 * moment.trace()).rsqrt()) @ axes.T
    weight, bias = weight.float(), (-weight @ mean).float()
    tiles.set_rows(lambda rows: linear(prepare(tiles.rows(rows)), weight, bias))


def cleora(hypergraph: Hypergraph, out: np.ndarray, rounds: int, seed: int) -> np.ndarray:
    """Fill `out`: from random vectors, repeat neighbour averaging, row normalisation and whitening."""
    tiles, average = Tiles(allocate(out.shape), hypergraph), Smoothing.mean(hypergraph)
    draw = gaussian("cleora", seed)
    tiles.set_rows(lambda rows: draw(*out[rows].shape))
    with progress("Averaging", rounds) as advance, reusing_buffers():
        for _ in range(rounds):
            tiles.map_columns(average.__matmul__)
            whiten(tiles, unit)
            advance(1)
    return fill(out, tiles.rows)


def features_or_structure(task: Observed) -> Features:
    """The task's features. If it has none, the same `WIDTH` columns for every method and seed."""
    if task.features is not None:
        return task.features
    shape = task.hypergraph.num_nodes, WIDTH

    def write(path: Path) -> None:
        files.require_space(path.parent, 2 * WIDTH * shape[0], "the structural columns")
        cleora(task.hypergraph, np.lib.format.open_memmap(path, "w+", "f2", shape), ROUNDS, 0)

    name = f"{task.view}-v{VERSION}"
    return derived(f"structure/{task.digest}", name, f"the structural columns of {task.dataset}", write)
