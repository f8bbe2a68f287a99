"""Every command as a whole process, and its function in a warm one, on synthetic datasets of several sizes.

    python benchmarks/commands.py 5000 500000

The leaderboard's commands use the checkout's board, and `submit` a result on dblp.
"""

import argparse
import os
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
from hyperbench.partition.api import partition, usual_count

TASK = "disambiguation"


def seconds(work) -> float:
    """Of a function, or of a command line."""
    start = time.perf_counter()
    if callable(work):
        work()
    else:
        subprocess.run([sys.executable, "-m", "hyperbench", *work.split()], check=True, capture_output=True)
    return time.perf_counter() - start


def steps(nodes: int) -> dict[str, tuple]:
    """For each, the command line and the function; either may be missing."""

    def load():
        return hyperbench.load("data", TASK)

    def export(form: str) -> tuple:
        return (
            f"export data --task {TASK} --format {form} --out cli.{form}",
            lambda: hyperbench.export("data", TASK, form, f"api.{form}"),
        )

    def train(method: str, **settings) -> tuple:
        assignments = "".join(f" --set {key}={value}" for key, value in settings.items())
        return (
            f"train data --task {TASK} --method {method} --out z.npy{assignments}",
            lambda: hyperbench.train(load(), method, out="z.npy", **settings),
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
        "evaluate": (f"evaluate data z.npy --task {TASK}", lambda: load().evaluate("z.npy")),
        "run common-neighbours": (
            f"run data --task {TASK} --method common-neighbours",
            lambda: hyperbench.run(load(), "common-neighbours"),
        ),
    }


def time_steps(nodes: int) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ.update(HYPERBENCH_HOME=f"{folder}/home", HYPERBENCH_MIRROR=f"{folder}/mirror")
        return {
            name: [f"{seconds(way):.2f}" if way else "" for way in ways]
            for name, ways in steps(nodes).items()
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
            *(f"leaderboard {verb}" for verb in ("show", "check", "build")),
        ):
            print(f"| `{command}` | {seconds(command):.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("nodes", type=int, nargs="*")
    sizes = parser.parse_args().nodes
    time_board(Path(__file__).resolve().parents[1] / "leaderboard")
    for name in hyperbench.__all__:  # Imports are no part of a function's time.
        getattr(hyperbench, name)
    import_module("hyperbench.nn.pyg")
    columns = [time_steps(nodes) for nodes in sizes]
    print("| Seconds | " + " | ".join(f"{nodes:,}: command | function" for nodes in sizes) + " |")
    for name in steps(0):
        print(f"| {name} | " + " | ".join(cell for column in columns for cell in column[name]) + " |")


if __name__ == "__main__":
    main()
