"""What a label-free method reads. A benchmark's task has it, and so has a user's own hypergraph."""

from typing import Protocol

from hyperbench.archive.text import Text
from hyperbench.hypergraph import Features, Hypergraph


class Observed(Protocol):
    """Ids are shuffled, so the first nodes or hyperedges are a fair sample."""

    @property
    def hypergraph(self) -> Hypergraph: ...

    @property
    def features(self) -> Features | None: ...

    @property
    def text(self) -> Text | None: ...

    @property
    def name(self) -> str:
        """The task that the output is for."""

    @property
    def dataset(self) -> str:
        """What messages call the data."""

    @property
    def digest(self) -> str:
        """With `view`, it identifies the hypergraph, and so whatever is cached for it."""

    @property
    def view(self) -> str: ...
