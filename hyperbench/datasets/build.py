"""Running a builder and the shared steps, into the cache."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from pydantic import ByteSize, TypeAdapter, ValidationError

from hyperbench import __version__
from hyperbench.archive.manifest import FileRecord, Recipe
from hyperbench.archive.reader import Archive
from hyperbench.building.assemble import assemble
from hyperbench.building.source import Builder, Job
from hyperbench.datasets import catalog
from hyperbench.datasets.cache import Slot, slots
from hyperbench.datasets.inputs import by_name, expand, mismatch, record_all
from hyperbench.datasets.integrity import require_listed
from hyperbench.errors import HyperbenchError
from hyperbench.plugins import load_plugin
from hyperbench.progress import note
from hyperbench.settings import Settings

_LEAST_MEMORY, _DEFAULT_MEMORY = 100 * 10**6, 4 * 10**9


@dataclass(frozen=True)
class Plan:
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
    paths = sorted({path.expanduser().absolute() for path in paths})
    if listing := catalog.find(name, version):
        plan = _listed_plan(listing, source, builder, options, paths)
        slot = Slot(name, listing.version)
    else:
        settings = builder.options.parse(options)
        files = by_name(paths)
        for option, path in _file_options(settings).items():
            files |= {f"--{option}/{key}": file for key, file in by_name([path]).items()}
        plan = Plan(source, builder, settings, tuple(paths), record_all(files))
        slot = Slot(name, version or max((slot.version for slot in slots(name)), default=1))
    with slot.locked():
        if force or not slot.path.exists():
            return carry_out(plan, slot, listing, memory)
        archive = Archive.open(slot.path)
        if archive.manifest.recipe != plan.recipe(archive.manifest.recipe.dropped):
            raise HyperbenchError(
                f"{slot} exists, and was built from other files or options. Choose another name, add a "
                f"version with --name {name}@{slot.version + 1}, or replace it with --force."
            )
        note(f"{slot} is already built from these files and options.")
        return archive


def carry_out(plan: Plan, slot: Slot, listing: catalog.Listing | None, memory: int | None) -> Archive:
    """Build into the locked `slot`. The result of a catalog's recipe must be what the catalog says."""
    workspace = _workspace(plan, slot)
    source = plan.builder.read(Job(plan.paths, workspace, memory or parse_memory(None)), plan.settings)
    manifest = assemble(
        source,
        slot.staging,
        name=slot.name,
        version=slot.version,
        terms=(listing and listing.terms) or plan.builder.terms,
        recipe=plan.recipe(source.dropped),
        synthetic=plan.builder.synthetic,
    )
    del source  # Unmaps the workspace's files before they are removed.
    if listing:
        require_listed(manifest, listing)
    return slot.install()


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


def _file_options(settings: Settings) -> dict[str, Path]:
    return {option: value for option, value in settings if isinstance(value, Path)}


def _listed_plan(
    listing: catalog.Listing, source: str, builder: Builder, options: Mapping[str, Any], paths: Sequence[Path]
) -> Plan:
    """The catalog's own recipe on the user's copies of its files; anything else cannot take its name."""

    def refusal(cause: str) -> HyperbenchError:
        return HyperbenchError(f"{listing.name} is a catalog dataset, and {cause}. Choose another --name.")

    if source != listing.builder:
        raise refusal(f"its builder is {listing.builder}, not {source}")
    settings = builder.options.parse(listing.options)
    if builder.options.parse({**listing.options, **options}) != settings:
        raise refusal(f"its options are fixed: {settings}")
    given, files = expand(paths), {}
    for file in listing.files:
        matches = [path for path in given if path.name == file.name]
        if len(matches) != 1:
            raise refusal(f"it needs one file named {file.name}, not {len(matches)}")
        files[file.name] = matches[0]
    inputs = record_all(files)
    for file in listing.files:
        if fault := mismatch(files[file.name], inputs[file.name], file):
            raise refusal(f"{files[file.name]} is not its file: {fault}")
    return Plan(source, builder, settings, tuple(files.values()), inputs)


def _workspace(plan: Plan, slot: Slot) -> Path:
    """The builder's scratch folder. Stages left by any other plan are of no use, and are removed."""
    key = json.dumps([__version__, plan.recipe({}).model_dump()], sort_keys=True)
    workspace = slot.work / f"stages-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    for stale in set(slot.work.glob("stages-*")) - {workspace}:
        shutil.rmtree(stale)
    workspace.mkdir(exist_ok=True)
    return workspace
