"""All that is particular to a pair protocol, in one record. Nothing else branches on a protocol's name."""

from dataclasses import dataclass

from hyperbench.archive.manifest import ProtocolRecord


@dataclass(frozen=True)
class PairProtocol:
    """A task's sampler draws its pairs, in the method of this name."""

    name: str
    audit_limit: float = 1.0
    """The AP that a structural shortcut may reach, besides a margin for chance."""
    withheld_above: float = 1.0
    """If a shortcut scores more, the pairs are not what the protocol promises, and no score is reported."""

    def failure(self, record: ProtocolRecord) -> str | None:
        """Why no score on these stored pairs is reported, if none is."""
        name, ap = max(record.shortcuts.items(), key=lambda item: item[1], default=("", 0))
        if ap <= self.withheld_above:
            return None
        return (
            f"its negatives could not be matched to its positives: the shortcut {name!r} scores AP {ap:.2f} "
            f"on them, where at most {self.withheld_above:.2f} is allowed."
        )


PAIR_PROTOCOLS = {
    each.name: each
    for each in (PairProtocol("paper"), PairProtocol("hard", audit_limit=0.58, withheld_above=0.60))
}
