"""`propagate`: no training. Reduced features and random columns, each averaged to a near and a far depth.

Depth blurs what tells neighbours apart, and its absence leaves distant pairs to chance, so the embedding
holds both: blocks of unit length, side by side, whose weights set their shares of a cosine.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Literal

import numpy as np
from pydantic import Field

from hyperbench.hypergraph import Features, Hypergraph
from hyperbench.methods.cleora import refine
from hyperbench.methods.shared.projections import SAMPLE, principal, shared, unit
from hyperbench.nn.diffusion import Smoothing
from hyperbench.support.progress import progress
from hyperbench.support.scratch import allocate
from hyperbench.support.settings import Settings
from hyperbench.training.blockwise import fill, fill_gaussian, map_columns, tensor
from hyperbench.training.method import Method, Run

FOR_CLUSTERING = {
    "columns": 128,
    "emphasis": 2,
    "near": 1,
    "far": 4,
    "noise_near": 32,
    "noise_far": 64,
    "whiten_every": 4,
}
"""Clustering needs a few coarse directions, where disambiguation needs detail."""


class PropagateConfig(Settings):
    columns: int = Field(256, ge=16, le=2048, description="The most that the embeddings have.")
    directions: Literal["shared", "principal"] = Field(
        "shared", description="Which ones of the features to keep."
    )
    emphasis: float = Field(0, ge=0, description="A direction's weight is its strength to this power.")
    near: int = Field(0, ge=0, description="Rounds for the features' near block.")
    far: int = Field(12, ge=0, description="Rounds for their far block.")
    noise_near: int = Field(2, ge=0, description="Rounds for the near block of random columns.")
    noise_far: int = Field(32, ge=0, description="Rounds for their far block.")
    whiten_every: int = Field(1, ge=1, description="Rounds between whitenings of random columns.")
    far_weight: float = Field(
        0.3, ge=0, description="Of the features' far block, against 1 for the near one."
    )
    noise_weight: float = Field(0.02, gt=0, description="Of the far block of random columns.")
    noise_near_share: float = Field(0.3, ge=0, description="Of their near block, against 1 for the far one.")


def propagate(run: Run, output: Callable[[int], np.ndarray] | None = None) -> np.ndarray:
    task, config = run.task, run.config
    average, eighth = Smoothing.mean(task.hypergraph), config.columns // 8
    weights = [config.noise_weight * config.noise_near_share, config.noise_weight]
    if task.features is None:
        widths, blocks = [4 * eighth] * 2, _noise(average, 4 * eighth, config, run.seed)
    else:
        near = min(5 * eighth, task.features.shape[1])
        widths, weights = [eighth, eighth, near, min(eighth, near)], [*weights, 1, config.far_weight]
        blocks = chain(
            _noise(average, eighth, config, run.seed),
            _features(average, task.hypergraph, task.features, widths[2:], config),
        )
    out = (output or run.output)(sum(widths))
    with progress("Propagating", len(widths)) as advance:
        for target, weight in zip(np.split(out, np.cumsum(widths)[:-1], 1), weights, strict=True):
            _place(next(blocks), target, (weight / sum(weights)) ** 0.5)
            advance(1)
    return out


def _noise(average: Smoothing, width: int, config: PropagateConfig, seed: int) -> Iterator[np.ndarray]:
    """Whitening on the way keeps the columns from collapsing onto the few slowest modes."""
    x = fill_gaussian(allocate((len(average.own), width)), "propagate", seed)
    for rounds in (config.noise_near, config.noise_far - config.noise_near):
        for done in range(0, rounds, config.whiten_every):
            refine(average, x, min(config.whiten_every, rounds - done))
        yield x


def _features(
    average: Smoothing, hypergraph: Hypergraph, features: Features, widths: list[int], config: PropagateConfig
) -> Iterator[np.ndarray]:
    if config.directions == "shared":
        directions, strength = shared(features, hypergraph, widths[0])
    else:
        directions, strength = principal(features, widths[0], reweight=True)
    scales = (strength / strength[0].clamp_min(1e-30)).clamp_min(1e-6).pow(config.emphasis).diag()

    def block(width: int, rounds: int) -> np.ndarray:
        project = directions.then(scales[:, :width])
        x = fill(allocate((hypergraph.num_nodes, width)), lambda rows: project(features[rows]))
        return map_columns(x, x, partial(average.power, rounds)) if rounds else x

    return map(block, widths, (config.near, config.far))


def _place(x: np.ndarray, target: np.ndarray, length: float) -> None:
    """Centre and scale to `length`. Rows are evened out first: isolated nodes stay long as others shrink."""
    centre = unit(tensor(x[:SAMPLE])).mean(0)
    fill(target, lambda rows: unit(unit(tensor(x[rows])).sub_(centre)).mul_(length))


METHODS = [
    Method(
        name="propagate",
        summary="Ours: reduced features and noise, averaged to several depths; no training.",
        compute=propagate,
        config=PropagateConfig,
        by_task={"clustering": FOR_CLUSTERING},
    )
]
