"""A result: what `evaluate` found, with all that a leaderboard entry needs and no predictions."""

import json
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, ValidationError

from hyperbench import __version__
from hyperbench.archive.manifest import Record
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.submission import Provenance
from hyperbench.names import NUM_FOLDS
from hyperbench.support.files import make_room, write_text
from hyperbench.support.settings import describe

NUM_REPLICATES = 256
SCORES_HEAD = "scores"
"""The only head of a pair-score submission."""
MAX_BYTES = 10**7
BLIND = (
    "The embeddings put sibling halves close together, yet show no trace of the cut between them. A model "
    "that reads only features does that. So does one trained on the clustering task or the raw source, and "
    "then the score is void: their hypergraph holds the answers. Train on the disambiguation task itself."
)
"""What `blind_to_cut` means, for the user."""

Share = Annotated[float, Field(ge=0, le=1)]
PerFold = Annotated[list[Share], Field(min_length=NUM_FOLDS, max_length=NUM_FOLDS)]


def interval(replicates: ArrayLike) -> tuple[float, float]:
    """The 95% interval from replicates, or from the differences between two results' replicates."""
    low, high = np.quantile(np.asarray(replicates), [0.025, 0.975], method="median_unbiased")
    return float(low), float(high)


class HeadScores(Record):
    """Test scores. `ap` and `auroc` are the means of `folds` and `fold_auroc`."""

    ap: Share
    auroc: Share
    ci95: tuple[Share, Share]
    folds: PerFold
    fold_auroc: PerFold
    fold_std: float
    """Sample standard deviation of `folds`."""
    valid_ap: Share | None
    """Mean over the folds; none for pair scores."""


class Shortcut(Record):
    name: str
    ap: Share


class Band(Record):
    """The test pairs whose smaller size or degree lies from `low` to `high`, over all folds."""

    by: Literal["size", "degree"]
    low: int
    high: int
    pairs: int
    chance: Share
    """Share of positives, which is the AP of guessing."""
    ap: Share | None
    """Mean over the folds in which the band has both labels."""


class ProtocolResult(HeadScores):
    """The scores of `head`, the one of `heads` with the best `valid_ap`."""

    head: str
    heads: dict[str, HeadScores]
    shortcut: Shortcut | None
    """The best in the archive's manifest."""
    breakdown: list[Band] | None = None
    replicates: list[Share] = Field(min_length=NUM_REPLICATES, max_length=NUM_REPLICATES, repr=False)
    """Of `ap`; `ci95` is their `interval`. Replicate i uses the same draws for every submission."""


class Result(Record):
    dataset: str
    digest: str
    synthetic: bool
    task: str
    kind: Literal["embeddings", "pair-scores"]
    dimensions: int | None
    sha256: str
    """Of the submission's values, whichever format held them."""
    provenance: Provenance | None
    blind_to_cut: bool = False
    """The embeddings are of features alone, or have seen the answers; see `leakage`."""
    hyperbench_version: str = __version__
    protocols: dict[str, ProtocolResult]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def save(self, path: str | PathLike[str]) -> None:
        self.require_savable(Path(path))
        write_text(Path(path), json.dumps(self.to_dict()) + "\n")

    @classmethod
    def require_savable(cls, path: Path) -> None:
        """A result may replace another, but not embeddings or anything else. Call it before long work."""
        if path.exists() and path.stat().st_size:
            try:
                cls.load(path)
            except HyperbenchError:
                raise HyperbenchError(
                    f"A result would overwrite {path}, which is not one. Name another, such as result.json."
                ) from None
        make_room(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        path = Path(path)
        fix = "Write one with `hyperbench evaluate --out` or `hyperbench run --out`."
        if not path.is_file():
            raise HyperbenchError(f"There is no result file {path}. {fix}")
        if path.stat().st_size > MAX_BYTES:
            raise HyperbenchError(f"{path} is not a result, which is a small JSON file. {fix}")
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except (ValueError, RecursionError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else f"it is not JSON: {error}"
            raise HyperbenchError(f"{path} is not a result ({cause}). {fix}") from None
