import errno
import sys

import numpy as np
import pytest
import torch

import hyperbench
from hyperbench import HyperbenchError
from hyperbench.training import loop

CELL = """
import numpy as np, torch
from hyperbench.nn.encoders import MeanPool
from hyperbench.training.objective import Objective, ViewConfig
from hyperbench.training.recipe import trained

class Net(torch.nn.Linear):
    def forward(self, x, hyperedge_index):
        return super().forward(x).tanh()

class Pool(MeanPool):
    def forward(self, part):
        return super().forward(part) * 1.0

class Shrink(Objective):
    def build(self, width, inputs):
        self.centre = torch.nn.Parameter(torch.tensor(np.load("centre.npy")))

    def loss(self, part):
        return (self.encoder(part) - self.centre).square().mean()

def inputs(run):
    return np.load("inputs.npy") + 0.0

torch.manual_seed(0)
own_module = {"method": "pcl", "encoder": Net(FEATURES, 8)}
own_method = {"method": trained("mine", "Mine.", Pool, Shrink, ViewConfig, inputs=inputs)}
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Runs a notebook's cell and trains for 3 epochs, or is killed before the last. `epochs` counts them."""
    task, run_epoch = hyperbench.load("toy", task="clustering"), loop.run_epoch
    monkeypatch.chdir(tmp_path)
    np.save("inputs.npy", task.features[:, :4].astype(np.float32))
    np.save("centre.npy", np.ones(8, np.float32))

    def run(what, cell=CELL, *, kill=False, checkpoints="saved"):
        def counted(objective, *arguments):
            if kill and objective.epoch == 2:
                raise KeyboardInterrupt
            run.epochs += 1
            run_epoch(objective, *arguments)

        run.epochs, scope = 0, {"__name__": "__main__", "FEATURES": task.features.shape[1]}
        exec(cell, scope)
        monkeypatch.setattr(loop, "run_epoch", counted)
        try:
            return hyperbench.train(task, **scope[what], epochs=3, width=8, checkpoints=checkpoints)
        except KeyboardInterrupt:
            return None

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    return run


@pytest.mark.parametrize("what", ["own_module", "own_method"])
def test_the_same_code_resumes(train, what):
    train(what, kill=True)
    resumed = train(what)
    assert train.epochs == 1
    assert np.array_equal(resumed, train(what, checkpoints=None))


@pytest.mark.parametrize(
    ("what", "old", "new"),
    [
        ("own_module", "tanh", "relu"),
        ("own_module", "manual_seed(0)", "manual_seed(1)"),
        ("own_module", "Net(FEATURES, 8)", "Net(FEATURES, 6)"),
        ("own_method", "* 1.0", "* 2.0"),
        ("own_method", "square", "abs"),
        ("own_method", "+ 0.0", "+ 1.0"),
        ("own_method", "torch.manual_seed(0)", "np.save('inputs.npy', -np.load('inputs.npy'))"),
        ("own_method", "torch.manual_seed(0)", "np.save('centre.npy', -np.load('centre.npy'))"),
    ],
)
def test_other_code_weights_or_inputs_start_again(train, what, old, new):
    train(what, kill=True)
    train(what, CELL.replace(old, new))
    assert train.epochs == 3


def flipped(content):
    at = content.index(np.float32(4).tobytes())  # Adam's count of steps.
    return content[:at] + b"\x01" + content[at + 1 :]


@pytest.mark.parametrize("damage", [lambda content: b"", lambda content: content[:-500], flipped])
def test_a_damaged_checkpoint_is_named_and_passed_over(train, tmp_path, capsys, damage):
    train("own_module", kill=True)
    (file,) = tmp_path.rglob("*.pt")
    file.write_bytes(damage(file.read_bytes()))
    train("own_module")
    assert train.epochs == 3
    assert f"{file.name} is damaged" in capsys.readouterr().err


def test_a_full_disk_does_not_stop_training(train, monkeypatch, capsys):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(torch, "save", full)
    assert np.isfinite(train("own_module")).all()
    assert capsys.readouterr().err.count("without checkpoints") == 1


def test_a_folder_that_cannot_be_written_is_refused_at_the_start(train):
    with pytest.raises(HyperbenchError, match="Cannot write"):
        train("own_module", checkpoints=sys.executable)
    assert train.epochs == 0
