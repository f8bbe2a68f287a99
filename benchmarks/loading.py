"""Reading raw text, downloading and loading a dataset, each beside the plain way.

    python benchmarks/loading.py --nodes 100000 1000000

The data is synthetic, and is served from a loopback address. Each figure is a whole process, the best of
`--repeats`. The plain ways follow OGB's and PyG's loaders: a zip of gzipped CSV that is parsed after the
download, and a cache of pickled arrays or tensors that is read into memory.
"""

import argparse
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import hyperbench

RESIDENT = "\nimport psutil; print(psutil.Process().memory_info().rss)"
SCRIPTS = {
    "read Cornell text": {
        "hyperbench": """from pathlib import Path
from hyperbench.building.source import Job
from hyperbench_builders.sources import cornell
cornell.read(Job((Path("text"),), Path("fresh"), 10**9), None)""",
        "Python loop": """import scipy.sparse as sp
nodes, hyperedges = [], []
for number, line in enumerate(open("text/hyperedges-data.txt")):
    for node in line.split(","):
        nodes.append(int(node) - 1)
        hyperedges.append(number)
labels = [int(line) for line in open("text/node-labels-data.txt")]
matrix = sp.csr_array(([True] * len(nodes), (nodes, hyperedges)))
matrix.T.tocsr()""",
    },
    "download": {
        "hyperbench, hashes checked": """import hyperbench, os
os.environ["HYPERBENCH_HOME"] = "fresh"
hyperbench.download("data")""",
        "zip of CSV, unchecked": """import os, pickle, shutil, urllib.request, pandas as pd
os.mkdir("fresh")
urllib.request.urlretrieve(os.environ["HYPERBENCH_MIRROR"] + "/plain.zip", "fresh/plain.zip")
shutil.unpack_archive("fresh/plain.zip", "fresh")
read = lambda name, dtype: pd.read_csv(f"fresh/{name}.csv.gz", header=None, dtype=dtype).to_numpy()
pickle.dump((read("index", "int64"), read("x", "float32")), open("fresh/cache", "wb"))""",
    },
    "load": {
        "hyperbench": """import hyperbench
task = hyperbench.load("data", "clustering")
task.hypergraph.num_incidences, task.features[0].sum()""",
        "pickled arrays": 'import pickle; data = pickle.load(open("cache.pickle", "rb"))',
        "torch.load": 'import torch; data = torch.load("cache.pt")',
    },
}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args: object) -> None:
        pass


def prepare(folder: Path, nodes: int, features: int) -> None:
    start = time.perf_counter()
    archive = hyperbench.build("synthetic", name="data", nodes=nodes, features=features)
    built = time.perf_counter()
    hyperbench.release("data", folder / "mirror")
    print(f"{nodes:,} nodes: build {built - start:.1f} s, release {time.perf_counter() - built:.1f} s")
    hypergraph = archive.hypergraph("source")
    arrays = {"index": hypergraph.hyperedge_index().T.copy(), "x": np.array(archive.features())}
    (folder / "cache.pickle").write_bytes(pickle.dumps(arrays))
    torch.save({name: torch.from_numpy(array) for name, array in arrays.items()}, folder / "cache.pt")
    for name in ("csv", "text"):
        (folder / name).mkdir()
    for name, array in arrays.items():
        gzip = {"method": "gzip", "compresslevel": 1}
        pd.DataFrame(array).to_csv(folder / f"csv/{name}.csv.gz", header=False, index=False, compression=gzip)
    shutil.make_archive(str(folder / "mirror/plain"), "zip", folder / "csv")
    lines = hyperbench.export("data", "clustering", "hmetis", folder / "data.hgr").read_bytes()
    (folder / "text/hyperedges-data.txt").write_bytes(lines.partition(b"\n")[2].replace(b" ", b","))
    np.savetxt(folder / "text/node-labels-data.txt", archive.labels() + 1, "%d")


def measure(script: str, folder: Path) -> tuple[float, int]:
    """Seconds, and the resident bytes at the end."""
    shutil.rmtree(folder / "fresh", ignore_errors=True)
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script + RESIDENT], cwd=folder, capture_output=True, check=True
    )
    return time.perf_counter() - start, int(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100_000])
    parser.add_argument("--features", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for nodes in arguments.nodes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder / "mirror")) as server:
                threading.Thread(target=server.serve_forever, daemon=True).start()
                os.environ["HYPERBENCH_HOME"] = str(folder / "home")
                os.environ["HYPERBENCH_MIRROR"] = f"http://127.0.0.1:{server.server_port}"
                prepare(folder, nodes, arguments.features)
                for step, sides in SCRIPTS.items():
                    for side, script in sides.items():
                        seconds, memory = min(measure(script, folder) for _ in range(arguments.repeats))
                        print(f"  {step:<18}{side:<28}{seconds:7.2f} s {memory / 1e6:8,.0f} MB at exit")
                server.shutdown()


if __name__ == "__main__":
    main()
