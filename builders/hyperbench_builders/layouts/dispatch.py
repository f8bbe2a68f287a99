"""The one way in for a user's hypergraph: finding each file's layout, and staging what it holds.

Content decides. Where it allows two readings, the user is asked; nothing is guessed.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import note, progress
from hyperbench.tables.dialect import MissingColumns
from hyperbench.tables.reader import open_headerless, open_table
from hyperbench_builders.layouts.arrays import array_items
from hyperbench_builders.layouts.documents import JSON, json_items, pickle_items
from hyperbench_builders.layouts.items import SCHEMA, Items, unsupported
from hyperbench_builders.layouts.lists import are_lists, benson_items, line_items
from hyperbench_builders.layouts.options import LayoutOptions
from hyperbench_builders.layouts.tables import table_parts
from hyperbench_builders.readers.lines import Lines
from hyperbench_builders.readers.matrices import first_index, read_arrays
from hyperbench_builders.readers.own_files import OwnFile, own_files
from hyperbench_builders.steps.scan import Tally, report
from hyperbench_builders.steps.workspace import Staging, write_part

_TABLE = "a table"
_OF_LINES = ("lines", "named", "hmetis")
_AN_ARRAY = "an array: save the numbers alone, with numpy.save or scipy.io.mmwrite"
_SAMPLE = 1 << 22
_BENSON = re.compile(r"(.*?)(nverts|simplices|times)(\.txt.*)", re.IGNORECASE)
_BESIDE = re.compile(r"(readme|licen[cs]e).*|.*times\.txt|.*(-labels|label-names|node-names)\b.*\.txt")
"""What Benson's and Cornell's folders hold beside the hypergraph."""
_JSON_INSIDE = re.compile(rb'^\s*\[?\{\s*"[^"]*"\s*:', re.MULTILINE)
_MARKUP = re.compile(
    rb"\s*(<[?!]|<\w+[\s>]|[*@](vertices|network|relation)|(di)?graph\s*\w*\s*[\[{]|%PDF"
    rb"|(---\s+)?([^\n]*:\r?\n){1,3} *- |(---\s+)?- [-\[])",  # The last two are YAML.
    re.I,
)


def with_partners(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """Any one of Benson's files stands for the two that hold the hypergraph."""
    partners = (
        path.with_name(f"{match[1]}{part}{match[3]}")
        for path in paths
        if (match := _BENSON.fullmatch(path.name))
        for part in ("nverts", "simplices")
    )
    return tuple(sorted({*paths, *filter(Path.is_file, partners)}))


def stage_items(staging: Staging, options: LayoutOptions) -> None:
    """Make the view `items` from the job's files."""
    tally = Tally(**staging.stage("items", partial(_stage, staging, options)))
    report(staging, "incidences", tally)
    columns = "hyperedge AS node, node AS hyperedge" if options.transpose else "node, hyperedge"
    staging.view("items", sorted(staging.folder("items").glob("*.parquet")), columns)


def _stage(staging: Staging, options: LayoutOptions, folder: Path) -> dict:
    tally = Tally()
    write_part(SCHEMA.empty_table(), folder / "empty.parquet")
    with progress("Reading incidences", None):
        parts = (part for items in _one_hypergraph(staging, options, tally) for part in items.parts)
        for number, part in enumerate(parts):
            write_part(part, folder / f"{number:08}.parquet")
    return tally.model_dump()


def _one_hypergraph(staging: Staging, options: LayoutOptions, tally: Tally) -> Iterator[Items]:
    """Only tables can be combined: most other layouts number their hyperedges anew in each file."""
    before: tuple[str, str] | None = None
    for origin, items in _contents(staging, options, tally):
        if before and {before[1], items.layout} != {_TABLE}:
            raise HyperbenchError(
                f"Found both {before[0]} and {origin}. Only tables can be combined: give one of them."
            )
        if items.layout != _TABLE:
            note(f"Reading {origin} as {items.layout}.")
        before = origin, items.layout
        yield items
    if not before:
        raise unsupported(", ".join(map(str, staging.job.paths)), "holds no hypergraph")


def _contents(staging: Staging, options: LayoutOptions, tally: Tally) -> Iterator[tuple[str, Items]]:
    halves: dict[str, dict[str, Lines]] = {}
    for file in own_files(staging.job.paths, staging.job.workspace):
        if items := _by_content(file, options, tally):
            yield file.origin, items
        elif (match := _BENSON.fullmatch(file.name)) and match[2] != "times" and options.layout == "auto":
            halves.setdefault(match[1], {})[match[2]] = Lines.of(file.whole(), file.origin).filled()
        elif _BESIDE.fullmatch(file.name):
            note(f"Skipped {file.origin}.")
        else:
            yield file.origin, _by_shape(file, options, tally)
    for stem, pair in halves.items():
        origin = next(iter(pair.values())).origin
        if missing := {"nverts", "simplices"} - set(pair):
            raise HyperbenchError(
                f"{origin} is one of Benson's two files. Put {stem}{missing.pop()}.txt beside it; or if it "
                "has a hyperedge a line, pass --layout lines."
            )
        yield origin, benson_items(pair["nverts"], pair["simplices"])


def _by_content(file: OwnFile, options: LayoutOptions, tally: Tally) -> Items | None:
    """For a file that says what it is; None for text with no known header."""
    head = file.head()
    if (arrays := read_arrays(file)) is not None:
        return array_items(file.origin, arrays, first_index(file), options)
    if head.startswith(b"\x80"):
        return pickle_items(file, options.layout)
    if JSON.match(head):
        return json_items(file, layout=options.layout)
    parquet = head.startswith(b"PAR1")
    if not parquet and not file.is_text():
        raise unsupported(file.origin)
    if options.layout in ("matrix", "index"):
        raise HyperbenchError(f"{file.origin} is a table, and --layout {options.layout} needs {_AN_ARRAY}.")
    if parquet and options.layout in _OF_LINES:
        raise HyperbenchError(f"{file.origin} cannot be read with --layout {options.layout}. Leave that out.")
    if options.layout in ("auto", "table") and options.header:
        header = options.node_column, options.hyperedge_column
        try:
            table = open_table(file.path, header, origin=file.origin)
            columns = [table.column(name) for name in header]
        except MissingColumns as error:
            if parquet:
                raise _which_columns(file, error.seen, options, text=False) from None
            return None
        return Items(_TABLE, table_parts(table, columns, options, tally))
    return _headerless(file, options, tally) if parquet else None


def _by_shape(file: OwnFile, options: LayoutOptions, tally: Tally) -> Items:
    layout, head = options.layout, file.head(_SAMPLE)
    if layout == "auto" and _MARKUP.match(head):
        raise unsupported(file.origin)
    if layout == "auto" and _JSON_INSIDE.search(head[: 1 << 12]):
        raise HyperbenchError(f"{file.origin} has JSON below other text. Remove what is around the JSON.")
    if layout == "auto" and file.name.endswith((".hgr", ".hmetis")):
        layout = "hmetis"
    sample = Lines.of(head if len(head) < _SAMPLE else head.rpartition(b"\n")[0], file.origin).filled()
    if not len(sample):
        raise HyperbenchError(f"{file.origin} is empty.")
    of_tables = (options.node_column, options.hyperedge_column) != ("node", "hyperedge")
    of_tables |= bool(options.split_nodes or options.split_hyperedges) or layout == "table"
    if layout in _OF_LINES or (
        not of_tables
        and (re.fullmatch(r"hyperedges-.+\.txt", file.name) or are_lists(sample, not options.header))
    ):
        return line_items(
            sample if len(head) < _SAMPLE else Lines.of(file.whole(), file.origin).filled(), layout
        )
    if not options.header:
        return _headerless(file, options, tally)
    cells, widths = sample[:200].cells()
    raise _which_columns(file, cells[int(widths.argmax())].as_py(), options, text=True)


def _headerless(file: OwnFile, options: LayoutOptions, tally: Tally) -> Items:
    table = open_headerless(file.path, file.origin)
    node = table.numbered(options.node_column, 2 if options.hyperedge_column == "1" else 1, "node")
    hyperedge = table.numbered(options.hyperedge_column, 1 if node == 1 else 2, "hyperedge")
    return Items(_TABLE, table_parts(table, [node, hyperedge], options, tally))


def _which_columns(file: OwnFile, seen: list[str], options: LayoutOptions, *, text: bool) -> HyperbenchError:
    message = (
        f"{file.origin} has no header that names the columns {options.node_column!r} and "
        f"{options.hyperedge_column!r}. It starts with {', '.join(repr(cell[:40]) for cell in seen[:8])}.\n"
        "  If those are columns' names, choose two with --node-column and --hyperedge-column.\n"
        "  If it is a table without a header, pass --no-header: nodes are then column 1, hyperedges column 2."
    )
    if text:
        message += (
            "\n  If each line is a hyperedge, remove any header and pass --layout lines, or --layout named "
            "if each starts with its name."
        )
    return HyperbenchError(f"{message}\n  A matrix of 0 and 1, or a hyperedge_index, must be {_AN_ARRAY}.")
