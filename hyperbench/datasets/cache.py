"""The cache: finished archives in `datasets/NAME@VERSION`, and all unfinished work in `work/NAME@VERSION`.

A writer works in a folder of its own, and its archive enters by one rename. So nothing rests on a lock.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hyperbench.archive.reader import Archive
from hyperbench.datasets.catalog import is_reference, parse_reference
from hyperbench.support.places import caches

if TYPE_CHECKING:  # `load` should not pay for it.
    from hyperbench.support.claims import Claim

_REPLACED = "replaced"


@dataclass(frozen=True)
class Slot:
    """The place of one version of one dataset."""

    name: str
    version: int

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def path(self) -> Path:
        """Where it is, or would go. The user's own copy wins over one in a read-only cache."""
        paths = [cache / "datasets" / str(self) for cache in _caches()]
        return next(filter(Path.exists, paths), paths[0])

    @property
    def work(self) -> Path:
        """Where downloads and builders' stages wait for a later attempt to resume from them."""
        return _caches()[0] / "work" / str(self)

    @contextmanager
    def attempt(self) -> Iterator["Attempt"]:
        """Wait for other writers, and take over what an earlier one left."""
        from hyperbench.support.claims import claim
        from hyperbench.support.progress import note

        own, *read_only = _caches()
        if read_only:
            note(f"{read_only[-1]} is read-only, so new datasets go to {own}.")
        (own / "datasets").mkdir(parents=True, exist_ok=True)
        with claim(self.work, str(self)) as turn:
            attempt = Attempt(self, turn, own / "datasets" / str(self))
            attempt.tidy()
            try:
                yield attempt
            finally:
                attempt.tidy()


@dataclass(frozen=True)
class Attempt:
    """One process's work towards a slot's archive."""

    slot: Slot
    _claim: "Claim"
    _target: Path

    @property
    def folder(self) -> Path:
        return self._claim.folder

    @property
    def downloads(self) -> Path:
        return self.folder / "downloads"

    @property
    def staging(self) -> Path:
        """Where the next archive is written."""
        return self.folder / "staging"

    @property
    def unpacked(self) -> Path:
        """Where the pinned members of a download lie during a build."""
        return self.folder / "unpacked"

    def install(self, *, force: bool) -> Archive:
        """Move the staged archive into place, and drop the work. Only `force` replaces one that is there."""
        self._claim.confirm()
        if force:
            with suppress(FileNotFoundError):
                self._target.rename(self.folder / _REPLACED)
        try:
            self.staging.rename(self._target)
        except OSError:
            if not self._target.exists():  # Or else another process finished at the same time.
                raise
        shutil.rmtree(self.folder, ignore_errors=True)
        return Archive.open(self._target)

    def tidy(self) -> None:
        """Undo a replacement that was cut short, and keep only what a later attempt can use."""
        replaced = self.folder / _REPLACED
        if replaced.exists() and not self._target.exists():
            replaced.rename(self._target)
        for folder in (self.staging, self.unpacked, replaced):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):  # Only if it is empty.
            self.downloads.rmdir()


def slots(name: str = "*") -> list[Slot]:
    """The archives in the cache, by name, oldest version first."""
    return _named(path.name for cache in _caches() for path in cache.glob(f"datasets/{name}@*"))


def set_aside(name: str) -> list[Slot]:
    """The slots whose archive a killed replacement left in `work`."""
    folders = (path.parent for path in _caches()[0].glob(f"work/{name}@*/{_REPLACED}"))
    return _named(folder.name.partition("~")[0] for folder in folders)


def _caches() -> list[Path]:
    return caches("datasets", "work")


def _named(names: Iterable[str]) -> list[Slot]:
    references = {parse_reference(name) for name in names if is_reference(name)}
    return [Slot(name, version) for name, version in sorted(references) if version]
