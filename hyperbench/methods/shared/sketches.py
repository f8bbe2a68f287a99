"""Columns that describe a node by the hypergraph around it, at two scales."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.diffusion import Smoothing
from hyperbench.nn.layers import unit
from hyperbench.nn.sparse import Operator
from hyperbench.support.scratch import allocate
from hyperbench.training.blockwise import gaussian
from hyperbench.training.structure import whiten
from hyperbench.training.tiles import Tiles

_SIZE_POWER = -0.35
"""A neighbouring hyperedge weighs its size to this power, for each node that it shares."""
_OWN_SHARE = 1e-3
"""Of a hyperedge's own vector, which is all that it has if it touches no other."""
_WHITEN_EVERY = 8


def walks(hypergraph: Hypergraph, hops: int, seed: int) -> Callable[[int], Tensor]:
    """A function from a width to the next columns of a sketch of where walks from a node's hyperedges go.

    Each hyperedge has a random vector, and a step leads to another one through a shared node. The columns
    are H (P + ... + P^hops) R for the steps P and the vectors R. P is never formed, so a hub costs no more
    than its incidences.
    """
    members, memberships, degrees = hypergraph.members, hypergraph.memberships, hypergraph.degrees()
    of_node = ((degrees > 1) / np.sqrt(np.maximum(degrees - 1, 1))).astype(np.float32)
    of_hyperedge = np.maximum(hypergraph.sizes(), 1) ** _SIZE_POWER
    down = Operator.scaled(memberships, members, None, of_hyperedge)
    ones = members.matrix()
    staying = ones @ of_node * of_hyperedge
    leaving = ones @ (of_node * down.matrix().sum(1, dtype=np.float64)) - staying
    share = (staying > 0) / leaving.clip(1e-12)
    up, sums = Operator.scaled(members, memberships, share, of_node), Operator(memberships, ones.data)
    own, draw = torch.from_numpy(-share * staying).float()[:, None], gaussian("walks", seed)

    def columns(width: int) -> Tensor:
        x = vectors = draw(hypergraph.num_hyperedges, width)
        for hop in range(hops, 0, -1):
            x = (up @ (down @ x)).addcmul_(x, own).add_(vectors, alpha=1 if hop > 1 else _OWN_SHARE)
        return sums @ x

    return columns


def modes(hypergraph: Hypergraph, width: int, rounds: int, regulariser: float, seed: int) -> Tiles:
    """The slowest modes of diffusion, by subspace iteration; then spread for half as many rounds again.

    Plain diffusion is slowest in small, loosely attached groups. Adding `regulariser` to every degree and
    size makes those leak, which leaves the modes of the dense core. Spreading takes them to the other nodes.
    """
    tiles, draw = Tiles(allocate((hypergraph.num_nodes, width)), hypergraph), gaussian("modes", seed)
    tiles.set_rows(lambda rows: draw(rows.stop - rows.start, width))
    scales = ((count + regulariser).clip(1) ** -0.5 for count in (hypergraph.sizes(), hypergraph.degrees()))
    there = Operator.scaled(hypergraph.members, hypergraph.memberships, *scales)

    def diffuse(steps: int, x: Tensor) -> Tensor:
        for _ in range(steps):
            x = there.transpose @ (there @ x)
        return x

    for done in range(0, rounds, _WHITEN_EVERY):
        whiten(tiles)
        tiles.map_columns(partial(diffuse, min(_WHITEN_EVERY, rounds - done)))
    tiles.set_rows(lambda rows: unit(tiles.rows(rows)))
    average = Smoothing.mean(hypergraph)
    tiles.map_columns(partial(average.power, rounds // 2))
    return tiles
