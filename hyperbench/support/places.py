"""Where to write when the cache may be read-only, as a cluster's shared one often is."""

import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_cache_path

from hyperbench.errors import HyperbenchError
from hyperbench.support.files import home


def caches(*folders: str) -> list[Path]:
    """The caches to look in for `folders`, ending with `home()`. This user can write them in the first.

    The others are read-only. Nearly always there are none, and nothing outside `home()` is looked at.
    """
    found: list[Path] = []
    for cache in _candidates():
        found.insert(0, cache)
        if all(_writable(cache / folder) for folder in folders):
            break
    return found


def own(folder: str) -> Path:
    """The cache's `folder`, made where this user can write it."""
    path = caches(folder)[0] / folder
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HyperbenchError(
            f"Cannot make {path}: {error.strerror}. Point HYPERBENCH_HOME at a folder that you can write to."
        ) from None
    return path


def private() -> Path | None:
    """A lasting temporary folder that only this user can enter, unless another has taken its name."""
    user = os.getuid() if hasattr(os, "getuid") else None  # Windows gives each user a temporary folder.
    try:
        path = Path(tempfile.gettempdir(), "hyperbench" if user is None else f"hyperbench-{user}")
        path.mkdir(0o700, exist_ok=True)
        found = path.lstat()
    except OSError:
        return None
    mine = user is None or (found.st_uid == user and not found.st_mode & 0o077)
    return path if mine and stat.S_ISDIR(found.st_mode) else None


def _candidates() -> Iterator[Path]:
    yield home()
    if home() != (usual := user_cache_path("hyperbench")):
        if not os.path.lexists(home()):  # A slip, or a disk that is not mounted. Let it show.
            return
        yield usual
    if path := private():
        yield path


def _writable(folder: Path) -> bool:
    """Whether it takes new files, or could be made. A file in its way is a mistake, and is left to show."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    return not os.path.isdir(nearest) or os.access(nearest, os.W_OK | os.X_OK)  # noqa: PTH112
