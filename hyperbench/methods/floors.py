"""What takes no learning at all. A method that does not beat these has shown nothing."""

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from hyperbench.evaluation.probe import MAX_WIDTH
from hyperbench.methods.shared.projections import principal
from hyperbench.support import draws
from hyperbench.support.settings import Settings
from hyperbench.training.blockwise import fill, fill_gaussian, tensor
from hyperbench.training.method import Method, Run


class RandomConfig(Settings):
    width: int = Field(128, ge=1, le=8192, description="Of the embeddings.")


class FeaturesConfig(Settings):
    width: int | None = Field(None, ge=1, le=8192, description="Keep only this many principal components.")


def random_vectors(run: Run) -> np.ndarray:
    return fill_gaussian(run.output(run.config.width), "random", run.seed)


def raw_features(run: Run) -> np.ndarray:
    features, width = run.task.features, run.config.width
    assert features is not None
    if sp.issparse(features):
        from sklearn.feature_extraction.text import TfidfTransformer

        features = sp.csr_array(TfidfTransformer().fit_transform(features))
    columns = features.shape[1]
    if width and columns > width:
        reduce, variances = principal(features, width)
        return fill(run.output(len(variances)), lambda rows: reduce(features[rows]))
    if columns <= (width or MAX_WIDTH):
        return fill(run.output(columns), lambda rows: tensor(features[rows]))
    # More than the probe takes. Columns added up under random signs keep each product, in expectation.
    signs = draws.below(2, np.arange(columns), "features", "signs").astype(np.float32) * 2 - 1
    places = draws.permutation(columns, "features", "places") % MAX_WIDTH
    fold = sp.csr_array((signs, places, np.arange(columns + 1)), (columns, MAX_WIDTH))
    return fill(run.output(MAX_WIDTH), lambda rows: tensor(features[rows].astype(np.float32) @ fold))


METHODS = [
    Method(name="random", summary="Random vectors.", compute=random_vectors, config=RandomConfig),
    Method(
        name="features",
        summary="The features, as TF-IDF where sparse.",
        compute=raw_features,
        config=FeaturesConfig,
        needs_features=True,
    ),
]
