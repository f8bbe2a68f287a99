"""Adding several files to a user's folder, none of them before all are written."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from hyperbench.support.files import home

STAGING = ".hyperbench-partial"


@contextmanager
def filling(out: Path, last: str = "") -> Iterator[Path]:
    """Yield a hidden folder whose files move to `out` on success, the one named `last` last.

    One process at a time fills `out`, so what a killed one left can go.
    """
    staging = out / STAGING
    (home() / "locks").mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "locks" / f"{hashlib.sha256(bytes(out)).hexdigest()[:16]}.lock"):
        existed = out.exists()
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            yield staging
            for file in sorted(staging.iterdir(), key=lambda file: file.name == last):
                file.replace(out / file.name)
        finally:
            shutil.rmtree(staging)
            if not existed and not any(out.iterdir()):
                out.rmdir()
