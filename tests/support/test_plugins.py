"""Plugins, installed as a real distribution with entry points."""

import sys

import pytest

import hyperbench
from hyperbench import HyperbenchError
from hyperbench.methods import registry

MODULE = """
from dataclasses import replace
from hyperbench.methods.registry import _built_in

MINE = replace(_built_in()["random"], name="mine")
IMPOSTOR = replace(MINE, name="random")
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def with_entry_point(group, line):
        (tmp_path / "my_plugin.py").write_text(MODULE)
        (info := tmp_path / "my_plugin-1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-plugin\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[hyperbench.{group}]\n{line}\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry._clashes.cache_clear()

    yield with_entry_point
    registry._clashes.cache_clear()
    sys.modules.pop("my_plugin", None)


@pytest.mark.parametrize("target", ["MINE", "IMPOSTOR"])
def test_a_plugin_is_recorded_under_its_own_name_and_not_as_built_in(install, target):
    install("methods", f"mine = my_plugin:{target}")
    task = hyperbench.load("toy", task="clustering")
    records = [hyperbench.train(task, name, width=2).provenance for name in ("mine", "random")]
    assert [(record.method, record.built_in) for record in records] == [("mine", False), ("random", True)]


def test_a_plugin_cannot_take_a_methods_name(install):
    install("methods", "random = my_plugin:IMPOSTOR")
    with pytest.raises(HyperbenchError, match=r"More than one method is called 'random'.*Rename"):
        hyperbench.train(hyperbench.load("toy", task="clustering"), "random")


def test_a_plugin_cannot_take_a_builders_name(install):
    install("builders", "synthetic = my_plugin:MINE")
    with pytest.raises(HyperbenchError, match=r"More than one builder .*my_plugin:MINE"):
        hyperbench.build("synthetic", name="mine")
