"""What `list` and `info` say of a dataset, as JSON. Neither starts a download."""

from typing import Any

from hyperbench.archive import layout
from hyperbench.archive.manifest import Counts
from hyperbench.archive.reader import Archive
from hyperbench.datasets import catalog
from hyperbench.datasets.api import cached, known_names, open_dataset
from hyperbench.datasets.cache import Slot, slots
from hyperbench.errors import HyperbenchError, require_known


def overview() -> list[dict[str, Any]]:
    """A row for each dataset of the catalog, then for the other ones in the cache."""
    listings = {Slot(listing.name, listing.version): listing for listing in catalog.listings()}
    rows = []
    for slot in dict.fromkeys([*listings, *slots()]):
        try:
            archive = cached(str(slot)) if slot in listings else Archive.open(slot.path)
            rows.append(_row(listings.get(slot), archive))
        except HyperbenchError as error:
            known = {"name": slot.name, "version": slot.version, "status": "damaged", "summary": str(error)}
            rows.append(_row(listings.get(slot), None) | known)
    return rows


def details(dataset: str) -> dict[str, Any]:
    """The row of `overview`, with the manifest if the dataset is on disk and with the recipe if it is not."""
    archive = cached(dataset)
    if not archive:
        listing = catalog.find(*catalog.parse_reference(dataset))
        if not listing:
            require_known("dataset", dataset, known_names())
        elif not listing.synthetic:
            recipe = listing.model_dump(mode="json", include={"builder", "options", "files", "obtain"})
            return _row(listing, None) | {"recipe": recipe}
        archive = open_dataset(dataset)
    manifest = archive.manifest
    fields = manifest.model_dump(mode="json", exclude={"counts", "files"})
    degrees = archive.hypergraph(layout.SOURCE).degrees()
    found = {"path": str(archive.path), "num_isolated_nodes": int((degrees == 0).sum())}
    return _row(catalog.listing_of(archive.manifest), archive) | found | fields


def _row(listing: catalog.Listing | None, archive: Archive | None) -> dict[str, Any]:
    keys = (
        "name",
        "version",
        "status",
        "summary",
        "digest",
        "synthetic",
        *Counts.model_fields,
        "num_classes",
    )
    row: dict[str, Any] = dict.fromkeys((*keys, "download_bytes", "disk_bytes")) | {"cached": bool(archive)}
    if archive:
        manifest = archive.manifest
        row |= manifest.model_dump(include=set(keys)) | catalog.counts_of(manifest)
        row["status"] = "synthetic" if manifest.synthetic else "local"
        row["summary"] = f"From the {manifest.recipe.builder} builder"
        row["disk_bytes"] = sum(record.size for record in manifest.files.values())
    if listing:
        row |= listing.model_dump(include=set(keys), exclude_none=True) | listing.counts
        row |= {"status": listing.status, "download_bytes": listing.download_size}
    return row
