"""Read-only caches, homes and installs. A child process is really denied, even if the tests run as root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import hyperbench
from hyperbench.datasets.api import open_dataset
from hyperbench.partition.api import partition
from hyperbench.support import places

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="a folder's mode denies nothing on Windows")


@pytest.fixture
def denied(tmp_path):
    """Runs Python code with the given folders and the user's home read-only."""
    # Root obeys a file's mode once it lacks this capability. Another uid might not be able to read Python.
    prefix = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    user, out = tmp_path / "user", tmp_path / "out"
    for folder in (user, out, tmp_path / "tmp"):
        folder.mkdir()
    user.chmod(0o555)
    trial = [*prefix, "sh", "-c", f"touch {out}/x && ! touch {user}/x"]
    if not shutil.which(trial[0]) or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("writes cannot be denied here: root needs setpriv, and the right to drop a capability")

    def run(code, *folders, **variables):
        subprocess.run(["chmod", "-R", "a-w", *folders], check=True)
        kept = {
            key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "NUMBA_CACHE"))
        }
        environment = kept | {"HOME": user, "TMPDIR": tmp_path / "tmp"} | variables
        command = [*prefix, sys.executable, "-c", code]
        done = subprocess.run(command, cwd=out, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    yield run
    subprocess.run(["chmod", "-R", "u+w", tmp_path], check=True)


def test_every_command_works_from_a_read_only_cache(denied, tmp_path, monkeypatch):
    shared = tmp_path / "shared"
    shutil.copytree(open_dataset("toy").path, shared / "datasets" / "toy@1")
    monkeypatch.setenv("HYPERBENCH_HOME", str(shared))
    partition(hyperbench.load("toy", "clustering"), 2)
    code = """
import hyperbench, numpy as np
from hyperbench.cli.main import cli
from hyperbench.support import scratch
from hyperbench.training import loop

scratch.IN_MEMORY = loop.CHECKPOINT_SECONDS = 0
def run(command):
    cli(command.split(), standalone_mode=False)
run("train toy --task clustering --method pcl --set epochs=2 --set width=8 --out z.npy")
np.savetxt("z.csv", np.load("z.npy"), delimiter=",")
run("evaluate toy z.csv --task clustering --protocol search")
hyperbench.audit("toy", partitions=3)
run("export toy --task clustering --format parquet --out tables")
run("release toy --out mirror")
run("build synthetic --nodes 2000 --classes 8 --name mine")
run("verify mine")
run("verify toy")
"""
    notices = denied(code, shared).stderr
    assert "toy into 3" in notices and "toy into 2" not in notices
    assert "without checkpoints" not in notices
    own = tmp_path / "tmp" / f"hyperbench-{os.getuid()}"
    assert f"{shared} is read-only, so new datasets go to {own}" in notices
    assert [path.name for path in (own / "datasets").iterdir()] == ["mine@1"]


@pytest.mark.parametrize("temporary", ["free", "taken"])
def test_a_read_only_install_compiles_its_kernels(denied, tmp_path, temporary):
    source, ignored = Path(hyperbench.__file__).parent, shutil.ignore_patterns("__pycache__")
    install = shutil.copytree(source, tmp_path / "install" / "hyperbench", ignore=ignored).parent
    own = tmp_path / "tmp" / f"hyperbench-{os.getuid()}"
    if temporary == "taken":
        own.symlink_to(tmp_path / "out")
    (install / "kernel.py").write_text(
        "from hyperbench.support.jit import cached_njit\n@cached_njit()\ndef twice(x): return 2 * x"
    )
    users = [
        path for path in source.rglob("*.py") if "numba" in (text := path.read_text()) and "torch" not in text
    ]
    assert not [
        path for path in source.rglob("*.py") if "cache=True" in path.read_text() and path.stem != "jit"
    ]
    modules = ", ".join(".".join(path.relative_to(source.parent).with_suffix("").parts) for path in users)
    code = f"import kernel, numba, {modules}\n"
    code += "print(hyperbench.__file__, kernel.twice(2), numba.config.CACHE_DIR)"
    printed = denied(code, install, PYTHONPATH=install).stdout.split()
    assert printed == [str(install / "hyperbench" / "__init__.py"), "4"]
    assert bool(list(own.rglob("*.nbc"))) == (temporary == "free")


def test_a_temporary_folder_that_others_can_enter_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    places.private().chmod(0o777)
    assert places.private() is None


def test_a_cache_that_cannot_be_made_is_not_silently_replaced(monkeypatch, empty_home):
    monkeypatch.setattr(places, "_writable", lambda folder: False)
    assert places.caches("datasets") == [empty_home]
