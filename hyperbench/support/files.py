"""Where the cache is, and writing files so that a reader sees all or nothing."""

import hashlib
import os
import platform
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path

from hyperbench.errors import HyperbenchError

_STALE = 24 * 3600
"""Seconds."""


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
    """Yield an unused name beside `path`; the file or folder made there becomes `path` on success.

    The name tells whose it is, so that the next writer in the folder removes what a killed one left.
    """
    make_room(path)
    _remove_abandoned(path)
    temporary = path.with_name(f".partial-{machine()}.{os.getpid()}.{uuid4().hex[:8]}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        _remove(temporary)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """`atomic` for a large file that is long in the making, and is only ever opened, never renamed.

    Where the system allows, the file has no name until it is complete, so that a kill leaves nothing.
    """
    with atomic(path) as temporary, ExitStack() as stack:
        try:
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
            stack.callback(os.close, descriptor)
            (nameless := Path(f"/proc/self/fd/{descriptor}")).open("r+b").close()
        except (AttributeError, OSError):
            nameless = temporary
        yield nameless
        if nameless != temporary:
            try:  # Python follows the link only if it is given a descriptor, which an absolute path ignores.
                os.link(nameless, temporary, src_dir_fd=descriptor)
            except OSError:
                shutil.copyfile(nameless, temporary)


def machine() -> str:
    """Names the processes that share their ids: a host's, or a container's."""
    space = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    boot = Path("/proc/sys/kernel/random/boot_id")  # Hosts may share a name.
    names = platform.node(), space, boot.read_text() if boot.exists() else None
    return hashlib.sha256(repr(names).encode()).hexdigest()[:8]


def _remove_abandoned(path: Path) -> None:
    """A writer on another machine cannot be asked, so only its stale attempt at the same `path` goes."""
    for partial in path.parent.glob(".partial-*"):
        if match := re.fullmatch(r"\.partial-(?:(\w{8})\.(\d{1,9})\.)?[0-9a-f]{8}-(.+)", partial.name):
            import psutil

            with suppress(OSError):
                stale = match[3] == path.name and time.time() - partial.stat().st_mtime > _STALE
                if not psutil.pid_exists(int(match[2])) if match[1] == machine() else stale:
                    _remove(partial)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")
