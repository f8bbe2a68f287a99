"""All that is particular to a pair protocol, in one record. Nothing else branches on a protocol's name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PairProtocol:
    """A task's sampler draws its pairs, in the method of this name."""

    name: str
    audit_limit: float = 1.0
    """The AP that a structural shortcut may reach."""


PAIR_PROTOCOLS = {each.name: each for each in (PairProtocol("paper"), PairProtocol("hard", audit_limit=0.58))}
