import numba
import numpy as np
import pytest

import hyperbench
from hyperbench.support import jit, stopwatch  # noqa: F401
from hyperbench.support.derived import derived
from hyperbench.training.method import Method


@pytest.fixture
def spend(monkeypatch):
    """Time passes only when this is called."""
    spent = [0.0]
    monkeypatch.setattr(stopwatch, "time", type("Clock", (), {"perf_counter": lambda: sum(spent)}))
    monkeypatch.setattr(stopwatch, "_left_out", 0.0)
    return spent.append


def test_a_first_run_reports_the_time_of_a_later_one(spend, empty_home):
    def prepare(path):
        spend(100)
        with stopwatch.stopped():
            spend(10)
        np.save(path, np.ones(1))

    def compute(run):
        spend(2)
        derived("structure/test", "ones", "ones", prepare)
        spend(1)
        return np.random.default_rng(0).normal(size=(run.task.hypergraph.num_nodes, 4))

    task, method = hyperbench.load("toy", task="clustering"), Method(name="slow", summary="", compute=compute)
    assert [hyperbench.train(task, method).provenance.seconds for _ in range(2)] == [3, 3]


def test_compiling_is_not_timed(spend):
    def slowly():
        raise NotImplementedError

    @numba.extending.overload(slowly)
    def _():
        spend(5)
        return lambda: 7

    assert numba.njit(lambda: slowly())() == 7
    assert stopwatch.now() == 0 < stopwatch.time.perf_counter()
