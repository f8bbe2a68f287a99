"""A trained method as an encoder, an objective and a choice of input; and tuning it on validation queries."""

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation import search_scores
from hyperbench.evaluation.submission import PairScores
from hyperbench.evaluation.vectors import labels_of
from hyperbench.hypergraph import Features
from hyperbench.nn.encoders import Borrowed, Encoder
from hyperbench.partition.api import partition
from hyperbench.support import code_state
from hyperbench.support.metrics import average_precision
from hyperbench.support.progress import progress
from hyperbench.support.scratch import allocate
from hyperbench.tasks.search import SEARCH
from hyperbench.training import pair_loss
from hyperbench.training.loader import Partitions
from hyperbench.training.loop import Validation, embed, fit, reseed
from hyperbench.training.memory import plan
from hyperbench.training.method import FoldScores, Method, Run
from hyperbench.training.objective import Config, Objective
from hyperbench.training.structure import WIDTH, features_or_structure


def plain_features(run: Run) -> Features:
    return features_or_structure(run.task)


@dataclass(frozen=True)
class Trainer:
    """The `compute` of a trained method."""

    encoder: type[Encoder]
    objective: type[Objective]
    instead: str | None
    """For a full-input method, what to use where it cannot fit."""
    whole_only: bool
    """Whether its partitioned form is a method of another name."""
    inputs: Callable[[Run], Features]

    def __call__(self, run: Run) -> np.ndarray | PairScores | None:
        parts, task, supervised = (
            self._partitions(run),
            run.task,
            issubclass(self.objective, pair_loss.PairLoss),
        )
        if run.checkpoints:  # A user's `inputs` may read files, which the hash of its code does not cover.
            ours = getattr(self.inputs, "__module__", "").startswith("hyperbench.")
            given = code_state.of_values(parts.assignment, None if ours else parts.features)
            run = replace(run, checkpoints=run.checkpoints / given[:16])

        def validate(objective: Objective) -> float:
            z = embed(objective, parts, allocate((task.hypergraph.num_nodes, objective.encoder.width)))
            return search_scores.validate(task, z)

        def prepare(objective: Any) -> Callable[[], float] | None:
            if supervised:
                objective.supervise(task, task.search("train"))
            return partial(validate, objective) if run.search or supervised else None

        epochs = None if self.objective.anneals else run.search.get("epochs")
        epochs = pair_loss.stops(run.config.epochs) if supervised else epochs
        objective, settled = self._select(run, parts, "Training", epochs, prepare)
        folds = None
        if supervised:  # Where it stopped is no setting: the run still takes all its epochs.
            run.chosen[SEARCH], settled = settled, {key: settled[key] for key in run.search}
            folds = self._folds(replace(run, config=run.config.model_copy(update=settled), search={}), parts)
        run.settled.update(settled)
        if not run.world.leads:
            return None
        shape = task.hypergraph.num_nodes, objective.encoder.width
        with progress("Embedding", None):
            z = embed(objective, parts, allocate(shape) if folds else run.output(shape[1]))
        return PairScores(folds, search=z) if folds else z

    def _partitions(self, run: Run) -> Partitions:
        """Planned from the raw features' shape, so that a refusal comes before any work."""
        if self.whole_only and (run.config.partitions or 1) > 1:
            raise HyperbenchError(f"This method takes the whole hypergraph. {self.instead}")
        hypergraph, raw = run.task.hypergraph, run.task.features
        dense = raw is None or isinstance(raw, np.ndarray) or run.encoder is not None
        width = WIDTH if raw is None else raw.shape[1]
        feature_bytes = 4 * width if dense else 16 * raw.nnz / hypergraph.num_nodes  # type: ignore[union-attr]
        encoder = Borrowed(run.encoder, run.config.width) if run.encoder else self._encoder(run.config, width)
        count = None
        if run.world.leads:
            count = plan(
                hypergraph,
                self.objective(encoder, run.config, width),
                feature_bytes,
                run.device,
                self.instead,
            )
        run.settled["partitions"] = count = run.world.from_leader(count)
        assignment, pieces = partition(run.task, count), None
        if count > 1 and run.config.mix > 1:
            pieces = partition(run.task, min(count * run.config.mix, hypergraph.num_nodes))
        return Partitions(hypergraph, self.inputs(run), assignment, run.device, run.config.overlap, pieces)

    def _encoder(self, config: Config, inputs: int) -> Encoder:
        return self.encoder(inputs, config.width, config.layers, config.dropout)

    def _start(self, run: Run, config: Config, parts: Partitions, label: str) -> Objective:
        reseed(run.device, "start", run.seed, label)
        inputs = parts.features.shape[1]
        encoder = _borrow(run.encoder, parts) if run.encoder else self._encoder(config, inputs)
        return self.objective(encoder, config, inputs).to(run.device)

    def _select(
        self,
        run: Run,
        parts: Partitions,
        label: str,
        epochs: Sequence[int] | None,
        prepare: Callable[[Any], Callable[[], float] | None],
    ) -> tuple[Objective, dict[str, Any]]:
        """Train once for each point of the grid; a training serves all its `epochs`. Keep the best.

        `prepare` is given each new objective, and returns what validates it, if anything does.
        """
        grid = {key: values for key, values in run.search.items() if not (epochs and key == "epochs")}
        trials = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
        longest = {"epochs": max(epochs)} if epochs else {}
        configs, outcomes = [run.config.model_copy(update=trial | longest) for trial in trials], []
        with progress(label, sum(config.epochs for config in configs) * len(parts)) as advance:
            for number, (trial, config) in enumerate(zip(trials, configs, strict=True)):
                objective = self._start(run, config, parts, label)
                validate = prepare(objective)
                outcome = fit(
                    objective,
                    parts,
                    run.seed,
                    world=run.world,
                    validation=Validation(epochs or [config.epochs], validate) if validate else None,
                    checkpoint=run.checkpoints and run.checkpoints / f"{label.replace('/', '-')}.{number}.pt",
                    advance=advance,
                )
                run.resumed.append(outcome.resumed)
                outcomes.append((outcome.score, objective, {**trial, "epochs": outcome.epoch}))
        _, objective, settled = max(outcomes, key=lambda outcome: outcome[0])
        if run.encoder:
            run.encoder.load_state_dict(objective.encoder.module.state_dict())  # type: ignore[union-attr]
        return objective, settled

    def _folds(self, run: Run, parts: Partitions) -> FoldScores:
        """A fresh model for each protocol and fold, as one fold's test pairs are in another's training."""
        protocols = [
            name for name in run.task.protocols if run.config.pairs and name not in run.task.unreported
        ]
        return {key: self._fold(run, parts, *key) for key in itertools.product(protocols, run.task.folds)}

    def _fold(self, run: Run, parts: Partitions, protocol: str, fold: int) -> np.ndarray:
        task = run.task
        train, valid, test = (task.pairs(split, protocol, fold) for split in ("train", "valid", "test"))

        def prepare(objective: pair_loss.PairLoss) -> Callable[[], float]:
            objective.supervise(task, train)
            ends = pair_loss.PairEnds(task, valid, objective.encoder)
            return lambda: average_precision(labels_of(valid), ends.scores(parts, run.config.scorer))

        objective, run.chosen[f"{protocol}/{fold}"] = self._select(
            run, parts, f"Training {protocol}/{fold}", pair_loss.stops(run.config.epochs), prepare
        )
        if not run.world.leads:
            return np.empty(0)
        return pair_loss.PairEnds(task, test, objective.encoder).scores(parts, run.config.scorer)


def _borrow(module: torch.nn.Module, parts: Partitions) -> Borrowed:
    """A copy of a user's module, so that each trial starts alike, after one call to learn its width."""
    module, part = copy.deepcopy(module).to(parts.device).eval(), parts[0]
    try:
        with torch.no_grad():
            out = module(part.x, part.hyperedge_index)
    except (TypeError, RuntimeError) as error:
        raise HyperbenchError(
            f"`encoder(x, hyperedge_index)` failed on an x of {part.inputs.width} columns: {error}"
        ) from error
    if not isinstance(out, torch.Tensor) or out.ndim != 2 or len(out) != len(part.nodes):
        raise HyperbenchError(
            "`encoder(x, hyperedge_index)` must return one tensor with a row for each node."
        )
    return Borrowed(module, out.shape[1])


def trained(
    name: str,
    summary: str,
    encoder: type[Encoder],
    objective: type[Objective],
    config: type[Config],
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    instead: str | None = None,
    inputs: Callable[[Run], Features] = plain_features,
    by_task: Mapping[str, Mapping[str, Any]] | None = None,
) -> Method:
    """A method on the shared loop.

    It is partitioned by default, unless `instead` names its partitioned form, which may be itself.
    """
    advice = instead and f"Use the partitioned form: {instead}{' --set partitions=N' * (instead == name)}."
    supervised = issubclass(objective, pair_loss.PairLoss)
    return Method(
        name=name,
        summary=summary,
        compute=Trainer(encoder, objective, advice, instead not in (None, name), inputs),
        by_task=by_task or {},
        published=by_task or {},
        config=config,
        grid=grid or {},
        track="supervised" if supervised else "label-free",
        embeds=not supervised,
    )


def full_and_partitioned(name: str, summary: str, *recipe: Any) -> list[Method]:
    """`name` on the whole hypergraph, and `name-part`; the other arguments are those of `trained`."""
    return [
        trained(name, f"{summary}.", *recipe, instead=f"{name}-part"),
        trained(f"{name}-part", f"{summary}, on partitions.", *recipe),
    ]
