"""Fixtures for all tests. No test touches the user's cache or an upstream host."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import hyperbench
from hyperbench.cli.main import cli as command_line
from hyperbench.names import TASKS

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """One cache for the whole run and all its workers, so that each dataset is built once."""
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "home"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HYPERBENCH_HOME", str(home))
        patch.setenv("HYPERBENCH_MIRROR", str(DATA / "mirror") if DATA.is_dir() else "")
        patch.setenv("HYPERBENCH_OFFLINE", "1")
        yield home


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HYPERBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    if not DATA.is_dir():
        pytest.skip("third-party data is not in ../shared/data")
    return DATA


@pytest.fixture(scope="session", params=TASKS)
def toy(request, session_home):
    """Each task of the synthetic `toy`."""
    return hyperbench.load("toy", task=request.param)


@pytest.fixture
def cli():
    """Run the command line in this process; the result has `exit_code`, `stdout` and `stderr`."""
    return lambda *args: CliRunner().invoke(command_line, [str(arg) for arg in args], catch_exceptions=False)
