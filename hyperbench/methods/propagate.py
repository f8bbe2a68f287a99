"""`propagate`: no training. Columns from the hypergraph's structure, beside reduced and averaged features.

Each of the two sections has rows of one length, which sets its share of a cosine.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from hyperbench.hypergraph import Features, Hypergraph
from hyperbench.methods.shared import sketches
from hyperbench.methods.shared.projections import Projection, principal, shared
from hyperbench.nn.cpu.backend import reusing_buffers
from hyperbench.nn.diffusion import Smoothing
from hyperbench.nn.layers import unit
from hyperbench.support.progress import progress
from hyperbench.support.settings import Settings
from hyperbench.training.method import Method, Run
from hyperbench.training.tiles import Tiles

_CENTRED_ON = 8
"""The most chunks of rows that a mean is taken over."""
BUDGETS = {"disambiguation": 52, "clustering": 68}
"""Designs and settings compared on validation queries."""
FOR_CLUSTERING = {
    "columns": 32,
    "structure": "modes",
    "feature_share": 1,
    "feature_columns": 64,
    "emphasis": 0.75,
    "rounds": 4,
    "own_weight": 0.2,
}
"""Clustering needs a few coarse directions, where disambiguation needs detail."""


class PropagateConfig(Settings):
    columns: int = Field(384, ge=1, le=2048, description="Of the structure.")
    structure: Literal["walks", "modes"] = Field("walks", description="Fine or coarse columns.")
    hops: int = Field(6, ge=1, description="The longest of the walks.")
    mode_rounds: int = Field(48, ge=1, description="Of diffusion, to find the modes.")
    regulariser: float = Field(2, ge=0, description="Added to degrees and sizes, for the modes.")
    feature_share: float = Field(0.6, ge=0, le=1, description="Of a cosine, if there are features.")
    feature_columns: int = Field(128, ge=1, le=2048, description="The most directions of the features.")
    directions: Literal["shared", "principal"] = Field("shared", description="Which ones to keep.")
    emphasis: float = Field(0, ge=0, description="A direction's weight is its strength to this power.")
    rounds: int = Field(1, ge=0, description="Of averaging the features.")
    own_weight: float = Field(0, ge=0, description="Of a node's own features, against 1 for the average.")


def propagate(run: Run, output: Callable[[int], np.ndarray] | None = None) -> np.ndarray:
    """The structure's columns, then the features'. A section with no share is left out."""
    hypergraph, features, config = run.task.hypergraph, run.task.features, run.config
    share = 0 if features is None else config.feature_share
    sections: list[tuple[int, float, Callable[[Tiles, list[slice]], None]]] = []
    if share < 1:
        sections.append((config.columns, 1 - share, lambda *place: _structure(run, *place)))
    if features is not None and share:
        project = _projection(features, hypergraph, config)
        sections.append((len(project.bias), share, lambda *place: _features(run, features, project, *place)))
    widths, shares, writers = zip(*sections, strict=True)
    tiles = Tiles((output or run.output)(sum(widths)), hypergraph, *widths)
    with progress("Propagating", None):
        for write, blocks in zip(writers, tiles.sections, strict=True):
            with reusing_buffers():
                write(tiles, blocks)
        sample = tiles.chunks[:: len(tiles.chunks) // _CENTRED_ON + 1]
        centres = [
            torch.stack([unit(tiles.rows(rows, blocks)).sum(0) for rows in sample]).sum(0)
            / sum(rows.stop - rows.start for rows in sample)
            for blocks in tiles.sections
        ]
        return tiles.finish(
            lambda rows: torch.cat([*map(_scaled, rows.split(widths, 1), centres, shares)], 1)
        )


def _scaled(x: Tensor, centre: Tensor, share: float) -> Tensor:
    """Centred, with squared length `share`. A zero row, as of a node in no hyperedge, stays like no other."""
    return unit(unit(x).addcmul_(x.any(1, keepdim=True).float(), centre, value=-1)).mul_(share**0.5)


def _structure(run: Run, tiles: Tiles, blocks: list[slice]) -> None:
    hypergraph, config = run.task.hypergraph, run.config
    if config.structure == "modes":
        modes = sketches.modes(hypergraph, config.columns, config.mode_rounds, config.regulariser, run.seed)
        tiles.set_rows(modes.rows, blocks)
        return
    walks = sketches.walks(hypergraph, config.hops, run.seed)
    # Only a row's direction counts, and a hub's sum would overflow float16.
    lengths = torch.from_numpy(hypergraph.degrees().clip(1)).float()[:, None]
    for block in blocks:
        tiles.set_columns(block, walks(block.stop - block.start).div_(lengths))


def _projection(features: Features, hypergraph: Hypergraph, config: PropagateConfig) -> Projection:
    if config.directions == "shared":
        directions, strength = shared(features, hypergraph, config.feature_columns)
    else:
        directions, strength = principal(features, config.feature_columns, reweight=True)
    return directions.then(
        (strength / strength[0].clamp_min(1e-30)).clamp_min(1e-6).pow(config.emphasis).diag()
    )


def _features(run: Run, features: Features, project: Projection, tiles: Tiles, blocks: list[slice]) -> None:
    config, average = run.config, Smoothing.mean(run.task.hypergraph)
    tiles.set_rows(lambda rows: unit(project(features[rows])), blocks)
    if config.rounds:
        tiles.map_columns(lambda x: average.power(config.rounds, x).add_(x, alpha=config.own_weight), blocks)


METHODS = [
    Method(
        name="propagate",
        summary="Ours: a sketch of the structure beside averaged features; no training.",
        compute=propagate,
        config=PropagateConfig,
        by_task={"clustering": FOR_CLUSTERING},
        budgets=BUDGETS,
    )
]
