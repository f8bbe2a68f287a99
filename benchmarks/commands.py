"""Every command as a whole process, and its function in a warm one, on synthetic datasets of several sizes.

    python benchmarks/commands.py 5000 300000

The leaderboard's commands use the checkout's board, and `submit` a result on dblp.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import hyperbench
from hyperbench.datasets.verify import verify
from hyperbench.names import SPLITS
from hyperbench.partition.api import partition, usual_count

TASK = "disambiguation"


def seconds(work) -> float:
    """Of a function, or of a command line."""
    start = time.perf_counter()
    if callable(work):
        work()
    else:
        done = subprocess.run([sys.executable, "-m", "hyperbench", *work.split()], capture_output=True)
        if done.returncode:
            sys.exit(f"{work} failed: {done.stderr.decode()}")
    return time.perf_counter() - start


def steps(nodes: int) -> dict[str, tuple]:
    """For each, the command line and the function; either may be missing."""

    def load(task: str = TASK):
        return hyperbench.load("data", task)

    def export(form: str) -> tuple:
        return (
            f"export data --task {TASK} --format {form} --out cli.{form}",
            lambda: hyperbench.export("data", TASK, form, f"api.{form}"),
        )

    def train(method: str, out: str = "z.npy", task: str = TASK, **settings) -> tuple:
        assignments = "".join(f" --set {key}={value}" for key, value in settings.items())
        return (
            f"train data --task {task} --method {method} --out {out}{assignments}",
            lambda: hyperbench.train(load(task), method, out=out, **settings),
        )

    def evaluate(path: str, task: str = TASK) -> tuple:
        return f"evaluate data {path} --task {task}", lambda: load(task).evaluate(path)

    def similar(flag: str) -> tuple:
        return (
            f"similar cli.hmetis 1 2 3 4 5 {flag}",
            lambda: hyperbench.similar("cli.hmetis", range(1, 6), hyperedge=bool(flag)),
        )

    return {
        "build synthetic": (
            f"build synthetic --nodes {nodes} --name data",
            lambda: hyperbench.build("synthetic", nodes=nodes, name="data", force=True),
        ),
        "list": ("list", None),
        "info": ("info data", None),
        "verify": ("verify data", lambda: verify(load()._archive)),
        "load": (None, lambda: (load().hypergraph, load().features)),
        "pairs": (None, lambda: load().pairs("test")),
        "to_pyg": (None, lambda: load().to_pyg()),
        "partition": (None, lambda: partition(load(), usual_count(nodes))),
        "partitions, one pass": (None, lambda: [part.x.shape for part in hyperbench.partitions(load())]),
        "audit, no partitions": ("audit data --partitions 0", lambda: hyperbench.audit("data", partitions=0)),
        **{f"export {form}": export(form) for form in ("hif", "hmetis", "parquet")},
        "release": ("release data --out mirror", lambda: hyperbench.release("data", "other")),
        "download from a folder": ("download data --force", lambda: hyperbench.download("data", force=True)),
        "train propagate": train("propagate"),
        "train pcl, one epoch": train("pcl", published=True, epochs=1),
        "search, three splits": (None, lambda: [load().search(split) for split in SPLITS]),
        "validate": (None, lambda: load().validate("z.npy")),
        "evaluate": evaluate("z.npy"),
        "by_source_id": (None, lambda: hyperbench.by_source_id(load(), "z.npy", "ids.parquet")),
        "train weighted-neighbours": train("weighted-neighbours", "ranks.npz"),
        "evaluate rankings": evaluate("ranks.npz"),
        "train pagerank": train("pagerank", "ranks.npz", "clustering"),
        "evaluate its rankings": evaluate("ranks.npz", "clustering"),
        "train rerank": train("rerank", "ranks.npz"),
        "run, three seeds": (
            f"run data --task {TASK} --method random --seeds 3 --protocol search --out runs.json",
            lambda: hyperbench.run(load(), "random", seeds=3, protocols="search", fresh=True),
        ),
        "embed": ("embed cli.hmetis --out z.parquet", lambda: hyperbench.embed("cli.hmetis", "z.parquet")),
        "similar": similar(""),
        "similar --hyperedge": similar("--hyperedge"),
        "run common-neighbours": (
            f"run data --task {TASK} --method common-neighbours",
            lambda: hyperbench.run(load(), "common-neighbours"),
        ),
    }


def time_steps(nodes: int, only: str) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ.update(HYPERBENCH_HOME=f"{folder}/home", HYPERBENCH_MIRROR=f"{folder}/mirror")
        return {
            name: [f"{seconds(way):.2f}" if way else "" for way in ways]
            for name, ways in steps(nodes).items()
            if re.search(only, name)
        }


def time_board(board: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(board, "leaderboard")
        hyperbench.run(hyperbench.load("dblp", TASK), "random", seed=9).save(Path("result.json"))
        submit = "submit result.json --method timed --authors Nobody"
        for command in (
            "--help",
            "methods",
            submit,
            "compare result.json pcl",
            "compare pcl propagate pcl-plus rerank cleora --dataset dblp --dataset acl --dataset mag-10",
            "compare result.json pcl --plot figure.pdf",
            "leaderboard fill --dry-run",
            *(f"leaderboard {verb}" for verb in ("show", "check", "build")),
        ):
            print(f"| `{command}` | {seconds(command):.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("nodes", type=int, nargs="*")
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to time, with those they need")
    sizes = (arguments := parser.parse_args()).nodes
    time_board(Path(__file__).resolve().parents[1] / "leaderboard")
    for name in hyperbench.__all__:  # Imports are no part of a function's time.
        getattr(hyperbench, name)
    import_module("hyperbench.nn.pyg")
    columns = [time_steps(nodes, arguments.only) for nodes in sizes]
    print("| Seconds | " + " | ".join(f"{nodes:,}: command | function" for nodes in sizes) + " |")
    for name in columns[0] if columns else ():
        print(f"| {name} | " + " | ".join(cell for column in columns for cell in column[name]) + " |")


if __name__ == "__main__":
    main()
