"""HyperGCN's three pickles: `hypergraph.pickle`, `features.pickle` and `labels.pickle`."""

from itertools import chain

import numpy as np
import scipy.sparse as sp

from hyperbench.archive.manifest import Terms
from hyperbench.building.source import Builder, Job, Source
from hyperbench.datasets.inputs import expand
from hyperbench.hypergraph import Hypergraph
from hyperbench.settings import Settings
from hyperbench_builders.unpickling import unpickle


def read(job: Job, options: Settings) -> Source:
    content = {path.stem: unpickle(path.open("rb"), path.name) for path in expand(job.paths)}
    members, state, labels = list(content["hypergraph"].values()), content["features"], content["labels"]
    features = sp.csr_array((state.data, state.indices, state.indptr), shape=state._shape, dtype=np.float32)
    nodes = np.fromiter(chain.from_iterable(members), np.int64)
    hyperedges = np.repeat(np.arange(len(members)), [len(row) for row in members])
    classes, labels = np.unique(labels, return_inverse=True)
    hypergraph = Hypergraph.from_incidences(nodes, hyperedges, len(labels), len(members))
    return Source(hypergraph, labels.astype(np.int32), list(map(str, classes)), features)


BUILDER = Builder(
    "HyperGCN's pickles.",
    read,
    Terms(licence="Apache-2.0", credit="Yadati et al., NeurIPS 2019", redistributable=True),
)
