"""What ids and sizes alone score under `search`."""

from dataclasses import replace

import numpy as np

from hyperbench.evaluation.ranks import rank
from hyperbench.support import draws
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.pair_keys import subset

_SCORES, _FEWEST_QUERIES, _MOST_QUERIES = 2**25, 100, 500
"""A shortcut is scored on a sample of the queries, which gives about that many scores."""
NEAR_CHANCE = 0.02
"""How far above a random order a shortcut may score, besides four standard errors of their difference."""


def search_shortcuts(task: TaskData) -> tuple[dict[str, float], float, dict[str, float]]:
    """Each shortcut's test AP, in its better direction; the AP of a random order; and each one's limit."""
    search = task.search("test", labels=True)
    count = min(max(_SCORES // len(search.candidates), _FEWEST_QUERIES), _MOST_QUERIES)
    search = replace(search, queries=subset(search.queries, count, "audit"))
    sizes = task.spec.links(task.hypergraph)[0].lengths(search.candidates)
    dtype = np.float32 if search.candidates[-1] < 2**24 else np.float64

    def aps(values: np.ndarray, apart: bool, sign: int) -> np.ndarray:
        values = values.astype(dtype)
        own = values[search.columns, None] * apart
        return rank(search, lambda rows: sign * np.abs(values - own[rows]), ()).ap

    found = {
        f"{name}{' distance' * apart}": max((aps(values, apart, sign) for sign in (1, -1)), key=np.mean)
        for name, values in (("id", search.candidates), (task.spec.measure, sizes))
        for apart in (False, True)
    }
    random = aps(draws.permutation(len(sizes), "audit"), True, 1)
    limits = {
        name: float(random.mean() + NEAR_CHANCE + 4 * (each - random).std() / np.sqrt(len(each)))
        for name, each in found.items()
    }
    return {name: float(each.mean()) for name, each in found.items()}, float(random.mean()), limits
