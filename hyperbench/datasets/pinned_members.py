"""The members that a recipe pins in a tar or zip file whose own bytes may change."""

import hashlib
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from lzma import LZMAError
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from hyperbench.datasets.catalog import Upstream

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, LZMAError, EOFError)


class _TooLarge(Exception):
    pass


def member_name(container: Upstream, path: PurePath) -> str | None:
    """The pinned member that `path` is. The folders above it do not matter: hosts name them freely."""
    parts = path.parts
    endings = ("/".join(parts[at:]) for at in range(len(parts)))
    return next((ending for ending in endings if ending in container.members), None)


def member_fault(path: Path, container: Upstream) -> str | None:
    """How the members of the file at `path` differ from the pinned ones."""
    missing = set(container.members)
    try:
        for name, stream in _members(path, container):
            if name not in missing:
                return f"it has {name} twice"
            missing.remove(name)
            found = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
            if (expected := container.members[name]) not in (None, found):
                return f"the SHA-256 of its {name} is {found} instead of {expected}"
    except _DAMAGE as error:
        return f"it is not a whole tar or zip file ({str(error).splitlines()[0]})"
    except _TooLarge:
        return f"its members have more than {container.max_size:,} bytes"
    if missing:
        return f"it lacks {min(missing)}" + (f" and {len(missing) - 1:,} more" if len(missing) > 1 else "")
    return None


def unpack_members(path: Path, container: Upstream, folder: Path) -> dict[str, Path]:
    """Copy the pinned members of a checked file into `folder`, under the recipe's names for them."""
    for name, stream in _members(path, container):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            shutil.copyfileobj(stream, file)
    return {name: folder / name for name in container.members}


def _members(path: Path, container: Upstream) -> Iterator[tuple[str, IO[bytes]]]:
    total = 0
    for inner, size, stream in _zip_files(path) if container.name.endswith(".zip") else _tar_files(path):
        if name := member_name(container, PurePosixPath(inner)):
            total += size
            if container.max_size and total > container.max_size:
                raise _TooLarge
            yield name, stream


def _tar_files(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    with tarfile.open(path, "r|*", bufsize=1 << 16) as tar:
        for entry in tar:
            if entry.isreg() and (stream := tar.extractfile(entry)):
                yield entry.name, entry.size, stream


def _zip_files(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            with archive.open(entry) as stream:
                yield entry.filename, entry.file_size, stream
