"""What makes an entry fit to rank. Each function yields faults, as sentences."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from hyperbench.datasets.catalog import Listing
from hyperbench.evaluation.result import SCORES_HEAD, AnyResult, HeadScores, ProtocolResult, interval
from hyperbench.leaderboard.entry import COSINE, Entry, EntryRun
from hyperbench.names import HEADS, TASKS
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.search import SEARCH

ROUNDING = 1e-6
SAME_VALUES = (
    "Two runs scored the same values, so one is a duplicate. Give one result for each seed, "
    "or a single one if the method draws nothing at random."
)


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
    if entry.features and (entry.built_in or not entry.outside_data):
        yield "An entry with other features is not built in, and must name their source as outside data."
    seeds = [run.seed for run in entry.runs if run.seed is not None]
    values = {run.sha256 for run in entry.runs}
    draws_nothing = len(values) == 1 and len(seeds) == len(entry.runs)
    if len(set(seeds)) < len(seeds):
        yield "Two runs have the same seed. Give one result for each seed."
    elif len(values) < len(entry.runs) and not (entry.built_in or draws_nothing):
        yield SAME_VALUES
    if entry.built_in and len(seeds) < len(entry.runs):
        yield "Each run of a built-in method needs its seed."
    if len({_layout(run) for run in entry.runs}) > 1:
        yield "All runs must have the same protocols, queries and candidates. Evaluate them alike."
    for run in entry.runs:
        yield from _run_faults(entry, run)


def rival_faults(entry: Entry, rivals: Sequence[Entry]) -> Iterator[str]:
    """Against the entries of its table that scored the same values as one of its runs."""
    for rival in rivals:
        # Two built-in methods can coincide, as on a dataset with no features.
        if not (entry.built_in and rival.built_in and entry.built_in != rival.built_in):
            yield (
                f"It is a duplicate of {rival.name}: both scored the same values. "
                "To rename an entry of yours, delete its file in entries/ first."
            )


def _layout(run: EntryRun) -> tuple[object, ...]:
    search = run.search
    return frozenset(run.protocols), search and (search.version, search.queries, search.candidates)


def _run_faults(entry: Entry, run: EntryRun) -> Iterator[str]:
    if not (set(run.pairs) <= set(PAIR_PROTOCOLS) and set(run.protocols) - set(run.pairs) <= {SEARCH}):
        yield f"The protocols must be out of {SEARCH}, {', '.join(PAIR_PROTOCOLS)}, each with its own fields."
        return
    if run.pairs and entry.kind == "rankings":
        yield "Rankings score no pairs."
    if run.pairs and entry.kind == "embeddings" and entry.track == "supervised":
        yield "Supervised embeddings learnt from the pair protocols' test pairs, so they have search alone."
    for protocol, scores in run.protocols.items():
        faults = list(_pair_faults(scores, entry.kind)) if isinstance(scores, ProtocolResult) else []
        yield from (f"Under {protocol}, {fault}" for fault in (*faults, *_interval_faults(scores)))


def _pair_faults(scores: ProtocolResult, kind: str) -> Iterator[str]:
    allowed = ({COSINE}, set(HEADS)) if kind == "embeddings" else ({SCORES_HEAD},)
    if set(scores.heads) not in allowed or scores.head not in scores.heads:
        yield "its heads are not those of such a submission. Evaluate again without --head."
        return
    if any(
        getattr(scores, key) != getattr(scores.heads[scores.head], key) for key in HeadScores.model_fields
    ):
        yield f"the scores are not those of the {scores.head} head."
    for head, part in scores.heads.items():
        stated = (part.ap, part.auroc, part.fold_std)
        if not _agree(stated, (fmean(part.folds), fmean(part.fold_auroc), stdev(part.folds))):
            yield f"the AP, AUROC or spread of the {head} head does not follow from its folds."
    if scores.shortcut and not (scores.shortcut.name.isprintable() and len(scores.shortcut.name) <= 80):
        yield "the shortcut's name is not one that the audit gives."


def _interval_faults(scores: AnyResult) -> Iterator[str]:
    if not _agree(scores.ci95, interval(scores.replicates)):
        yield "the interval does not follow from the replicates."
    ordered = sorted(scores.replicates)
    tenth = len(ordered) // 10
    if not ordered[tenth] - ROUNDING <= scores.ap <= ordered[-tenth - 1] + ROUNDING:
        yield "the replicates do not lie around the AP."


def _agree(stated: Sequence[float], computed: Sequence[float]) -> bool:
    return all(abs(a - b) <= ROUNDING for a, b in zip(stated, computed, strict=True))
