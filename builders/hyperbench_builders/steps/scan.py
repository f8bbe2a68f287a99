"""Parsing raw files in parallel into staged tables, a stage for each file, with malformed records counted."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from hyperbench.datasets.raw_files import expand
from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import note, progress
from hyperbench_builders.readers.blocks import INCOMPLETE, Blocks, Bytes, Parse
from hyperbench_builders.readers.containers import Member, members, not_utf8, truncated
from hyperbench_builders.steps.workspace import Staging, in_order, write_part

MAX_MALFORMED = 0.01
MAX_BLOCK = 64 << 20
_EXAMPLES = 5
_COUNT = "count: "
_STAGE = "scan-"


@dataclass(frozen=True)
class Reading:
    """How to read one file into the view `table`.

    `query` selects from `block`, whose columns the format names. It gives `position`, `fault` (why the record
    is malformed, or NULL) and the columns to keep; optionally `skip` (why a sound record is left out) and
    columns called `count: REASON`, which are summed over the kept records into the dropped counts.
    """

    table: str
    format: Callable[[Member, int], Blocks]
    query: str


class Tally(BaseModel):
    records: int = 0
    malformed: int = 0
    dropped: Counter[str] = Counter()
    examples: list[str] = []

    def add(self, other: "Tally") -> None:
        self.records += other.records
        self.malformed += other.malformed
        self.dropped.update(other.dropped)
        self.examples = (self.examples + other.examples)[:_EXAMPLES]


def scan(
    staging: Staging,
    choose: Callable[[Member], Reading | None],
    wanted: Callable[[str], object] = bool,
    *,
    numbered: bool = False,
) -> dict[str, int]:
    """Read the job's files as `choose` says, and return the number of records met for each view made."""
    paths = expand(staging.job.paths)
    tallies: dict[str, Tally] = defaultdict(Tally)
    parts: dict[str, list[Path]] = defaultdict(list)
    with progress("Reading records", sum(path.stat().st_size for path in paths), in_bytes=True) as advance:
        for path in paths:
            name = _STAGE + hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]
            work = partial(_scan_file, staging, members([path], wanted, advance), choose)
            for table, tally in staging.stage(name, work).items():
                tallies[table].add(Tally(**tally))
                parts[table] += sorted(staging.folder(name).glob(f"{table}-*.parquet"))
    for table, tally in tallies.items():
        report(staging, table, tally)
        (staging.numbered if numbered else staging.view)(table, parts[table])
    return {table: tally.records for table, tally in tallies.items()}


def report(staging: Staging, table: str, tally: Tally) -> None:
    """Record what was left out of a table, and stop if too much of it is malformed."""
    staging.dropped.update(tally.dropped)
    if not tally.malformed:
        return
    staging.dropped["malformed record"] += tally.malformed
    summary = f"{tally.malformed:,} of {tally.records:,} records of {table} are malformed"
    examples = "".join(f"\n  {example}" for example in tally.examples)
    if tally.malformed > MAX_MALFORMED * tally.records:
        raise HyperbenchError(
            f"{summary}, which is over {MAX_MALFORMED:.0%}. Check that these are the right files for this "
            f"source, or mend them. The first:{examples}"
        )
    note(f"{summary} and were left out. The first:{examples}")


@dataclass
class _Outcome:
    path: str
    table: str
    tally: Tally
    lines: int
    faults: list[tuple[int, str]]
    """The first few, each with its line in the block."""


def _scan_file(
    staging: Staging, found: Iterable[Member], choose: Callable[[Member], Reading | None], folder: Path
) -> dict[str, dict]:
    for later in folder.parent.glob("*/finished.json"):  # If the files moved, records get other numbers.
        if not later.parent.name.startswith(_STAGE):
            later.unlink()
    tallies: dict[str, Tally] = defaultdict(Tally)
    lines: Counter[str] = Counter()
    size = min(MAX_BLOCK, max(1 << 20, staging.job.memory_limit // (16 * staging.threads)))

    def tasks() -> Iterator[Callable[[], _Outcome]]:
        numbers = count()
        for member in found:
            _require_line_feeds(member)
            if reading := choose(member):
                for data, parse in reading.format(member, size):
                    part = folder / f"{reading.table}-{next(numbers):08}.parquet"
                    last = not member.stream.peek(1)
                    yield partial(_scan_block, staging, member.path, data, parse, reading, part, last)

    for outcome in in_order(tasks(), staging.threads):
        path = outcome.path
        outcome.tally.examples = [f"{path}, line {lines[path] + line}: {why}" for line, why in outcome.faults]
        lines[path] += outcome.lines
        tallies[outcome.table].add(outcome.tally)
    return {table: tally.model_dump() for table, tally in tallies.items()}


def _require_line_feeds(member: Member) -> None:
    head = member.head().rstrip()
    if b"\n" not in head and b"\r" in head:
        raise HyperbenchError(
            f"The lines of {member.path} end in a carriage return (CR) alone. Save it with LF or CRLF."
        )


def _scan_block(
    staging: Staging, path: str, data: Bytes, parse: Parse, reading: Reading, part: Path, last: bool
) -> _Outcome:
    try:
        block = parse(data)
    except pa.ArrowInvalid:
        raise not_utf8(path) from None
    with staging.db.cursor() as cursor:
        cursor.register("block", block.rows)
        rows = cursor.sql(reading.query).to_arrow_table()

    faults = dict.fromkeys(block.rejected, INCOMPLETE)
    if rows["fault"].null_count < len(rows):
        bad = rows.select(["position", "fault"]).drop_null()
        faults.update(zip(bad["position"].to_pylist(), bad["fault"].to_pylist(), strict=True))
        rows = rows.filter(rows["fault"].is_null())
    tally = Tally(records=len(block.rows) + len(block.rejected), malformed=len(faults))
    if "skip" in rows.column_names and rows["skip"].null_count < len(rows):
        for entry in rows["skip"].drop_null().value_counts().to_pylist():
            tally.dropped[entry["values"]] = entry["counts"]
        rows = rows.filter(rows["skip"].is_null())
    counts = [name for name in rows.column_names if name.startswith(_COUNT)]
    for name in counts:
        tally.dropped[name.removeprefix(_COUNT)] += pc.sum(rows[name]).as_py() or 0
    spent = {"position", "fault", "skip", *counts}
    write_part(rows.select([name for name in rows.column_names if name not in spent]), part)

    ended = data[-1:] == b"\n"
    if last and not ended and faults.get(len(block.starts) - 1) == INCOMPLETE:
        raise truncated(path, "it ends in the middle of a record")
    examples = [
        (int(block.lines.searchsorted(block.starts.take(position, mode="clip"), "right")), faults[position])
        for position in sorted(faults)[:_EXAMPLES]
    ]
    return _Outcome(path, reading.table, tally, len(block.lines) - (not ended), examples)
