"""The board's tables for programs, as JSON and CSV, with every digit."""

import csv
import io
import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from hyperbench.leaderboard import ranking
from hyperbench.leaderboard.entry import COSINE
from hyperbench.leaderboard.ranking import Row, Standings
from hyperbench.leaderboard.render import sheets
from hyperbench.tasks.protocols import PAIR_PROTOCOLS

_COPIED = (
    "track",
    "outside_data",
    "seconds",
    "trained_once",
    "peak_memory",
    "authors",
    "code_url",
    "paper_url",
)
_COLUMNS = (
    *(
        "dataset",
        "digest",
        "task",
        "protocol",
        "rank",
        "shared_rank",
        "method",
        "ap",
        "ci95_low",
        "ci95_high",
    ),
    *("auroc", "seed_std", "seeds", *(f"{name}_ap" for name in PAIR_PROTOCOLS), "marks", "search_budget"),
    *("uncut", "unranked", "status", *_COPIED, "entry"),
)


def of_tables(tables: Sequence[Standings]) -> list[dict[str, Any]]:
    return [
        _key(table)
        | {
            "dataset_status": table.listing.status,
            "line_to_beat": table.floor and {"method": table.floor.entry.method, "ap": table.floor.ap},
            "rows": [_record(table, row) for row in table.rows],
            "unranked": [_record(table, row) for row in table.unranked],
            "cannot_run": table.unrunnable,
            "not_run_yet": table.pending,
        }
        for table in tables
    ]


def of_overall(suite: Sequence[Standings]) -> list[dict[str, Any]]:
    filled = [table for table in suite if table.rows]
    return [
        {"method": each.method, "marks": each.marks, "mean_rank": each.mean_rank}
        | {f"mean_rank_{task}": mean for task, mean in each.by_task.items()}
        | {"tables": len(each.present)}
        | {
            f"{table.listing.name}_{table.task}_ap": row and row.ap
            for table, row in zip(filled, each.rows, strict=True)
        }
        for each in ranking.overall(filled)
    ]


def tables_csv(tables: Sequence[Standings]) -> str:
    rows = ((table, row) for table in tables for row in (*table.rows, *table.unranked))
    return to_csv(_COLUMNS, [_key(t) | _record(t, row) | {"authors": row.entry.byline} for t, row in rows])


def overall_csv(suite: Sequence[Standings]) -> str:
    records = of_overall(suite)
    return to_csv(list(records[0]) if records else ["method"], records)


def to_csv(columns: Sequence[str], records: Sequence[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows({key: _spreadsheet_text(value) for key, value in each.items()} for each in records)
    return text.getvalue()


def _key(table: Standings) -> dict[str, Any]:
    listing = table.listing
    return {"dataset": listing.name, "digest": listing.digest, "task": table.task, "protocol": table.protocol}


def _record(table: Standings, row: Row) -> dict[str, Any]:
    entry, (low, high) = row.entry, row.ci95 or (None, None)
    pairs = [run.pairs[table.protocol] for run in entry.runs if table.protocol in run.pairs]
    return {
        "rank": row.rank,
        "shared_rank": row.shared,
        "method": entry.method,
        "ap": row.ap,
        "ci95_low": low,
        "ci95_high": high,
        "auroc": fmean(scores.heads.get(COSINE, scores).auroc for scores in pairs) if pairs else None,
        "seed_std": entry.seed_std(table.protocol),
        "seeds": len(entry.runs),
        **{f"{name}_ap": entry.ap(name) for name in PAIR_PROTOCOLS},
        "marks": row.marks,
        "search_budget": sheets.budget(entry),
        "uncut": entry.saw_uncut,
        "unranked": entry.unranked,
        "status": row.status,
        "entry": entry.name,
    } | {key: getattr(entry, key) for key in _COPIED}


def _spreadsheet_text(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, and some start a new cell after ';'."""
    value = ", ".join(value) if isinstance(value, list) else value
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", value) if isinstance(value, str) else value
