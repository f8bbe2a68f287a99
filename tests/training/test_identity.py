import os
import subprocess
import sys
import types

import pytest
import torch

import hyperbench
from hyperbench.training.identity import identity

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
    return identity(scope[name])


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
def test_an_edit_that_can_change_the_result_changes_it(old, new):
    assert made(CELL.replace(old, new)) != made(CELL)


def test_comments_lines_and_unused_code_do_not():
    assert made("# A comment.\n\nUNUSED = 1\n" + CELL.replace("* SCALE", "*  SCALE")) == made(CELL)


@pytest.mark.parametrize("cell", ["import mine\ndef f(): return mine.g()", "def f():\n from mine import g"])
def test_it_follows_the_users_other_modules(monkeypatch, cell):
    monkeypatch.setitem(sys.modules, "mine", types.ModuleType("mine"))
    hashes = []
    for value in (1, 1, 2):
        exec(f"def g(): return {value}", vars(sys.modules["mine"]))
        hashes.append(made(cell, "f"))
    assert hashes[0] == hashes[1] != hashes[2]


def test_what_cannot_be_read_never_matches():
    generator = (value for value in range(3))
    assert identity(generator) != identity(generator)


def test_a_task_counts_by_its_content_whatever_it_has_read(toy):
    before = identity(hyperbench.load("toy", toy.name))
    toy.search("valid")
    assert identity(toy) == before != identity(hyperbench.load("toy", "clustering", uncut=True))


def test_another_process_gets_the_same():
    cell = f"""{CELL}
from torch_geometric.nn import HypergraphConv, MessagePassing
from hyperbench.methods.registry import get_method, method_names

class Passing(MessagePassing):
    def forward(self, x, index):
        return self.propagate(index, x=x)

everything = [net, HypergraphConv(2, 2), Passing(), *map(get_method, method_names())]
from hyperbench.training.identity import identity
hashes = [identity(each) for each in everything]
"""
    scope = {"__name__": "__main__"}
    with torch.random.fork_rng([]):
        exec(cell, scope)
    command, environment = (
        [sys.executable, "-c", cell + "print(*hashes)"],
        os.environ | {"PYTHONHASHSEED": "7"},
    )
    assert subprocess.check_output(command, text=True, env=environment).split() == scope["hashes"]
