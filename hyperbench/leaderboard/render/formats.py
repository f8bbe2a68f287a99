"""Tables as Markdown, LaTeX, CSV and JSON. In each, a submitter's text stays text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from hyperbench.leaderboard.ranking import Row, Standings

HEADER = ("Rank", "Method", "AP", "95% interval", "Track", "Seeds", "Training", "Status")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_LATEX_SIZE = r"\scriptsize\setlength{\tabcolsep}{3pt}"
"""So that all columns fit the text width of the `article` class."""
_COLUMNS = (
    *("dataset", "digest", "task", "protocol"),
    *("rank", "shared_rank", "method", "ap", "ci95_low", "ci95_high"),
    *("auroc", "seed_std", "seeds", "track", "outside_data", "seconds", "peak_memory", "status", "authors"),
    *("code_url", "paper_url", "entry"),
)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "not given"
    if seconds < 120:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def cells(row: Row) -> list[str]:
    """Plain text under `HEADER`."""
    entry = row.entry
    track = entry.track + (", outside data" if entry.outside_data else "")
    scores = [f"{row.ap:.4f}", "{:.4f} to {:.4f}".format(*row.ci95)]
    return [
        row.place,
        entry.method,
        *scores,
        track,
        str(len(entry.runs)),
        duration(entry.seconds),
        row.status,
    ]


def notes(table: Standings) -> Iterator[str]:
    """What a reader must know besides the rows."""
    if table.shortcut:
        yield f"Best shortcut, the line to beat: {table.shortcut.name}, AP {table.shortcut.ap:.4f}."
    yield from absences(table)


def absences(table: Standings) -> Iterator[str]:
    if not table.listing.digest:
        yield "No rows: this dataset is unpinned. It has never been built from its real files."
    elif not table.rows:
        yield "No entries yet."
    for method, reason in table.unrunnable.items():
        yield f"{method} cannot run: {reason}"
    if table.pending:
        waiting = (
            method
            if seeds == [0]
            else f"{method} (seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))})"
            for method, seeds in table.pending.items()
        )
        yield f"Planned, but not run yet: {', '.join(waiting)}."


def sections(tables: Sequence[Standings]) -> Iterator[tuple[str, Standings]]:
    """Each table with its title, except that a dataset with nothing to show appears once."""
    filled = {table.dataset for table in tables if table.rows or table.pending or table.unrunnable}
    empty = {table.dataset: table for table in tables if table.dataset not in filled}
    yield from ((table.title, table) for table in tables if table.dataset in filled)
    yield from empty.items()


def markdown(tables: Sequence[Standings]) -> str:
    blocks = []
    for title, table in sections(tables):
        blocks.append(f"## {title}")
        lines = [HEADER, ["---:", "---", "---:", "---", "---", "---:", "---:", "---"]]
        for row in table.rows:
            place, method, *rest = map(_markdown_text, cells(row))
            if link := row.entry.code_url:
                method = f"[{method}]({quote(link, safe=':/?#=&%@+,;')})"
            lines.append([place, method, *rest])
        if table.rows:
            blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        blocks += map(_markdown_text, notes(table))
    return "\n\n".join(blocks) + "\n"


def latex(tables: Sequence[Standings]) -> str:
    """Needs the booktabs package."""
    blocks = []
    for title, table in sections(tables):
        caption = " ".join([f"{title}.", *notes(table)]).translate(_LATEX)
        if not table.rows:
            blocks.append(f"% {caption}")
            continue
        head, *body = (
            " & ".join(cell.translate(_LATEX) for cell in line) + r" \\"
            for line in (HEADER, *map(cells, table.rows))
        )
        opening = [r"\begin{table}", r"\centering", f"\\caption{{{caption}}}", _LATEX_SIZE]
        tabular = [r"\begin{tabular}{@{}rlrllrrl@{}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
        blocks.append("\n".join([*opening, *tabular, r"\end{tabular}", r"\end{table}"]))
    return "\n\n".join(blocks) + "\n"


def as_csv(tables: Sequence[Standings]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for table in tables:
        for row in table.rows:
            record = _key(table) | _record(table, row) | {"authors": row.entry.byline}
            writer.writerow({key: _spreadsheet_text(value) for key, value in record.items()})
    return text.getvalue()


def as_json(tables: Sequence[Standings]) -> list[dict[str, Any]]:
    return [
        _key(table)
        | {
            "dataset_status": table.listing.status,
            "shortcut": table.shortcut and table.shortcut.model_dump(),
            "rows": [_record(table, row) for row in table.rows],
            "cannot_run": table.unrunnable,
            "not_run_yet": table.pending,
        }
        for table in tables
    ]


def _key(table: Standings) -> dict[str, Any]:
    listing = table.listing
    return {"dataset": listing.name, "digest": listing.digest, "task": table.task, "protocol": table.protocol}


def _record(table: Standings, row: Row) -> dict[str, Any]:
    entry = row.entry
    copied = ("track", "outside_data", "seconds", "peak_memory", "authors", "code_url", "paper_url")
    return {
        "rank": row.rank,
        "shared_rank": row.shared,
        "method": entry.method,
        "ap": row.ap,
        "ci95_low": row.ci95[0],
        "ci95_high": row.ci95[1],
        "auroc": entry.mean(table.protocol, "auroc"),
        "seed_std": entry.seed_std(table.protocol),
        "seeds": len(entry.runs),
        "status": row.status,
        "entry": entry.name,
    } | {key: getattr(entry, key) for key in copied}


def _markdown_text(text: str) -> str:
    """Escapes markup, and the two forms that GitHub turns into links by itself."""
    return re.sub(r"[\\`*_\[\]<>|~&#!$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", text)


def _spreadsheet_text(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, and some start a new cell after ';'."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", value) if isinstance(value, str) else value
