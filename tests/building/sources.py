"""Small sources for tests of the shared build step and the audit."""

import numpy as np

from hyperbench import Hypergraph
from hyperbench.archive.manifest import Recipe, Terms
from hyperbench.archive.reader import Archive
from hyperbench.building.assemble import assemble

RECIPE = Recipe(builder="test", options={}, inputs={}, dropped={})


def chain(hyperedges, size, stride):
    """Hyperedge i holds `size` consecutive nodes, from node i x `stride` on."""
    ids = np.repeat(np.arange(hyperedges), size)
    nodes = ids * stride + np.tile(np.arange(size), hyperedges)
    return Hypergraph.from_incidences(nodes, ids, (hyperedges - 1) * stride + size, hyperedges)


def assembled(source, out, name="test"):
    terms = Terms(licence="CC0-1.0", credit="Synthetic")
    assemble(source, out, name=name, version=1, terms=terms, recipe=RECIPE, synthetic=True)
    return Archive.open(out)
