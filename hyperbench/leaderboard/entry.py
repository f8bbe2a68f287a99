"""The files of a board. An entry is one method on one task of one dataset, with a run for each seed."""

import hashlib
import json
import re
import shlex
import unicodedata
from datetime import date
from statistics import fmean, stdev
from typing import Annotated, Literal, get_args
from urllib.parse import urlsplit

import numpy as np
from pydantic import AfterValidator, Field, JsonValue

from hyperbench.archive.manifest import Record
from hyperbench.evaluation.result import ProtocolResult

MAX_BYTES = 200_000
MAX_RUNS = 10
Track = Literal["label-free", "supervised"]
TRACKS: tuple[str, ...] = get_args(Track)


def _one_line(text: str) -> str:
    # The two joiners are part of Persian and Indic names.
    hidden = (unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp") and c not in "\u200c\u200d" for c in text)
    if not text.strip() or any(hidden):
        raise ValueError("must be one line of visible text")
    return text


def _web_link(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\s<>\"\\]", text):
        raise ValueError("must be an http(s) link, such as https://example.org/my-net")
    return text


def _finite(value: JsonValue) -> JsonValue:
    json.dumps(value, allow_nan=False)
    return value


Label = Annotated[str, Field(max_length=80), AfterValidator(_one_line)]
Text = Annotated[str, Field(max_length=1000), AfterValidator(_one_line)]
Link = Annotated[Text, AfterValidator(_web_link)]
Value = Annotated[JsonValue, AfterValidator(_finite)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class EntryRun(Record):
    """One trained submission and its scores."""

    seed: int | None
    sha256: Sha256
    """Of the embeddings' or pair scores' values."""
    seconds: Annotated[float, Field(ge=0, le=1e9)] | None
    peak_memory: Annotated[int, Field(ge=0, le=10**18)] | None
    hardware: Text | None
    chosen: dict[Label, dict[Label, Value]] = Field(default={})
    """What the search chose, for all folds or for each `protocol/fold`."""
    protocols: dict[Label, ProtocolResult] = Field(min_length=1)


class Entry(Record):
    """It has no status: that is a `Verification`, which only a maintainer may add."""

    schema_version: Literal[1] = 1
    method: Label
    authors: list[Label] = Field(min_length=1, max_length=100)
    description: Text | None = None
    code_url: Link | None = None
    paper_url: Link | None = None
    submission_url: Link | None = None
    """Where a maintainer can fetch the scored files."""
    dataset: Label
    version: int = Field(ge=1)
    digest: Label
    task: Label
    track: Track
    kind: Literal["embeddings", "pair-scores"]
    outside_data: Text | None
    """What was used besides the task's own data, such as a pretrained text model."""
    never_saw_uncut: bool = False
    """The submitter's word, which is needed where the embeddings are blind to the cut."""
    built_in: Label | None = None
    """The method's name in hyperbench, if `hyperbench run` can repeat it."""
    command: Text | None = None
    settings: dict[Label, Value] = Field(default={})
    search: dict[Label, list[Value]] = Field(default={})
    """The values tried for each of the other settings."""
    search_budget: Annotated[int, Field(ge=1)] | None
    """Configurations compared on validation pairs."""
    versions: dict[Label, Label]
    runs: list[EntryRun] = Field(min_length=1, max_length=MAX_RUNS)

    @property
    def name(self) -> str:
        return entry_name(self.dataset, self.version, self.task, self.method)

    @property
    def byline(self) -> str:
        return ("; " if any("," in name for name in self.authors) else ", ").join(self.authors)

    @property
    def fingerprint(self) -> str:
        """Changes with the content, but not with line endings or spacing."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()

    @property
    def protocols(self) -> dict[str, ProtocolResult]:
        """The first run's; all runs have the same names and shortcuts."""
        return self.runs[0].protocols

    @property
    def seconds(self) -> float | None:
        known = [run.seconds for run in self.runs if run.seconds is not None]
        return fmean(known) if known else None

    @property
    def peak_memory(self) -> int | None:
        return max((run.peak_memory for run in self.runs if run.peak_memory is not None), default=None)

    def mean(self, protocol: str, score: str = "ap") -> float:
        return fmean(getattr(run.protocols[protocol], score) for run in self.runs)

    def seed_std(self, protocol: str) -> float | None:
        return stdev(run.protocols[protocol].ap for run in self.runs) if len(self.runs) > 1 else None

    def replicates(self, protocol: str) -> np.ndarray:
        """Of the mean AP over the seeds."""
        return np.mean([run.protocols[protocol].replicates for run in self.runs], axis=0)

    def how_to_repeat(self) -> str | None:
        """The submitter's command, or the one that repeats a built-in method's first run."""
        if self.command or not self.built_in:
            return self.command
        words = ["hyperbench", "run", f"{self.dataset}@{self.version}", "--task", self.task]
        words += ["--method", self.built_in, "--seed", str(self.runs[0].seed)]
        for key, value in self.settings.items():
            if value is not None:
                words += ["--set", f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
        return shlex.join(words + ["--tune"] * bool(self.search))


class Verification(Record):
    """A maintainer's check of the entry of the same name. It lapses if that entry changes."""

    fingerprint: Sha256
    status: Literal["rescored", "reproduced"]
    difference: float = Field(ge=0)
    """The largest gap between a submitted score and the maintainer's."""
    day: date
    hardware: Text


class Unrunnable(Record):
    """A planned method that refused to run."""

    reason: Text
    hardware: Text


def entry_name(dataset: str, version: int, task: str, method: str) -> str:
    """The stem of an entry's file."""
    words = re.findall(r"[a-z0-9]+", method.lower().replace("+", " plus "))
    if not words or not method.isascii():
        words.append(hashlib.sha256(method.encode()).hexdigest()[:6])
    return "-".join([dataset, f"v{version}", task, *words])[:200]


def to_json(record: Record) -> str:
    """Indented for review, with each list of numbers on one line."""
    text = record.model_dump_json(indent=1)
    return re.sub(r"\[\n[-+.,e\d\s]+\]", lambda numbers: "".join(numbers[0].split()), text) + "\n"
