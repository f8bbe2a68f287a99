"""The whole path on synthetic hypergraphs: build, load, partition, one PCL epoch, embedding, evaluation.

    python benchmarks/scale.py 300000 3000000 30000000 [--folder DIR] [--propagate]

Each stage is a process of its own. Memory is its peak resident size less the pages backed by files, sampled
ten times a second (Linux). The folder needs about 1 kB of disk a node, and is removed afterwards.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import psutil

LOAD = "import hyperbench; task = hyperbench.load('scale', task='{task}'); task.hypergraph, task.features"
PARTITION = LOAD + "; from hyperbench.partition.api import partition; partition(task, {partitions})"


def measure(label: str, arguments: list[str], home: str) -> float:
    """Run Python with these arguments; print its seconds, its memory and its output."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(
            [sys.executable, *arguments], env=os.environ | {"HYPERBENCH_HOME": home}, stdout=out, stderr=log
        )
        embedding = None
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            if embedding is None and b"Embedding" in os.pread(log.fileno(), 4096, 0):
                embedding = time.perf_counter()
            time.sleep(0.1 if time.perf_counter() - start > 1 else 0.01)
        seconds = time.perf_counter() - start
        out.seek(0), log.seek(0)
        if process.returncode:
            sys.exit(f"{label} failed:\n{log.read()}")
        detail = f" (of which embedding {start + seconds - embedding:.1f} s)" if embedding else ""
        print(f"  {label:22}{seconds:9.2f} s{peak / 1e9:7.2f} GB{detail}", flush=True)
        if label.startswith(("build", "evaluate")):
            print("".join(f"      {line}" for line in out), flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", nargs="+", type=int)
    parser.add_argument("--folder", default=tempfile.gettempdir())
    parser.add_argument("--task", default="disambiguation")
    parser.add_argument("--partitions", type=int, default=256)
    parser.add_argument("--propagate", action="store_true", help="also time `propagate`, outside the total")
    args = parser.parse_args()
    for nodes in args.nodes:
        if shutil.disk_usage(args.folder).free < 1000 * nodes:
            sys.exit(f"{args.folder} needs {nodes / 1e6:.0f} GB free.")
        print(f"{nodes:,} synthetic nodes, {args.task}", flush=True)
        with tempfile.TemporaryDirectory(dir=args.folder) as home:
            out, command = str(Path(home) / "z.npy"), ["-m", "hyperbench"]
            train = [*command, "train", "scale", "--task", args.task, "--out", out, "--dtype", "float16"]
            stages = {
                "build": [*command, "build", "synthetic", "--nodes", str(nodes), "--name", "scale"],
                "load": ["-c", LOAD.format(**vars(args))],
                "partition": ["-c", PARTITION.format(**vars(args))],
                "epoch and embedding": [
                    *train,
                    "--method=pcl",
                    "--set=published=true",
                    "--set=epochs=1",
                    f"--set=partitions={args.partitions}",
                ],
                "evaluate": [*command, "evaluate", "scale", out, "--task", args.task],
            }
            total = sum(measure(label, arguments, home) for label, arguments in stages.items())
            print(f"  {'total':22}{total:9.2f} s", flush=True)
            if args.propagate:
                Path(out).unlink()
                measure("propagate", [*train, "--method=propagate"], home)


if __name__ == "__main__":
    main()
