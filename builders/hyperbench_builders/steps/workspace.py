"""A DuckDB session in a job's workspace, whose finished stages survive a kill.

with stage_in(job) as staging:
    staging.load("pairs", "Reading incidences", lambda: batches)    # now a view called pairs
    return to_source(staging, incidences="SELECT node, hyperedge FROM pairs")
"""

import json
import shutil
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench.support.files import write_text
from hyperbench.support.hardware import thread_count
from hyperbench.support.progress import note, progress

T = TypeVar("T")

_MEMORY_PER_THREAD = 256 << 20
_MIN_MEMORY = 128 << 20


def literal(value: object) -> str:
    """`value` as an SQL string."""
    return "'" + str(value).replace("'", "''") + "'"


def whole_number(text: str) -> str:
    """SQL: `text` as a number if it is all digits, else NULL. A plain cast would round 1.5."""
    return f"CASE WHEN regexp_full_match(trim({text}), '[0-9]+') THEN TRY_CAST(trim({text}) AS BIGINT) END"


def write_part(table: pa.Table, path: Path) -> None:
    """A Parquet file that is read once or twice, so it is written for speed."""
    pq.write_table(table, path, compression="none", use_dictionary=["label"], write_statistics=False)


def in_order(tasks: Iterable[Callable[[], T]], threads: int) -> Iterator[T]:
    """The results of `tasks`, run on threads. Unlike `Executor.map`, it takes a task only when needed."""
    pending: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            pending.append(pool.submit(task))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class Staging:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.dropped: Counter[str] = Counter()
        """Records left out, by reason. Add to it outside stages, which a resumed build skips."""
        # The rest of the limit is for Arrow blocks and the hypergraph, which DuckDB does not see.
        memory = max(job.memory_limit * 3 // 4, _MIN_MEMORY)
        self.threads = max(1, min(thread_count(), memory // _MEMORY_PER_THREAD))
        self._root = job.workspace / "stages"
        self._root.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(self._root / "spill", ignore_errors=True)
        self.db = duckdb.connect(
            config={
                "memory_limit": f"{memory}B",
                "threads": self.threads,
                "temp_directory": str(self._root / "spill"),
                "preserve_insertion_order": False,
                "allocator_flush_threshold": f"{memory // 4}B",
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
            }
        )
        # With the default buffer, DuckDB's threads wait for the reader of a streamed result.
        self.db.execute("SET enable_progress_bar = false; SET streaming_buffer_size = '16MB'")

    def folder(self, name: str) -> Path:
        return self._root / name

    def stage(self, name: str, work: Callable[[Path], Any]) -> Any:
        """What `work` returns (as JSON) after filling the stage's folder. A finished stage is skipped."""
        folder = self.folder(name)
        receipt = folder / "finished.json"
        if not receipt.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            write_text(receipt, json.dumps(work(folder)))
        return json.loads(receipt.read_text(encoding="utf-8"))

    def copy(self, query: str, path: Path) -> None:
        self.db.execute(
            f"COPY ({query}) TO {literal(path)} (COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0)"
        )

    def table(self, name: str, label: str, query: str) -> Path:
        """A stage that stores `query` as the returned Parquet file and the view `name`.

        The view adds `file_row_number`, which follows the query's ORDER BY.
        """
        path = self.folder(name) / "table.parquet"

        def work(folder: Path) -> None:
            with progress(label, None):
                self.copy(query, path)

        self.stage(name, work)
        self.view(name, [path], "*, file_row_number")
        return path

    def load(self, name: str, label: str, read: Callable[[], Iterable[pa.Table | pa.RecordBatch]]) -> None:
        """A stage that stores what `read` yields (one batch or more, even if empty) as the view `name`."""

        def work(folder: Path) -> None:
            with progress(label, None):
                for number, batch in enumerate(read()):
                    write_part(pa.table(batch), folder / f"{number:08}.parquet")

        self.stage(name, work)
        self.view(name, sorted(self.folder(name).glob("*.parquet")))

    def view(self, name: str, parts: Iterable[Path], columns: str = "*") -> None:
        listed = ", ".join(map(literal, parts))
        scan = f"read_parquet([{listed}], hive_partitioning = false)"
        self.db.execute(f"CREATE OR REPLACE VIEW {name} AS SELECT {columns} FROM {scan}")

    def numbered(self, name: str, parts: list[Path]) -> None:
        """A view that adds `record`, the row's number among all the parts."""
        starts = list(accumulate((pq.read_metadata(part).num_rows for part in parts), initial=0))
        self.view(name, parts, f"*, {starts}[file_index::BIGINT + 1] + file_row_number AS record")

    def value(self, query: str) -> Any:
        """The first value of a query, or None if it has no row."""
        rows = self.db.sql(query).fetchall()
        return rows[0][0] if rows else None

    def columns(self, query: str) -> list[str]:
        return self.db.sql(query).columns


@contextmanager
def stage_in(job: Job) -> Iterator[Staging]:
    staging = Staging(job)
    if any(staging.folder("").glob("*/finished.json")):
        note("Resuming from the last finished stage.")
    try:
        yield staging
    except duckdb.OutOfMemoryException:
        raise HyperbenchError(
            f"The build does not fit a memory limit of {job.memory_limit / 1e6:,.0f} MB, or {job.workspace} "
            "has no room left to spill to. Raise --memory-limit or free some disk space."
        ) from None
    except duckdb.IOException as error:
        raise HyperbenchError(f"Cannot use {job.workspace}: {error}. Check its free space.") from None
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt):  # How DuckDB reports Ctrl-C.
            raise KeyboardInterrupt from None
        raise
    finally:
        staging.db.close()
