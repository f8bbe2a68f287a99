"""Arrays that are computed from a dataset once, and then read from the cache."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from hyperbench.support import stopwatch
from hyperbench.support.claims import claim
from hyperbench.support.files import sha256
from hyperbench.support.places import caches, own


def derived(folder: str, name: str, work: str, write: Callable[[Path], object]) -> np.ndarray:
    """The mapped array `name` in the cache's `folder`. If it is absent or damaged, `write` saves it as .npy.

    A file's name ends with its hash, so one rename publishes both. `work` names it in a notice.
    """
    if (found := _read(folder, name)) is not None:
        return found
    with stopwatch.stopped(), claim(own(folder) / name, work) as turn:
        if (found := _read(folder, name)) is not None:
            return found
        write(written := turn.folder / "unfinished.npy")
        turn.confirm()
        return _mapped(written.replace(turn.folder.with_name(_named(name, written))))


def _read(folder: str, name: str) -> np.ndarray | None:
    for cache in caches(folder):
        for path in sorted((cache / folder).glob(f"{name}.*.npy")):
            with suppress(OSError):
                if path.name == _named(name, path):
                    return _mapped(path)
    return None


def _named(name: str, path: Path) -> str:
    return f"{name}.{sha256(path)[:16]}.npy"


def _mapped(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))
