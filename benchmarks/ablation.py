"""Validation AP (cosine, mean of the folds) of our two methods, with each idea taken out in turn.

python benchmarks/ablation.py dblp dbis walmart-trips
"""

import sys

import hyperbench
from hyperbench.evaluation.heads import validation_ap
from hyperbench.names import TASKS

WITH_FEATURES = {
    "principal components, not shared directions": {"directions": "principal", "emphasis": 0},
    "no emphasis": {"emphasis": 0},
    "no far block": {"far_weight": 0},
    "no near block": {"near": 12},
    "no random columns": {"noise_weight": 1e-9},
}
WITHOUT_FEATURES = {
    "whitening only at the end": {"whiten_every": 1000},
    "no near block": {"noise_near_share": 0},
}

for dataset in sys.argv[1:]:
    tasks = [hyperbench.load(dataset, task=name) for name in TASKS]
    changes = WITHOUT_FEATURES if tasks[0].features is None else WITH_FEATURES
    rows = [("`pcl-plus`", "pcl-plus", {}), ("`propagate`", "propagate", {})]
    print(f"{dataset}: " + ", ".join(f"{task.name} {p}" for task in tasks for p in task.protocols))
    for label, method, settings in rows + [(label, "propagate", change) for label, change in changes.items()]:
        made = [(task, hyperbench.train(task, method, **settings)) for task in tasks]
        scores = [validation_ap(task, z, protocol) for task, z in made for protocol in task.protocols]
        print(f"| {label} | " + " | ".join(f"{score:.4f}" for score in scores) + " |", flush=True)
