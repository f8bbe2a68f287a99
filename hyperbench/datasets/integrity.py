"""Checking that an archive is what its manifest, and the catalog, say it is."""

from hyperbench.archive.manifest import Manifest
from hyperbench.datasets.catalog import Listing
from hyperbench.errors import HyperbenchError


def counts_of(manifest: Manifest) -> dict[str, int]:
    return {**manifest.counts.model_dump(), "num_classes": manifest.num_classes}


def require_listed(manifest: Manifest, listing: Listing) -> None:
    """Refuse an archive that would stand under a catalog's name without being that dataset."""
    found = {**counts_of(manifest), "digest": manifest.digest, "synthetic": manifest.synthetic}
    expected = {**listing.counts, "digest": listing.digest, "synthetic": listing.synthetic}
    for key, value in expected.items():
        if value not in (None, found[key]):
            raise HyperbenchError(
                f"This is not the catalog's {listing.name}@{listing.version}: {key} is {found[key]}, and should "
                f"be {value}. Check the files' origin; `hyperbench build` takes them under another --name."
            )
