"""Cornell's text layout."""

import numpy as np

from hyperbench.archive.manifest import Terms
from hyperbench.building.source import Builder, Job, Source
from hyperbench.datasets.inputs import expand
from hyperbench.hypergraph import Hypergraph
from hyperbench.settings import Settings


def read(job: Job, options: Settings) -> Source:
    lines = {path.name.split("-")[0]: path.read_text().splitlines() for path in expand(job.paths)}
    rows = lines["hyperedges"]
    nodes = np.array(",".join(rows).split(","), np.int64) - 1
    hyperedges = np.repeat(np.arange(len(rows)), [row.count(",") + 1 for row in rows])
    labels = np.array(lines["node"], np.int32) - 1
    return Source(
        Hypergraph.from_incidences(nodes, hyperedges, len(labels), len(rows)), labels, lines["label"]
    )


BUILDER = Builder("Cornell's text layout.", read, Terms(licence="not stated", credit="Cornell"))
