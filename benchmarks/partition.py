"""Time the partitioner beside Mt-KaHyPar's DETERMINISTIC preset run directly, and compare their cuts.

    python benchmarks/partition.py 1000000 --direct             a synthetic hypergraph of 1M nodes, into 256
    python benchmarks/partition.py dbis walmart-trips --count 8 --count 64 --direct
    python benchmarks/partition.py 300000 3000000 30000000      how time and memory grow

Each measurement has a process of its own. Memory is its peak resident size, the mapped input included.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import hyperbench
from hyperbench.building.source import Job
from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.partition import multilevel
from hyperbench.partition.quality import km1
from hyperbench.support import draws
from hyperbench.support.hardware import describe_hardware, peak_memory
from hyperbench.support.plugins import load_plugin

ARRAYS = ("member_starts", "members", "membership_starts", "memberships")


def synthetic(nodes, folder):
    """The `synthetic` builder's hypergraph, with its ids shuffled as in an archive."""
    builder = load_plugin("builder", "synthetic")
    source = builder.read(Job((), folder, 2**33), builder.options(nodes=nodes, features=0)).hypergraph
    members = source.members.take(draws.permutation(source.num_hyperedges, "hyperedges"))
    ids = draws.permutation(nodes, "nodes").astype(members.indices.dtype)
    memberships = Rows(members.indptr, ids[members.indices], nodes).transpose()
    return Hypergraph(memberships.transpose(), memberships)


def prepare(name, folder):
    graph = synthetic(int(name), folder) if name.isdigit() else hyperbench.load(name, "clustering").hypergraph
    arrays = (
        graph.members.indptr,
        graph.members.indices,
        graph.memberships.indptr,
        graph.memberships.indices,
    )
    for stem, array in zip(ARRAYS, arrays, strict=True):
        np.save(folder / stem, array)
    return repr(graph)


def measure(folder, count, way):
    arrays = [np.asarray(np.load(folder / f"{stem}.npy", mmap_mode="r")) for stem in ARRAYS]
    graph = Hypergraph(Rows(*arrays[:2], len(arrays[2]) - 1), Rows(*arrays[2:], len(arrays[0]) - 1))
    if way == "coarsened":
        multilevel.DIRECT_INCIDENCES = 0
    started = time.perf_counter()
    parts = (multilevel.direct if way == "direct" else multilevel.divide)(graph, count)
    seconds, memory = time.perf_counter() - started, peak_memory()
    return seconds, memory, km1(graph, parts), np.bincount(parts, minlength=count)


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="+", help="Datasets, or node counts of synthetic hypergraphs.")
    parser.add_argument(
        "--count", type=int, action="append", help="Partitions; may be repeated. Default 256."
    )
    parser.add_argument("--direct", action="store_true", help="Run the baseline too: minutes at 1M nodes.")
    parser.add_argument("--coarsen", action="store_true", help="Coarsen even a small hypergraph.")
    options = parser.parse_args()
    ways = ["coarsened" if options.coarsen else "ours"] + ["direct"] * options.direct
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        alone(prepare, "2000", folder)
        alone(measure, folder, 2, "coarsened")  # Compiles the loops, once for each installation.
        for name in options.inputs:
            print("synthetic" if name.isdigit() else name, alone(prepare, name, folder), flush=True)
            for count in options.count or [256]:
                figures = []
                for way in ways:
                    seconds, memory, cut, sizes = alone(measure, folder, count, way)
                    figures.append((seconds, max(cut, 1)))
                    print(
                        f"  into {count}, {way}: {seconds:.2f} s, {memory / 1e9:.2f} GB, km1 {cut:,}, "
                        f"sizes {sizes.min():,} to {sizes.max():,}",
                        flush=True,
                    )
                if options.direct:
                    speed, cut = np.divide(figures[1], figures[0])
                    print(f"  into {count}: {speed:.1f}x the speed, km1 {1 / cut - 1:+.1%}")


if __name__ == "__main__":
    main()
