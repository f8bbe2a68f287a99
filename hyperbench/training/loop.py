"""The one training loop: an Adam step for each partition in each epoch.

Every step seeds itself from (seed, epoch, partition), so a checkpoint needs no generator state and a resumed
run ends exactly where an unbroken one does.
"""

import copy
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import chunks
from hyperbench.nn.cpu.backend import reusing_buffers
from hyperbench.support import code_state, draws, stopwatch
from hyperbench.support.scratch import allocate
from hyperbench.training import checkpoints
from hyperbench.training.adam import Adam
from hyperbench.training.blockwise import ROWS_AT_ONCE
from hyperbench.training.distributed import World
from hyperbench.training.loader import Partitions
from hyperbench.training.objective import Objective

CHECKPOINT_SECONDS = 10.0
"""A checkpoint is written after the first epoch that ends this long after the last one."""


@dataclass(frozen=True)
class Validation:
    epochs: Collection[int]
    score: Callable[[], float]


@dataclass(frozen=True)
class Outcome:
    score: float
    epoch: int
    resumed: float
    """Seconds of work that a checkpoint supplied."""


def reseed(device: torch.device, *name: object) -> None:
    key = int(draws.stream_key(*name))
    torch.default_generator.manual_seed(key)
    if device.type == "cuda":
        torch.cuda.manual_seed(key)


def fit(
    objective: Objective,
    parts: Partitions,
    seed: int,
    *,
    world: World,
    validation: Validation | None = None,
    checkpoint: Path | None = None,
    advance: Callable[[float], None] = lambda steps: None,
) -> Outcome:
    """Train in place. With validation, end at its best epoch."""
    config = objective.config
    adam = objective.optimiser()
    start = code_state.of_values(dict(objective.state_dict())) if checkpoint else ""
    found = checkpoints.load(checkpoint, start) if checkpoint and world.leads else None
    state: dict[str, Any] = {"epoch": 0, "seconds": 0.0, "best": (-math.inf, config.epochs, None)}
    if saved := world.from_leader(found):
        state = saved
        objective.load_state_dict(state["model"])
        adam.load(state["adam"])
        advance(state["epoch"] * len(parts))
    world.follow_leader([*objective.parameters(), *objective.buffers()])
    resumed, saved_at = state["seconds"], stopwatch.now()
    if validation and 0 in validation.epochs and world.leads and not state["epoch"]:
        state["best"] = (validation.score(), 0, copy.deepcopy(objective.state_dict()))
    with reusing_buffers():
        for done in range(state["epoch"] + 1, config.epochs + 1):
            objective.epoch = done - 1
            run_epoch(objective, adam, parts, seed, world, advance)
            if not world.leads:
                continue
            if validation and done in validation.epochs:
                score = validation.score()
                if score > state["best"][0]:
                    state["best"] = (score, done, copy.deepcopy(objective.state_dict()))
            if checkpoint and (done == config.epochs or stopwatch.now() - saved_at >= CHECKPOINT_SECONDS):
                state["seconds"] += stopwatch.now() - saved_at
                state.update(epoch=done, model=objective.state_dict(), adam=adam.state)
                if not checkpoints.save(state, checkpoint, start):
                    checkpoint = None
                saved_at = stopwatch.now()
    score, epoch, weights = state["best"]
    if weights:
        objective.load_state_dict(weights)
    return Outcome(score, epoch, resumed)


def run_epoch(
    objective: Objective,
    adam: Adam,
    parts: Partitions,
    seed: int,
    world: World,
    advance: Callable[[float], None],
) -> None:
    """Visit the partitions in a fresh order, shared out among the ranks."""
    objective.train()
    parts = parts.mixed(seed, objective.epoch)
    mine = world.share(draws.permutation(len(parts), "order", seed, objective.epoch).tolist())
    due = zip(mine, parts.visit(mine), strict=True)
    for start in range(0, len(parts), world.size):
        index, part = next(due, (None, None))
        reseed(parts.device, "step", seed, objective.epoch, index)
        loss = objective.loss(part) if part is not None and len(part.nodes) > 1 else None
        if loss is not None:
            if not loss.isfinite():
                raise HyperbenchError(
                    f"Training diverged in epoch {objective.epoch + 1}, with loss {loss.item()}. Lower `lr`."
                )
            loss.backward()
        world.average_gradients(adam.parameters)
        adam.step(objective.config.lr * objective.pace())
        objective.after_step()
        advance(min(world.size, len(parts) - start))
    world.follow_leader(list(objective.buffers()))


@torch.no_grad()
def embed(objective: Objective, parts: Partitions, out: np.ndarray) -> np.ndarray:
    """Fill `out`, each node from its home partition.

    Rows are first kept in the partitions' order. Scattered straight into a mapped file, they would have
    each page written to disk again for every row on it.
    """
    objective.eval()
    kept, places, start = allocate(out.shape, out.dtype), np.empty(len(out), np.int64), 0
    for part in parts:
        stop = start + part.num_own
        torch.from_numpy(kept[start:stop]).copy_(objective.embed(part)[: part.num_own])
        places[part.nodes[: part.num_own]], start = np.arange(start, stop), stop
    for rows in chunks(len(out), ROWS_AT_ONCE):
        out[rows] = kept.take(places[rows], 0)
    return out
