"""How good the suggestions of `similar` are.

python benchmarks/similar.py hyperedges acl
python benchmarks/similar.py nodes dblp mag-10 walmart-trips

`hyperedges` gives hit rates on the test queries of disambiguation, as a user meets them: every hyperedge is
a candidate, and a tie counts against the answer. `nodes` compares methods on clustering's validation queries.
"""

import argparse
import time
from types import SimpleNamespace

import numpy as np

import hyperbench
from hyperbench.api.similar import duplicates


def hyperedges(dataset: str) -> None:
    task = hyperbench.load(dataset, "disambiguation")
    search = task.search("test", labels=True)
    groups, rows = search.members()
    halves = search.candidates[groups.take(rows[search.columns]).indices].reshape(-1, 2)
    answers = halves.sum(axis=1) - search.queries
    print(f"{dataset}: {len(answers):,} queries among {task.hypergraph.num_hyperedges:,} hyperedges")
    bare = SimpleNamespace(hypergraph=task.hypergraph, features=None, text=None)
    for label, data in (("the hypergraph alone", bare), ("with its text and features", task)):
        started = time.process_time()
        listings = zip(answers, duplicates(data, search.queries), strict=True)
        ranks = np.array(
            [np.sum(s >= s[ids == answer]) if answer in ids else np.inf for answer, (ids, s) in listings]
        )
        print(f"  {label}, {time.process_time() - started:.0f} CPU s")
        for top in (1, 10, 100):
            share = np.mean(ranks <= top)
            error = 1.96 * np.sqrt(share * (1 - share) / len(ranks))
            print(f"    in the first {top}: {share:.3f} ± {error:.3f}", flush=True)


def nodes(dataset: str, methods: list[str]) -> None:
    task = hyperbench.load(dataset, "clustering")
    for method in methods:
        started = time.process_time()
        made = hyperbench.train(task, method)
        seconds = time.process_time() - started
        print(
            f"{dataset:14} {method:20} validation AP {task.validate(made):.3f}  {seconds:.1f} CPU s",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["hyperedges", "nodes"])
    parser.add_argument("datasets", nargs="+")
    parser.add_argument(
        "--methods", nargs="+", default=["random", "weighted-neighbours", "cleora", "propagate", "pcl-plus"]
    )
    arguments = parser.parse_args()
    for name in arguments.datasets:
        hyperedges(name) if arguments.kind == "hyperedges" else nodes(name, arguments.methods)
