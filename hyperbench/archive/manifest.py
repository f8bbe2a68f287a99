"""`manifest.json`: all that is known of an archive without opening its arrays."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

FORMAT_VERSION = 1


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Terms(Record):
    """Whose data it is, and what may be done with it."""

    licence: str
    credit: str
    url: str | None = None
    redistributable: bool = False
    stated: bool = Field(default=False, exclude_if=lambda stated: not stated)
    """By whoever released the dataset. It is written only if set, since 0.1.0 refuses unknown fields."""


NOT_STATED = Terms(licence="Not stated", credit="The owner of the input files")


class FileRecord(Record):
    size: int
    sha256: str


class Counts(Record):
    num_nodes: int
    num_hyperedges: int
    num_incidences: int


class FeatureRecord(Record):
    width: int
    dtype: str
    layout: Literal["dense", "sparse"]
    checksum: str
    """Of the values, which the digest leaves out because float arithmetic differs between platforms."""


class Recipe(Record):
    """How the archive was made."""

    builder: str
    options: dict[str, JsonValue]
    inputs: dict[str, FileRecord]
    dropped: dict[str, int]
    """Records left out, by reason."""


class ProtocolRecord(Record):
    pairs: dict[str, list[int]]
    """For each split, the number of pairs in each fold."""
    positives_kept: float
    """Share of the candidate test positives that the protocol keeps, as a mean over the folds."""
    shortcuts: dict[str, float]
    """Mean test AP of each shortcut, as the better of the score and its negation."""
    checks: dict[str, bool]


class TaskRecord(Record):
    counts: Counts
    protocols: dict[str, ProtocolRecord]


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    name: str
    version: int
    digest: str
    synthetic: bool
    counts: Counts
    """Of the source hypergraph."""
    num_classes: int
    features: FeatureRecord | None
    tasks: dict[str, TaskRecord]
    omitted: dict[str, str]
    """Why the dataset lacks a task (`clustering`) or one protocol of it (`clustering/hard`)."""
    terms: Terms
    recipe: Recipe
    files: dict[str, FileRecord]
