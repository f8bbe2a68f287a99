"""Cleora: from random vectors, repeat neighbour averaging, row normalisation and whitening."""

import numpy as np
from pydantic import Field

from hyperbench.support.settings import Settings
from hyperbench.training import structure
from hyperbench.training.method import Method, Run


class CleoraConfig(Settings):
    width: int = Field(256, ge=1, le=2048, description="Of the embeddings.")
    rounds: int = Field(40, ge=1, description="Of averaging.")


def cleora(run: Run) -> np.ndarray:
    return structure.cleora(run.task.hypergraph, run.output(run.config.width), run.config.rounds, run.seed)


METHODS = [
    Method(
        name="cleora",
        summary="Averaging and whitening of random vectors; no features, no training.",
        compute=cleora,
        config=CleoraConfig,
    )
]
