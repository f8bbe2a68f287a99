"""A synthetic hypergraph: planted classes, communities inside them, heavy tails, informative features.

Nodes lie on a line. A class is a stretch of it, and a community a run of 64 nodes. A hyperedge has a home on
the line and draws most members from its community, some from a few communities around, and a few from
anywhere. The incidences come from integer arithmetic on `support.draws`, so they are the same everywhere.
"""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hyperbench.archive.manifest import Terms
from hyperbench.building.source import Builder, Job, Source
from hyperbench.hypergraph import Hypergraph, Rows, chunks, index_dtype
from hyperbench.support import draws
from hyperbench.support.files import require_space
from hyperbench.support.progress import progress
from hyperbench.support.settings import Settings

COMMUNITY = 64
_REACH = np.repeat([1, 8, 64, 0], [10, 3, 1, 2])
"""Sixteen equally likely widths, in communities, of the stretch that a member comes from; 0 is the line."""
_CHUNK = 1 << 16


class SyntheticOptions(Settings):
    nodes: int = Field(10_000, ge=100, le=10**9, description="Number of nodes.")
    hyperedges: int | None = Field(None, ge=1, le=10**9, description="Default: as many as nodes.")
    incidences: int | None = Field(None, ge=1, le=8 * 10**9, description="Default: four per hyperedge.")
    classes: int = Field(20, ge=1, le=10**5, description="Number of planted classes.")
    features: int = Field(128, ge=0, le=4096, description="Width of the features; 0 for none.")
    dtype: Literal["float16", "float32"] = Field("float16", description="Type of the features.")
    seed: int = Field(0, ge=0, description="Another seed gives another hypergraph.")

    @property
    def num_hyperedges(self) -> int:
        return self.hyperedges or self.nodes

    @property
    def num_incidences(self) -> int:
        return self.incidences or 4 * self.num_hyperedges

    @property
    def largest(self) -> int:
        return min(self.nodes // 8, 100_000)

    @model_validator(mode="after")
    def _feasible(self) -> Self:
        if not self.num_hyperedges <= self.num_incidences <= self.num_hyperedges * self.largest // 2:
            raise ValueError(f"incidences must be 1 to {self.largest // 2} times the hyperedges")
        if self.classes > self.nodes // 4:
            raise ValueError("there can be one class for every 4 nodes at most")
        return self


def read(job: Job, options: SyntheticOptions) -> Source:
    features = job.workspace / "features"
    features.unlink(missing_ok=True)
    size = options.nodes * options.features * np.dtype(options.dtype).itemsize
    require_space(job.workspace, 2 * size, "the features and their copy in the archive")
    labels = _labels(options)
    return Source(
        Hypergraph.from_members(_members(options)),
        labels,
        [f"class {label}" for label in range(options.classes)],
        _features(options, labels, features) if options.features else None,
    )


def _apportion(weights: np.ndarray, total: int) -> np.ndarray:
    """Integers in proportion to `weights` that add up to `total`."""
    ends = np.cumsum(weights, dtype=np.float64)  # Sums of integers, so exact.
    ends /= ends[-1]
    ends *= total
    return np.diff(ends.astype(np.int64), prepend=0)


def _labels(options: SyntheticOptions) -> np.ndarray:
    """The largest class is up to three times the smallest."""
    weights = 100 + draws.below(200, np.arange(options.classes), "synthetic class", options.seed)
    return np.repeat(np.arange(options.classes, dtype=np.int32), _apportion(weights, options.nodes))


def _sizes(options: SyntheticOptions) -> np.ndarray:
    """One node each, and the other incidences shared out with a Pareto tail of exponent 2."""
    weights = np.empty(options.num_hyperedges, np.int32)
    for part in chunks(len(weights), _CHUNK):
        draw = 1 + draws.below(2**40, np.arange(part.start, part.stop), "synthetic size", options.seed)
        weights[part] = np.sqrt(2**52 // draw).astype(np.int32) - 63  # IEEE fixes a square root's bits.
    sizes = 1 + _apportion(weights, options.num_incidences - len(weights))
    while excess := int(np.maximum(sizes - options.largest, 0).sum()):
        np.minimum(sizes, options.largest, out=sizes)
        sizes += _apportion(sizes < options.largest, excess)
    return sizes


def _members(options: SyntheticOptions) -> Rows:
    dtype = index_dtype(max(options.num_incidences, options.nodes))
    indptr = np.concatenate([[0], np.cumsum(_sizes(options))]).astype(dtype)
    indices = np.empty(options.num_incidences, dtype)
    rows_per_chunk = max(1, _CHUNK * options.num_hyperedges // options.num_incidences)
    with progress("Drawing hyperedges", options.num_hyperedges) as advance:
        for part in chunks(options.num_hyperedges, rows_per_chunk):
            bounds = indptr[part.start : part.stop + 1]
            indices[bounds[0] : bounds[-1]] = _fill(options, part.start, np.diff(bounds))
            advance(part.stop - part.start)
    return Rows(indptr, indices, options.nodes)


def _fill(options: SyntheticOptions, first: int, sizes: np.ndarray) -> np.ndarray:
    """The ascending members of consecutive hyperedges. A repeated member is drawn again."""
    keys, missing, attempt = np.empty(0, np.int64), sizes.astype(np.int64), 0
    while missing.any():
        rows = np.repeat(np.arange(len(sizes)), missing)
        places = np.arange(len(rows)) - np.repeat(np.cumsum(missing) - missing, missing)
        nodes = _draw(options, first + rows, places, sizes[rows], attempt)
        drawn = np.sort(rows * options.nodes + nodes)
        drawn = drawn[np.diff(drawn, prepend=-1) > 0]
        if len(keys):
            drawn = drawn[keys.take(np.searchsorted(keys, drawn), mode="clip") != drawn]
        keys = np.insert(keys, np.searchsorted(keys, drawn), drawn)
        missing -= np.bincount(drawn // options.nodes, minlength=len(sizes))
        attempt += 1
    return keys % options.nodes


def _draw(
    options: SyntheticOptions, hyperedges: np.ndarray, places: np.ndarray, sizes: np.ndarray, attempt: int
) -> np.ndarray:
    """A candidate node for each place of each hyperedge."""
    counters = hyperedges << 20 | places
    bits = (draws.bits(counters, "synthetic member", options.seed, attempt) >> np.uint64(1)).view(np.int64)
    count = -(-options.nodes // COMMUNITY)
    reach = _REACH[bits & 15] * (1 + sizes // (COMMUNITY // 2))
    reach = np.where(reach, np.minimum(reach, count), count)
    home = hyperedges * count // options.num_hyperedges
    # A power of a uniform draw favours the first nodes of a community, which makes the degrees uneven.
    rank = (bits >> 4 & 1023) ** 2 * COMMUNITY >> 20
    community = (home + (bits >> 24) % reach - reach // 2) % count
    # Members from afar go to the first node of a block of 2**k communities, so some nodes become hubs.
    level = np.bitwise_count((bits >> 14 & 1023) ^ ((bits >> 14 & 1023) + 1)).astype(np.int64) - 1
    hub = (reach == count) & (level > 1)
    return (
        np.where(hub, (community >> level << level) * COMMUNITY, community * COMMUNITY + rank) % options.nodes
    )


def _noise(rows: np.ndarray, options: SyntheticOptions, stream: str) -> np.ndarray:
    """float32, a row for each of `rows`, uniform with variance 1. One draw makes eight values."""
    words = -(-options.features // 8)
    bits = draws.bits(rows[:, None] * words + np.arange(words), "synthetic", stream, options.seed)
    values = bits.astype("<u8", copy=False).view(np.int8)[:, : options.features]
    return (values + np.float32(0.5)) * np.float32(1 / 73.9)


def _features(options: SyntheticOptions, labels: np.ndarray, path: Path) -> np.ndarray:
    """Noise around the sum of a class's vector and a community's. Their pull does not grow with the width."""
    scale = np.float32(options.features**-0.25)
    with path.open("wb") as file, progress("Drawing features", options.nodes) as advance:
        classes = _noise(np.arange(options.classes), options, "class") * scale
        for part in chunks(options.nodes, COMMUNITY * max(1, 2048 // options.features)):
            nodes = np.arange(part.start, part.stop)
            communities = _noise(nodes[::COMMUNITY] // COMMUNITY, options, "community") * scale
            block = _noise(nodes, options, "node")
            block += np.repeat(communities, COMMUNITY, axis=0)[: len(nodes)]
            block += classes[labels[part]]
            file.write(block.astype(options.dtype).data)
            advance(len(nodes))
    return np.memmap(path, options.dtype, "r", shape=(options.nodes, options.features))


BUILDER = Builder(
    "A synthetic hypergraph with planted classes, for tests of scale.",
    read,
    Terms(licence="CC0-1.0", credit="Synthetic data generated by hyperbench", redistributable=True),
    SyntheticOptions,
    synthetic=True,
)
