"""What a method is, and what it is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal

import numpy as np
import torch
from typing_extensions import TypeVar

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.submission import PairScores, Rankings
from hyperbench.hypergraph import chunks
from hyperbench.names import TASKS
from hyperbench.support.settings import Settings
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.observed import Observed
from hyperbench.training.blockwise import ROWS_AT_ONCE
from hyperbench.training.distributed import World

Given = TypeVar("Given", bound=Observed, default=TaskData, covariant=True)
FoldScores = dict[tuple[str, int], np.ndarray]
"""For each protocol and fold, a score per test pair."""


@dataclass(frozen=True, kw_only=True)
class Run(Generic[Given]):
    """One call of a method."""

    task: Given
    """Under `embed`, it has only what `Observed` has: no queries and no pairs."""
    config: Any
    """An instance of the method's `config`."""
    seed: int
    device: torch.device
    output: Callable[[int], np.ndarray]
    """Makes the array to fill with embeddings of a given width. It may be a mapped file, and float16."""
    search: Mapping[str, Sequence[Any]]
    """The values to try for each setting; empty unless tuning."""
    checkpoints: Path | None
    world: World
    encoder: torch.nn.Module | None = None
    """A user's module, to train in place of the method's encoder."""
    settled: dict[str, Any] = field(default_factory=dict)
    """The method records here the settings that it worked out or chose."""
    chosen: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Likewise for each `protocol/fold`, if it chooses for each."""
    resumed: list[float] = field(default_factory=list)
    """Seconds of training that were taken from checkpoints, so that the run reports its whole cost."""


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str
    summary: str
    compute: Callable[[Run[Any]], np.ndarray | Rankings | PairScores | FoldScores | None]
    """Returns the filled `run.output`, rankings or pair scores. Only the first rank need return anything."""
    config: type[Settings] = Settings
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """What tuning searches."""
    by_task: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For a task, the defaults that differ from `config`'s."""
    budgets: Mapping[str, int] = field(default_factory=dict)
    """For a task, how many configurations were compared on validation queries to choose its defaults."""
    tasks: tuple[str, ...] = TASKS
    """Those that it can do."""
    needs_features: bool = False
    """Whether it reads nothing but the features, and so is refused on a dataset with none."""
    track: Literal["label-free", "supervised"] = "label-free"
    embeds: bool = True
    """Whether `compute` returns embeddings and nothing else."""
    published: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What takes the place of `by_task` under the setting `published`."""
    published_budgets: Mapping[str, int] | None = None
    """Likewise of `budgets`, where those count a search that came after."""

    def perform(self, run: Run[Any]) -> np.ndarray | Rankings | PairScores | None:
        """`compute`, whatever the caller's gradient mode, and leaving the caller's random state as it was."""
        with torch.random.fork_rng([run.device] if run.device.type == "cuda" else []), torch.enable_grad():
            made = self.compute(run)
        if isinstance(made, np.ndarray):
            for rows in chunks(len(made), ROWS_AT_ONCE):
                if not torch.from_numpy(made[rows]).sum(dtype=torch.float32).isfinite():
                    raise HyperbenchError(
                        f"{self.name} gave values that are not finite in {made.dtype}. "
                        "Use float32, scale the features down, or lower `lr` if it has one."
                    )
        return PairScores(made) if isinstance(made, dict) else made

    def budget_of(self, task: str, config: Any) -> int:
        """The configurations that were compared before a run with this `config`."""
        earlier = self.published_budgets if getattr(config, "published", False) else None
        return (self.budgets if earlier is None else earlier).get(task, 1)

    def configure(self, task: str, settings: Mapping[str, Any]) -> Any:
        """The `config` for a task, with a user's settings over the defaults."""
        config = self.config.parse({**self.by_task.get(task, {}), **settings})
        if getattr(config, "published", False):
            return self.config.parse({**self.published.get(task, {}), **settings})
        return config
