import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hyperbench.errors import HyperbenchError
from hyperbench.support import claims
from hyperbench.support.claims import claim

ELSEWHERE = "work~00000000-1-1-000000"


@pytest.mark.parametrize("fault", [None, errno.ENOSYS, errno.ENOLCK])
def test_turns_do_not_overlap_whatever_flock_does(tmp_path, monkeypatch, fault):
    def flock(*arguments):
        if fault:
            raise OSError(fault, os.strerror(fault))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)

    def count(_):
        with claim(tmp_path / "work", "it") as turn:
            file = turn.folder / "count"
            before = file.read_text() if file.exists() else ""
            time.sleep(0.005)
            file.write_text(before + "x")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(6)))
    assert (tmp_path / "work" / "count").read_text() == "xxxxxx"
    assert [path.name for path in tmp_path.iterdir()] == ["work"]


def test_a_killed_process_is_succeeded_at_once(tmp_path, capsys):
    code = f"""import os, pathlib
from hyperbench.support.claims import claim
with claim(pathlib.Path({str(tmp_path / "work")!r}), "it") as turn:
    (turn.folder / "half").touch()
    os._exit(0)"""
    subprocess.run([sys.executable, "-c", code], check=True)
    with claim(tmp_path / "work", "it") as turn:
        (turn.folder / "half").unlink()
    assert not list(tmp_path.iterdir())
    assert "Waiting" not in capsys.readouterr().err


def test_another_machine_is_waited_for_until_it_falls_silent(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(claims, "PATIENCE", 0.3)
    (tmp_path / ELSEWHERE).mkdir()
    (tmp_path / ELSEWHERE / "half").touch()
    (tmp_path / f"{ELSEWHERE}.alive").touch()
    with claim(tmp_path / "work", "it") as turn:
        assert (turn.folder / "half").exists()
    assert "Waiting for another process that is working on it" in capsys.readouterr().err


def test_a_process_at_work_keeps_giving_signs_of_life(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "PATIENCE", 0.2)
    with claim(tmp_path / "work", "it"):
        (marker,) = tmp_path.glob("*.alive")
        os.utime(marker, (0, 0))
        deadline = time.monotonic() + 30
        while not marker.stat().st_mtime:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_a_process_that_was_taken_for_dead_publishes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_at_work", lambda marker, now: False)
    with pytest.raises(HyperbenchError, match="took over"), claim(tmp_path / "work", "it") as first:
        (first.folder / "half").touch()
        with claim(tmp_path / "work", "it") as second:
            second.confirm()
        first.confirm()
    assert [path.name for path in tmp_path.rglob("*")] == ["work", "half"]


def test_a_claim_that_does_not_wait_passes_over_a_taken_folder(tmp_path):
    with claims.claim(tmp_path / "job", "the job"), pytest.raises(claims.Busy, match="the job"):
        claims.claim(tmp_path / "job", "the job", wait=False).__enter__()
    with claims.claim(tmp_path / "job", "the job", wait=False) as mine:
        assert mine.folder.is_dir()
    assert list(tmp_path.iterdir()) == []
