"""A board is a folder: anyone adds to `entries/`, maintainers to `verified/`, `unrunnable/` and the plan."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from hyperbench.archive.manifest import Record
from hyperbench.datasets import catalog
from hyperbench.errors import HyperbenchError
from hyperbench.leaderboard import checks
from hyperbench.leaderboard.comparison import Spread, pooled_spread, seeds_differ
from hyperbench.leaderboard.entry import MAX_BYTES, Entry, Unrunnable, Verification
from hyperbench.leaderboard.plan import Plan, PlannedRun
from hyperbench.names import TASKS
from hyperbench.support.settings import describe

ENTRIES, VERIFIED, UNRUNNABLE, PLAN = "entries", "verified", "unrunnable", "plan.json"
SELF_REPORTED = "self-reported"

R = TypeVar("R", bound=Record)


def published_folder() -> Path:
    """The board that came with the package: a wheel has a copy inside it, and a checkout has its own."""
    inside = Path(__file__).with_name("published")
    return inside if inside.is_dir() else Path(__file__).parents[2] / "leaderboard"


def local_folder() -> Path:
    """The nearest `leaderboard/` board at or above the working folder, or else where a new one would go."""
    nearby = (folder / "leaderboard" for folder in (Path.cwd(), *Path.cwd().parents))
    return next(filter(is_board, nearby), Path.cwd() / "leaderboard")


def is_board(folder: Path) -> bool:
    return (folder / ENTRIES).is_dir() or (folder / PLAN).is_file()


def tasks_of(listing: catalog.Listing) -> list[str]:
    """Those that have a table. A dataset without classes has no clustering."""
    classless = listing.counts.get("num_classes") == 0
    return [task for task in TASKS if not (listing.synthetic or (classless and task == "clustering"))]


def read_record(path: Path, kind: type[R]) -> R:
    if path.is_symlink() or not path.is_file():
        raise HyperbenchError("It is not a plain file.")
    if path.stat().st_size > MAX_BYTES:
        raise HyperbenchError(f"It is over the size limit of {MAX_BYTES:,} bytes.")
    try:
        return kind.model_validate_json(path.read_text(encoding="utf-8-sig"), strict=True)
    except UnicodeDecodeError:
        raise HyperbenchError("It is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        if any(fault["loc"] in (("status",), ("verified",)) for fault in error.errors()) and kind is Entry:
            raise HyperbenchError("An entry cannot award itself a status. Remove the field.") from None
        raise HyperbenchError(f"It does not fit the schema: {describe(error)}.") from None


@dataclass
class Board:
    """`entries` holds only those that pass every check, and `faults` says why the others do not."""

    folder: Path
    listings: list[catalog.Listing] = field(default_factory=catalog.listings)
    entries: dict[str, Entry] = field(default_factory=dict)
    verified: dict[str, Verification] = field(default_factory=dict)
    unrunnable: dict[str, Unrunnable] = field(default_factory=dict)
    plan: Plan = field(default_factory=Plan)
    faults: list[str] = field(default_factory=list)
    _by_values: dict[tuple[str, ...], list[Entry]] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, folder: Path | None = None, prefix: str = "") -> "Board":
        """Read the files whose names start with `prefix`.

        By default the board is the local one. Outside a checkout it is laid over the published one.
        """
        board = cls(folder or local_folder())
        if folder is None and not (board.folder / PLAN).is_file():
            board._add(published_folder(), prefix)
        board._add(board.folder, prefix)
        return board

    def faults_of(self, entry: Entry) -> list[str]:
        """Why `entry` could not join the board, in place of any entry of its name."""
        alike = (rival for key in _value_keys(entry) for rival in self._by_values.get(key, ()))
        # A local entry may have taken the place of a published one.
        rivals = {rival.name: rival for rival in alike if self.entries[rival.name] is rival}
        rivals.pop(entry.name, None)
        return [
            *checks.dataset_faults(entry, self.listings),
            *checks.content_faults(entry),
            *checks.rival_faults(entry, list(rivals.values())),
        ]

    def entry(self, reference: Path) -> Entry:
        """The entry with this name or file. A file must be the board's own, so that a status fits it."""
        name = reference.name.removesuffix(".json")
        if faults := [fault for fault in self.faults if f"{name}.json: " in fault]:
            raise HyperbenchError(faults[0])
        if name not in self.entries or (
            reference.is_file() and read_record(reference, Entry) != self.entries[name]
        ):
            named = [stem for stem, entry in self.entries.items() if entry.method.lower() == name.lower()]
            others = named or get_close_matches(name, self.entries, 1)
            nearest = f" Did you mean {' or '.join(others)}?" if others else ""
            raise HyperbenchError(f"{reference} is not an entry in {self.folder / ENTRIES}.{nearest}")
        return self.entries[name]

    def require_sound(self) -> None:
        if self.faults:
            raise HyperbenchError("\n".join(["The leaderboard has faults:", *self.faults]))

    def verification(self, entry: Entry) -> Verification | None:
        record = self.verified.get(entry.name)
        return record if record and record.fingerprint == entry.fingerprint else None

    def status(self, entry: Entry) -> str:
        return record.status if (record := self.verification(entry)) else SELF_REPORTED

    def planned(self) -> list[PlannedRun]:
        """The plan's runs, but for tasks that their dataset lacks."""
        tasks = {(listing.name, listing.version): tasks_of(listing) for listing in self.listings}
        return [run for run in self.plan.runs() if run.task in tasks.get((run.dataset, run.version), TASKS)]

    @cached_property
    def planned_names(self) -> set[str]:
        """Of the maintainers' entries."""
        return {run.name for run in self.plan.runs()}

    def pooled(self, table: Iterable[Entry], protocol: str) -> list[Entry]:
        """The entries whose spread over seeds is taken for that of a table's entries with one seed.

        They are the maintainers', if any vary, so that a submitter's failed seed widens no other interval.
        """
        varied = [entry for entry in table if seeds_differ(entry.scores(protocol))]
        return [entry for entry in varied if entry.name in self.planned_names] or varied

    def spread(self, table: Iterable[Entry], protocol: str) -> Spread:
        return pooled_spread(entry.scores(protocol) for entry in self.pooled(table, protocol))

    def current(self, run: PlannedRun) -> Entry | None:
        """The entry that `run` adds to. A built-in method's that can no longer be ranked is replaced."""
        entry = self.entries.get(run.name)
        return None if entry and entry.built_in and entry.unranked and not entry.reproduction else entry

    def has(self, run: PlannedRun) -> bool:
        entry = self.current(run)
        return entry is not None and any(made.seed == run.seed for made in entry.runs)

    def path(self, kind: str, name: str) -> Path:
        return self.folder / kind / f"{name}.json"

    def _add(self, folder: Path, prefix: str) -> None:
        for path, entry in self._read(_files(folder / ENTRIES, prefix), Entry):
            faults = self.faults_of(entry)
            if path.name != f"{entry.name}.json":
                faults.append(f"Its name must be {entry.name}.json: a method has one entry for each task.")
            for fault in faults:
                self.refuse(path, fault)
            if not faults:
                self.entries[entry.name] = entry
                for key in _value_keys(entry):
                    self._by_values.setdefault(key, []).append(entry)
        for path, record in self._read(_files(folder / VERIFIED, prefix), Verification):
            self.verified[path.stem] = record
        for path, refusal in self._read(_files(folder / UNRUNNABLE, prefix), Unrunnable):
            self.unrunnable[path.stem] = refusal
        for _, plan in self._read(list(folder.glob(PLAN)), Plan):
            self.plan = plan

    def _read(self, paths: list[Path], kind: type[R]) -> Iterator[tuple[Path, R]]:
        for path in paths:
            try:
                yield path, read_record(path, kind)
            except HyperbenchError as error:
                self.refuse(path, str(error))

    def refuse(self, path: Path, fault: str) -> None:
        # File names and keys are the submitter's, and must not steer a terminal or a CI log.
        self.faults.append("".join(c if c.isprintable() else "?" for c in f"{path}: {fault}"))


def refuse_maintainer_edits(board: Board, base: Path) -> None:
    """Add a fault for each of the maintainers' files that differs from the trusted board `base`."""
    names = {
        path.relative_to(folder)
        for folder in (base, board.folder)
        for pattern in (f"{VERIFIED}/*", f"{UNRUNNABLE}/*", PLAN)
        for path in folder.glob(pattern)
    }
    planned = (Path(ENTRIES, f"{name}.json") for name in board.planned_names)
    for name in sorted(names | {name for name in planned if (base / name).exists()}):
        ours, theirs = base / name, board.folder / name
        if not (ours.is_file() and theirs.is_file() and ours.read_bytes() == theirs.read_bytes()):
            board.refuse(theirs, "Only a maintainer may award a status or change this file. Undo the change.")


def _value_keys(entry: Entry) -> list[tuple[str, ...]]:
    return [(entry.digest, entry.task, entry.variant, run.sha256) for run in entry.runs]


def _files(folder: Path, prefix: str) -> list[Path]:
    """All but hidden files, so that a misnamed entry is reported and not passed over."""
    return sorted(path for path in folder.glob("*") if path.name.startswith(prefix) and path.name[0] != ".")
