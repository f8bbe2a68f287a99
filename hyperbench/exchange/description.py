"""What a release says of itself, in its Croissant metadata and its card."""

from dataclasses import dataclass
from datetime import date

from hyperbench.archive.manifest import FileRecord, Manifest
from hyperbench.datasets.catalog import Listing

USES = (
    "Comparing methods of hypergraph representation learning on hyperedge disambiguation and node "
    "clustering. It is not for decisions about people."
)
LIMITATIONS = (
    "Unless the source has its own, disambiguation's answers are random cuts, which are easier than real "
    "splits of an identity. Test labels are public. The pairs' folds redraw splits of the same labels, so a "
    "supervised model must be trained afresh for each. The archive's uncut hypergraph holds the answers to "
    "disambiguation, and must not be used for it."
)
_UNSTATED = "Not assessed by the publisher of this release."


@dataclass(frozen=True)
class RecordSet:
    """One Parquet file of a release."""

    task: str
    kind: str
    """`queries`, `candidates`, `pairs` or `incidences`."""
    file: str


@dataclass(frozen=True)
class Description:
    manifest: Manifest
    listing: Listing | None
    files: dict[str, FileRecord]
    tables: list[RecordSet]
    published: date
    url: str | None
    creator: str | None
    private: bool

    @property
    def summary(self) -> str:
        counts = self.manifest.counts
        about = f"{self.listing.summary}. " if self.listing else ""
        kind = "synthetic hypergraph" if self.manifest.synthetic else "hypergraph"
        return (
            f"{about}A {kind} of {counts.num_nodes:,} nodes and {counts.num_hyperedges:,} hyperedges, "
            f"with frozen splits for {' and '.join(self.manifest.tasks)}."
        )

    @property
    def personal_data(self) -> str:
        none = "None: the data is synthetic."
        return none if self.manifest.synthetic else (self.listing and self.listing.personal_data) or _UNSTATED

    @property
    def biases(self) -> str:
        planted = "Its structure is planted, so scores on it say nothing about real data."
        return planted if self.manifest.synthetic else (self.listing and self.listing.biases) or _UNSTATED
