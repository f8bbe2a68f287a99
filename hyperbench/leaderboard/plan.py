"""`plan.json`: what the maintainers decide. Its steps are the runs of built-in methods, in order."""

from collections.abc import Iterator
from itertools import product

from pydantic import Field

from hyperbench.archive.manifest import Record
from hyperbench.datasets import catalog
from hyperbench.evaluation.result import Share
from hyperbench.leaderboard.entry import OTHER_FEATURES, REPRODUCTION, Entry, Label, Text, Value, entry_name
from hyperbench.names import TASKS

FLOOR, BASELINE = "floor", "reimplemented"
ENTRY_MARKS = ("uncut", "untrained")
"""Those that say nothing of the method's other entries."""
OVERALL = "overall"


class _HowToRun(Record):
    tune: bool = False
    settings: dict[Label, Value] = Field(default={})
    features: Text | None = None
    """As `--features`: `text:MODEL`, so that the result names their source."""
    protocols: list[Label] | None = None
    """Default: all that can score the method."""
    reproduction: bool = False
    """For the table that reproduces the paper: with the probe, and uncut where the task allows."""


class PlannedRun(_HowToRun):
    dataset: str
    version: int
    task: str
    method: str
    seed: int

    @property
    def label(self) -> str:
        """The method's name on the board."""
        return self.method + OTHER_FEATURES * bool(self.features)

    @property
    def name(self) -> str:
        """Of the entry that it belongs to."""
        return entry_name(self.dataset, self.version, self.task, self.label, REPRODUCTION * self.reproduction)

    def __str__(self) -> str:
        how = ", tuned" * self.tune + ", as in the paper" * self.reproduction
        return f"{self.dataset}, {self.task}, {self.label}, seed {self.seed}{how}"


class Step(_HowToRun):
    """Every combination of these."""

    datasets: list[Label]
    methods: list[Label]
    tasks: list[Label] = Field(default=list(TASKS))
    seeds: list[int] = Field(default=[0])


class AuthorsFigures(Record):
    """What the code of the paper's authors scored under `paper`, for each seed."""

    dataset: Label
    task: Label
    method: Label
    trained_head: list[Share]
    """By the probe, or by a supervised method's own scorer."""
    cosine: list[Share] = Field(default=[])


class Plan(Record):
    authors: list[Label] = Field(default=["hyperbench"])
    core: list[Label] = Field(default=[])
    """The datasets of the overall table."""
    floors: list[Label] = Field(default=[])
    ours: list[Label] = Field(default=[])
    steps: list[Step] = Field(default=[])
    authors_figures: list[AuthorsFigures] = Field(default=[])
    notes: dict[Label, Text] = Field(default={})
    """What goes wherever a table goes: for `overall`, `reproduction`, or one such as `dblp clustering`."""

    def runs(self) -> Iterator[PlannedRun]:
        """The first step that names a run says how to make it."""
        seen = set()
        for step in self.steps:
            how = {key: getattr(step, key) for key in _HowToRun.model_fields}
            for seed, dataset, method, task in product(step.seeds, step.datasets, step.methods, step.tasks):
                name, version = pinned(dataset)
                run = PlannedRun(dataset=name, version=version, task=task, method=method, seed=seed, **how)
                if (run.name, seed) not in seen:
                    seen.add((run.name, seed))
                    yield run

    def marks(self, entry: Entry) -> list[str]:
        """What a reader must know to weigh a row."""
        # With other features, a method of ours is still ours, but a floor is no longer one.
        ours = (entry.method.removesuffix(OTHER_FEATURES) if entry.features else entry.built_in) in self.ours
        role = "ours" if ours else FLOOR if entry.built_in in self.floors else BASELINE
        marks = {role: ours or entry.built_in, "supervised": entry.track == "supervised"}
        marks |= {"outside data": entry.outside_data, "uncut": entry.saw_uncut, "untrained": entry.untrained}
        return [mark for mark, applies in marks.items() if applies]

    def note(self, table: str) -> list[str]:
        return [self.notes[table]] if table in self.notes else []


def pinned(dataset: str) -> tuple[str, int]:
    """A dataset that a plan names without a version is at version 1."""
    name, version = catalog.parse_reference(dataset)
    return name, version or 1
