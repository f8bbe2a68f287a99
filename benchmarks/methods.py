"""Milliseconds an epoch of each trained method, at its published settings.

    python benchmarks/methods.py DATASET TASK [METHOD...] [--pyg] [--ap EPOCHS]

`--pyg` also times the baselines of `pyg_methods.py`. `--ap` gives validation AP in place of the time:
its mean and standard deviation over five seeds.
"""

import argparse
import contextlib
import statistics
import time
from dataclasses import replace
from unittest import mock

import hyperbench
from hyperbench.methods.registry import get_method, method_names
from hyperbench.training import loop, pair_loss
from hyperbench.training.method import Method
from hyperbench.training.recipe import Trainer

EPOCHS = 4
"""The first warms up."""
SEEDS = range(5)


class Enough(Exception):
    pass


def train(task: hyperbench.Task, method: Method, **settings):
    """With no validation on the way. A copy is not the built-in method, and so keeps no checkpoints."""
    settings |= {"published": True} if "published" in method.config.model_fields else {}
    settings |= {"pairs": False} if method.track == "supervised" else {}
    with mock.patch.object(pair_loss, "stops", lambda epochs: [epochs]):
        return hyperbench.train(task, replace(method), **settings)


def epoch_seconds(task: hyperbench.Task, method: Method) -> float:
    times, run_epoch = [], loop.run_epoch

    def timed(*arguments) -> None:
        start = time.perf_counter()
        run_epoch(*arguments)
        times.append(time.perf_counter() - start)
        if len(times) == EPOCHS:
            raise Enough

    with mock.patch.object(loop, "run_epoch", timed), contextlib.suppress(Enough):
        train(task, method)
    return statistics.median(times[1:])


def validation_ap(task: hyperbench.Task, method: Method, epochs: int) -> str:
    aps = [task.validate(train(task, method, epochs=epochs, seed=seed)) for seed in SEEDS]
    return f"{statistics.fmean(aps):8.3f} ± {statistics.stdev(aps):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("task")
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--pyg", action="store_true")
    parser.add_argument("--ap", type=int, metavar="EPOCHS")
    args = parser.parse_args()
    task = hyperbench.load(args.dataset, task=args.task)
    names = [name for name in method_names() if isinstance(get_method(name).compute, Trainer)]
    if args.pyg:
        from pyg_methods import PARTS, in_pyg

        names = list(PARTS)
    width = 16 if args.ap else 8
    print(f"{'':16}{'ours':>{width}}" + f"{'PyG':>{width}}" * args.pyg)
    for name in args.methods or names:
        sides = [get_method(name), *([in_pyg(name)] if args.pyg else [])]
        if args.ap:
            cells = [validation_ap(task, side, args.ap) for side in sides]
        else:
            times = [epoch_seconds(task, side) for side in sides]
            cells = [f"{1000 * each:8.0f}" for each in times] + [f"{times[-1] / times[0]:7.1f}x"] * args.pyg
        print(f"{name:16}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
