"""Time reading a user's files beside pandas and XGI, on generated rows.

python benchmarks/own_data.py --incidences 2000000
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgi

from hyperbench.building.source import Job
from hyperbench.hypergraph import Hypergraph
from hyperbench.tables.reader import open_table
from hyperbench_builders.sources import hif, table


def compare(job, ours, peer, theirs):
    seconds = []
    for work in (ours, theirs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    print(f"{job}: ours {seconds[0]:.2f} s, {peer} {seconds[1]:.2f} s")


def build(module, path):
    return lambda: module.BUILDER.read(
        Job((path,), path.with_suffix(".work"), 4 * 10**9), module.BUILDER.options()
    )


def pandas_incidences(path):
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    (nodes, names), (hyperedges, titles) = (pd.factorize(frame[column], sort=True) for column in frame)
    return Hypergraph.from_incidences(nodes, hyperedges, len(names), len(titles))


def our_matrix(path):
    with tempfile.TemporaryFile() as file:
        return open_table(path, ["node"]).matrix(range(1, 129), 0, file)


def main(count, folder):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(count // 4, size=(count, 2)), columns=["node", "hyperedge"])
    frame = "id" + frame.astype(str)
    rows, document, vectors = folder / "rows.csv", folder / "document.json", folder / "vectors.csv"
    frame.to_csv(rows, index=False)
    compare(f"{count:,} incidences, CSV", build(table, rows), "pandas", lambda: pandas_incidences(rows))

    document.write_text(
        json.dumps({"incidences": frame.set_axis(["node", "edge"], axis=1).to_dict("records")})
    )
    compare(f"{count:,} incidences, HIF", build(hif, document), "XGI", lambda: xgi.read_hif(str(document)))

    pd.DataFrame(rng.standard_normal((count // 32, 128), np.float32)).rename_axis("node").to_csv(vectors)
    compare(
        f"{count // 32:,} x 128 numbers, CSV",
        lambda: our_matrix(vectors),
        "pandas",
        lambda: pd.read_csv(vectors),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--incidences", type=int, default=2_000_000)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().incidences, Path(folder))
