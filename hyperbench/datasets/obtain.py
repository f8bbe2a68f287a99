"""Bringing a dataset into the cache: a mirror's release if there is one, or else the catalog's recipe."""

import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from pydantic import ValidationError

from hyperbench.archive.manifest import FileRecord, Record
from hyperbench.archive.reader import Archive
from hyperbench.datasets import catalog, release_format
from hyperbench.datasets.cache import Attempt, Slot, set_aside
from hyperbench.datasets.catalog import Listing, Upstream
from hyperbench.datasets.fetch import Fetcher, Location, Unavailable, on_mirrors, shown
from hyperbench.datasets.pinned_members import unpack_members
from hyperbench.datasets.raw_files import record_all
from hyperbench.datasets.verify import verify
from hyperbench.errors import HyperbenchError
from hyperbench.support.plugins import load_plugin
from hyperbench.support.progress import note
from hyperbench.support.settings import describe

_MAX_INDEX = 10**8
_QUICKLY_FETCHED = 10**7
_MOST_NAMES = 6
R = TypeVar("R", bound=Record)


def obtain(reference: str, limit: int | None, *, force: bool) -> bool:
    """Fill the cache's slot for `reference`, fetching at most `limit` bytes. False if nobody knows it."""
    name, version = catalog.parse_reference(reference)
    fetcher = Fetcher()
    if listing := catalog.find(name, version):
        version = listing.version
    elif not version:
        released = (
            latest.version
            for latest in _documents(fetcher, release_format.latest_name(name), release_format.Latest)
        )

        if not (version := max([*released, *(slot.version for slot in set_aside(name))], default=None)):
            return False
    slot = Slot(name, version)
    with slot.attempt() as attempt:
        if slot.path.exists() and not force:
            return True  # Another process got there first.
        if listing and listing.synthetic:
            follow_recipe(listing, attempt, fetcher, force=force)
        elif not _from_release(attempt, listing, fetcher, limit, force=force):
            if not listing:
                return False
            _require_within(limit, listing.download_size, slot, listing.obtain)
            follow_recipe(listing, attempt, fetcher, force=force)
    return True


def follow_recipe(listing: Listing, attempt: Attempt, fetcher: Fetcher, *, force: bool) -> Archive:
    """Fetch the upstream files and build them."""
    from hyperbench.datasets.build import BuildPlan, carry_out  # A release needs none of the building steps.

    def locations(file: Upstream) -> list[Location]:
        upstream = [file.url] if file.url and not os.environ.get("HYPERBENCH_OFFLINE") else []
        return [*on_mirrors(f"{listing.name}/{file.name}"), *upstream]

    def forget(most: float) -> None:
        """Remove the downloads of up to `most` bytes that no hash vouches for."""
        for path in (attempt.downloads / file.name for file in listing.files if not file.vouched):
            if path.exists() and path.stat().st_size <= most:
                path.unlink()

    if force:
        forget(math.inf)
    try:
        copies = fetcher.get_all(listing.files, locations, attempt.downloads)
    except Unavailable as error:
        raise HyperbenchError(f"{error}\n{_by_hand(listing)}") from None
    files: dict[str, Path] = {}
    inputs: dict[str, FileRecord] = {}
    for file, (path, found) in zip(listing.files, copies, strict=True):
        if file.members:
            unpacked = unpack_members(path, file, attempt.unpacked)
            files, inputs = files | unpacked, inputs | record_all(unpacked)
        else:
            files[file.name], inputs[file.name] = path, found
    builder = load_plugin("builder", listing.builder)
    settings = builder.options.parse(listing.options)
    plan = BuildPlan(listing.builder, builder, settings, tuple(sorted(files.values())), inputs)
    try:
        return carry_out(plan, attempt, listing, None, force=force)
    except Exception:
        forget(_QUICKLY_FETCHED)  # One of them may be a server's error message.
        if any(not file.vouched and (attempt.downloads / file.name).exists() for file in listing.files):
            note(f"The downloads are kept. To fetch them again: hyperbench download {attempt.slot} --force")
        raise


def _by_hand(listing: Listing) -> str:
    names = ", ".join(file.name for file in listing.files)
    if len(listing.files) > _MOST_NAMES:
        names = f"the {len(listing.files)} files that `hyperbench info {listing.name}` lists"
    offline = "HYPERBENCH_OFFLINE is set, so only mirrors were asked. " * bool(
        os.environ.get("HYPERBENCH_OFFLINE")
    )
    return (
        f"{listing.obtain or f'{offline}Try again, or name a mirror in HYPERBENCH_MIRROR.'} "
        f"With {names} in a folder DIR, run: hyperbench build {listing.builder} DIR --name {listing.name}"
    )


def _require_within(limit: int | None, size: int | None, slot: Slot, hint: str | None = None) -> None:
    if limit is not None and (size is None or size > limit):
        amount = "of unknown size" if size is None else f"of up to {catalog.in_units(size)}"
        raise HyperbenchError(
            f"{slot.name} is not in the cache, and a download {amount} does not start by itself. "
            f"{hint + ' ' if hint else ''}Run: hyperbench download {slot}"
        )


def _documents(fetcher: Fetcher, name: str, kind: type[R]) -> Iterator[R]:
    """Each mirror's copy of a small JSON file."""
    for location in on_mirrors(name):
        try:
            with TemporaryDirectory() as folder:
                path, _ = fetcher.get(Upstream(name=name, max_size=_MAX_INDEX), [location], Path(folder))
                document = kind.model_validate_json(path.read_bytes())
        except Unavailable:
            continue
        except ValidationError as error:
            note(f"Ignoring {shown(location)}: {describe(error)}.")
            continue
        yield document


def _from_release(
    attempt: Attempt, listing: Listing | None, fetcher: Fetcher, limit: int | None, *, force: bool
) -> bool:
    """Install the first good release. With no recipe to fall back on, a bad one is the error."""
    slot, failure = attempt.slot, None
    for index in _documents(
        fetcher, release_format.index_name(slot.name, slot.version), release_format.Index
    ):
        _require_within(limit, sum(part.size for part in index.parts.values()), slot)
        try:
            _stage_release(index, attempt, listing, fetcher)
        except HyperbenchError as error:
            shutil.rmtree(attempt.staging, ignore_errors=True)
            failure = HyperbenchError(f"A mirror's release of {slot} cannot be used. {error}")
            if listing:
                note(str(failure))
        else:
            attempt.install(force=force)
            return True
    if failure and not listing:
        raise failure
    return False


def _stage_release(
    index: release_format.Index, attempt: Attempt, listing: Listing | None, fetcher: Fetcher
) -> None:
    manifest = index.manifest
    if (found := Slot(manifest.name, manifest.version)) != attempt.slot:
        raise HyperbenchError(f"It holds {found}.")
    if listing and (difference := listing.difference(manifest)):
        raise HyperbenchError(f"It is not the catalog's: {difference}.")
    if listing and not listing.has_features_of(manifest):
        raise HyperbenchError("Its features or text are not the pinned ones.")
    parts = [
        fetcher.get(Upstream(name=name, **record.model_dump()), on_mirrors(name), attempt.downloads)[0]
        for name, record in index.parts.items()
    ]
    release_format.unpack(manifest, parts, attempt.staging)
    verify(Archive.open(attempt.staging))
