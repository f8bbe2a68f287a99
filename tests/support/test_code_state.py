import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from hyperbench.support import code_state

SOURCE = """
import dataclasses, functools, numpy as np

RATE, TABLE = 0.1, np.arange(3)

@dataclasses.dataclass
class Net:
    width: int = 4
    @staticmethod
    def scale(): return 2
    @property
    def depth(self): return 5

@functools.cache
def helper(): return "relu" in {"tanh", "gelu", "elu"}

def make(shift):
    def model(task, epochs=7):
        return [Net().scale() * RATE + TABLE + shift + helper() for _ in range(epochs)]
    return model

model = make(9)
"""


def state(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return code_state.of_values(namespace["model"])


@pytest.fixture(autouse=True)
def at_a_prompt(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", type(sys)("__main__"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[("0.1", "0.2"), ("arange(3)", "ones(3, int)"), ("= 4", "= 8"), ("return 2", "return 3")],
        *[
            ("return 5", "return 6"),
            ("gelu", "silu"),
            ("=7", "=8"),
            ("make(9)", "make(1)"),
            ("* RATE", "/ RATE"),
        ],
    ],
)
def test_whatever_a_function_reaches_counts(old, new):
    assert state(SOURCE) == state(SOURCE + "\nunused = 1") != state(SOURCE.replace(old, new))


def test_another_process_agrees():
    code = (
        f"{SOURCE}\nfrom hyperbench.support.code_state import *\nprint(of_values(model), of_installation())"
    )
    printed = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(printed) == 1


def test_a_module_s_weights_count():
    first, second = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
    assert code_state.of_values(first) != code_state.of_values(second)
    second.load_state_dict(first.state_dict())
    assert code_state.of_values(first) == code_state.of_values(second)
    assert code_state.of_values(np.zeros((2, 3))) != code_state.of_values(np.zeros((3, 2)))


def test_a_file_that_was_edited_during_a_run_never_matches(tmp_path, monkeypatch):
    module, path = type(sys)("edited"), tmp_path / "edited.py"
    module.__file__ = str(path)
    path.write_text("A = 1")
    monkeypatch.setitem(sys.modules, "edited", module)
    for since, matches in ((time.time() + 5, True), (time.time() - 5, False)):
        assert code_state.unchanged({str(path): code_state.own_files(since)[str(path)]}) == matches
