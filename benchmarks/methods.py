"""Milliseconds an epoch of each trained method, at its defaults.

python benchmarks/methods.py DATASET TASK [METHOD...]
"""

import contextlib
import statistics
import sys
import time
from dataclasses import replace
from unittest import mock

import hyperbench
from hyperbench.methods.registry import get_method, method_names
from hyperbench.training import loop
from hyperbench.training.recipe import Trainer

EPOCHS = 6


class Enough(Exception):
    pass


def epoch_seconds(task: hyperbench.Task, method: str) -> float:
    times, run_epoch = [], loop.run_epoch

    def timed(*arguments) -> None:
        start = time.perf_counter()
        run_epoch(*arguments)
        times.append(time.perf_counter() - start)
        if len(times) == EPOCHS:
            raise Enough

    # A copy is not the built-in method, and so keeps no checkpoints.
    with mock.patch.object(loop, "run_epoch", timed), contextlib.suppress(Enough):
        hyperbench.train(task, replace(get_method(method)))
    return statistics.median(times[1:])


if __name__ == "__main__":
    task = hyperbench.load(sys.argv[1], task=sys.argv[2])
    for name in sys.argv[3:] or [
        name for name in method_names() if isinstance(get_method(name).compute, Trainer)
    ]:
        print(f"{name:16}{1000 * epoch_seconds(task, name):8.0f}", flush=True)
