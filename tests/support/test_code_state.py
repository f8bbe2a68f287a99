import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import hyperbench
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


CELL = """
import functools, logging, threading
import numpy as np, torch
from hyperbench.training.objective import ViewConfig

SCALE, TABLE, NAMES, LOG = 2, np.arange(3), {"a", "b", "c"}, logging.getLogger("mine")

class Config(ViewConfig):
    weight: float = 0.5

@functools.cache
def helper(x, power=2):
    return x**power

def adding(amount):
    return lambda x: x + amount

class Base(torch.nn.Module):
    @property
    def gain(self):
        return 1.5

class Net(Base):
    settings = Config

    def __init__(self):
        super().__init__()
        self.layer, self.lazy = torch.nn.Linear(2, 2), torch.nn.LazyLinear(2)
        self.after, self.lock, self.drop = adding(1), threading.Lock(), torch.nn.Dropout(0.1)

    @torch.no_grad()
    def forward(self, x):
        LOG.info(NAMES)
        return [self.after(helper(row)) * SCALE * self.gain + TABLE[0] for row in self.layer(x).relu()]

torch.manual_seed(0)
net = Net()
"""


def made(cell, name="net"):
    """As in a notebook: the classes have no file."""
    scope = {"__name__": "__main__"}
    exec(cell, scope)
    return code_state.of_values(scope[name])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("relu", "tanh"),
        ("SCALE, TABLE, NAMES, LOG = 2", "SCALE, TABLE, NAMES, LOG = 3"),
        ("arange(3)", "arange(1, 4)"),
        ("x**power", "x*power"),
        ("power=2", "power=3"),
        ("adding(1)", "adding(2)"),
        ("1.5", "2.5"),
        ("Dropout(0.1)", "Dropout(0.2)"),
        ("manual_seed(0)", "manual_seed(1)"),
        ("net = Net()", "net = Net(); net.layer.requires_grad_(False)"),
    ],
)
def test_whatever_a_module_reaches_counts(old, new):
    assert made(CELL.replace(old, new)) != made(CELL)


def test_comments_lines_and_unused_code_do_not_count():
    assert made("# A comment.\n\nUNUSED = 1\n" + CELL.replace("* SCALE", "*  SCALE")) == made(CELL)


@pytest.mark.parametrize("cell", ["import mine\ndef f(): return mine.g()", "def f():\n from mine import g"])
def test_it_follows_the_users_other_modules(monkeypatch, cell):
    monkeypatch.setitem(sys.modules, "mine", type(sys)("mine"))
    hashes = []
    for value in (1, 1, 2):
        exec(f"def g(): return {value}", vars(sys.modules["mine"]))
        hashes.append(made(cell, "f"))
    assert hashes[0] == hashes[1] != hashes[2]


def test_what_cannot_be_read_is_not_passed_over():
    with pytest.raises(TypeError, match="generator"):
        code_state.of_values(value for value in range(3))


def test_a_task_counts_by_its_content_whatever_it_has_read(toy):
    before = code_state.of_values(hyperbench.load("toy", toy.name))
    toy.search("valid")
    assert (
        code_state.of_values(toy)
        == before
        != code_state.of_values(hyperbench.load("toy", "clustering", uncut=True))
    )


def test_another_process_agrees_on_modules_and_methods():
    cell = f"""{CELL}
from torch_geometric.nn import HypergraphConv, MessagePassing
from hyperbench.methods.registry import get_method, method_names

class Passing(MessagePassing):
    def forward(self, x, index):
        return self.propagate(index, x=x)

everything = [net, HypergraphConv(2, 2), Passing(), *map(get_method, method_names())]
from hyperbench.support import code_state
hashes = [code_state.of_values(each) for each in everything]
"""
    scope = {"__name__": "__main__"}
    with torch.random.fork_rng([]):
        exec(cell, scope)
    command, environment = (
        [sys.executable, "-c", cell + "print(*hashes)"],
        os.environ | {"PYTHONHASHSEED": "7"},
    )
    assert subprocess.check_output(command, text=True, env=environment).split() == scope["hashes"]
