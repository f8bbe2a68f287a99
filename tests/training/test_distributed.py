"""Two CPU ranks on loopback, with a number of partitions that two does not divide."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import hyperbench
from hyperbench.methods.pcl import Contrast, PclConfig
from hyperbench.nn.encoders import MeanPool
from hyperbench.support import draws
from hyperbench.training.loop import embed, reseed

LOOPBACK = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
SETTINGS = {"epochs": 3, "partitions": 3, "width": 16, "published": True}
ARGUMENTS = [
    *["train", "toy", "--task", "disambiguation", "--method", "pcl"],
    *(f"--set={key}={value}" for key, value in SETTINGS.items()),
]
DYING = """
import os
from hyperbench.cli.main import main
from hyperbench.training import loop

real, loop.CHECKPOINT_SECONDS = loop.run_epoch, 0
loop.run_epoch = lambda objective, *rest: (
    os._exit(9) if objective.epoch == 2 and os.environ["RANK"] == "1" else real(objective, *rest)
)
main()
"""
COUNTING = """
import atexit, os
threads, of_group = lambda: set(os.listdir("/proc/self/task")), set()
count = lambda: print(len(of_group & threads()))
atexit.register(count)
import hyperbench, torch
def watched(*arguments, start=torch.distributed.init_process_group, **options):
    before = threads()
    start(*arguments, **options)
    of_group.update(threads() - before)
torch.distributed.init_process_group = watched
hyperbench.train(hyperbench.load("toy", task="disambiguation"), "pcl", epochs=1, partitions=2, width=16)
torch.optim.Adam([torch.ones(1)])
count()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def start_two_ranks(*arguments):
    world = LOOPBACK | {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", *arguments]
    return [subprocess.Popen(command, env=os.environ | world | {"RANK": r}, **pipes) for r in "01"]


def one_process_doing_the_same():
    """Each step averages the gradients of the next two partitions, or of the last one."""
    task, cpu = hyperbench.load("toy", task="disambiguation"), torch.device("cpu")
    parts, inputs = hyperbench.partitions(task, 3), task.features.shape[1]
    reseed(cpu, "start", 0, "Training")
    objective = Contrast(MeanPool(inputs, 16), PclConfig(**SETTINGS), inputs)
    optimiser = torch.optim.Adam(objective.parameters(), 0.001, weight_decay=1e-6)
    for epoch in range(3):
        order = draws.permutation(3, "order", 0, epoch).tolist()
        for together in (order[:2], order[2:]):
            optimiser.zero_grad()
            for index in together:
                reseed(cpu, "step", 0, epoch, index)
                (objective.loss(parts[index]) / len(together)).backward()
            optimiser.step()
    return embed(objective, parts, np.empty((task.hypergraph.num_nodes, 16), np.float32))


def test_a_dead_rank_stops_the_other_and_torchrun_then_resumes(tmp_path):
    expected, out = one_process_doing_the_same(), tmp_path / "z.npy"
    ranks = start_two_ranks(DYING, *ARGUMENTS, "--out", out)
    messages = [rank.communicate(timeout=240)[1] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [1, 9]
    assert "lost contact" in messages[0]
    assert "Traceback" not in messages[0]
    assert not out.exists()

    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [
        sys.executable,
        *launch,
        "--master-port",
        free_port(),
        "-m",
        "hyperbench",
        *ARGUMENTS,
        "--out",
        out,
    ]
    done = subprocess.run(command, env=os.environ | LOOPBACK, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert "Resuming" in done.stderr
    assert done.stdout.split() == [str(out)]
    np.testing.assert_allclose(np.load(out), expected, atol=1e-4)


def test_no_thread_of_the_group_is_left_when_python_ends():
    """One that is left aborts its process, but only now and then."""
    if not Path("/proc/self/task").is_dir():
        pytest.skip("Threads are listed from Linux's /proc.")
    for rank in start_two_ranks(COUNTING):
        during, at_exit = map(int, rank.communicate(timeout=240)[0].split())
        assert (during > 0, at_exit, rank.returncode) == (True, 0, 0)
