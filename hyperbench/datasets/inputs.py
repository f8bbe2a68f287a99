"""A build's raw files, as a recipe records them: by name, size and hash, never by path."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hyperbench.archive.manifest import FileRecord
from hyperbench.datasets.catalog import Upstream
from hyperbench.errors import HyperbenchError
from hyperbench.files import sha256
from hyperbench.progress import progress


def expand(paths: Iterable[Path]) -> list[Path]:
    """The files given, and those in the folders given, but for hidden ones."""
    files = set()
    for path in paths:
        if path.is_file():
            files.add(path)
        elif path.is_dir():
            inside = [file for file in path.rglob("*") if file.is_file() and not _hidden(file, path)]
            if not inside:
                raise HyperbenchError(f"The folder {path} has no files.")
            files.update(inside)
        elif path.exists():
            raise HyperbenchError(f"{path} is not a regular file. Save it to a file, and give that.")
        else:
            raise HyperbenchError(f"{path} does not exist.")
    return sorted(files)


def _hidden(file: Path, root: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in file.relative_to(root).parts)


def by_name(paths: Iterable[Path]) -> dict[str, Path]:
    """Each file under its path from the deepest folder that holds them all, so a move changes nothing."""
    files = expand(paths)
    root = os.path.commonpath([file.parent for file in files]) if files else ""
    return {file.relative_to(root).as_posix(): file for file in files}


def record(path: Path) -> FileRecord:
    return FileRecord(size=path.stat().st_size, sha256=sha256(path))


def record_all(files: Mapping[str, Path]) -> dict[str, FileRecord]:
    if not files:
        return {}
    records = {}
    total = sum(path.stat().st_size for path in files.values())
    with progress("Hashing files", total, in_bytes=True) as advance, ThreadPoolExecutor(4) as pool:
        for name, found in zip(files, pool.map(record, files.values()), strict=True):
            records[name] = found
            advance(found.size)
    return records


def mismatch(path: Path, found: FileRecord, expected: Upstream) -> str | None:
    """How the file at `path`, which hashed to `found`, differs from what is expected of it."""
    if expected.size not in (None, found.size):
        return f"it has {found.size:,} bytes instead of {expected.size:,}"
    if expected.sha256 not in (None, found.sha256):
        return f"its SHA-256 is {found.sha256} instead of {expected.sha256}"
    if expected.git_blob:
        with path.open("rb") as file:
            blob = hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % found.size)).hexdigest()
        if blob != expected.git_blob:
            return f"its git blob id is {blob} instead of {expected.git_blob}"
    return None
