import numpy as np
import pytest

import hyperbench
from hyperbench.evaluation.submission import Provenance


@pytest.fixture(scope="session")
def task(session_home):
    return hyperbench.load("toy", task="disambiguation")


@pytest.fixture(scope="session")
def embeddings(task):
    """Eighths, which every float type and decimal text hold exactly."""
    values = np.random.default_rng(0).integers(-60, 60, (task.hypergraph.num_nodes, 4)) / 8
    return values.astype(np.float32)


@pytest.fixture(scope="session")
def provenance(task):
    return Provenance(
        dataset=task.dataset,
        digest=task.digest,
        task=task.name,
        method="random",
        track="label-free",
        settings={},
        seed=0,
        seconds=1,
        peak_memory=1,
        hardware="none",
    )


@pytest.fixture
def scores(task):
    rng = np.random.default_rng(0)
    folds = [(protocol, fold) for protocol in task.protocols for fold in task.folds]
    return {key: rng.normal(task.pairs("test", *key, labels=True).label) for key in folds}
