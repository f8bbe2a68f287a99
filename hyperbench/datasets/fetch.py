"""Fetching a file from the first place that has it. It gets its name only once size and hash match."""

import hashlib
import math
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from threading import Event
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import requests
import urllib3

from hyperbench import __version__
from hyperbench.archive.manifest import FileRecord
from hyperbench.datasets.catalog import Upstream
from hyperbench.datasets.raw_files import mismatch, not_data, record
from hyperbench.errors import HyperbenchError
from hyperbench.support.files import require_space
from hyperbench.support.progress import note, progress

ATTEMPTS = 5
"""In a row that bring the file no further."""
BACKOFF = 0.5
"""Seconds before the first retry; each later wait is twice as long."""
LONGEST_WAIT = 120
TIMEOUTS = (10, 60)
CONNECTIONS = 8
SMALL = 64 << 20
"""Bytes. A larger file fills the line by itself."""
_NO_ANSWER = "no answer"

Location = str | Path
"""A URL, or a local file."""


class Unavailable(HyperbenchError):
    """No location gave a good copy."""


class _Refused(Exception):
    """Asking this location again would not help."""


class _Interrupted(Exception):
    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


class _Watch:
    """Shows one file's progress, and spends its pauses."""

    def bar(self, label: str, total: int | None) -> AbstractContextManager[Callable[[float], None]]:
        return progress(label, total, in_bytes=True)

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)


@dataclass
class _SharedWatch(_Watch):
    """For one file of many. It adds each byte once to their bar, and gives up when they are `over`."""

    advance: Callable[[float], None]
    over: Event
    furthest: float = 0

    @contextmanager
    def bar(self, label: str, total: int | None) -> Iterator[Callable[[float], None]]:
        done = 0.0

        def step(amount: float) -> None:
            nonlocal done
            self.pause(0)
            done += amount
            self.advance(max(0, done - self.furthest))
            self.furthest = max(self.furthest, done)

        yield step

    def pause(self, seconds: float) -> None:
        if self.over.wait(seconds):
            raise CancelledError


def on_mirrors(name: str) -> list[Location]:
    """Where each mirror of `HYPERBENCH_MIRROR` would keep the file `name`."""
    locations: list[Location] = []
    for mirror in filter(None, map(str.strip, os.environ.get("HYPERBENCH_MIRROR", "").split(","))):
        if mirror.lower().startswith(("http://", "https://")):
            locations.append(f"{mirror.rstrip('/')}/{quote(name)}")
        else:
            folder = url2pathname(urlsplit(mirror).path) if mirror.startswith("file://") else mirror
            locations.append(Path(folder, name).expanduser().absolute())
    return locations


@dataclass
class Fetcher:
    """A host that gave no answer for one file is not asked for the next."""

    _silent: set[str] = field(default_factory=set)

    def get_all(
        self, files: Sequence[Upstream], locations: Callable[[Upstream], Iterable[Location]], folder: Path
    ) -> list[tuple[Path, FileRecord]]:
        """`get` for each file. The small ones come several at a time, under one bar."""
        small, copies, over = [file for file in files if file.size and file.size <= SMALL], {}, Event()
        if len(small) > 1:
            total = sum(file.size or 0 for file in small)
            with (
                progress(f"Fetching {len(small)} files", total, in_bytes=True) as advance,
                ThreadPoolExecutor(CONNECTIONS) as pool,
            ):

                def get(file: Upstream) -> tuple[str, tuple[Path, FileRecord]]:
                    return file.name, self.get(file, locations(file), folder, _SharedWatch(advance, over))

                try:
                    copies = dict(pool.map(get, small))
                finally:
                    over.set()
        return [copies.get(file.name) or self.get(file, locations(file), folder) for file in files]

    def get(
        self, file: Upstream, locations: Iterable[Location], folder: Path, watch: _Watch | None = None
    ) -> tuple[Path, FileRecord]:
        """A good copy of `file`, and its hash. Downloads go to `folder`; local files stay put."""
        target, watch = folder / file.name, watch or _Watch()
        faults = []
        for location in [target, *locations] if target.exists() else locations:
            try:
                if isinstance(location, Path):
                    return location, _check(location, file, watch)
                return target, self._ask(location, file, target, watch)
            except _Refused as fault:
                faults.append(f"\n  {shown(location)}: {fault}")
        raise Unavailable(f"Could not get {file.name}.{''.join(faults)}")

    def _ask(self, url: str, file: Upstream, target: Path, watch: _Watch) -> FileRecord:
        host = url.split("/")[2]
        if host in self._silent:
            raise _Refused(_NO_ANSWER)
        try:
            return _download(url, file, target, watch)
        except _Refused as fault:
            if str(fault).startswith(_NO_ANSWER):
                self._silent.add(host)
            raise


def shown(location: Location) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", str(location))  # A private mirror's password stays out of logs.


def _check(path: Path, file: Upstream, watch: _Watch) -> FileRecord:
    if not path.is_file():
        raise _Refused("no such file")
    size = path.stat().st_size
    with watch.bar(f"Checking {file.name}", size) as advance:
        found = record(path, advance)
    if fault := mismatch(path, found, file):
        raise _Refused(fault)
    return found


def _download(url: str, file: Upstream, target: Path, watch: _Watch) -> FileRecord:
    # Bytes from two places may be joined only if a hash will vouch for the result.
    origin = (file.sha256 or hashlib.sha256(url.encode()).hexdigest())[:16]
    partial = target.with_name(f"{target.name}.{origin}.part")
    resumed = _size(partial) > 0
    _transfer_with_retries(url, file, partial, watch)
    try:
        found = _check(partial, file, watch)
    except _Refused:
        _discard(partial)
        if resumed:  # The fault may lie in the bytes of the earlier attempt.
            return _download(url, file, target, watch)
        raise
    partial.replace(target)
    _discard(partial)
    return found


def _transfer_with_retries(url: str, file: Upstream, partial: Path, watch: _Watch) -> None:
    failures, furthest = 0, _size(partial)
    while True:
        try:
            return _transfer(url, file, partial, watch)
        except _Interrupted as fault:
            failures = 1 if _size(partial) > furthest else failures + 1
            furthest = max(furthest, _size(partial))
            wait = max(fault.wait, BACKOFF * 2 ** (failures - 1))
            if wait > LONGEST_WAIT:
                raise _Refused(f"{fault}; the server asks for a pause of {wait:,.0f} s") from None
            if failures == ATTEMPTS:
                raise _Refused(f"{fault} ({ATTEMPTS} attempts)") from None
            note(f"{shown(url)}: {fault}. Trying again in {wait:g} s.")
            watch.pause(wait)


def _transfer(url: str, file: Upstream, partial: Path, watch: _Watch) -> None:
    """One request, for the bytes that `partial` lacks."""
    validator = _validator_of(partial)
    start = _size(partial) if file.sha256 or validator.exists() else 0
    if start and start == file.size:
        return
    headers = {"Accept-Encoding": "identity", "User-Agent": f"hyperbench/{__version__}"}
    if start:
        headers["Range"] = f"bytes={start}-"
        if not file.sha256:
            headers["If-Range"] = validator.read_text(encoding="utf-8")
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUTS) as response:
            start, total = _span(response, start, partial)
            if total is not None and file.size not in (None, total):
                raise _Refused(f"it has {total:,} bytes instead of {file.size:,}")
            blocks = iter(lambda: response.raw.read1(1 << 20, decode_content=False), b"")
            first = next(blocks, b"")
            if not start and first and not file.vouched and (fault := not_data(first[:1024])):
                raise _Refused(fault)  # Before it takes the place of what has come so far.
            partial.parent.mkdir(parents=True, exist_ok=True)
            if not start:
                partial.write_bytes(b"")
                _remember_version(response, validator)
            _receive(chain([first], blocks), file, partial, file.size if total is None else total, watch)
    except requests.exceptions.SSLError:
        raise _Refused("its TLS certificate could not be verified") from None
    except (requests.ConnectionError, requests.Timeout):
        raise _Interrupted(_NO_ANSWER) from None
    except requests.RequestException as error:
        raise _Refused(f"the request failed ({type(error).__name__})") from None
    except urllib3.exceptions.HTTPError:
        raise _Interrupted("the connection was cut") from None


def _span(response: requests.Response, start: int, partial: Path) -> tuple[int, int | None]:
    """Where in the file the response's body starts, and the file's size if the server tells it."""
    status, headers = response.status_code, response.headers
    if status == 200:
        length = headers.get("Content-Length", "")
        return 0, int(length) if length.isdecimal() else None
    span = re.fullmatch(rf"bytes {start}-\d+/(\d+)", headers.get("Content-Range", ""))
    if status == 206 and span:
        return start, int(span[1])
    if status in (206, 416):
        _discard(partial)
        raise _Interrupted("the server cannot continue the earlier download")
    if status in (408, 429, 500, 502, 503, 504):
        try:
            wait = urllib3.Retry().parse_retry_after(headers.get("Retry-After", "0"))
        except urllib3.exceptions.InvalidHeader:
            wait = 0
        raise _Interrupted(f"HTTP {status}", wait)
    raise _Refused(f"HTTP {status}")


def _remember_version(response: requests.Response, validator: Path) -> None:
    """Keep what lets a later request ask for the rest of this same file (`If-Range` takes no weak tag)."""
    tag = response.headers.get("ETag", "")
    if version := tag if tag.startswith('"') else response.headers.get("Last-Modified"):
        validator.write_text(version, encoding="utf-8")
    else:
        validator.unlink(missing_ok=True)


def _receive(
    blocks: Iterable[bytes], file: Upstream, partial: Path, total: int | None, watch: _Watch
) -> None:
    done = _size(partial)
    most = min(math.inf if total is None else total, file.max_size or math.inf)
    require_space(partial.parent, (total or done) - done, file.name)
    # Not appending: if a paused process wakes up with this file still open, it writes the same bytes again.
    with partial.open("r+b") as out, watch.bar(f"Fetching {file.name}", total) as advance:
        out.seek(done)
        advance(done)
        for block in blocks:
            done += len(block)
            if done > most:
                break
            out.write(block)
            out.flush()
            advance(len(block))
    if done > most:
        _discard(partial)
        raise _Refused(f"it has more than {most:,} bytes")
    if total is not None and done < total:
        raise _Interrupted("the connection was cut")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _validator_of(partial: Path) -> Path:
    return partial.with_suffix(".version")


def _discard(partial: Path) -> None:
    for path in (partial, _validator_of(partial)):
        path.unlink(missing_ok=True)
