"""A user's files one by one, each on disk, for readers that seek or map."""

import codecs
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from hyperbench.datasets.raw_files import expand
from hyperbench.errors import HyperbenchError
from hyperbench_builders.readers.containers import Member, members, plain_name

MAX_WHOLE = 2_000_000_000
"""Bytes of a file that is read whole."""
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19]")
_PACKED: tuple[str, ...] = (".zip", ".tar", ".tgz", ".7z", ".xz", ".bz2", ".zst")
_PACKED += tuple(f".{kind}.gz" for kind in ("tar", "parquet", "npy", "mat", "pt"))


@dataclass(frozen=True)
class OwnFile:
    path: Path
    origin: str
    """What messages call it."""

    @property
    def name(self) -> str:
        return plain_name(self.origin)

    def head(self, size: int = 1 << 12) -> bytes:
        with closing(members([self.path])) as found:
            return next(found).stream.read(size)

    def is_text(self) -> bool:
        """In any encoding."""
        head = self.head()
        return head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or not _CONTROL.search(head)

    def whole(self, limit: int = MAX_WHOLE) -> bytes:
        with closing(members([self.path])) as found:
            return read_whole(Member(self.origin, next(found).stream), limit)


def read_whole(member: Member, limit: int = MAX_WHOLE) -> bytes:
    data = member.stream.read(limit + 1)
    if len(data) > limit:
        raise HyperbenchError(
            f"{member.path} is over {limit // 10**9} GB. Use the table builder, with an incidence a row."
        )
    return data


def own_files(paths: Iterable[Path], workspace: Path) -> Iterator[OwnFile]:
    """One that was unpacked can be read until the next is asked for.

    One that the caller has put into `workspace` stands for something in memory, and goes by its name alone.
    """
    paths, found = list(paths), False
    for path in expand(paths):
        if path.name.lower().endswith(_PACKED):
            for member in members([path]):
                copy = workspace / "unpacked"
                workspace.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)  # Arrays may still be mapped from the last.
                with copy.open("wb") as file:
                    shutil.copyfileobj(member.stream, file)
                found = True
                yield OwnFile(copy, member.path)
        elif path in paths or not path.name.startswith("_"):  # Spark leaves a _SUCCESS beside its parts.
            found = True
            yield OwnFile(path, path.name if path.parent == workspace else str(path))
    if not found:
        raise HyperbenchError(f"There are no files in {', '.join(map(str, paths))}. Check the path.")
