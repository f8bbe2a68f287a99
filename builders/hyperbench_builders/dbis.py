"""DBIS."""

import numpy as np

from hyperbench.archive.manifest import Terms
from hyperbench.building.source import Builder, Job, Source
from hyperbench.datasets.inputs import expand
from hyperbench.hypergraph import Hypergraph
from hyperbench.settings import Settings


def read(job: Job, options: Settings) -> Source:
    files = {path.stem: path for path in expand(job.paths)}
    wrote, venues = (np.loadtxt(files[name], np.int64) for name in ("paper_author", "paper_conf"))
    papers = np.union1d(wrote[:, 0], venues[:, 0])
    authors, hyperedges = np.unique(wrote[:, 1], return_inverse=True)
    classes, label = np.unique(venues[:, 1], return_inverse=True)
    labels = np.full(len(papers), -1, np.int32)
    labels[np.searchsorted(papers, venues[:, 0])] = label
    nodes = np.searchsorted(papers, wrote[:, 0])
    hypergraph = Hypergraph.from_incidences(nodes, hyperedges, len(papers), len(authors))
    return Source(hypergraph, labels, list(map(str, classes)))


BUILDER = Builder("DBIS.", read, Terms(licence="not stated", credit="Dong et al., KDD 2017"))
