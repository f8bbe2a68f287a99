"""The two kinds of submission, and the record of how `train` made one."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from hyperbench.archive.manifest import Record


class Provenance(Record):
    dataset: str
    digest: str
    task: str
    method: str
    track: Literal["label-free", "supervised"]
    settings: dict[str, JsonValue]
    seed: int
    search: dict[str, list[JsonValue]] = Field(default={})
    """The values tried for each setting that was chosen on validation pairs."""
    chosen: dict[str, dict[str, JsonValue]] = Field(default={})
    """For a supervised method, the settings that validation chose for each `protocol/fold`."""
    seconds: float
    peak_memory: int
    """Bytes resident in the training process."""
    hardware: str


class Embeddings(np.ndarray):
    """Node embeddings from `train`: an array, nodes x dimensions, that knows where it came from."""

    provenance: Provenance | None = None


@dataclass(frozen=True, eq=False)
class PairScores:
    """For each `(protocol, fold)`, a score per test pair in the task's order; higher means positive."""

    scores: dict[tuple[str, int], np.ndarray]
    provenance: Provenance | None = None
