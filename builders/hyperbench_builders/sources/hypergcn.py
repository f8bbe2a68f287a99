"""The three pickles of a HyperGCN dataset. Their keys are people's names, and are left behind."""

from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.support.settings import Settings
from hyperbench_builders.readers.pickles import SparseState, unpickle
from hyperbench_builders.readers.roles import read_roles
from hyperbench_builders.steps.pickled_arrays import ids, source_of

_FILES = {role: f"{role}.pickle" for role in ("hypergraph", "features", "labels")}


def read(job: Job, options: Settings) -> Source:
    content = read_roles(job, _FILES, lambda role, member: unpickle(member.stream, member.path))
    features, groups = _features(content["features"]), content["hypergraph"]
    if not isinstance(groups, dict) or not all(
        isinstance(row, list | set | tuple) for row in groups.values()
    ):
        raise HyperbenchError("hypergraph.pickle must map each hyperedge to a list of node ids.")
    nodes = ids(list(chain.from_iterable(groups.values())), "hypergraph.pickle", below=features.shape[0])
    hyperedges = np.repeat(np.arange(len(groups)), [len(row) for row in groups.values()])
    hypergraph = Hypergraph.from_incidences(nodes, hyperedges, features.shape[0], len(groups))
    return source_of(hypergraph, len(nodes), ids(content["labels"], "labels.pickle", least=-1), features)


def _features(state: Any) -> sp.csr_array:
    try:
        if not isinstance(state, SparseState):
            raise TypeError(f"it holds a {type(state).__name__}")
        matrix = sp.csr_array((state.data, state.indices, state.indptr), shape=state._shape, dtype=np.float32)
        matrix.check_format()
    except (AttributeError, TypeError, ValueError) as error:
        raise HyperbenchError(f"features.pickle must hold a SciPy CSR matrix ({error}).") from None
    return matrix


BUILDER = Builder(
    summary="HyperGCN's hypergraph.pickle, features.pickle and labels.pickle",
    read=read,
)
