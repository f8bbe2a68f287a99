"""The shared build step: shuffle a builder's output, draw both tasks' pairs, check them and write it all."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from hyperbench.archive import layout
from hyperbench.archive.columns import TEXT_COLUMNS, column_names
from hyperbench.archive.digest import content_digest
from hyperbench.archive.manifest import Counts, Manifest, ProtocolRecord, Recipe, TaskRecord, Terms
from hyperbench.archive.reader import Archive, View
from hyperbench.archive.writer import Writer
from hyperbench.building import shuffle
from hyperbench.building.shuffle import Shuffle
from hyperbench.building.source import Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.names import SPLITS, TASKS
from hyperbench.support.files import require_space
from hyperbench.support.progress import progress
from hyperbench.tasks.checks import check_folds
from hyperbench.tasks.cut import cut
from hyperbench.tasks.folds import draw_folds
from hyperbench.tasks.label_columns import find_label_columns
from hyperbench.tasks.pair_keys import Unsupported
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.shortcuts.scores import shortcut_aps
from hyperbench.tasks.spec import Sampler, TaskSpec, task_spec


def assemble(
    source: Source, out: Path, *, name: str, version: int, terms: Terms, recipe: Recipe, synthetic: bool
) -> Manifest:
    """Fill the new folder `out` with the archive of `source`."""
    _validate(source)
    if not synthetic:
        _require_no_labels(source)
    out.mkdir(parents=True, exist_ok=True)
    require_space(out, _least_size(source), f"the archive of {name}")
    writer, ids = Writer(out), Shuffle(source.hypergraph)
    tasks: dict[str, TaskRecord] = {}
    omitted: dict[str, str] = {}
    for view_name, make in ((layout.CUT, _cut_view), (layout.SOURCE, _source_view)):
        view, used = make(source, ids), view_name == layout.SOURCE
        for spec in (spec for spec in map(task_spec, TASKS) if spec.view == view_name):
            with progress(f"Drawing pairs for {spec.name}", None):
                try:
                    sampler, used = spec.sampler(view.hypergraph, spec.answers(view)), True
                    tasks[spec.name] = _write_task(spec, view, sampler, writer, omitted)
                    del sampler
                except Unsupported as reason:
                    omitted[spec.name] = str(reason)
        if used and view_name == layout.CUT and source.features_saw_uncut:
            raise HyperbenchError(
                "`embed` made these features from the same hypergraph, uncut, so they hold the answers to "
                "disambiguation. Build without them: methods then make structural features of their own."
            )
        if used:
            writer.view(view_name, view)
        del view
    if not tasks:
        reasons = " ".join(f"For {task}, {omitted[task]}" for task in TASKS)
        raise HyperbenchError(f"The hypergraph was read, but is too small for either task. {reasons}")

    with progress("Writing the archive", None):
        writer.source_ids(layout.NODES, "node", source.nodes, ids.node_order)
        writer.source_ids(layout.HYPEREDGES, "hyperedge", source.hyperedges, ids.hyperedge_order)
        if source.text is not None:
            writer.text(source.text, ids.node_order)
        num_classes = 0
        if source.labels is not None:
            num_classes = int(np.count_nonzero(np.bincount(source.labels[source.labels >= 0])))
            writer.classes(source.class_names or [str(label) for label in range(source.labels.max() + 1)])
        features = None if source.features is None else writer.features(source.features, ids.node_order)
        manifest = Manifest(
            name=name,
            version=version,
            digest="",
            synthetic=synthetic,
            counts=_counts(source.hypergraph),
            num_classes=num_classes,
            features=features,
            tasks=tasks,
            omitted=omitted,
            terms=terms,
            recipe=recipe,
            files=writer.records(),
        )
        manifest = manifest.model_copy(update={"digest": content_digest(Archive(out, manifest))})
        writer.manifest(manifest)
    return manifest


def _cut_view(source: Source, ids: Shuffle) -> View:
    members = (source.cut or source).hypergraph.members
    hyperedges, origins = (members.owners(), source.cut.origins) if source.cut else cut(members)
    order, new_ids = shuffle.permutation(len(origins), "cut")
    return View(ids.incidences(members.indices, hyperedges, new_ids), ids.hyperedges[origins[order]])


def _source_view(source: Source, ids: Shuffle) -> View:
    labels = None if source.labels is None else source.labels[ids.node_order].astype(np.int32)
    return View(ids.hypergraph(source.hypergraph), labels)


def _write_task(
    spec: TaskSpec, view: View, sampler: Sampler, writer: Writer, omitted: dict[str, str]
) -> TaskRecord:
    task = spec.name
    protocols: dict[str, ProtocolRecord] = {}
    for protocol in PAIR_PROTOCOLS:
        try:
            folds, kept = draw_folds(task, protocol, sampler)
        except Unsupported as reason:
            if not protocols:
                raise
            omitted[f"{task}/{protocol}"] = str(reason)
            continue
        for number, fold in enumerate(folds):
            for split, pairs in fold.items():
                writer.pairs(layout.pairs(task, protocol, number, split), pairs)
        protocols[protocol] = ProtocolRecord(
            pairs={split: [len(fold[split]) for fold in folds] for split in SPLITS},
            positives_kept=kept,
            shortcuts=shortcut_aps(spec, view.hypergraph, [fold["test"] for fold in folds]),
            checks=check_folds(spec, spec.answers(view), folds),
        )
    return TaskRecord(counts=_counts(view.hypergraph), protocols=protocols)


def _counts(hypergraph: Hypergraph) -> Counts:
    return Counts(**{field: getattr(hypergraph, field) for field in Counts.model_fields})


def _least_size(source: Source) -> int:
    """Bytes of the incidences, in two views and two directions, and of dense features."""
    features = source.features
    dense = features.size * min(features.itemsize, 4) if isinstance(features, np.ndarray) else 0
    return 16 * source.hypergraph.num_incidences + dense


def _require_no_labels(source: Source) -> None:
    if source.features is not None and (found := find_label_columns(source.features, source.labels)):
        raise HyperbenchError(
            f"Among the features, {found.describe(source.feature_names)}, which would give away the answers "
            "to clustering. Remove the labels from the features."
        )


def _validate(source: Source) -> None:
    """Refuse parts that do not line up, which would otherwise give a wrong dataset in silence."""
    hypergraph = source.hypergraph
    if not hypergraph.num_incidences:
        raise HyperbenchError("The input was read, but is too small for either task: it has no incidences.")
    for part, kind in (
        ("labels", "nodes"),
        ("features", "nodes"),
        ("nodes", "nodes"),
        ("text", "nodes"),
        ("hyperedges", "hyperedges"),
    ):
        value, expected = getattr(source, part), getattr(hypergraph, f"num_{kind}")
        if value is not None:
            rows = pq.read_metadata(value).num_rows if isinstance(value, Path) else value.shape[0]
            if rows != expected:
                raise HyperbenchError(f"The source has {expected:,} {kind} but {rows:,} rows of {part}.")
    if source.features is not None and (source.features.ndim != 2 or not source.features.shape[1]):
        raise HyperbenchError(f"Features must be nodes x dimensions, not of shape {source.features.shape}.")
    if source.text is not None and not set(column_names(source.text)) & set(TEXT_COLUMNS):
        raise HyperbenchError(f"The source's text needs one of the columns {', '.join(TEXT_COLUMNS)}.")
    if source.cut:
        given, origins = source.cut.hypergraph, source.cut.origins
        if given.num_nodes != hypergraph.num_nodes or len(origins) != given.num_hyperedges:
            raise HyperbenchError("The source's cut has other nodes than its hypergraph, or lacks origins.")
        if origins.min() < 0 or origins.max() >= hypergraph.num_hyperedges or np.bincount(origins).max() > 2:
            raise HyperbenchError(
                "The source's cut must leave each of its hyperedges whole or in two halves."
            )
