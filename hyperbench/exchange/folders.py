"""Adding several files to a user's folder, none of them before all are written."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hyperbench.support.claims import claim

STAGING = ".hyperbench-partial"
"""How the names of unfinished work begin."""


@contextmanager
def filling(out: Path, last: str = "") -> Iterator[Path]:
    """Yield a hidden folder whose files move to `out` on success, the one named `last` last."""
    existed = out.exists()
    try:
        with claim(out / STAGING, str(out)) as turn:
            shutil.rmtree(turn.folder)  # What a killed process left.
            turn.folder.mkdir()
            try:
                yield turn.folder
                turn.confirm()
                for file in sorted(turn.folder.iterdir(), key=lambda file: file.name == last):
                    file.replace(out / file.name)
            finally:
                shutil.rmtree(turn.folder, ignore_errors=True)
    finally:
        if not existed:
            with suppress(OSError):  # Only if it is empty.
                out.rmdir()
