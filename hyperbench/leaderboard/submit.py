"""From results to entries."""

import math
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hyperbench.datasets.catalog import Listing
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.result import BLIND, Result
from hyperbench.leaderboard import checks
from hyperbench.leaderboard.board import ENTRIES, Board
from hyperbench.leaderboard.entry import MAX_BYTES, Entry, to_json
from hyperbench.support import files
from hyperbench.support.settings import describe

_OF_A_RUN = ("seconds", "peak_memory", "hardware")


def make_entries(
    results: Sequence[Result], board: Board, *, never_saw_uncut: bool = False, **stated: Any
) -> list[Entry]:
    """One entry for each dataset and task among `results`, whose results are its seeds.

    `stated` holds fields of `Entry`; and `seeds` (one for each result), `seconds`, `peak_memory` and
    `hardware`. What `train` recorded in a result is used in place of the last four.
    """
    if not never_saw_uncut and any(result.blind_to_cut for result in results):
        raise HyperbenchError(f"{BLIND} If your model never saw an uncut hypergraph, add --never-saw-uncut.")
    stated = {key: value for key, value in stated.items() if value is not None}
    seeds = stated.pop("seeds", None) or [None] * len(results)
    if len(seeds) != len(results):
        raise HyperbenchError(f"There are {len(results)} results and {len(seeds)} seeds. Give one for each.")
    costs = {key: stated.pop(key, None) for key in _OF_A_RUN}
    groups: dict[tuple[str, str], list[tuple[dict[str, Any], dict[str, Any]]]] = {}
    for result, seed in zip(results, seeds, strict=True):
        parts = (_entry_fields(result, _listing(result, board)), _run_fields(result, {"seed": seed, **costs}))
        groups.setdefault((result.digest, result.task), []).append(parts)
    return [
        _entry([fields for fields, _ in group], [run for _, run in group], stated)
        for group in groups.values()
    ]


def add_runs(entry: Entry, more: Entry) -> Entry:
    """`entry` with the runs of `more`, which must be of the same method and settings."""
    for key in ("digest", "built_in", "settings", "search"):
        if getattr(entry, key) != getattr(more, key):
            raise HyperbenchError(f"{entry.name} was made with another {key}. Delete it to make it afresh.")
    return entry.model_copy(update={"runs": [*entry.runs, *more.runs]})


def save_entries(board: Board, entries: Sequence[Entry], *, force: bool = False) -> list[Path]:
    """Write all of them, or none if one has a fault. Waiting for its dataset's pin is not one."""
    for entry in entries:
        faults = [fault for fault in board.faults_of(entry) if fault != checks.how_to_pin(entry.dataset)]
        if len(to_json(entry).encode()) > MAX_BYTES:
            faults.append(f"It is over the size limit of {MAX_BYTES:,} bytes. Give fewer runs or settings.")
        if faults:
            raise HyperbenchError(f"Cannot submit {entry.name}. {faults[0]}")
        earlier = board.entries.get(entry.name)
        if earlier and earlier.built_in == earlier.method and not entry.built_in:
            raise HyperbenchError(f"{earlier.method} is a built-in method. Give another --method name.")
        if not force and (earlier or board.path(ENTRIES, entry.name).exists()):
            raise HyperbenchError(
                f"The board already has {entry.name}. Give another --method name, or replace it with "
                "--force. That keeps nothing of it, so to add a seed, give all results and options again."
            )
    paths = [board.path(ENTRIES, entry.name) for entry in entries]
    for path, entry in zip(paths, entries, strict=True):
        files.write_text(path, to_json(entry))
    return paths


def _listing(result: Result, board: Board) -> Listing:
    if result.synthetic:
        raise HyperbenchError(
            f"{result.dataset} is synthetic, and the leaderboard takes real data only. "
            "Score the method on a dataset from `hyperbench list`, such as dblp."
        )
    exact = [listing for listing in board.listings if listing.digest == result.digest]
    named = [listing for listing in board.listings if listing.name == result.dataset]
    if not (exact or named):
        raise HyperbenchError(
            f"{result.dataset} is not in the catalog, so nobody else could score on it. "
            "Score the method on a dataset from `hyperbench list`, or add yours to the catalog first."
        )
    return (exact or named)[-1]


def _entry_fields(result: Result, listing: Listing) -> dict[str, Any]:
    libraries = {name: version(name) for name in ("numpy", "torch")}
    fields = {
        "dataset": listing.name,
        "version": listing.version,
        "digest": result.digest,
        "task": result.task,
        "kind": result.kind,
        "track": "label-free" if result.kind == "embeddings" else "supervised",
        "outside_data": None,
        "never_saw_uncut": result.blind_to_cut,
        "search_budget": None,
        "versions": {
            "hyperbench": result.hyperbench_version,
            "python": platform.python_version(),
            **libraries,
        },
    }
    if made := result.provenance:
        fields |= {
            "method": made.method,
            "built_in": made.method if _is_built_in(made.method) else None,
            "track": made.track,
            # What a search chose may differ between seeds, so it is kept with each run.
            "settings": {key: value for key, value in made.settings.items() if key not in made.search},
            "search": made.search,
            "search_budget": math.prod(map(len, made.search.values())),
        }
    return fields


def _run_fields(result: Result, stated: Mapping[str, Any]) -> dict[str, Any]:
    protocols = {
        name: scores.model_copy(update={"breakdown": None}) for name, scores in result.protocols.items()
    }
    fields = {**stated, "sha256": result.sha256, "protocols": protocols}
    if made := result.provenance:
        tuned = {key: value for key, value in made.settings.items() if key in made.search}
        fields |= {key: getattr(made, key) for key in ("seed", *_OF_A_RUN)}
        fields["chosen"] = made.chosen or ({"all folds": tuned} if tuned else {})
    return fields


def _entry(each: list[dict[str, Any]], runs: list[dict[str, Any]], stated: dict[str, Any]) -> Entry:
    fields = each[0] | {"never_saw_uncut": any(other["never_saw_uncut"] for other in each)}
    for key, other in product(("method", "kind", "track", "settings", "search"), each):
        if other.get(key) != fields.get(key):
            raise HyperbenchError(
                f"The results on {fields['dataset']}, {fields['task']} differ in their {key}: "
                f"{fields.get(key)} and {other.get(key)}. "
                "An entry holds seeds of one configuration: submit the others on their own."
            )
    for key in ("track", "settings"):
        if fields.get("built_in") and stated.get(key, fields[key]) != fields[key]:
            raise HyperbenchError(f"The results record their own {key}. Leave that option out.")
    if "method" not in fields | stated:
        raise HyperbenchError("The result does not name its method. Give a name with --method.")
    try:
        return Entry.model_validate(fields | stated | {"runs": runs})
    except ValidationError as error:
        raise HyperbenchError(f"Cannot make an entry: {describe(error)}.") from None


def _is_built_in(method: str) -> bool:
    from hyperbench.methods.registry import method_names

    return method in method_names()
