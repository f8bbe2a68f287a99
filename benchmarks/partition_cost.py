"""What partitioning costs PCL: test AP (cosine, mean of the folds), by the number of partitions.

    python benchmarks/partition_cost.py dblp [--seeds N]

A partition is a step, so more partitions are also more steps. The last rows hold the steps near 100.
"""

import argparse
import statistics

import hyperbench
from hyperbench.names import TASKS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset")
parser.add_argument("--seeds", type=int, default=1)
args = parser.parse_args()

tasks = [hyperbench.load(args.dataset, task=name) for name in TASKS]
print("partitions, epochs, " + ", ".join(f"{task.name} {p}" for task in tasks for p in task.protocols))
for count, epochs in ((1, 25), (4, 25), (16, 25), (64, 25), (1, 100), (16, 6), (64, 2)):
    cells = []
    for task in tasks:
        runs = (
            hyperbench.train(task, "pcl", seed=seed, partitions=count, epochs=epochs)
            for seed in range(args.seeds)
        )
        results = [task.evaluate(embeddings, head="cosine") for embeddings in runs]
        cells += [statistics.mean(result.protocols[p].ap for result in results) for p in task.protocols]
    print(f"| {count} | {epochs} | " + " | ".join(f"{cell:.3f}" for cell in cells) + " |", flush=True)
