"""Validation AP of `pcl-plus` and `propagate`, and of `propagate` with each idea taken out in turn.

python benchmarks/ablation.py dblp acl mag-10
"""

import sys

import hyperbench
from hyperbench.methods.registry import get_method
from hyperbench.names import TASKS

CHANGES = {
    "walks of one step": {"hops": 1},
    "128 columns of walks": {"columns": 128},
    "walks in place of modes": {"structure": "walks", "columns": 384},
    "no regulariser": {"regulariser": 0},
    "structure alone": {"feature_share": 0},
    "features alone": {"feature_share": 1},
    "principal components, not shared directions": {"directions": "principal", "emphasis": 0},
    "no emphasis": {"emphasis": 0},
    "features not averaged": {"rounds": 0},
}


def matters(task: hyperbench.Task, change: dict) -> bool:
    """Whether `propagate` reads the first changed setting on this task, and had another value for it."""
    config, (key, value) = get_method("propagate").configure(task.name, {}), next(iter(change.items()))
    read = {"feature_share", "directions", "emphasis", "rounds"} if task.features is not None else set()
    if task.features is None or config.feature_share < 1:
        read |= {"hops", "columns"} if config.structure == "walks" else {"structure", "regulariser"}
    return key in read and getattr(config, key) != value


tasks = [hyperbench.load(dataset, task=name) for name in TASKS for dataset in sys.argv[1:]]
print("variant, " + ", ".join(f"{task.name} {task.dataset}" for task in tasks))
rows = [(f"`{method}`", method, {}) for method in ("pcl-plus", "propagate")]
for label, method, change in rows + [(label, "propagate", change) for label, change in CHANGES.items()]:
    cells = (
        f"{task.validate(hyperbench.train(task, method, **change)):.3f}"
        if not change or matters(task, change)
        else ""
        for task in tasks
    )
    print(f"| {label} | " + " | ".join(cells) + " |", flush=True)
