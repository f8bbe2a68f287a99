"""`plan.json`: the runs of built-in methods that a board should have, in the order to make them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from pydantic import Field

from hyperbench.archive.manifest import Record
from hyperbench.datasets import catalog
from hyperbench.leaderboard.entry import Label, entry_name
from hyperbench.names import TASKS


@dataclass(frozen=True)
class PlannedRun:
    dataset: str
    version: int
    task: str
    method: str
    seed: int
    tune: bool

    @property
    def name(self) -> str:
        """Of the entry that it belongs to."""
        return entry_name(self.dataset, self.version, self.task, self.method)

    def __str__(self) -> str:
        return f"{self.dataset}, {self.task}, {self.method}, seed {self.seed}{', tuned' * self.tune}"


class Step(Record):
    """Every combination of these."""

    datasets: list[Label]
    methods: list[Label]
    tasks: list[Label] = Field(default=list(TASKS))
    seeds: list[int] = Field(default=[0])
    tune: bool = False


class Plan(Record):
    authors: list[Label] = Field(default=["hyperbench"])
    steps: list[Step] = Field(default=[])

    def runs(self) -> Iterator[PlannedRun]:
        """A dataset named without a version is at version 1."""
        for step in self.steps:
            for seed, dataset, method, task in product(step.seeds, step.datasets, step.methods, step.tasks):
                name, version = catalog.parse_reference(dataset)
                yield PlannedRun(name, version or 1, task, method, seed, step.tune)
