import subprocess
import sys

import pytest
import torch

from hyperbench.training.adam import Adam


@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.AdamW])
def test_steps_as_torch_does_also_where_a_gradient_is_missing(kind):
    torch.manual_seed(0)
    ours = [torch.randn(5, 3, requires_grad=True), torch.randn(4, requires_grad=True)]
    theirs = [each.detach().clone().requires_grad_() for each in ours]
    adam, oracle = Adam(ours, 0.1, decoupled=kind is torch.optim.AdamW), kind(theirs, 0.01, weight_decay=0.1)
    for used in (2, 1, 0, 2, 2):
        for parameter in (*ours[:used], *theirs[:used]):
            parameter.pow(3).sum().backward()
        adam.step(0.01)
        oracle.step()
        oracle.zero_grad()
    torch.testing.assert_close(ours, theirs)


def test_training_does_not_import_the_compiler():
    script = """
import sys, hyperbench
hyperbench.train(hyperbench.load("toy", task="clustering"), "pcl", epochs=1, width=16)
sys.exit("torch._dynamo" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
