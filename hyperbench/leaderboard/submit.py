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
from hyperbench.evaluation.submission import Provenance
from hyperbench.leaderboard import checks
from hyperbench.leaderboard.board import ENTRIES, Board
from hyperbench.leaderboard.entry import MAX_BYTES, OTHER_FEATURES, Entry, to_json
from hyperbench.support import files
from hyperbench.support.settings import describe
from hyperbench.tasks.search import SEARCH

_OF_A_RUN = ("seconds", "peak_memory", "hardware")


def make_entries(
    results: Sequence[Result], board: Board, *, never_saw_uncut: bool = False, **stated: Any
) -> list[Entry]:
    """One entry for each dataset, task and hypergraph among `results`, whose results are its seeds.

    `stated` holds fields of `Entry`; and `seeds` (one for each result), `seconds`, `peak_memory` and
    `hardware`. What `train` recorded in a result is used in place of the last four.
    """
    if not never_saw_uncut and any(result.blind_to_cut for result in results):
        raise HyperbenchError(f"{BLIND} If your model never saw an uncut hypergraph, add --never-saw-uncut.")
    stated = {key: value for key, value in stated.items() if value is not None}
    seeds = stated.pop("seeds", None) or [None] * len(results)
    if len(seeds) != len(results):
        raise HyperbenchError(f"There are {len(results)} results and {len(seeds)} seeds. Give one for each.")
    unrecorded = [
        (result.digest, result.task, result.uncut, result.sha256)
        for result in results
        if not result.provenance
    ]
    if len(set(unrecorded)) < len(unrecorded):
        raise HyperbenchError(checks.SAME_VALUES)
    costs = {key: stated.pop(key, None) for key in _OF_A_RUN}
    groups: dict[tuple[str, str, bool], list[tuple[dict[str, Any], dict[str, Any]]]] = {}
    for result, seed in zip(results, seeds, strict=True):
        fields = _entry_fields(result, _listing(result, board))
        run = _run_fields(result, stated.get("track", fields["track"]), {"seed": seed, **costs})
        groups.setdefault((result.digest, result.task, result.uncut), []).append((fields, run))
    return [
        _entry([fields for fields, _ in group], [run for _, run in group], stated)
        for group in groups.values()
    ]


def add_runs(entry: Entry, more: Entry) -> Entry:
    """`entry` with the runs of `more`, which must be of the same method and settings."""
    for key in ("digest", "built_in", "settings", "search", "features"):
        if getattr(entry, key) != getattr(more, key):
            raise HyperbenchError(f"{entry.name} was made with another {key}. Delete it to make it afresh.")
    return entry.model_copy(update={"runs": sorted([*entry.runs, *more.runs], key=lambda run: run.seed or 0)})


def save_entries(board: Board, entries: Sequence[Entry], *, force: bool = False) -> list[Path]:
    """Write all of them, or none if one has a fault. Waiting for its dataset's pin is not one."""
    for entry in entries:
        faults = [fault for fault in board.faults_of(entry) if fault != checks.how_to_pin(entry.dataset)]
        if len(to_json(entry).encode()) > MAX_BYTES:
            faults.append(f"It is over the size limit of {MAX_BYTES:,} bytes. Give fewer runs or settings.")
        if faults:
            raise HyperbenchError(f"Cannot submit {entry.name}. {faults[0]}")
        if not entry.built_in and _is_built_in(entry.slug):
            raise HyperbenchError(
                f"{entry.slug} is a built-in method, and this is not a plain run of it. "
                "Give another --method name."
            )
        earlier = board.entries.get(entry.name)
        if not force and (earlier or board.path(ENTRIES, entry.name).exists()):
            if entry.name in board.planned_names:
                raise HyperbenchError(f"{entry.name} is the maintainers' entry. Give another --method name.")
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


def configuration(result: Result) -> dict[str, Any]:
    """What the seeds of one method have in common, as fields of an entry."""
    track = "supervised" if result.kind == "pair-scores" else "label-free"
    fields: dict[str, Any] = {"kind": result.kind, "track": track, "features": result.features}
    if made := result.provenance:
        fields |= {
            "method": made.method + OTHER_FEATURES * bool(result.features),
            "built_in": made.method if not result.features and _made_by_built_in(made) else None,
            "track": made.track,
            # What a search chose may differ between seeds, so it is kept with each run.
            "settings": {key: value for key, value in made.settings.items() if key not in made.search},
            "search": made.search,
        }
    return fields


def _entry_fields(result: Result, listing: Listing) -> dict[str, Any]:
    libraries = {name: version(name) for name in ("numpy", "torch")}
    fields = {
        "dataset": listing.name,
        "version": listing.version,
        "digest": result.digest,
        "task": result.task,
        "uncut": result.uncut,
        "outside_data": result.features and result.features.source,
        "never_saw_uncut": result.blind_to_cut,
        "search_budget": None,
        "versions": {
            "hyperbench": result.hyperbench_version,
            "python": platform.python_version(),
            **libraries,
        },
    }
    if made := result.provenance:
        # The defaults are the winner of the method's own search, and one point of this run's.
        fields["search_budget"] = made.budget - 1 + math.prod(map(len, made.search.values()))
    return fields | configuration(result)


def _run_fields(result: Result, track: str, stated: Mapping[str, Any]) -> dict[str, Any]:
    # The groups that supervised embeddings learnt from are among the pair protocols' test pairs.
    search_only = track == "supervised" and result.kind == "embeddings"
    protocols = {
        name: scores.model_copy(update={"breakdown": None})
        for name, scores in result.protocols.items()
        if name == SEARCH or not search_only
    }
    if not protocols:
        raise HyperbenchError("Supervised embeddings count under search alone. Evaluate them again, with it.")
    if result.provenance and result.provenance.track == "supervised" != track:
        raise HyperbenchError("The results record their own track. Leave that option out.")
    fields = {**stated, "sha256": result.sha256, "protocols": protocols}
    if made := result.provenance:
        tuned = {key: value for key, value in made.settings.items() if key in made.search}
        fields |= {key: getattr(made, key) for key in ("seed", *_OF_A_RUN)}
        fields["chosen"] = made.chosen or ({"all folds": tuned} if tuned else {})
    return fields


def _entry(each: list[dict[str, Any]], runs: list[dict[str, Any]], stated: dict[str, Any]) -> Entry:
    fields = each[0] | {"never_saw_uncut": any(other["never_saw_uncut"] for other in each)}
    for key, other in product(
        ("method", "built_in", "kind", "track", "settings", "search", "features"), each
    ):
        if other.get(key) != fields.get(key):
            raise HyperbenchError(
                f"The results on {fields['dataset']}, {fields['task']} differ in their {key}: "
                f"{fields.get(key, 'none recorded')} and {other.get(key, 'none recorded')}. "
                "An entry holds seeds of one configuration: submit the others on their own."
            )
    for key in ("track", "settings"):
        if fields.get("built_in") and stated.get(key, fields[key]) != fields[key]:
            raise HyperbenchError(f"The results record their own {key}. Leave that option out.")
    if stated.get("search_budget", math.inf) < (fields["search_budget"] or 0):
        raise HyperbenchError(
            f"The results record a search budget of {fields['search_budget']}. "
            "Give --search-budget only to add configurations that you compared yourself."
        )
    if fields["features"] and not (fields | stated)["outside_data"]:
        raise HyperbenchError(
            "The model was given other features than the dataset's own. Say where they came from, "
            'as in --outside-data "titles embedded by MODEL".'
        )
    if "method" not in fields | stated:
        raise HyperbenchError("The result does not name its method. Give a name with --method.")
    try:
        return Entry.model_validate(fields | stated | {"runs": runs})
    except ValidationError as error:
        raise HyperbenchError(f"Cannot make an entry: {describe(error)}.") from None


def _made_by_built_in(made: Provenance) -> bool:
    """An older record does not say, and is taken by its name."""
    return _is_built_in(made.method) if made.built_in is None else made.built_in


def _is_built_in(method: str) -> bool:
    from hyperbench.methods.registry import is_built_in

    return is_built_in(method)
