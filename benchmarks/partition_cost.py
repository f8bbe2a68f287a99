"""What partitioning costs PCL, and what mixing gives back: validation AP at the authors' settings.

    python benchmarks/partition_cost.py dblp acl

A partition is a step, and every row takes about 100 steps.
"""

import sys

import hyperbench
from hyperbench.names import TASKS

print(f"dataset, partitions, mix, epochs, {', '.join(TASKS)}")
for dataset in sys.argv[1:]:
    tasks = [hyperbench.load(dataset, task=name) for name in TASKS]
    for count, mix, epochs in ((1, 1, 100), (4, 1, 25), (4, 16, 25), (16, 1, 6), (16, 16, 6)):
        # One embedding, with the settings for clustering, is scored on both tasks.
        z = hyperbench.train(tasks[-1], "pcl", published=True, partitions=count, mix=mix, epochs=epochs)
        cells = " | ".join(f"{task.validate(z):.3f}" for task in tasks)
        print(f"| `{dataset}` | {count} | {mix} | {epochs} | {cells} |", flush=True)
