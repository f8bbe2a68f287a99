"""The three kinds of submission, and the record of how `train` made one."""

import sys
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field, JsonValue, model_validator

from hyperbench.archive.manifest import Record
from hyperbench.errors import HyperbenchError

SOURCE_ID = "source_id"
"""The name of a column or array that holds the raw source's ids."""


class SwappedFeatures(Record):
    """A model was given these in place of the dataset's own."""

    sha256: str
    width: int
    source: str | None = None
    """Where they came from, if hyperbench made them."""


class OnHypergraph(Record):
    """The record of something that was made on one of a dataset's two hypergraphs."""

    dataset: str
    digest: str
    task: str
    uncut: bool = False
    features: SwappedFeatures | None = None

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """A record that does not say is from a release that gave clustering the uncut hypergraph."""
        return {"uncut": stored.get("task") == "clustering"} | stored if isinstance(stored, dict) else stored


class Provenance(OnHypergraph):
    method: str
    built_in: bool | None = None
    """Whether hyperbench's own code made it, with nothing of the user's. None in older records."""
    track: Literal["label-free", "supervised"]
    settings: dict[str, JsonValue]
    seed: int
    search: dict[str, list[JsonValue]] = Field(default={})
    """The values tried for each setting that was chosen on validation queries."""
    budget: int = 1
    """The method's: how many configurations were compared to choose its defaults."""
    chosen: dict[str, dict[str, JsonValue]] = Field(default={})
    """For a supervised method, the settings that validation chose for each `protocol/fold`."""
    seconds: float
    peak_memory: int
    """Bytes resident in the training process."""
    hardware: str


@dataclass(frozen=True)
class Headings:
    """What a user's matrix was labelled with."""

    ids: str | None = None
    """The name of the ids by which its rows were aligned."""
    columns: tuple[str, ...] | None = None
    """For a table, the name of each dimension."""


class Embeddings(np.ndarray):
    """Node embeddings from `train`: an array, nodes x dimensions, that knows where it came from."""

    provenance: Provenance | None = None
    headings: Headings = Headings()


@dataclass(frozen=True, eq=False)
class Rankings:
    """Scores for `search`; higher is better, and candidates that are not listed tie below all that are.

    `scores` is a sparse or dense matrix, test queries x candidates in the order of `task.search("test")`, or
    a table (a data frame, an Arrow table or a dict of arrays) of `query`, `candidate` and `score`, by id.
    `valid` is the same for the validation queries, which a table in `scores` may also hold.
    """

    scores: Any
    valid: Any = None
    provenance: Provenance | None = None


@dataclass(frozen=True, eq=False)
class PairScores:
    """For each `(protocol, fold)`, a score per test pair in the task's order; higher means positive."""

    scores: dict[tuple[str, int], np.ndarray]
    provenance: Provenance | None = None
    search: np.ndarray | Rankings | None = None
    """The same method's embeddings or rankings, which are scored under `search` alone."""


Submission = Embeddings | Rankings | PairScores


def require_in_order(value: Any, what: str) -> None:
    """Before a data frame or series is taken row by row: its index must not give another order."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(value, pandas.DataFrame | pandas.Series)):
        return
    if value.index.name or value.index.dtype.kind not in "iu" or not value.index.is_monotonic_increasing:
        raise HyperbenchError(
            f"{what} have an index that does not count their rows, and it would be ignored. Put the rows in "
            "the task's order, and give .to_numpy()."
        )
