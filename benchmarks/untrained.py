"""Test AP of each supervised network on the board, beside its own encoder before training.

    python benchmarks/untrained.py DATASET

It fails if one is below. Nothing is chosen by these scores.
"""

import sys
from unittest import mock

import hyperbench
from hyperbench.leaderboard.board import Board
from hyperbench.tasks.search import SEARCH
from hyperbench.training import loop

below = []
print("| Method | Task | Untrained | On the board |")
for entry in Board.open(prefix=f"{sys.argv[1]}-v").entries.values():
    if entry.built_in and entry.track == "supervised" and not entry.unranked:
        task, run = hyperbench.load(entry.dataset, entry.task), entry.runs[0]
        with mock.patch.object(loop, "run_epoch"):
            made = hyperbench.train(task, entry.built_in, seed=run.seed, **entry.settings | {"epochs": 1})
        before, after = task.evaluate(made, protocols=SEARCH).protocols[SEARCH].ap, run.ap(SEARCH)
        print(f"| `{entry.method}` | {entry.task} | {before:.3f} | {after:.3f} |", flush=True)
        below += [f"{entry.method} on {entry.task}"] * (after < before - 1e-6)
if below:
    sys.exit(f"Below the untrained encoder: {', '.join(below)}")
