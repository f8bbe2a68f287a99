"""Cleora: from random vectors, repeat neighbour averaging, row normalisation and whitening."""

import numpy as np
from pydantic import Field

from hyperbench.methods.shared.projections import unit, whitening
from hyperbench.nn.diffusion import Smoothing
from hyperbench.support.progress import progress
from hyperbench.support.scratch import allocate
from hyperbench.support.settings import Settings
from hyperbench.training.blockwise import fill, fill_gaussian, map_columns, tensor
from hyperbench.training.method import Method, Run


class CleoraConfig(Settings):
    width: int = Field(128, ge=1, le=2048, description="Of the embeddings.")
    rounds: int = Field(16, ge=1, description="Of averaging.")


def cleora(run: Run) -> np.ndarray:
    hypergraph, config = run.task.hypergraph, run.config
    x = fill_gaussian(allocate((hypergraph.num_nodes, config.width)), "cleora", run.seed)
    average = Smoothing.mean(hypergraph)
    with progress("Averaging", config.rounds) as advance:
        for _ in range(config.rounds):
            refine(average, x)
            advance(1)
    return fill(run.output(config.width), lambda rows: tensor(x[rows]))


def refine(average: Smoothing, x: np.ndarray, rounds: int = 1) -> None:
    """In place: average `rounds` times, then normalise the rows and whiten."""
    map_columns(x, x, lambda block: average.power(rounds, block))
    fill(x, lambda rows: unit(tensor(x[rows])))
    whiten = whitening(x)
    fill(x, lambda rows: whiten(x[rows]))


METHODS = [
    Method(
        name="cleora",
        summary="Averaging and whitening of random vectors; no features, no training.",
        compute=cleora,
        config=CleoraConfig,
    )
]
