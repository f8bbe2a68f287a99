"""From a dataset's name or path to its archive. Opening a cached one imports no downloader and no builder."""

from os import PathLike
from pathlib import Path
from typing import Any

from hyperbench.archive import layout
from hyperbench.archive.reader import Archive
from hyperbench.datasets import catalog, terms
from hyperbench.datasets.cache import Slot, slots
from hyperbench.errors import HyperbenchError, require_known

AUTOMATIC_LIMIT = 10**9
"""Bytes that are fetched without a `download`."""

StrPath = str | PathLike[str]


def open_dataset(dataset: StrPath) -> Archive:
    """Open a dataset, fetching it first if it is not in the cache and takes at most 1 GB."""
    return cached(dataset) or _obtain(str(dataset), AUTOMATIC_LIMIT, force=False)


def download(dataset: str, *, force: bool = False) -> Archive:
    """Bring a dataset of any size into the cache. With `force`, a fresh copy replaces the cached one."""
    return (None if force else cached(dataset)) or _obtain(dataset, None, force=force)


def build(
    source: str,
    *paths: StrPath,
    name: str,
    memory_limit: int | str | None = None,
    force: bool = False,
    **options: Any,
) -> Archive:
    """Build the dataset `name` (or `name@version`) from raw files with the builder `source`.

    `memory_limit` is bytes, or text such as "6GB". Only `force` lets a build replace a dataset.
    """
    from hyperbench.datasets.build import build_named

    if not all(isinstance(path, str | PathLike) for path in paths):
        raise HyperbenchError("A builder takes paths of files. Save a table first, as Parquet or CSV.")
    archive = build_named(source, [Path(path) for path in paths], name, options, memory_limit, force=force)
    return terms.corrected(archive)


def cached(dataset: StrPath) -> Archive | None:
    """The archive if it is on disk. A known name wins over a folder so named; `./dblp` is the folder."""
    if isinstance(dataset, str) and catalog.is_reference(dataset):
        name, version = catalog.parse_reference(dataset)
        if listing := catalog.find(name, version):
            return _listed(listing)
        if built := [slot for slot in slots(name) if version in (None, slot.version)]:
            return terms.corrected(Archive.open(built[-1].path))
        if not Path(dataset, layout.MANIFEST).is_file():
            return None
    path = Path(dataset).expanduser()
    if isinstance(dataset, str) and path.name == dataset and not path.exists():
        require_known("dataset", dataset, known_names())
    return terms.corrected(Archive.open(path))


def known_names() -> list[str]:
    return sorted({listing.name for listing in catalog.listings()} | {slot.name for slot in slots()})


def _listed(listing: catalog.Listing) -> Archive | None:
    slot = Slot(listing.name, listing.version)
    if not slot.path.exists():
        return None
    archive = Archive.open(slot.path)
    if difference := listing.difference(archive.manifest):
        raise HyperbenchError(
            f"{slot.path} is not the catalog's {slot}: {difference}. "
            f"Replace it with: hyperbench download {slot} --force"
        )
    return terms.with_terms(archive, listing.terms)


def _obtain(reference: str, limit: int | None, *, force: bool) -> Archive:
    from hyperbench.datasets.obtain import obtain

    if obtain(reference, limit, force=force) and (archive := cached(reference)):
        return archive
    require_known("dataset", reference.partition("@")[0], known_names())
    raise HyperbenchError(f"No mirror has a release of {reference}. Check HYPERBENCH_MIRROR, or build it.")
