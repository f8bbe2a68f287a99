"""The whole path on synthetic hypergraphs, from building to `search` scores, at each size and at defaults.

    python benchmarks/scale.py 3000000 30000000 [--hub 100000]

Each stage is a process of its own. Memory is its peak resident size less the pages backed by files, sampled
ten times a second (Linux). It needs about 2 kB of disk a node, which it frees afterwards.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from hyperbench.hypergraph import Rows
from hyperbench.names import TASKS
from hyperbench.partition.api import usual_count
from hyperbench.support import draws

LOAD = "import hyperbench; task = hyperbench.load('scale', 'clustering'); task.hypergraph, task.features"
BYTES_A_NODE = 2000


def with_hub(members: Rows, size: int) -> Rows:
    """With node 0 in `size` more hyperedges, and with one more hyperedge, of `size` nodes."""
    joined = draws.permutation(len(members), "joined")
    joined = joined[members.indices[members.indptr[joined]] > 0][:size]
    crowd = np.sort(draws.permutation(members.width, "crowd")[:size]).astype(members.indices.dtype)
    lengths = np.append(members.lengths(), size)
    lengths[joined] += 1
    indices = np.append(np.insert(members.indices, members.indptr[joined], 0), crowd)
    return Rows(np.append(0, lengths.cumsum()).astype(members.indptr.dtype), indices, members.width)


def build(nodes: int, hub: int) -> None:
    import hyperbench
    from hyperbench_builders.sources import synthetic

    plain = synthetic._members
    hubbed = mock.patch.object(synthetic, "_members", lambda options: with_hub(plain(options), hub))
    with hubbed if hub else nullcontext():
        hyperbench.build("synthetic", nodes=nodes, name="scale")


def stages(nodes: int, hub: int, out: Path) -> dict[str, list[str]]:
    """Python's arguments for each. A score is of the output of the training before it."""

    def command(line: str, task: str) -> list[str]:
        return ["-m", "hyperbench", *(str(out) if word == "OUT" else word for word in line.split()), task]

    def train(method: str, task: str) -> list[str]:
        return command(f"train scale --out OUT --dtype float16 --method {method} --task", task)

    def score(task: str) -> list[str]:
        return command("evaluate scale OUT --protocol search --task", task)

    def run(method: str, task: str) -> list[str]:
        return command(f"run scale --protocol search --method {method} --task", task)

    def partition(count: int) -> list[str]:
        return ["-c", f"{LOAD}; from hyperbench.partition.api import partition; partition(task, {count})"]

    listed = {
        "build": [__file__, str(nodes), f"--hub={hub}", "--build"],
        "load": ["-c", LOAD],
        "partition": partition(usual_count(nodes)),
        "partition, 16 times finer": partition(16 * usual_count(nodes)),
        "pcl-mix, one epoch": train("pcl-mix --set epochs=1", TASKS[0]),
        **{f"score pcl-mix, {task}": score(task) for task in TASKS},
        **{f"weighted-neighbours, {task}": run("weighted-neighbours", task) for task in TASKS},
        "rerank": run("rerank", TASKS[0]),
    }
    for task in reversed(TASKS):
        listed |= {f"propagate, {task}": train("propagate", task), f"score propagate, {task}": score(task)}
    return listed


def measure(arguments: list[str], home: str) -> tuple[float, int, str]:
    """Run Python with these arguments. Returns its seconds, its memory and its output."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(
            [sys.executable, *arguments], env=os.environ | {"HYPERBENCH_HOME": home}, stdout=out, stderr=log
        )
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.1 if time.perf_counter() - start > 1 else 0.01)
        seconds = time.perf_counter() - start
        out.seek(0), log.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(arguments)} failed:\n{log.read()}")
        return seconds, peak, out.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", nargs="+", type=int)
    parser.add_argument("--hub", type=int, default=0, help=with_hub.__doc__)
    parser.add_argument("--keep", metavar="DIR", help="work there, and leave the files for another call")
    parser.add_argument("--only", default="", metavar="REGEX", help="the stages to run")
    parser.add_argument("--build", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.build:
        return build(args.nodes[0], args.hub)
    for nodes in args.nodes:
        with nullcontext(args.keep) if args.keep else tempfile.TemporaryDirectory() as home:
            Path(home).mkdir(exist_ok=True)
            if not args.only and shutil.disk_usage(home).free < BYTES_A_NODE * nodes:
                sys.exit(f"{home} needs {BYTES_A_NODE * nodes / 1e9:.0f} GB free.")
            print(f"{nodes:,} synthetic nodes, with a hub of {args.hub:,}", flush=True)
            out = Path(home, "z.npy")
            for label, arguments in stages(nodes, args.hub, out).items():
                if re.search(args.only, label):
                    if "train" in arguments:
                        out.unlink(missing_ok=True)
                    seconds, peak, printed = measure(arguments, home)
                    scores = " ".join(line for line in printed.splitlines() if line.startswith("search"))
                    print(f"  {label:36}{seconds:9.1f} s{peak / 1e9:6.1f} GB  {scores}", flush=True)


if __name__ == "__main__":
    main()
