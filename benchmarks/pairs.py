"""Time the shared build step on synthetic hypergraphs: shuffling, all pairs, checks and writing.

python benchmarks/pairs.py --nodes 100000 1000000
python benchmarks/pairs.py --nodes 1000000 --hubs
"""

import argparse
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from hyperbench.archive.manifest import Manifest, Recipe
from hyperbench.building.assemble import assemble
from hyperbench.building.source import Job, Source
from hyperbench.hypergraph import Hypergraph
from hyperbench.support import draws
from hyperbench_builders.sources.synthetic import BUILDER, SyntheticOptions


def with_hubs(source: Source) -> Source:
    """Add a hyperedge that holds a tenth of the nodes, and put one node in a tenth of the hyperedges."""
    graph = source.hypergraph
    crowd = draws.permutation(graph.num_nodes, "crowd")[: graph.num_nodes // 10]
    joined = draws.permutation(graph.num_hyperedges, "joined")[: graph.num_hyperedges // 10]
    nodes = np.concatenate([graph.members.indices, crowd, np.zeros_like(joined)])
    hyperedges = np.concatenate([graph.members.owners(), np.full_like(crowd, graph.num_hyperedges), joined])
    return replace(
        source,
        hypergraph=Hypergraph.from_incidences(nodes, hyperedges, graph.num_nodes, graph.num_hyperedges + 1),
    )


def build(nodes: int, hubs: bool = False) -> tuple[float, Manifest]:
    with tempfile.TemporaryDirectory() as folder:
        source = BUILDER.read(Job((), Path(folder), 1 << 32), SyntheticOptions(nodes=nodes, features=0))
        source = with_hubs(source) if hubs else source
        recipe = Recipe(builder="synthetic", options={}, inputs={}, dropped={})
        start = time.perf_counter()
        manifest = assemble(
            source,
            Path(folder, "archive"),
            name="pairs",
            version=1,
            terms=BUILDER.terms,
            recipe=recipe,
            synthetic=True,
        )
        return time.perf_counter() - start, manifest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--hubs", action="store_true", help=with_hubs.__doc__)
    arguments = parser.parse_args()
    build(1000)  # Compiles the kernel, which happens once per installation.
    for nodes in arguments.nodes:
        seconds, manifest = build(nodes, arguments.hubs)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{nodes:,} synthetic nodes: {seconds:.1f} s, peak resident memory {peak:.2f} GB")
        for task, record in manifest.tasks.items():
            for protocol, found in record.protocols.items():
                best = max(found.shortcuts, key=found.shortcuts.__getitem__)
                print(
                    f"  {task}/{protocol}: {sum(map(sum, found.pairs.values())):,} pairs, "
                    f"{found.positives_kept:.0%} kept, best shortcut {best} {found.shortcuts[best]:.3f}"
                )


if __name__ == "__main__":
    main()
