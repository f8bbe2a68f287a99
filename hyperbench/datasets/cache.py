"""The cache: finished archives in `datasets/NAME@VERSION`, and all unfinished work in `work/NAME@VERSION`.

An archive enters by one rename, so readers need no lock. Writers hold the dataset's lock.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hyperbench.archive.reader import Archive
from hyperbench.datasets.catalog import is_reference, parse_reference
from hyperbench.support.files import home


@dataclass(frozen=True)
class Slot:
    """The place of one version of one dataset."""

    name: str
    version: int

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def path(self) -> Path:
        return home() / "datasets" / str(self)

    @property
    def work(self) -> Path:
        """Downloads and builders' stages, which a later attempt resumes from."""
        return home() / "work" / str(self)

    @property
    def downloads(self) -> Path:
        return self.work / "downloads"

    @property
    def staging(self) -> Path:
        """Where the next archive is written."""
        return self.work / "staging"

    @property
    def unpacked(self) -> Path:
        """Where the pinned members of a download lie during a build."""
        return self.work / "unpacked"

    @property
    def _replaced(self) -> Path:
        return self.work / "replaced"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock of a killed process, and its leavings go here."""
        from filelock import FileLock, Timeout

        from hyperbench.support.progress import note

        for folder in (self.path.parent, home() / "locks"):
            folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home() / "locks" / f"{self}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            note(f"Waiting for another process that is working on {self} ...")
            lock.acquire()
        try:
            self._tidy()
            self.work.mkdir(parents=True, exist_ok=True)
            yield
        finally:
            self._tidy()
            lock.release()

    def install(self) -> Archive:
        """Move the staged archive into place, and drop the work that led to it."""
        if self.path.exists():
            self.path.rename(self._replaced)
        self.staging.rename(self.path)
        shutil.rmtree(self.work, ignore_errors=True)
        return Archive.open(self.path)

    def _tidy(self) -> None:
        if self._replaced.exists() and not self.path.exists():
            self._replaced.rename(self.path)
        for folder in (self.staging, self.unpacked, self._replaced):
            shutil.rmtree(folder, ignore_errors=True)
        for folder in (self.downloads, self.work):
            with suppress(OSError):  # Only if it is empty.
                folder.rmdir()


def slots(name: str = "*") -> list[Slot]:
    """The archives in the cache, by name, oldest version first."""
    return _named((home() / "datasets").glob(f"{name}@*"))


def set_aside(name: str) -> list[Slot]:
    """The slots whose archive a killed replacement left in `work`."""
    return _named(path.parent for path in (home() / "work").glob(f"{name}@*/replaced"))


def _named(folders: Iterable[Path]) -> list[Slot]:
    references = (parse_reference(folder.name) for folder in folders if is_reference(folder.name))
    return [Slot(name, version) for name, version in sorted(references) if version]
