"""The files of a board. An entry is one method on one task of one dataset, with a run for each seed."""

import hashlib
import json
import re
import shlex
import unicodedata
from datetime import date
from statistics import fmean, median, stdev
from typing import Annotated, Literal, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue

from hyperbench.archive.manifest import Record
from hyperbench.evaluation.result import SCORES_HEAD, AnyResult, Kind, ProtocolResult, Scored, SearchResult
from hyperbench.evaluation.submission import SwappedFeatures
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.search import SEARCH, VERSION

MAX_BYTES = 200_000
MAX_RUNS = 10
Track = Literal["label-free", "supervised"]
TRACKS: tuple[str, ...] = get_args(Track)
COSINE, PROBE = "cosine", "probe"
OTHER_FEATURES = " with other features"
"""What such a run adds to its method's name."""
UNCUT, REPRODUCTION = "uncut", "reproduction"
"""The variants of a method's entry. They are not ranked, and have names of their own."""


def _one_line(text: str) -> str:
    # The two joiners are part of Persian and Indic names.
    hidden = (unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp") and c not in "\u200c\u200d" for c in text)
    if not text.strip() or any(hidden):
        raise ValueError("must be one line of visible text")
    return text


def web_link(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\s<>\"\\]", text):
        raise ValueError("must be an http(s) link, such as https://example.org/my-net")
    return text


def _finite(value: JsonValue) -> JsonValue:
    json.dumps(value, allow_nan=False)
    return value


Label = Annotated[str, Field(max_length=80), AfterValidator(_one_line)]
Text = Annotated[str, Field(max_length=1000), AfterValidator(_one_line)]
Link = Annotated[Text, AfterValidator(web_link)]
Value = Annotated[JsonValue, AfterValidator(_finite)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class EntryRun(Scored):
    """One trained submission and its scores."""

    seed: int | None
    sha256: Sha256
    """Of the submission's values."""
    seconds: Annotated[float, Field(ge=0, le=1e9)] | None
    peak_memory: Annotated[int, Field(ge=0, le=10**18)] | None
    hardware: Text | None
    chosen: dict[Label, dict[Label, Value]] = Field(default={})
    """What validation chose, for all folds, for `search` or for each `protocol/fold`."""
    protocols: dict[Label, AnyResult] = Field(min_length=1)

    def ap(self, protocol: str, head: str = COSINE) -> float | None:
        """Under a pair protocol, by `head` or else the submission's own scores. None if none is reported."""
        scores = self.protocols.get(protocol)
        if not isinstance(scores, ProtocolResult):
            return scores.ap if scores else None
        if scores.shortcut and scores.shortcut.ap > PAIR_PROTOCOLS[protocol].withheld_above:
            return None
        found = scores.heads.get(head) or scores.heads.get(SCORES_HEAD)
        return found.ap if found else None


class Entry(Record):
    """It has no status: that is a `Verification`, which only a maintainer may add.

    A new field needs a default that older entries keep, or their fingerprints change.
    """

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
    kind: Kind
    uncut: bool | None = None
    """None in entries from a release that gave clustering the uncut hypergraph. Read `saw_uncut`."""
    reproduction: bool = False
    """It belongs to the table that reproduces the paper."""
    features: SwappedFeatures | None = None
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
    """Configurations compared on validation data, those that chose the defaults included."""
    versions: dict[Label, Label]
    runs: list[EntryRun] = Field(min_length=1, max_length=MAX_RUNS)

    @property
    def name(self) -> str:
        return entry_name(self.dataset, self.version, self.task, self.method, self.variant)

    @property
    def slug(self) -> str:
        """The same for all of a method's entries."""
        return slug(self.method)

    @property
    def variant(self) -> str:
        return REPRODUCTION if self.reproduction else UNCUT if self.uncut else ""

    @property
    def predates_search(self) -> bool:
        return self.uncut is None and not self.runs[0].search

    @property
    def saw_uncut(self) -> bool:
        return self.task == "clustering" if self.uncut is None else self.uncut

    @property
    def untrained(self) -> bool:
        """Whether validation preferred the first weights to all that training gave, with every seed."""
        return all(run.search and run.chosen.get(SEARCH, {}).get("epochs") == 0 for run in self.runs)

    @property
    def unranked(self) -> str | None:
        """Why, if it is."""
        if self.reproduction:
            return "it reproduces the paper"
        return why_unranked(self.runs[0].search, self.saw_uncut)

    @property
    def table(self) -> tuple[str, str, str | None]:
        """The same for the entries that it can be compared with."""
        return self.digest, self.task, self.unranked

    @property
    def byline(self) -> str:
        return ("; " if any("," in name for name in self.authors) else ", ").join(self.authors)

    @property
    def fingerprint(self) -> str:
        """Changes with the content, but not with line endings or spacing."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()

    @property
    def trained_once(self) -> bool:
        """If not, `seconds` covers a search or a model for each pair fold, and compares with no other's."""
        return not (self.search or (self.track == "supervised" and self.kind == "pair-scores"))

    @property
    def seconds(self) -> float | None:
        """The median of the runs on the first timed one's hardware: a mix of machines describes none."""
        timed = [(run.hardware, run.seconds) for run in self.runs if run.seconds is not None]
        return median(seconds for where, seconds in timed if where == timed[0][0]) if timed else None

    @property
    def peak_memory(self) -> int | None:
        return max((run.peak_memory for run in self.runs if run.peak_memory is not None), default=None)

    def ap(self, protocol: str, head: str = COSINE) -> float | None:
        """The mean over the seeds."""
        known = [ap for run in self.runs if (ap := run.ap(protocol, head)) is not None]
        return fmean(known) if len(known) == len(self.runs) else None

    def seed_std(self, protocol: str) -> float | None:
        known = [ap for run in self.runs if (ap := run.ap(protocol)) is not None]
        return stdev(known) if len(known) > 1 else None

    def scores(self, protocol: str) -> list[AnyResult]:
        """Each run's, for intervals. There are none where an older release kept the probe's replicates."""
        found = [run.protocols[protocol] for run in self.runs if run.ap(protocol) is not None]
        return [] if any(isinstance(each, ProtocolResult) and each.head == PROBE for each in found) else found

    def how_to_repeat(self, run: EntryRun, method: str, features: str | None = None) -> str:
        """The command that repeats a run of the built-in `method`."""
        words = ["hyperbench", "run", f"{self.dataset}@{self.version}", "--task", self.task]
        words += ["--method", method, "--seed", str(run.seed)]
        words += ["--features", features] if features else []
        words += ["--uncut"] * self.saw_uncut + ["--tune"] * bool(self.search)
        words += [] if run.pairs else ["--protocol", SEARCH]
        for key, value in self.settings.items():
            if value is not None:
                words += ["--set", f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
        return shlex.join(words)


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


def why_unranked(search: SearchResult | None, uncut: bool) -> str | None:
    if search is None:
        return "it has no search score"
    if search.version != VERSION:
        return f"it was scored by version {search.version} of search, not {VERSION}"
    return "it saw the uncut hypergraph" if uncut else None


def only_head(reproduction: bool) -> str | None:
    """The `head` to score embeddings with. The probe is slow, and only the paper's table shows it."""
    return None if reproduction else COSINE


def slug(method: str) -> str:
    words = re.findall(r"[a-z0-9]+", method.lower().replace("+", " plus "))
    if not words or not method.isascii():
        words.append(hashlib.sha256(method.encode()).hexdigest()[:6])
    return "-".join(words)


def entry_name(dataset: str, version: int, task: str, method: str, variant: str = "") -> str:
    """The stem of an entry's file. No slug has two dashes in a row, so a variant takes no other's name."""
    return f"{dataset}-v{version}-{task}-{slug(method)}"[:200] + (variant and f"--{variant}")


def to_json(record: Record) -> str:
    """Indented for review, with each list of numbers on one line."""
    text = record.model_dump_json(indent=1)
    return re.sub(r"\[\n[-+.,e\d\s]+\]", lambda numbers: "".join(numbers[0].split()), text) + "\n"
