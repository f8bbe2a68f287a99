"""A result: what `evaluate` found, with all that a leaderboard entry needs and no predictions."""

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Discriminator, Field, Tag, ValidationError

from hyperbench import __version__
from hyperbench.archive.manifest import Record
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.submission import OnHypergraph, Provenance
from hyperbench.names import NUM_FOLDS
from hyperbench.support.files import make_room, write_text
from hyperbench.support.settings import describe

NUM_REPLICATES = 256
SCORES_HEAD = "scores"
"""The only head of a pair-score submission."""
MAX_BYTES = 10**7
BLIND = (
    "The embeddings put sibling halves close together, yet show no trace of the cut between them. A model "
    "that reads only features does that. So does one trained with --uncut or on the raw source, and then "
    "the score is void: that hypergraph holds the answers. Train on the task's own hypergraph."
)
"""What `blind_to_cut` means, for the user."""

Share = Annotated[float, Field(ge=0, le=1)]
PerFold = Annotated[list[Share], Field(min_length=NUM_FOLDS, max_length=NUM_FOLDS)]
Replicates = Annotated[list[Share], Field(min_length=NUM_REPLICATES, max_length=NUM_REPLICATES)]
"""Of `ap`; `ci95` is their `interval`. Replicate i uses the same draws for every submission."""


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

    @property
    def count(self) -> int:
        return self.pairs


class ProtocolResult(HeadScores):
    """Under a pair protocol: the scores of `head`, which is cosine unless an older release chose it."""

    head: str
    heads: dict[str, HeadScores]
    shortcut: Shortcut | None
    """The best in the archive's manifest."""
    breakdown: list[Band] | None = None
    replicates: Replicates = Field(repr=False)


class QueryBand(Record):
    """The test queries whose size or degree lies from `low` to `high`."""

    by: Literal["size", "degree"]
    low: int
    high: int
    queries: int
    chance: Share
    ap: Share

    @property
    def count(self) -> int:
        return self.queries


class SearchResult(Record):
    """Under `search`: means over the test queries."""

    version: int
    ap: Share
    ci95: tuple[Share, Share]
    valid_ap: Share | None
    """None for rankings that leave out the validation queries."""
    chance: Share
    """The AP when all candidates tie."""
    top: dict[str, Share]
    """Such as `hits@1` or `precision@10`."""
    queries: int
    candidates: int
    breakdown: list[QueryBand] | None = None
    replicates: Replicates = Field(repr=False)


def _kind_of(scores: Any) -> str:
    is_search = "queries" in scores if isinstance(scores, dict) else isinstance(scores, SearchResult)
    return "queries" if is_search else "pairs"


AnyResult = Annotated[
    Annotated[SearchResult, Tag("queries")] | Annotated[ProtocolResult, Tag("pairs")], Discriminator(_kind_of)
]
Kind = Literal["embeddings", "rankings", "pair-scores"]


class Scored(Record):
    """Its subclass has the field `protocols`."""

    if TYPE_CHECKING:
        protocols: dict[str, AnyResult]

    @property
    def search(self) -> SearchResult | None:
        return next((each for each in self.protocols.values() if isinstance(each, SearchResult)), None)

    @property
    def pairs(self) -> dict[str, ProtocolResult]:
        """The scores under the pair protocols."""
        return {name: each for name, each in self.protocols.items() if isinstance(each, ProtocolResult)}


class Result(OnHypergraph, Scored):
    synthetic: bool
    kind: Kind
    dimensions: int | None
    sha256: str
    """Of the submission's values, whichever format held them."""
    provenance: Provenance | None
    blind_to_cut: bool = False
    """The embeddings are of features alone, or have seen the answers; see `leakage`."""
    hyperbench_version: str = __version__
    protocols: dict[str, AnyResult]
    """`search` first, then the pair protocols."""
    omitted: dict[str, str] = Field(default={})
    """Why a protocol has no score here."""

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
