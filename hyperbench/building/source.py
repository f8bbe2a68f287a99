"""The contract between a builder and the shared steps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hyperbench.archive.manifest import Terms
from hyperbench.hypergraph import Features, Hypergraph
from hyperbench.support.settings import Settings


@dataclass(frozen=True, eq=False)
class Cut:
    """A hypergraph with some of its hyperedges cut in two."""

    hypergraph: Hypergraph
    origins: np.ndarray
    """For each hyperedge, the source hyperedge that it is, or is a half of."""


@dataclass(frozen=True, eq=False)
class Source:
    """A raw source as arrays, in an order that depends on its content alone. The shared steps shuffle it."""

    hypergraph: Hypergraph
    labels: np.ndarray | None = None
    """Class of each node, -1 for none."""
    class_names: list[str] | None = None
    features: Features | None = None
    """Dense (it may be mapped; float16 stays float16) or sparse."""
    feature_names: list[str] | None = None
    """One for each column of `features`. They serve messages only."""
    nodes: pa.Table | Path | None = None
    """`source_id` and optionally `title`, a row per node: a table or a Parquet file. Default: the index."""
    hyperedges: pa.Table | Path | None = None
    """`source_id`, a row per hyperedge. Never a person's name."""
    cut: Cut | None = None
    """The source's own cut for disambiguation, if it has one."""
    dropped: dict[str, int] = field(default_factory=dict)
    """Records left out, by reason."""
    text: pa.Table | Path | None = None
    """A row per node, with any of the columns `title`, `abstract` and `text`: a table or a Parquet file.

    Those are joined by line breaks. Default: the `title` of `nodes`, if any.
    """
    features_saw_uncut: bool = False
    """Whether `embed` made `features` from this very hypergraph."""


@dataclass(frozen=True)
class Job:
    """What a builder is given."""

    paths: tuple[Path, ...]
    workspace: Path
    """Scratch folder, kept after a kill and handed back only for the same inputs and options."""
    memory_limit: int
    """Bytes."""


@dataclass(frozen=True)
class Builder:
    """Registered under the entry-point group `hyperbench.builders`."""

    summary: str
    read: Callable[[Job, Any], Source]
    """Called with an instance of `options`."""
    terms: Terms | None = None
    """Of what a synthetic builder makes. Files in a layout may be anybody's: their terms are a recipe's."""
    options: type[Settings] = Settings
    """Each field is a flag of `hyperbench build`. A `Path` field names a further input file."""
    synthetic: bool = False
    complete: Callable[[tuple[Path, ...]], tuple[Path, ...]] = tuple
    """From the user's paths, all that `read` needs, where a file has a partner beside it."""
