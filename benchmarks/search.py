"""Time `search` beside its peers, on a dataset's features projected at random to 128 columns.

    python benchmarks/search.py arxiv

Clustering's peer is a NumPy product and then scikit-learn's AP for each query. It is timed on `--sample` of
the test queries and scaled to all. Ours is the whole `evaluate` process, with validation and the pairs.
Disambiguation's peer is faiss's flat index, for the top 10 alone. The floor is the matrix product.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import faiss
import numpy as np
from evaluate import command_line, write_embeddings
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize

import hyperbench
from hyperbench.evaluation.cosine_ranks import rank_by_cosine
from hyperbench.evaluation.vectors import Vectors
from hyperbench.hypergraph import chunks


def timed(function, repeats=1):
    """The last value, and the least seconds."""
    seconds = []
    for _ in range(repeats):
        start, value = time.perf_counter(), function()
        seconds.append(time.perf_counter() - start)
    return value, min(seconds)


def floor(table, search):
    out = np.empty((500, len(table)), table.dtype)
    queries = table[search.columns]
    for rows in chunks(len(queries), len(out)):
        np.matmul(queries[rows], table.T, out=out[: len(queries[rows])])


def clustering(task, path, sample):
    search, z = task.search("test", labels=True), np.load(path)
    table, some = (
        normalize(z[search.candidates].astype(float)),
        replace(search, queries=search.queries[:sample]),
    )

    def plain():
        rows = zip(table[some.columns] @ table.T, some.columns, strict=True)
        labels = search.groups
        return [
            average_precision_score(np.delete(labels == labels[at], at), np.delete(row, at))
            for row, at in rows
        ]

    aps, seconds = timed(plain)
    peer, gap = (
        seconds * len(search.queries) / len(aps),
        np.abs(rank_by_cosine(some, Vectors(z), ()).ap - aps).max(),
    )
    _, ours, peak = command_line(task.dataset, path, "--task", task.name, "--head", "cosine")
    _, product = timed(lambda: floor(table, search))
    print(
        f"clustering {search.shape}: the command {ours:.2f} s, {peak / 1e9:.2f} GB; "
        f"scikit-learn {peer:.0f} s ({peer / ours:.1f}x); "
        f"float64 product {product:.2f} s; largest gap in a query's AP {gap:.1e}"
    )


def disambiguation(task, path):
    search = task.search("test", labels=True)
    vectors = Vectors.of(task, np.load(path), [search.candidates])

    def top_ten():
        table, index = vectors[search.candidates], faiss.IndexFlatIP(vectors.width)
        faiss.normalize_L2(table)
        index.add(table)
        return index.search(table[search.columns], 10)

    ours = timed(lambda: rank_by_cosine(search, vectors, (1, 10)), 3)[1]
    product, peer = timed(lambda: floor(vectors[search.candidates], search), 3)[1], timed(top_ten, 3)[1]
    command = command_line(task.dataset, path, "--task", task.name, "--head", "cosine")[1]
    print(
        f"disambiguation {search.shape}: ours {ours:.2f} s; faiss {peer:.2f} s ({peer / ours:.1f}x); "
        f"float32 product {product:.2f} s; the command {command:.2f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", nargs="?", default="arxiv")
    parser.add_argument("--sample", type=int, default=200)
    options = parser.parse_args()
    tasks = [hyperbench.load(options.dataset, task=name) for name in ("clustering", "disambiguation")]
    with tempfile.TemporaryDirectory() as folder:
        write_embeddings(tasks[0], path := Path(folder, "embeddings.npy"), 128, "float32")
        clustering(tasks[0], path, options.sample)
        disambiguation(tasks[1], path)
