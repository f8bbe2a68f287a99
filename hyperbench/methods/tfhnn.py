"""TF-HNN (Tang et al., 2025): all message passing happens once, before a supervised MLP."""

import numpy as np
from pydantic import Field
from torch import Tensor

from hyperbench.nn.diffusion import Smoothing
from hyperbench.nn.encoders import Mlp
from hyperbench.support.scratch import allocate
from hyperbench.training.blockwise import tensor
from hyperbench.training.method import Run
from hyperbench.training.pair_loss import GRID, PairLoss, SupervisedConfig
from hyperbench.training.recipe import plain_features, trained
from hyperbench.training.tiles import Tiles


class TfhnnConfig(SupervisedConfig):
    hops: int = Field(2, ge=0, description="L, the rounds of message passing.")
    restart: float = Field(0.3, ge=0, le=1, description="a, the share of the features added back each round.")


def diffused(run: Run) -> np.ndarray:
    """(1 - a)^L A^L X + a sum over l < L of (1 - a)^l A^l X."""
    features, smoothing = plain_features(run), Smoothing.symmetric(run.task.hypergraph)

    def diffuse(start: Tensor) -> Tensor:
        x = start
        for _ in range(run.config.hops):
            x = (smoothing @ x).lerp_(start, run.config.restart)
        return x

    tiles = Tiles(allocate(features.shape), run.task.hypergraph)
    tiles.set_rows(lambda rows: tensor(features[rows]))
    tiles.map_columns(diffuse)
    return tiles.finish()


METHODS = [
    trained(
        "tfhnn",
        "A perceptron on features diffused beforehand (Tang et al., 2025).",
        Mlp,
        PairLoss,
        TfhnnConfig,
        GRID,
        instead="tfhnn",
        inputs=diffused,
    )
]
