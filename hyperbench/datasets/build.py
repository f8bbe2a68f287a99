"""Running a builder and the shared steps, into the cache."""

import hashlib
import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import psutil
from pydantic import ByteSize, TypeAdapter, ValidationError

from hyperbench import __version__
from hyperbench.archive.manifest import FileRecord, Manifest, Recipe
from hyperbench.archive.reader import Archive
from hyperbench.building.assemble import assemble
from hyperbench.building.source import Builder, Job
from hyperbench.datasets import catalog, terms
from hyperbench.datasets.cache import Attempt, Slot, slots
from hyperbench.datasets.catalog import Upstream
from hyperbench.datasets.pinned_members import member_name, unpack_members
from hyperbench.datasets.raw_files import by_name, expand, mismatch, record_all
from hyperbench.errors import HyperbenchError
from hyperbench.support.plugins import load_plugin
from hyperbench.support.progress import note
from hyperbench.support.settings import Settings

_LEAST_MEMORY, _DEFAULT_MEMORY = 100 * 10**6, 4 * 10**9
_WORTH_KEEPING = 10**8
"""Bytes of stages below which a failed build leaves none, since it is quickly done again."""


@dataclass(frozen=True)
class BuildPlan:
    """A builder with its settings and its hashed inputs."""

    source: str
    builder: Builder
    settings: Settings
    paths: tuple[Path, ...]
    inputs: dict[str, FileRecord]

    def recipe(self, dropped: Mapping[str, int]) -> Recipe:
        options = self.settings.model_dump(mode="json", exclude=set(_file_options(self.settings)))
        inputs = dict(sorted(self.inputs.items()))
        return Recipe(builder=self.source, options=options, inputs=inputs, dropped=dict(dropped))


def build_named(
    source: str,
    paths: Sequence[Path],
    reference: str,
    options: Mapping[str, Any],
    memory_limit: int | str | None,
    *,
    force: bool,
) -> Archive:
    """A user's build. Repeating one that has finished changes nothing."""
    name, version = catalog.parse_reference(reference)
    builder: Builder = load_plugin("builder", source)
    memory = parse_memory(memory_limit)
    if bool(paths) == builder.synthetic:
        raise HyperbenchError(f"The {source} builder takes {'no' if paths else 'one or more'} input paths.")
    paths = builder.complete(tuple(sorted(set(map(_absolute, paths)))))
    if listing := catalog.find(name, version):
        slot = Slot(name, listing.version)
    else:
        settings = builder.options.parse(options)
        files = by_name(paths)
        for option, path in _file_options(settings).items():
            files |= {f"--{option}/{key}": file for key, file in by_name([_absolute(path)]).items()}
        plan = BuildPlan(source, builder, settings, tuple(paths), record_all(files))
        slot = Slot(name, version or max((slot.version for slot in slots(name)), default=1))
    with slot.attempt() as attempt:
        if listing:
            plan = _listed_plan(listing, attempt, source, builder, options, paths)
        kept = slot.path.exists() and not force
        archive = Archive.open(slot.path) if kept else carry_out(plan, attempt, listing, memory, force=force)
        stale = listing and listing.difference(archive.manifest)
        if stale or archive.manifest.recipe != plan.recipe(archive.manifest.recipe.dropped):
            newer = "" if listing else f", add a version with --name {name}@{slot.version + 1}"
            raise HyperbenchError(
                f"{slot} exists, and was built from other files or options. Choose another name{newer}, "
                "or replace it with --force."
            )
        if kept:
            note(f"{slot} is already built from these files and options.")
        return archive


def carry_out(
    plan: BuildPlan, attempt: Attempt, listing: catalog.Listing | None, memory: int | None, *, force: bool
) -> Archive:
    """Build and install. The result of a catalog's recipe must be what the catalog says."""
    slot, workspace = attempt.slot, _workspace(plan, attempt)
    try:
        manifest = _stage(plan, attempt, listing, Job(plan.paths, workspace, memory or parse_memory(None)))
        if listing and (difference := listing.difference(manifest)):
            raise HyperbenchError(
                f"The files do not give the catalog's {slot}: {difference}. Check where they come from; "
                "`hyperbench build` takes them under another --name."
            )
    except Exception:  # An interrupt keeps every stage.
        size = sum(file.stat().st_size for file in workspace.rglob("*") if file.is_file())
        if size < _WORTH_KEEPING:
            shutil.rmtree(workspace, ignore_errors=True)
        else:
            note(
                f"Keeping {catalog.in_units(size)} in {slot.work} for another attempt. It is safe to delete."
            )
        raise
    if listing and not listing.has_features_of(manifest):
        note(
            f"The features of {slot} are not bit for bit the pinned ones: rounding differs between platforms."
        )
    return attempt.install(force=force)


def _stage(plan: BuildPlan, attempt: Attempt, listing: catalog.Listing | None, job: Job) -> Manifest:
    source = plan.builder.read(job, plan.settings)
    recipe, made = plan.recipe(source.dropped), plan.builder.terms if plan.builder.synthetic else None
    return assemble(
        source,
        attempt.staging,
        name=attempt.slot.name,
        version=attempt.slot.version,
        terms=listing.terms if listing else made or terms.of_inputs(recipe),
        recipe=recipe,
        synthetic=plan.builder.synthetic,
    )


def parse_memory(limit: int | str | None) -> int:
    if limit is None:
        return min(_DEFAULT_MEMORY, psutil.virtual_memory().total // 2)
    try:
        size = int(TypeAdapter(ByteSize).validate_python(limit))
    except ValidationError:
        size = 0
    if size < _LEAST_MEMORY:
        raise HyperbenchError(f"Bad memory limit {limit!r}: give 100MB or more, with its unit, as in 6GB.")
    return size


def _absolute(path: Path) -> Path:
    """A link keeps its own name, which is often the only telling one."""
    path = path.expanduser()
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _file_options(settings: Settings) -> dict[str, Path]:
    return {option: value for option, value in settings if isinstance(value, Path)}


def _listed_plan(
    listing: catalog.Listing,
    attempt: Attempt,
    source: str,
    builder: Builder,
    options: Mapping[str, Any],
    paths: Sequence[Path],
) -> BuildPlan:
    """The catalog's own recipe on the user's copies of its files; anything else cannot take its name."""

    def refusal(cause: str) -> HyperbenchError:
        return HyperbenchError(f"{listing.name} is a catalog dataset, and {cause}. Choose another --name.")

    if source != listing.builder:
        raise refusal(f"its builder is {listing.builder}, not {source}")
    settings = builder.options.parse(listing.options)
    if builder.options.parse({**listing.options, **options}) != settings:
        raise refusal(f"its options are fixed: {settings}")
    given = expand(paths)
    inputs: dict[str, FileRecord] = {}

    def take(wanted: Sequence[Upstream], name_of: Callable[[Path], str | None]) -> dict[str, Path]:
        """Check the one given copy of each file."""
        copies = defaultdict(list)
        for path in given:
            copies[name_of(path)].append(path)
        for file in wanted:
            if len(copies[file.name]) != 1:
                raise refusal(f"it needs one file named {file.name}, not {len(copies[file.name])}")
        taken = {file.name: copies[file.name][0] for file in wanted}
        inputs.update(record_all(taken))
        for file in wanted:
            if fault := mismatch(taken[file.name], inputs[file.name], file):
                raise refusal(f"{taken[file.name]} is not its file: {fault}")
        return taken

    files = take([file for file in listing.files if not file.members], attrgetter("name"))
    for container in (file for file in listing.files if file.members):
        if any(path.name == container.name for path in given):
            (path,) = take([container], attrgetter("name")).values()
            files |= (unpacked := unpack_members(path, container, attempt.unpacked))
            inputs.update(record_all(unpacked))
        else:  # The user has unpacked it.
            members = [Upstream(name=name, sha256=sha256) for name, sha256 in container.members.items()]
            files |= take(members, partial(member_name, container))
    return BuildPlan(source, builder, settings, tuple(files.values()), {name: inputs[name] for name in files})


def _workspace(plan: BuildPlan, attempt: Attempt) -> Path:
    """The builder's scratch folder. Stages left by any other plan are of no use, and are removed."""
    key = json.dumps([__version__, plan.recipe({}).model_dump()], sort_keys=True)
    workspace = attempt.folder / f"stages-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    for stale in set(attempt.folder.glob("stages-*")) - {workspace}:
        shutil.rmtree(stale)
    workspace.mkdir(exist_ok=True)
    return workspace
