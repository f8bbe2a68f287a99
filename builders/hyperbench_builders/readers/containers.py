"""Input files as byte streams, whether plain, compressed, or inside folders, zip files and tar files."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from hyperbench.datasets.raw_files import expand, is_hidden
from hyperbench.errors import HyperbenchError

MAX_NESTING = 3
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    rb"\xfd7zXZ\0": lzma.LZMAFile,
    rb"BZh\d1AY&SY": bz2.BZ2File,
    rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
"""By the pattern of the first bytes."""
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_HEAD = 1 << 20
_LARGE = 2 << 30
_TRAIL = 64 << 20


@dataclass(frozen=True)
class Member:
    """One decompressed file. It can be read only until the next member is asked for."""

    path: str
    """Where it is, such as `dumps/mag.zip/mag/Papers.txt.gz`."""
    stream: io.BufferedReader

    @property
    def name(self) -> str:
        return plain_name(self.path)

    def head(self) -> bytes:
        """Up to the first megabyte, without consuming it."""
        return self.stream.peek(_HEAD)

    def head_lines(self) -> bytes:
        """The whole lines of `head`, and so whole characters."""
        return self.head().rpartition(b"\n")[0] or self.head()


def plain_name(path: str) -> str:
    """The file name in lower case, without the suffix of its compression."""
    return re.sub(r"\.(gz|xz|bz2|zstd?)$", "", PurePosixPath(path).name.lower())


def truncated(path: str, detail: object) -> HyperbenchError:
    return HyperbenchError(f"{path} is truncated or damaged ({detail}). Download or copy it again.")


def not_utf8(path: str) -> HyperbenchError:
    return HyperbenchError(f"{path} is not UTF-8 text, or is truncated. Convert it, or download it again.")


def members(
    paths: Iterable[Path],
    wanted: Callable[[str], object] = bool,
    advance: Callable[[float], None] = lambda amount: None,
) -> Generator[Member, None, None]:
    """Each file under `paths` whose path is `wanted`. `advance` is told of the bytes read from disk."""
    for path in expand(paths):
        place = path.as_posix()
        if place.lower().endswith(".7z"):
            raise HyperbenchError(f"{path} is a 7z file. Unpack it (`7z x`) and give the unpacked file.")
        if place.lower().endswith(".zip"):
            with _reporting(place), zipfile.ZipFile(path) as archive:
                for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                    if not entry.is_dir() and not is_hidden(PurePosixPath(entry.filename)):
                        with _open_entry(archive, entry, place) as stream:
                            share = entry.compress_size / max(entry.file_size, 1)
                            inner = f"{place}/{entry.filename}"
                            yield from _unwrap(_Watched(stream, inner, advance, share), wanted)
        else:
            large = path.stat().st_size > _LARGE and hasattr(os, "posix_fadvise")
            with io.BufferedReader(_ReadOnce(path) if large else io.FileIO(path)) as stream:
                yield from _unwrap(_Watched(stream, place, advance), wanted)


class _ReadOnce(io.FileIO):
    """Frees the page cache behind it, which reuses a few warm pages and leaves the staged files cached."""

    _freed = 0

    def readinto(self, buffer: Any) -> int | None:
        if (at := self.tell()) - self._freed >= _TRAIL:
            os.posix_fadvise(self.fileno(), self._freed, at - self._freed, os.POSIX_FADV_DONTNEED)
            self._freed = at
        return super().readinto(buffer)


class _Watched(io.RawIOBase):
    """Reports progress, and turns a decompressor's complaint into a message that names the file."""

    def __init__(
        self, stream: Any, path: str, advance: Callable[[float], None] | None = None, share: float = 1
    ) -> None:
        self.stream, self.path, self.advance, self.share = stream, path, advance, share

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _reporting(self.path):
            count = self.stream.readinto(buffer)
        if self.advance:
            self.advance(count * self.share)
        return count


def _unwrap(raw: _Watched, wanted: Callable[[str], object], depth: int = 0) -> Iterator[Member]:
    path = raw.path
    is_tar = path.lower().endswith(_TAR_SUFFIXES)
    if not is_tar and not wanted(path):
        return
    if depth > MAX_NESTING:
        raise HyperbenchError(f"{path} is packed more than {MAX_NESTING} levels deep. Unpack it first.")
    stream: io.BufferedReader[Any] = io.BufferedReader(raw, _HEAD)
    for start, decompress in _DECOMPRESSORS.items():
        if re.match(start, stream.peek(10)):
            stream = io.BufferedReader(_Watched(decompress(stream), path), _HEAD)
            break
    if not is_tar:
        if stream.peek(3).startswith(codecs.BOM_UTF8):  # Text goes on as bytes, past any codec.
            stream.read(3)
        yield Member(path, stream)
        return
    with _reporting(path), tarfile.open(fileobj=stream, mode="r|*", bufsize=1 << 16) as archive:
        for entry in archive:
            if entry.isfile() and not is_hidden(PurePosixPath(entry.name)):
                inner = _Watched(archive.extractfile(entry), f"{path}/{entry.name}")
                yield from _unwrap(inner, wanted, depth + 1)
        # tarfile takes a cut between entries for the end, and stops short of gzip's checksum.
        if not archive.fileobj.read(1):
            raise truncated(path, "the tar file has no end marker")
        while stream.read(_HEAD):
            pass


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, path: str) -> IO[bytes]:
    try:
        return archive.open(entry)
    except RuntimeError as error:  # A password, or a compression method that zipfile lacks.
        raise HyperbenchError(f"Cannot read {path}: {error}. Unpack it and give the folder.") from None


@contextmanager
def _reporting(path: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        if getattr(error, "errno", None):  # The disk's fault. bz2 and Arrow raise OSError without one.
            raise
        raise truncated(path, error) from None
