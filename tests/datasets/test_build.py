import errno
import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import Field

import hyperbench
from hyperbench.datasets import api, build
from hyperbench.datasets.cache import Slot
from hyperbench.datasets.raw_files import by_name
from hyperbench.errors import HyperbenchError
from hyperbench.support.settings import Settings
from hyperbench_builders.sources import cornell


class Options(Settings):
    notes: Path | None = Field(None, description="A further file.")
    min_size: int = Field(1, description="A number.")
    loud: bool = Field(True, description="A switch.")


@pytest.fixture
def spy(monkeypatch):
    """Every builder is now Cornell's with `Options`. It logs its jobs, and raises the queued faults."""

    def read(job, options):
        read.jobs.append((job, sorted(path.name for path in job.workspace.glob("*.done"))))
        (job.workspace / "stage.done").write_text("x")
        if read.faults:
            raise read.faults.pop()
        return cornell.read(job, cornell.CornellOptions())

    read.jobs, read.faults = [], []
    builder = replace(cornell.BUILDER, read=read, options=Options)
    for module in ("datasets", "cli"):
        monkeypatch.setattr(f"hyperbench.{module}.build.load_plugin", lambda kind, name: builder)
    return read


def test_flags_come_from_the_options_and_files_are_recorded_by_hash(cli, spy, raw, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("abc")
    flags = ("--notes", notes, "--min-size", 3, "--no-loud", "--memory-limit", "1.5GB")
    assert cli("build", "cornell", raw, "--name", "mine", *flags).exit_code == 0
    archive = api.open_dataset("mine")
    assert archive.manifest.recipe.options == {"min_size": 3, "loud": False}
    assert {name: record.sha256 for name, record in archive.manifest.recipe.inputs.items()} == {
        "--notes/notes.txt": hashlib.sha256(b"abc").hexdigest(),
        raw.name: hashlib.sha256(raw.read_bytes()).hexdigest(),
    }
    assert spy.jobs[0][0].memory_limit == 1_500_000_000
    assert str(tmp_path) not in (archive.path / "manifest.json").read_text()


def test_the_digest_does_not_depend_on_where_the_files_lie(raw, tmp_path):
    moved = shutil.copytree(raw.parent, tmp_path / "elsewhere")
    (moved / ".DS_Store").write_text("x")
    first, second = hyperbench.build("cornell", raw, name="a"), hyperbench.build("cornell", moved, name="b")
    assert first.manifest.digest == second.manifest.digest


def test_files_of_one_name_in_two_folders_are_both_inputs(tmp_path):
    files = [tmp_path / folder / "part.gz" for folder in "ab"]
    for file in files:
        file.parent.mkdir()
        file.touch()
    assert by_name(files) == {"a/part.gz": files[0], "b/part.gz": files[1]}


def test_a_dataset_is_replaced_only_by_force(spy, raw):
    first = hyperbench.build("cornell", raw, name="mine").manifest
    assert hyperbench.build("cornell", raw, name="mine").manifest == first
    with pytest.raises(HyperbenchError, match="mine@2, or replace it with --force"):
        hyperbench.build("cornell", raw, name="mine", min_size=2)
    assert len(spy.jobs) == 1
    hyperbench.build("cornell", raw, name="mine@2", min_size=2)
    assert (api.open_dataset("mine").manifest.version, api.open_dataset("mine@1").manifest) == (2, first)
    assert (
        hyperbench.build("cornell", raw, name="mine@1", min_size=3, force=True).manifest.digest
        != first.digest
    )


def test_stages_survive_an_interrupt_for_the_same_plan_only(spy, raw, leftovers):
    for min_size in (1, 2, 2):
        spy.faults.append(KeyboardInterrupt())
        with pytest.raises(KeyboardInterrupt):
            hyperbench.build("cornell", raw, name="mine", min_size=min_size)
        assert leftovers() == ["stage.done"]
    assert [found for _, found in spy.jobs] == [[], [], ["stage.done"]]
    assert api.cached("mine") is None
    hyperbench.build("cornell", raw, name="mine", min_size=2)
    assert not leftovers()


def test_a_failed_build_keeps_only_stages_that_are_worth_keeping(spy, raw, leftovers, monkeypatch):
    for worth, kept in ((100, []), (1, ["stage.done"])):
        monkeypatch.setattr(build, "_WORTH_KEEPING", worth)
        spy.faults.append(HyperbenchError("Bad input."))
        with pytest.raises(HyperbenchError):
            hyperbench.build("cornell", raw, name="mine")
        assert leftovers() == kept


def test_a_full_disk_gives_one_message_and_keeps_the_old_dataset(cli, raw, leftovers, monkeypatch):
    old = hyperbench.build("cornell", raw, name="mine").manifest

    def fill(source, out, **details):
        out.mkdir()
        (out / "labels.npy").write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(build, "assemble", fill)
    result = cli("build", "cornell", raw, "--name", "mine", "--force")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Free some space" in result.stderr
    assert api.open_dataset("mine").manifest == old
    assert not leftovers()


@pytest.mark.parametrize("owner", ["", "~00000000-1-1-000000"])
def test_a_kill_in_the_middle_of_a_replacement_loses_nothing(raw, leftovers, owner):
    archive, slot = hyperbench.build("cornell", raw, name="mine"), Slot("mine", 1)
    work = slot.work.with_name(f"{slot}{owner}")
    (work / "staging").mkdir(parents=True)
    (work / "staging" / "half.npy").touch()
    archive.path.rename(work / "replaced")
    assert api.open_dataset("mine").manifest == archive.manifest
    assert not leftovers()


@pytest.mark.parametrize(
    "name", ["", "../up", "a/b", ".hidden", "Upper", "a b", "x" * 65, "a@0", "a@b", "a\n"]
)
def test_unsafe_names_are_refused(raw, name, empty_home):
    with pytest.raises(HyperbenchError, match="cannot name a dataset"):
        hyperbench.build("cornell", raw, name=name)
    assert not empty_home.exists()


def test_a_catalog_name_takes_only_its_own_recipe_and_files(recipe, raw):
    with pytest.raises(HyperbenchError, match="its builder is cornell, not synthetic"):
        hyperbench.build("synthetic", name="small")
    raw.write_text(raw.read_text() + "1,2\n")
    with pytest.raises(HyperbenchError, match="is not its file"):
        hyperbench.build("cornell", raw, name="small", force=True)
    with pytest.raises(HyperbenchError, match="needs one file named hyperedges-small"):
        hyperbench.build("cornell", raw.rename(raw.with_name("hyperedges-other.txt")), name="small")


def test_toy_has_fixed_options():
    with pytest.raises(HyperbenchError, match="options are fixed"):
        hyperbench.build("synthetic", name="toy", nodes=5000)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cornel", "x"], "Did you mean 'cornell'"),
        (["cornell"], "one or more input paths"),
        (["cornell", "absent.txt"], "does not exist"),
        (["synthetic", "x"], "no input paths"),
        (["synthetic", "--nodes", "3"], "nodes: Input should be greater"),
        (["synthetic", "--memory-limit", "6"], "with its unit"),
    ],
)
def test_mistakes_get_one_message(cli, arguments, cause):
    result = cli("build", *arguments, "--name", "mine")
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_list_info_and_verify(cli, recipe, server, raw):
    recipe(counts={"num_hyperedges": 60})
    archive = hyperbench.build("cornell", raw, name="mine")
    rows = json.loads(cli("list", "--json").stdout)
    assert [(row["name"], row["status"], row["cached"]) for row in rows] == [
        ("small", "unpinned", False),
        ("mine", "local", True),
    ]
    assert json.loads(cli("info", "small", "--json").stdout)["num_hyperedges"] == 60
    assert "hyperbench download small" in cli("info", "small").stdout + cli("verify", "small").stderr
    assert not server.requests
    info = json.loads(cli("info", "mine", "--json").stdout)
    assert (info["digest"], info["num_incidences"], info["num_classes"]) == (archive.manifest.digest, 720, 0)
    assert archive.manifest.digest in cli("verify", "mine").stdout

    manifest = archive.path / "manifest.json"
    manifest.write_text(manifest.read_text().replace(archive.manifest.digest, "0" * 64))
    assert "does not have the manifest's digest" in cli("verify", "mine").stderr
    file = archive.path / "cut/origins.npy"
    file.write_bytes(file.read_bytes()[:-1] + b"\x01")
    (archive.path / "nodes.parquet").unlink()
    result = cli("verify", "mine")
    assert result.exit_code == 1
    assert "cut/origins.npy has changed, nodes.parquet is missing" in result.stderr
