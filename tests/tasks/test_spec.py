import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hyperbench

THIRD_TASK = """
from dataclasses import replace

from hyperbench.tasks import clustering


class Sampler:
    def __init__(self, hypergraph, sizes):
        inner = clustering.Clustering(hypergraph, sizes)
        self.width, self.paper = inner.width, inner.paper


SPEC = replace(
    clustering.SPEC, name="busyness", answers=lambda view: view.hypergraph.degrees(), sampler=Sampler
)
"""
USE = """
import json, hyperbench
hyperbench.build("synthetic", name="x", nodes=320, hyperedges=400, incidences=1500, classes=2, features=4)
task = hyperbench.load("x", task="busyness")
degrees = task.hypergraph.degrees()
result = task.evaluate(degrees[:, None] == range(degrees.max() + 1), head="cosine", breakdown=True)
print(json.dumps([result.to_dict()["protocols"], hyperbench.audit("x", partitions=0).to_dict()["tasks"]]))
"""


def test_a_third_task_is_one_module_and_one_line(tmp_path, empty_home):
    """It asks whether two nodes have the same degree."""
    package = shutil.copytree(Path(hyperbench.__file__).parent, tmp_path / "hyperbench")
    (package / "tasks" / "busyness.py").write_text(THIRD_TASK)
    with (package / "names.py").open("a") as names:
        names.write('TASKS += ("busyness",)\n')
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", USE], env=environment, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    protocols, audits = json.loads(done.stdout)
    assert protocols["paper"]["ap"] == 1
    assert all(audits["busyness"]["paper"]["checks"].values())


def test_an_archive_says_that_it_lacks_a_task_or_protocol(toy, tmp_path):
    copy = shutil.copytree(toy._archive.path, tmp_path / "older")
    manifest = json.loads((copy / "manifest.json").read_text())
    del manifest["tasks"][toy.name]["protocols"]["hard"]
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(hyperbench.HyperbenchError, match=f"toy has no hard protocol for {toy.name}"):
        hyperbench.load(copy, toy.name).pairs("test", "hard")
    del manifest["tasks"][toy.name]
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(hyperbench.HyperbenchError, match=f"toy has no {toy.name} task"):
        hyperbench.load(copy, toy.name)
