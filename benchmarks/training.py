"""A PCL epoch, ours against the PyG baseline, on four synthetic partition shapes and on real datasets.

    python benchmarks/training.py [CASE...] [--device cuda] [--whole-process]

Each side runs in a process of its own. The floor is the model's dense products alone, forward and backward,
on the fastest routine that we have; products with sparse features are not part of it.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch

import hyperbench
from hyperbench.hypergraph import Hypergraph
from hyperbench.methods.pcl import Contrast, PclConfig
from hyperbench.nn.cpu.backend import reusing_buffers
from hyperbench.nn.encoders import MeanPool
from hyperbench.nn.layers import linear
from hyperbench.partition.api import partition, usual_count
from hyperbench.training.distributed import World
from hyperbench.training.loader import Partitions
from hyperbench.training.loop import run_epoch
from hyperbench.training.structure import features_or_structure

SHAPES = {  # nodes, hyperedges, incidences, features, their density
    "dblp-shape": (10_000, 5_600, 25_000, 1_425, 0.027),
    "trivago-shape": (5_400, 9_000, 26_000, 300, 1),
    "ogbn-mag-shape": (5_800, 18_000, 55_000, 128, 1),
    "mag-shape": (106_000, 120_000, 600_000, 300, 1),
}
CASES = (*SHAPES, "dblp", "walmart-trips", "acl", "arxiv")


def inputs(case: str):
    if case not in SHAPES:
        task = hyperbench.load(case, task="disambiguation")
        return (
            task.hypergraph,
            features_or_structure(task),
            partition(task, usual_count(task.hypergraph.num_nodes)),
        )
    nodes, hyperedges, incidences, width, density = SHAPES[case]
    rng = np.random.default_rng(0)
    ids = rng.integers(nodes, size=incidences), rng.integers(hyperedges, size=incidences)
    if density < 1:
        features = sp.csr_array(rng.random((nodes, width)) < density, dtype=np.float32)
    else:
        features = rng.standard_normal((nodes, width), np.float32)
    return Hypergraph.from_incidences(*ids, nodes, hyperedges), features, np.zeros(nodes, np.int32)


def median_seconds(epoch, device: str, budget: float = 2.0) -> float:
    """The median of at least three epochs, after one to warm up."""
    times = []
    while len(times) < 4 or sum(times[1:]) < budget:
        start = time.perf_counter()
        epoch()
        if device != "cpu":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def time_pyg(hypergraph, features, assignment, device: str) -> float:
    import pyg_pcl

    batches = pyg_pcl.split(hypergraph.incidence(), features, assignment, device)
    model, optimiser = pyg_pcl.make(features.shape[1], device)
    return median_seconds(lambda: pyg_pcl.epoch(model, optimiser, batches), device)


def time_ours(hypergraph, features, assignment, device: str) -> float:
    config, width = PclConfig(), features.shape[1]
    parts = Partitions(hypergraph, features, assignment, torch.device(device))
    objective = Contrast(MeanPool(width), config, width).to(device)
    adam = objective.optimiser()

    def epoch() -> None:
        objective.epoch += 1
        run_epoch(objective, adam, parts, 0, World(), lambda steps: None)

    with reusing_buffers():
        return median_seconds(epoch, device)


def time_floor(hypergraph, features, assignment, device: str) -> float:
    first = 128 if sp.issparse(features) else features.shape[1]
    widths = [128] * 5 if sp.issparse(features) else [first, *[128] * 5]
    weights = [torch.nn.Linear(width, 128, device=device).weight for width in widths]
    batches = [
        (
            torch.randn(n, first, device=device, requires_grad=sp.issparse(features)),
            torch.randn(n, 128, device=device),
        )
        for n in np.bincount(assignment)
    ]

    def epoch() -> None:
        for x, grad in batches * 2:
            for weight in weights:
                x = linear(x, weight)
            torch.autograd.grad(x, weights, grad)

    with reusing_buffers():
        return median_seconds(epoch, device, 1.0)


SIDES = {"pyg": time_pyg, "ours": time_ours, "floor": time_floor}


def whole_process(seeds: int) -> None:
    """`hyperbench train` on dblp against the baseline script, with the partitions cached for both."""
    task = hyperbench.load("dblp", task="disambiguation")
    hyperbench.train(task, "pcl", epochs=1)
    with tempfile.TemporaryDirectory() as folder:
        outs = {side: f"{folder}/{side}.npy" for side in ("pyg", "ours")}
        commands = {
            "pyg": [str(Path(__file__).with_name("pyg_pcl.py")), "dblp", task.name, outs["pyg"]],
            "ours": [
                "-m",
                "hyperbench",
                "train",
                "dblp",
                "--task",
                task.name,
                "--method",
                "pcl",
                "--set=published=true",
                "--out",
                outs["ours"],
            ],
        }
        for seed in range(seeds):
            for side, command in commands.items():
                start = time.perf_counter()
                subprocess.run(
                    [sys.executable, *command, "--seed", str(seed)], check=True, capture_output=True
                )
                seconds = time.perf_counter() - start
                scores = task.evaluate(outs[side], head="cosine").to_dict()["protocols"]
                aps = ", ".join(f"{protocol} {score['ap']:.4f}" for protocol, score in scores.items())
                print(f"{side:5} seed {seed}: {seconds:.1f} s; cosine AP {aps}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--rounds", type=int, default=1, help="alternate the sides, and take medians")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--whole-process", type=int, nargs="?", const=3, metavar="SEEDS")
    parser.add_argument("--side", choices=SIDES, help="time one side here, and print seconds")
    args = parser.parse_args()
    if args.whole_process:
        return whole_process(args.whole_process)
    if args.side:
        return print(SIDES[args.side](*inputs(args.cases[0]), args.device))
    print(f"{'ms an epoch':16}{'PyG':>8}{'ours':>8}{'floor':>8}{'speed-up':>10}{'over floor':>12}")
    ratios = []
    for case in args.cases:
        command = [sys.executable, __file__, case, "--device", args.device, "--side"]
        rounds = [
            [float(subprocess.check_output([*command, side])) for side in SIDES] for _ in range(args.rounds)
        ]
        pyg, ours, floor = 1000 * np.median(rounds, axis=0)
        ratios.append(pyg / ours)
        print(
            f"{case:16}{pyg:8.0f}{ours:8.1f}{floor:8.1f}{pyg / ours:9.1f}x{ours / floor:11.1f}x", flush=True
        )
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
