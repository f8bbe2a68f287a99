"""Check that honest embeddings pass the evaluator's guards, and time the guards beside `evaluate`.

    python benchmarks/guards.py                       # every built-in method on every pinned dataset
    python benchmarks/guards.py arxiv --methods random cleora
    python benchmarks/guards.py --timing --methods cleora

Each method trains once, briefly, and its embeddings lose their provenance. Nothing that the guards read
differs between the tasks. `fit` is the agreement of the rows as given, in standard errors, and `other` the
best of the source's orders. `moved` is the verdict on the rows in the source's order.
"""

import argparse
import contextlib
import io
import time

import numpy as np

import hyperbench
from hyperbench.api.load import load_tasks
from hyperbench.datasets import catalog
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation import row_order
from hyperbench.evaluation.guards import guard
from hyperbench.evaluation.submission import Headings
from hyperbench.methods.registry import get_method, is_built_in, method_names


def verdict(task, embeddings):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            guard(task, embeddings, Headings())
        except HyperbenchError:
            return "refused"
    return "warned" if said.getvalue() else "passed"


def cpu_seconds(function, repeats):
    """The least, after a first call that pays for imports."""
    times = []
    for _ in range(repeats + 1):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times[1:])


def check(task, embeddings):
    pairs = row_order.co_members(task, embeddings.shape[1])
    readings = list(row_order.source_readings(task, all_of_them=True))
    other = max(row_order.agreement(embeddings, reading.rows[pairs]) for reading in readings)
    moved = verdict(task, embeddings[np.argsort(readings[0].rows)])
    fit = row_order.agreement(embeddings, pairs)
    return f"{verdict(task, embeddings)}, fit {fit:.1f}, other {other:.1f}, moved: {moved}"


def timing(task, embeddings, protocols):
    guards = cpu_seconds(lambda: verdict(task, embeddings), 3)
    whole = cpu_seconds(lambda: task.evaluate(embeddings, protocols=protocols), 1)
    return f"{task.name}: guards {guards:.3f} s of {whole:.2f} s, which adds {guards / (whole - guards):.1%}"


if __name__ == "__main__":
    pinned = [listing.name for listing in catalog.listings() if listing.status == "pinned"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="*", default=pinned)
    parser.add_argument("--methods", nargs="+", default=list(filter(is_built_in, method_names())))
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--timing", action="store_true", help="In CPU seconds, without start-up.")
    parser.add_argument("--protocols", nargs="+", help="Those that the timed `evaluate` scores.")
    options = parser.parse_args()
    for dataset in options.datasets:
        tasks = load_tasks(dataset)
        for method in map(get_method, options.methods):
            if not (method.embeds or method.track == "supervised"):
                continue
            brief = {"epochs": options.epochs, "pairs": False}
            settings = {key: value for key, value in brief.items() if key in method.config.model_fields}
            try:
                made = hyperbench.train(tasks[0], method, **settings)
            except HyperbenchError as error:
                print(dataset, method.name, "did not train:", error, flush=True)
                continue
            if not isinstance(made := getattr(made, "search", made), np.ndarray):
                continue
            plain = np.array(made)
            print(dataset, method.name, check(tasks[0], plain), flush=True)
            for task in tasks if options.timing else ():
                print(" ", timing(task, plain, options.protocols), flush=True)
