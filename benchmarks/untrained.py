"""Validation AP of each supervised network, beside its own encoder before training. Fails if one is below.

python benchmarks/untrained.py DATASET [METHOD...]
"""

import sys
from unittest import mock

import hyperbench
from hyperbench.methods.registry import get_method, method_names
from hyperbench.names import TASKS
from hyperbench.training import loop
from hyperbench.training.recipe import Trainer

names = sys.argv[2:] or [
    name
    for name in method_names()
    if get_method(name).track == "supervised" and isinstance(get_method(name).compute, Trainer)
]
tasks, below = [hyperbench.load(sys.argv[1], task=name) for name in TASKS], []
print("method, " + ", ".join(f"{name} untrained, trained, epoch kept" for name in TASKS))
for name in names:
    cells = []
    for task in tasks:
        with mock.patch.object(loop, "run_epoch"):
            before = task.validate(hyperbench.train(task, name, pairs=False, epochs=1))
        made = hyperbench.train(task, name, pairs=False)
        after = task.validate(made)
        cells.append(f"{before:.3f} | {after:.3f} | {made.provenance.chosen['search']['epochs']}")
        below += [f"{name} on {task.name}"] * (after < before)
    print(f"| `{name}` | " + " | ".join(cells) + " |", flush=True)
if below:
    sys.exit(f"Below the untrained encoder: {', '.join(below)}")
