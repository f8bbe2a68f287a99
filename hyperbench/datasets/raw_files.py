"""A build's raw files, as a recipe records them: by name, size and hash, never by path."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from pathlib import Path, PurePath
from threading import Event

from hyperbench.archive.manifest import FileRecord
from hyperbench.datasets.catalog import Upstream
from hyperbench.datasets.pinned_members import member_fault
from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import progress

_PAGE = re.compile(rb"(?is)(\xef\xbb\xbf)?(\s|<\?xml.*?>|<!--.*?-->)*+<(!doctype\s+html|html|head|body)\b")


def expand(paths: Iterable[Path]) -> list[Path]:
    """The files given, and those in the folders given, but for hidden ones. Builders read exactly these.

    A file that is reached twice, through a link, counts once.
    """
    files = set()
    for path in paths:
        if path.is_file():
            files.add(path)
        elif path.is_dir():
            visible = (file for file in path.rglob("*") if not is_hidden(file.relative_to(path)))
            if not (inside := list(filter(Path.is_file, visible))):
                raise HyperbenchError(f"The folder {path} has no files.")
            files.update(inside)
        elif path.exists():
            raise HyperbenchError(f"{path} is not a regular file. Save it to a file, and give that.")
        else:
            raise HyperbenchError(f"{path} does not exist.")
    return sorted({file.resolve(): file for file in sorted(files, reverse=True)}.values())


def is_hidden(relative: PurePath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in relative.parts)


def by_name(paths: Iterable[Path]) -> dict[str, Path]:
    """Each file under its path from the deepest folder that holds them all, so a move changes nothing."""
    files = expand(paths)
    root = os.path.commonpath([file.parent for file in files]) if files else ""
    return {file.relative_to(root).as_posix(): file for file in files}


def record(path: Path, advance: Callable[[float], None] = lambda amount: None) -> FileRecord:
    digest, size = hashlib.sha256(), 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
            size += len(block)
            advance(len(block))
    return FileRecord(size=size, sha256=digest.hexdigest())


def record_all(files: Mapping[str, Path]) -> dict[str, FileRecord]:
    """Hash several files at a time. Ctrl-C does not wait for a large one to end."""
    if not files:
        return {}
    total, over = sum(path.stat().st_size for path in files.values()), Event()
    with progress("Hashing files", total, in_bytes=True) as advance, ThreadPoolExecutor(4) as pool:

        def step(amount: float) -> None:
            if over.is_set():
                raise CancelledError
            advance(amount)

        try:
            return dict(zip(files, pool.map(partial(record, advance=step), files.values()), strict=True))
        finally:
            over.set()


def not_data(start: bytes) -> str | None:
    """Why a file that begins so is not data. Hosts serve errors and log-in forms with status 200."""
    if not start:
        return "it is empty"
    return "it is a web page, such as an error or a log-in form" if _PAGE.match(start) else None


def mismatch(path: Path, found: FileRecord, expected: Upstream) -> str | None:
    """How the file at `path`, which hashed to `found`, differs from what is expected of it."""
    with path.open("rb") as file:
        if not expected.vouched and (fault := not_data(file.read(1024))):
            return fault
    if expected.size not in (None, found.size):
        return f"it has {found.size:,} bytes instead of {expected.size:,}"
    if expected.sha256 not in (None, found.sha256):
        return f"its SHA-256 is {found.sha256} instead of {expected.sha256}"
    if expected.git_blob:
        with path.open("rb") as file:
            blob = hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % found.size)).hexdigest()
        if blob != expected.git_blob:
            return f"its git blob id is {blob} instead of {expected.git_blob}"
    return member_fault(path, expected) if expected.members else None
