import os
import re
import subprocess
import sys
from pathlib import Path

import torch

import hyperbench
from hyperbench.nn.cpu.backend import empty, reusing_buffers

CALLER = """
import numba, threadpoolctl, torch
import hyperbench
from hyperbench.evaluation import cosine_ranks, probe
from hyperbench.training import loop

def counts():
    blas = [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    return torch.get_num_threads(), numba.get_num_threads(), set(blas)

def watched(function):
    return lambda *arguments: (seen.append(counts()), function(*arguments))[1]

seen, loop.run_epoch, probe.Probe.fit = [], watched(loop.run_epoch), watched(probe.Probe.fit)
cosine_ranks._count_better = watched(cosine_ranks._count_better)
task = hyperbench.load("toy", task="disambiguation")
hyperbench.train(task, "cleora", rounds=1)  # numba starts its pool here.
task.evaluate(hyperbench.train(task, "pcl", epochs=1, width=16), head="probe")
assert len(seen) == 13 and all(each == (2, 3, {2}) for each in [*seen, counts()]), seen
"""


def test_thread_counts_stay_the_callers_during_and_after_training_and_scoring():
    counts = {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "3"}
    subprocess.run([sys.executable, "-c", CALLER], env=os.environ | counts, check=True)


def test_no_module_reaches_for_the_allocator():
    sources = Path(hyperbench.__file__).parent.rglob("*.py")
    assert not [path for path in sources if re.search(r"mallopt|malloc_trim", path.read_text("utf-8"))]


def test_a_buffer_is_reused_only_once_nothing_can_read_it():
    with reusing_buffers():
        first, weight = empty(30, 7).fill_(2), torch.ones(7, requires_grad=True)
        address, view, saved = first.data_ptr(), first.numpy()[3:], (first * weight).sum()
        del first
        assert empty(30, 7).data_ptr() != address
        del view
        assert empty(30, 7).fill_(5).data_ptr() != address
        saved.backward()
        assert weight.grad.tolist() == [60] * 7
        assert empty(29, 7).data_ptr() == address
