"""What takes no learning at all. A method that does not beat these has shown nothing."""

import numpy as np
from pydantic import Field

from hyperbench.methods.shared.projections import principal
from hyperbench.support.settings import Settings
from hyperbench.training.blockwise import features_or_noise, fill, fill_gaussian, tensor
from hyperbench.training.method import Method, Run


class FloorConfig(Settings):
    width: int = Field(128, ge=1, le=8192, description="Of the embeddings.")


def random_vectors(run: Run) -> np.ndarray:
    return fill_gaussian(run.output(run.config.width), "random", run.seed)


def raw_features(run: Run) -> np.ndarray:
    features = features_or_noise(run.task, run.seed)
    if features.shape[1] <= run.config.width:
        return fill(run.output(features.shape[1]), lambda rows: tensor(features[rows]))
    reduce, variances = principal(features, run.config.width)
    return fill(run.output(len(variances)), lambda rows: reduce(features[rows]))


METHODS = [
    Method(name="random", summary="Random vectors.", compute=random_vectors, config=FloorConfig),
    Method(
        name="features",
        summary="The features, reduced by SVD if wide.",
        compute=raw_features,
        config=FloorConfig,
    ),
]
