"""The equal search: 8 configurations of each trained method for each task, on dblp's validation queries.

    python benchmarks/equal_search.py [METHOD...]

Each trial is stored in hyperbench/methods/trials.json as it ends, and a task's best becomes the default.
Stored trials are skipped, so run it again to resume. Delete a method's trials there if its code changes.
"""

import argparse
import json

import hyperbench
from hyperbench.methods import trials
from hyperbench.methods.registry import get_method
from hyperbench.names import TASKS
from hyperbench.support import files


def table(keys: str, *rows: tuple) -> list[dict]:
    """The published configuration, then the changes to it."""
    return [{}, *(dict(zip(keys.split(), row, strict=True)) for row in rows)]


PCL = table(
    "layers width temperature negatives drop_features drop lr epochs",
    (1, 128, 0.1, 8, 0.3, 0.3, 0.001, 25),
    (1, 256, 0.05, 32, 0.1, 0.3, 0.003, 25),
    (2, 128, 0.1, 32, 0.2, 0.2, 0.003, 25),
    (1, 128, 0.5, 8, 0.4, 0.4, 0.003, 25),
    (2, 128, 1.0, 8, 0.4, 0.4, 0.003, 25),
    (3, 128, 0.5, 8, 0.4, 0.4, 0.001, 25),
    (2, 128, 0.5, 8, 0.6, 0.6, 0.001, 50),
)
SUPERVISED = table(
    "layers width temperature dropout lr epochs",
    (1, 128, 0.1, 0.0, 0.01, 50),
    (1, 256, 0.05, 0.0, 0.001, 50),
    (1, 128, 0.5, 0.5, 0.001, 50),
    (2, 128, 0.1, 0.5, 0.01, 50),
    (2, 128, 0.05, 0.0, 0.0001, 50),
    (2, 256, 0.2, 0.2, 0.001, 50),
    (3, 128, 0.5, 0.2, 0.001, 50),
)
BGRL = table(
    "layers width drop_features drop lr epochs",
    (1, 128, 0.3, 0.3, 0.001, 40),
    (1, 256, 0.1, 0.3, 0.0001, 20),
    (1, 128, 0.5, 0.5, 0.01, 40),
    (2, 128, 0.3, 0.3, 0.0001, 20),
    (2, 128, 0.4, 0.4, 0.01, 60),
    (2, 256, 0.2, 0.5, 0.001, 40),
    (3, 128, 0.4, 0.4, 0.003, 40),
)
GGD = [{key: value for key, value in change.items() if key != "drop"} for change in BGRL]
TRICL = table(
    "layers width node_temperature group_weight drop_features drop epochs",
    (1, 256, 0.8, 0.0625, 0.2, 0.2, 50),
    (1, 256, 0.1, 1.0, 0.2, 0.4, 50),
    (1, 128, 0.3, 4.0, 0.2, 0.4, 100),
    (2, 128, 0.8, 0.0625, 0.2, 0.2, 100),
    (2, 128, 0.2, 1.0, 0.2, 0.4, 50),
    (2, 128, 0.8, 0.0625, 0.4, 0.4, 50),
    (3, 128, 0.8, 0.0625, 0.4, 0.4, 50),
)
HYPEBOY = table(
    "layers width dropout drop lr warmup epochs",
    (1, 128, 0.5, 0.9, 0.001, 20, 100),
    (1, 256, 0.0, 0.5, 0.001, 0, 50),
    (2, 128, 0.5, 0.9, 0.001, 20, 100),
    (2, 128, 0.0, 0.5, 0.003, 0, 50),
    (2, 128, 0.2, 0.9, 0.01, 20, 70),
    (2, 256, 0.2, 0.9, 0.001, 0, 50),
    (4, 128, 0.2, 0.9, 0.003, 0, 50),
)
TFHNN = [
    change and change | {"hops": hops} for change, hops in zip(SUPERVISED, (2, 1, 4, 8) * 2, strict=True)
]
PCL_FULL = [change and change | {"epochs": 4 * change["epochs"]} for change in PCL]
"""As many steps as the others take on dblp's 4 partitions."""


def both(changes: list[dict], *names: str) -> dict[str, list[dict]]:
    return {name + form: changes for name in names for form in ("", "-part")}


CHANGES = {
    **dict.fromkeys(("pcl", "pcl-mix"), PCL),
    "mlp": SUPERVISED,
    **both(SUPERVISED, "hgnn", "gcn", "meanpool"),
    **dict.fromkeys(("pcl-pins", "pcl-pios"), PCL),
    **both(GGD, "ggd"),
    **both(BGRL, "bgrl"),
    **both(SUPERVISED, "gat", "unigcnii"),
    "pcl-full": PCL_FULL,
    "tricl": TRICL,
    "hypeboy": HYPEBOY,
    "tfhnn": TFHNN,
    **both(SUPERVISED, "allset"),
}
"""The paper's method first, then roughly the cheapest."""


def search(name: str, tasks: list[hyperbench.Task]) -> None:
    method = get_method(name)
    supervised = method.track == "supervised"
    for change in CHANGES[name]:
        settings, trained = {"published": True, **change, **({"pairs": False} if supervised else {})}, None
        for task in tasks:
            stored = trials.read().get(name, {}).get(task.name, [])
            if any(trial.settings == change for trial in stored):
                continue
            # Without labels, one training serves the tasks whose settings agree.
            config = method.configure(task.name, settings)
            if supervised or config != trained:
                made, trained = hyperbench.train(task, name, **settings), config
            store(name, task.name, trials.Trial(settings=change, valid_ap=round(task.validate(made), 4)))


def store(method: str, task: str, trial: trials.Trial) -> None:
    record = trials.read()
    record.setdefault(method, {}).setdefault(task, []).append(trial)
    files.write_text(trials.PATH, json.dumps(record, indent=1, default=trials.Trial.model_dump) + "\n")
    print(f"{method} {task} {trial.valid_ap:.4f} {trial.settings}", flush=True)


def summary() -> None:
    print("| Method | Trials | " + " | ".join(f"{task}: published | best" for task in TASKS) + " |")
    for name, by_task in trials.read().items():
        scores = [[trial.valid_ap for trial in by_task[task]] for task in TASKS]
        cells = " | ".join(f"{each[0]:.3f} | {max(each):.3f}" for each in scores)
        print(f"| `{name}` | {max(map(len, scores))} | {cells} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=f"Of {', '.join(CHANGES)}.")
    names = parser.parse_args().methods or CHANGES
    if unknown := set(names) - set(CHANGES):
        parser.error(f"no configurations are listed for {', '.join(sorted(unknown))}")
    for name in names:
        search(name, [hyperbench.load("dblp", task=task) for task in TASKS])
    summary()
