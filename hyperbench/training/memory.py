"""How many partitions a run needs, and whether it can fit."""

import psutil
import torch

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.views import clique_entries
from hyperbench.partition.api import usual_count
from hyperbench.training.objective import Objective

_SMALLEST = 64
"""Nodes in a partition, below which dividing further is pointless."""


def step_bytes(hypergraph: Hypergraph, objective: Objective, feature_bytes: float, count: int) -> float:
    """An estimate of the memory of one step, with `feature_bytes` of features a node."""
    config, encoder = objective.config, objective.encoder
    share = (1 + config.overlap) / count
    nodes, incidences = hypergraph.num_nodes * share, hypergraph.num_incidences * share
    hyperedges = min(hypergraph.num_hyperedges, incidences / 2 if count > 1 else incidences)
    entries = incidences
    if encoder.on_graph:
        hyperedges, entries = 0, clique_entries(hypergraph.sizes(), hypergraph.num_nodes)[0] * share
    rows = nodes * (encoder.copies * config.layers + 4) + hyperedges * encoder.copies / 4 * config.layers
    return objective.views * rows * encoder.width * 4 + 2 * nodes * feature_bytes + 64 * entries


def plan(
    hypergraph: Hypergraph,
    objective: Objective,
    feature_bytes: float,
    device: torch.device,
    instead: str | None,
) -> int:
    """The number of partitions. `instead` marks a full-input method, and is the advice if it cannot fit."""
    config = objective.config
    count = config.partitions or (
        1 if instead else min(usual_count(hypergraph.num_nodes), hypergraph.num_nodes)
    )
    while not (config.partitions or instead) and (
        step_bytes(hypergraph, objective, feature_bytes, count) > config.memory_gb * 1e9
    ):
        count *= 2
        if count * _SMALLEST > hypergraph.num_nodes:
            raise HyperbenchError(f"No partition fits in memory_gb={config.memory_gb}. Raise it.")
    needed = step_bytes(hypergraph, objective, feature_bytes, count)
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    if needed > free:
        scope = "the whole hypergraph" if count == 1 else f"one of {count} partitions"
        advice = instead if instead and count == 1 else "Set more partitions, or a smaller memory_gb."
        raise HyperbenchError(
            f"A step on {scope} needs about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. "
            f"{advice}"
        )
    return count
