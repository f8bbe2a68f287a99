import os
import subprocess
import sys

import pytest

from hyperbench.support import files

KILLED = """
import os, sys, pathlib
from hyperbench.support import files
with getattr(files, sys.argv[1])(pathlib.Path(sys.argv[2])) as temporary:
    temporary.write_text("half")
    os._exit(9)
"""


def kill_while_writing(how, path):
    assert subprocess.run([sys.executable, "-c", KILLED, how, path], check=False).returncode == 9


def test_a_killed_writer_of_a_large_file_leaves_nothing(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_RDWR))
    except (AttributeError, OSError):
        pytest.skip("this file system has no nameless files")
    kill_while_writing("atomic_file", tmp_path / "z.npy")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("nameless", [True, False])
def test_a_large_file_appears_whole(tmp_path, monkeypatch, nameless):
    if not nameless:
        monkeypatch.setattr(os, "O_TMPFILE", 0, raising=False)
    (tmp_path / "z").write_text("old")
    with files.atomic_file(tmp_path / "z") as temporary:
        temporary.write_text("new")
        assert (tmp_path / "z").read_text() == "old"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_the_next_writer_removes_what_the_dead_left_but_not_the_living(tmp_path):
    with files.atomic(tmp_path / "slow") as slow:
        slow.write_text("kept")
        kill_while_writing("atomic", tmp_path / "killed")
        assert len(list(tmp_path.iterdir())) == 2
        files.write_text(tmp_path / "next", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["next", "slow"]


def test_another_machines_file_goes_only_when_stale_and_superseded(tmp_path):
    names = [f".partial-00000000.1.{number}abcdef0-{name}" for number, name in enumerate("zzy")]
    for name in names:
        (tmp_path / name).touch()
    for name in names[1:]:
        os.utime(tmp_path / name, (0, 0))
    files.write_text(tmp_path / "z", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == [names[0], names[2], "z"]
