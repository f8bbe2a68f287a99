"""An archive as a release carries it: a Zstandard-compressed tar stream in parts, and an index."""

import io
import re
import shutil
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
from pydantic import Field, StringConstraints

from hyperbench.archive import layout
from hyperbench.archive.manifest import FileRecord, Manifest, Record
from hyperbench.archive.reader import Archive
from hyperbench.errors import HyperbenchError
from hyperbench.support.files import require_space
from hyperbench.support.progress import progress

PART_SIZE = 2_000_000_000
"""Below the 2 GiB that GitHub Releases take."""
_BLOCK = 1 << 20
_WORD = r"[A-Za-z0-9][A-Za-z0-9_.-]*"


class Index(Record):
    """`NAME-vVERSION.release.json`. It is written last, so a release that has one is complete."""

    manifest: Manifest
    parts: dict[Annotated[str, StringConstraints(pattern=f"^{_WORD}$")], FileRecord]
    """In order."""


class Latest(Record):
    """`NAME.latest.json`, which gives a version to a name that the catalog lacks."""

    version: int = Field(ge=1, lt=10**6)


def stem(name: str, version: int) -> str:
    return f"{name}-v{version}"


def index_name(name: str, version: int) -> str:
    return f"{stem(name, version)}.release.json"


def latest_name(name: str) -> str:
    return f"{name}.latest.json"


def versions_in(folder: Path, name: str) -> list[int]:
    pattern = re.compile(rf"{re.escape(name)}-v([0-9]+)\.release\.json")
    return [int(match[1]) for file in folder.iterdir() if (match := pattern.fullmatch(file.name))]


def pack(archive: Archive, folder: Path) -> list[Path]:
    """Write the parts. The same archive gives the same tar stream: it has no dates or owners."""
    manifest = archive.manifest
    parts = _PartWriter(folder / f"{stem(manifest.name, manifest.version)}.tar.zst")
    total = sum(record.size for record in manifest.files.values())
    with (
        progress("Compressing", total, in_bytes=True) as advance,
        pa.CompressedOutputStream(parts, "zstd") as stream,
        tarfile.open(fileobj=stream, mode="w", copybufsize=_BLOCK) as tar,  # type: ignore[call-overload]
    ):
        entry, content = tarfile.TarInfo(layout.MANIFEST), _stored(manifest)  # With the release's terms.
        entry.size = len(content)
        tar.addfile(entry, io.BytesIO(content))
        for name, record in manifest.files.items():
            entry = tarfile.TarInfo(name)
            entry.size = record.size
            with archive.file(name).open("rb") as file:
                tar.addfile(entry, file)
            advance(entry.size)
    return parts.paths


def unpack(manifest: Manifest, parts: Iterable[Path], folder: Path) -> None:
    """Fill the new `folder`. Only the manifest's files are written, as regular files of its sizes."""
    wanted = dict(manifest.files)
    for name in wanted:
        if not re.fullmatch(rf"({_WORD}/){{0,3}}{_WORD}\.(npy|parquet)", name):
            raise HyperbenchError(f"Its manifest names a file that no archive has: {name!r}.")
    total = sum(record.size for record in wanted.values())
    folder.mkdir(parents=True)
    require_space(folder, total, f"the archive of {manifest.name}")
    try:
        with (
            progress("Unpacking", total, in_bytes=True) as advance,
            pa.CompressedInputStream(_PartReader(parts), "zstd") as stream,
            tarfile.open(fileobj=stream, mode="r|", bufsize=_BLOCK) as tar,
        ):
            for number, entry in enumerate(tar):
                if number == 0 and entry.name == layout.MANIFEST and entry.size < 10**8:
                    continue  # For those who unpack by hand. The index's copy is the one that was checked.
                record = wanted.pop(entry.name, None)
                if not record or not entry.isreg() or entry.size != record.size:
                    raise HyperbenchError(f"It holds {entry.name!r}, which its manifest does not describe.")
                (folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / entry.name).open("wb") as file:
                    shutil.copyfileobj(tar.extractfile(entry), file, _BLOCK)  # type: ignore[arg-type]
                advance(entry.size)
    except (tarfile.TarError, OSError) as error:
        if getattr(error, "errno", None):  # The disk's fault. Arrow's complaints about data have no number.
            raise
        raise HyperbenchError(f"It cannot be unpacked ({error}).") from None
    (folder / layout.MANIFEST).write_bytes(_stored(manifest))


def _stored(manifest: Manifest) -> bytes:
    return f"{manifest.model_dump_json(indent=2)}\n".encode()


class _PartWriter(io.RawIOBase):
    def __init__(self, base: Path) -> None:
        self.base, self.room = base, 0
        self.paths: list[Path] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        while rest:
            if not self.room:
                self.paths.append(self.base.with_name(f"{self.base.name}.{len(self.paths):03}"))
                self.room = PART_SIZE
            with self.paths[-1].open("ab") as file:
                count = file.write(rest[: self.room])
            rest, self.room = rest[count:], self.room - count
        return len(data)


class _PartReader(io.RawIOBase):
    def __init__(self, paths: Iterable[Path]) -> None:
        self.files = self._open(paths)
        self.file = next(self.files, None)

    @staticmethod
    def _open(paths: Iterable[Path]) -> Iterator[io.BufferedReader]:
        for path in paths:
            with path.open("rb") as file:
                yield file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self.file:
            if count := self.file.readinto(buffer):
                return count
            self.file = next(self.files, None)
        return 0
