import json
import random
import signal
import subprocess
import sys

import pytest

from hyperbench.datasets.api import build
from hyperbench_builders.steps import scan
from tests.builders.raw import write

BUILD = """
import os, signal, sys
from hyperbench.datasets.api import build
from hyperbench_builders.steps import workspace

folder, stage, count = sys.argv[1:]
write, met = workspace.write_text, []

def die_before_the_receipt(path, text):
    met.extend([path] * path.parent.name.startswith(stage))
    if len(met) == int(count):
        for file in path.parent.iterdir():
            os.truncate(file, file.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
    write(path, text)

workspace.write_text = die_before_the_receipt
build("aminer", folder, name="killed", feature_width=0)
"""


def dump(folder):
    draw = random.Random(0)
    keys = draw.sample(range(10**6), 1200)
    for part in range(2):
        papers = (
            {"id": key, "venue": f"V{key % 4}", "authors": [{"id": draw.randrange(400)} for _ in range(3)]}
            for key in keys[part::2]
        )
        write(folder / f"{part}.jsonl", "".join(json.dumps(paper) + "\n" for paper in papers))
    return folder


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL.")
@pytest.mark.parametrize(
    ("stage", "count", "move", "rereads"),
    [("scan-", 2, False, 1), ("hypergraph", 1, False, 0), ("hypergraph", 1, True, 2)],
)
def test_a_killed_build_resumes(tmp_path, monkeypatch, capsys, stage, count, move, rereads):
    monkeypatch.setenv("HYPERBENCH_HOME", str(tmp_path / "home"))
    folder = dump(tmp_path / "dump")
    whole = build("aminer", folder, name="whole", feature_width=0).manifest
    killed = subprocess.run([sys.executable, "-c", BUILD, folder, stage, str(count)], capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr

    calls, scan_file = [], scan._scan_file
    monkeypatch.setattr(scan, "_scan_file", lambda *args: calls.append(args) or scan_file(*args))
    folder = folder.rename(tmp_path / "moved") if move else folder
    resumed = build("aminer", folder, name="killed", feature_width=0).manifest
    assert (resumed.digest, resumed.recipe) == (whole.digest, whole.recipe)
    assert len(calls) == rereads
    assert "Resuming" in capsys.readouterr().err
