"""Taking turns at a folder of unfinished work, without file locks, which clusters may ignore or refuse.

A process announces itself with a marker beside the folder, and steps back if it sees another's. It then works
under a name of its own. So the turns only save work: two processes that miss each other share no file.
"""

import os
import random
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from uuid import uuid4

import psutil

from hyperbench.errors import HyperbenchError
from hyperbench.support import progress
from hyperbench.support.files import machine

PATIENCE = 60.0
"""Seconds without a sign of life, after which a process on another machine counts as dead."""
_GLANCE = 0.3
"""Seconds for which even a claim that does not wait tries, as two that arrive together both step back."""
_MARKER = ".alive"
_OWNER = re.compile(r"~(?P<machine>[0-9a-f]{8})-(?P<pid>\d+)-(?P<born>\d+)-[0-9a-f]{6}")


class Busy(HyperbenchError):
    """Another process has the folder."""


@dataclass(frozen=True)
class Claim:
    folder: Path
    """For this process alone."""

    def confirm(self) -> None:
        """Call this before publishing what is in `folder`."""
        if not _marker(self.folder).exists():
            raise HyperbenchError(
                f"Another process took over the work in {self.folder}, or it was deleted. Repeat the command."
            )


@contextmanager
def claim(folder: Path, work: str, *, wait: bool = True) -> Iterator[Claim]:
    """Wait for a turn. The claim's folder starts with what an earlier one left, even if it was killed.

    What this one leaves is kept as `folder`. `work` names it in a notice. Without `wait`, a folder
    that is taken raises `Busy`.
    """
    born = int(psutil.Process().create_time())
    mine = Claim(folder.with_name(f"{folder.name}~{machine()}-{os.getpid()}-{born}-{uuid4().hex[:6]}"))
    marker, over = _marker(mine.folder), Event()
    try:
        _wait(folder, marker, work, wait)
        Thread(target=_beat, args=(marker, over), daemon=True).start()
        _inherit(folder, mine.folder)
        try:
            yield mine
        except Exception:
            mine.confirm()  # A lost folder is the cause of whatever else went wrong.
            raise
    finally:
        over.set()
        if marker.exists():
            with suppress(OSError):
                mine.folder.rename(folder) if any(mine.folder.iterdir()) else mine.folder.rmdir()
        else:
            shutil.rmtree(mine.folder, ignore_errors=True)
        with suppress(OSError):
            marker.unlink()


def _wait(folder: Path, marker: Path, work: str, wait: bool) -> None:
    waited = 0.0
    while True:
        folder.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        now = marker.stat().st_mtime  # By the file system's clock, as the others' are.
        rivals = [path for path in _others(folder) if path.suffix == _MARKER and path != marker]
        for dead in [rival for rival in rivals if not _at_work(rival, now)]:
            with suppress(OSError):
                dead.unlink()
            rivals.remove(dead)
        if not rivals:
            return
        marker.unlink(missing_ok=True)
        if not wait and waited > _GLANCE:
            raise Busy(f"Another process is working on {work}.")
        if wait and not waited:
            progress.note(f"Waiting for another process that is working on {work} ...")
        pause = random.SystemRandom().uniform(0.02, min(0.1 + waited / 4, 5))
        waited += pause
        time.sleep(pause)


def _at_work(marker: Path, now: float) -> bool:
    owner = _OWNER.search(marker.name)
    assert owner
    try:
        with marker.open("rb") as file:  # Opening makes NFS ask its server.
            beating = now - os.fstat(file.fileno()).st_mtime < PATIENCE
    except FileNotFoundError:
        return False
    except PermissionError:
        beating = now - marker.stat().st_mtime < PATIENCE
    if owner["machine"] != machine():
        return beating
    try:
        process = psutil.Process(int(owner["pid"]))
        paused = abs(process.create_time() - int(owner["born"])) < 3  # Or else the number was reused.
        return process.status() != psutil.STATUS_ZOMBIE and (beating or paused)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return beating


def _inherit(folder: Path, mine: Path) -> None:
    for left in (folder, *(path for path in _others(folder) if path.suffix != _MARKER)):
        if _marker(left).exists() or not os.access(left, os.W_OK):
            continue
        if mine.exists():
            shutil.rmtree(left, ignore_errors=True)
        else:
            with suppress(OSError):  # Another was quicker.
                left.rename(mine)
    mine.mkdir(exist_ok=True)


def _beat(marker: Path, over: Event) -> None:
    while not over.wait(PATIENCE / 20):
        with suppress(OSError):
            os.utime(marker)


def _others(folder: Path) -> list[Path]:
    """The markers and the folders of all claims on `folder`."""
    pattern = re.compile(rf"{re.escape(folder.name)}{_OWNER.pattern}({re.escape(_MARKER)})?")
    return sorted(path for path in folder.parent.iterdir() if pattern.fullmatch(path.name))


def _marker(folder: Path) -> Path:
    return folder.with_name(folder.name + _MARKER)
