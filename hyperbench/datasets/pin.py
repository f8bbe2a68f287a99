"""Recording in the catalog what a recipe gave on the real files."""

from pathlib import Path

from hyperbench.archive.manifest import FileRecord
from hyperbench.datasets import catalog
from hyperbench.datasets.api import cached
from hyperbench.datasets.cache import Slot
from hyperbench.datasets.fetch import Fetcher
from hyperbench.datasets.obtain import follow_recipe
from hyperbench.datasets.verify import verify
from hyperbench.errors import HyperbenchError
from hyperbench.support.files import write_text


def pin(reference: str, *, force: bool = False) -> Path:
    """Pin the cached build, or a fresh one. `force` always builds afresh, and may replace a pin."""
    listing = catalog.find(*catalog.parse_reference(reference))
    if not listing or listing.synthetic:
        raise HyperbenchError(f"Only a catalog recipe of real data can be pinned, and {reference} is none.")
    slot = Slot(listing.name, listing.version)
    if listing.digest and not force:
        raise HyperbenchError(
            f"{slot} is already pinned. Changed content is a new version, with its own file in "
            f"{catalog.FOLDER}. A pin that was never published can be replaced with --force."
        )
    with slot.attempt() as attempt:
        archive, unpinned = None if force else cached(str(slot)), listing.model_copy(update={"digest": None})
        archive = archive or follow_recipe(unpinned, attempt, Fetcher(), force=force)
    verify(archive)
    manifest = archive.manifest
    pinned = {
        "files": [_pinned(file, manifest.recipe.inputs) for file in listing.files],
        "size_bound": listing.size_bound if any(file.members for file in listing.files) else None,
        "counts": catalog.counts_of(manifest),
        "digest": manifest.digest,
        "features": catalog.feature_hashes(manifest),
    }
    path = catalog.recipe_path(slot.name, slot.version)
    write_text(
        path, listing.model_copy(update=pinned).model_dump_json(indent=2, exclude_defaults=True) + "\n"
    )
    return path


def _pinned(file: catalog.Upstream, inputs: dict[str, FileRecord]) -> catalog.Upstream:
    if file.members:
        return file.model_copy(update={"members": {name: inputs[name].sha256 for name in file.members}})
    return file.model_copy(update=inputs[file.name].model_dump())
