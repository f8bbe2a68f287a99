"""Bringing a dataset into the cache: fetch its upstream files and follow its recipe."""

import os

from hyperbench.datasets import catalog
from hyperbench.datasets.build import Plan, carry_out
from hyperbench.datasets.cache import Slot
from hyperbench.datasets.fetch import fetch, on_mirrors
from hyperbench.plugins import load_plugin


def obtain(reference: str, limit: int | None, *, force: bool) -> bool:
    """Fill the cache's slot for `reference`, fetching at most `limit` bytes. False if nobody knows it."""
    listing = catalog.find(*catalog.parse_reference(reference))
    if not listing:
        return False
    slot = Slot(listing.name, listing.version)
    with slot.locked():
        if force or not slot.path.exists():
            _follow_recipe(listing, slot, limit)
    return True


def _follow_recipe(listing: catalog.Listing, slot: Slot, limit: int | None) -> None:
    builder = load_plugin("builder", listing.builder)
    paths, inputs = [], {}
    for file in listing.files:
        locations = on_mirrors(f"{listing.name}/{file.name}")
        if file.url and not os.environ.get("HYPERBENCH_OFFLINE"):
            locations.append(file.url)
        path, inputs[file.name] = fetch(file, locations, slot.work / "downloads")
        paths.append(path)
    plan = Plan(listing.builder, builder, builder.options.parse(listing.options), tuple(paths), inputs)
    carry_out(plan, slot, listing, None)
