"""What makes an entry fit to rank. Each function yields faults, as sentences."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

import numpy as np

from hyperbench.datasets.catalog import Listing
from hyperbench.evaluation.result import SCORES_HEAD, HeadScores, ProtocolResult, interval
from hyperbench.leaderboard.entry import Entry
from hyperbench.names import HEADS, TASKS
from hyperbench.tasks.protocols import PAIR_PROTOCOLS

ROUNDING = 1e-6


def dataset_faults(entry: Entry, listings: Sequence[Listing]) -> Iterator[str]:
    name = f"{entry.dataset}@{entry.version}"
    listing = next((item for item in listings if f"{item.name}@{item.version}" == name), None)
    if listing is None:
        yield f"{name} is not in the catalog, so nobody else could score on it."
    elif listing.synthetic:
        yield f"{name} is synthetic, and the leaderboard takes real data only."
    elif listing.digest is None:
        yield how_to_pin(entry.dataset)
    elif listing.digest != entry.digest:
        yield (
            f"The digest {entry.digest} is not that of {name}, {listing.digest}. "
            f"Run `hyperbench download {name} --force`, then train and evaluate again."
        )


def how_to_pin(dataset: str) -> str:
    return (
        f"{dataset} is unpinned: the catalog has no digest to compare with yet. In a checkout, run "
        f"`hyperbench pin {dataset}`, and send the changed recipe as a pull request before this entry."
    )


def content_faults(entry: Entry) -> Iterator[str]:
    if entry.task not in TASKS:
        yield f"The task must be one of {', '.join(TASKS)}."
    if entry.kind == "embeddings" and entry.track == "supervised":
        yield (
            "Embeddings serve all folds, so they must be made without pair labels. "
            "Train a supervised method afresh for each fold and submit its pair scores."
        )
    seeds = [run.seed for run in entry.runs if run.seed is not None]
    if len(set(seeds)) < len(seeds):
        yield "Two runs have the same seed. Give one result for each seed."
    elif not entry.built_in and len({run.sha256 for run in entry.runs}) < len(entry.runs):
        yield "Two runs scored the same values, so one is a duplicate. Give one result for each seed."
    if entry.built_in and len(seeds) < len(entry.runs):
        yield "Each run of a built-in method needs its seed."
    heads = HEADS if entry.kind == "embeddings" else (SCORES_HEAD,)
    for run in entry.runs:
        if set(run.protocols) != set(entry.protocols) or not set(run.protocols) <= set(PAIR_PROTOCOLS):
            yield f"All runs must have the same protocols, out of {', '.join(PAIR_PROTOCOLS)}."
            return
        for protocol, scores in run.protocols.items():
            yield from (f"Under {protocol}, {fault}" for fault in _protocol_faults(scores, heads))


def rival_faults(entry: Entry, rivals: Sequence[Entry]) -> Iterator[str]:
    """Against other entries on the same digest and task."""
    hashes = {run.sha256 for run in entry.runs}
    for rival in rivals:
        # Two built-in methods can coincide, as on a dataset with no features.
        distinct = entry.built_in and rival.built_in and entry.built_in != rival.built_in
        if not distinct and any(run.sha256 in hashes for run in rival.runs):
            yield (
                f"It is a duplicate of {rival.name}: both scored the same values. "
                "To rename an entry of yours, delete its file in entries/ first."
            )


def _protocol_faults(scores: ProtocolResult, heads: Sequence[str]) -> Iterator[str]:
    if set(scores.heads) != set(heads):
        yield f"the heads must be {' and '.join(heads)}. Evaluate again without --head."
        return
    chosen = max(heads, key=lambda head: scores.heads[head].valid_ap or 0)
    if scores.head != chosen:
        yield f"the head must be {chosen}, which has the better validation AP."
    elif any(
        getattr(scores, field) != getattr(scores.heads[chosen], field) for field in HeadScores.model_fields
    ):
        yield f"the scores are not those of the {chosen} head."
    for head, part in scores.heads.items():
        stated = (part.ap, part.auroc, part.fold_std)
        if not _agree(stated, (fmean(part.folds), fmean(part.fold_auroc), stdev(part.folds))):
            yield f"the AP, AUROC or spread of the {head} head does not follow from its folds."
    if not _agree(scores.ci95, interval(scores.replicates)):
        yield "the interval does not follow from the replicates."
    low, high = np.percentile(scores.replicates, [10, 90])
    if not low - ROUNDING <= scores.ap <= high + ROUNDING:
        yield "the replicates do not lie around the AP."
    if scores.shortcut and not (scores.shortcut.name.isprintable() and len(scores.shortcut.name) <= 80):
        yield "the shortcut's name is not one that the audit gives."


def _agree(stated: Sequence[float], computed: Sequence[float]) -> bool:
    return all(abs(a - b) <= ROUNDING for a, b in zip(stated, computed, strict=True))
