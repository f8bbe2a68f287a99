"""Where the cache is, and writing files so that a reader sees all or nothing."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path

from hyperbench.errors import HyperbenchError


def home() -> Path:
    """The cache folder."""
    return Path(os.environ.get("HYPERBENCH_HOME") or user_cache_path("hyperbench")).expanduser()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_space(folder: Path, needed: int, purpose: str) -> None:
    """Refuse to start on `purpose` unless the existing `folder` has `needed` free bytes."""
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise HyperbenchError(
            f"Not enough disk space for {purpose}: it needs {needed / 1e6:,.0f} MB and {folder} has "
            f"{free / 1e6:,.0f} MB free. Free some space or choose another place."
        )


def make_room(path: Path) -> None:
    """Make the folder of `path`, or say why nothing can be written there."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        cause = f"{path.parent} is not a folder" if path.parent.is_file() else error.strerror
        raise HyperbenchError(f"Cannot write {path}: {cause}. Choose another place.") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield an unused name beside `path`; the file or folder made there becomes `path` on success."""
    make_room(path)
    temporary = path.with_name(f".partial-{uuid4().hex[:8]}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        else:
            temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")
