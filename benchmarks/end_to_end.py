"""From raw files to `search` scores on both tasks, by our best method for each, in an empty cache.

    HYPERBENCH_MIRROR=FOLDER python benchmarks/end_to_end.py arxiv

Memory is the largest resident size of any of its processes, mapped files included.
"""

import resource
import sys
import tempfile

from scale import measure

dataset, total = sys.argv[1], 0.0
with tempfile.TemporaryDirectory() as home:
    for command in (
        f"download {dataset}",
        f"run {dataset} --task disambiguation --method rerank",
        f"run {dataset} --task clustering --method propagate",
    ):
        seconds, _, printed = measure(["-m", "hyperbench", *command.split()], home)
        total += seconds
        scores = " ".join(line for line in printed.splitlines() if line.startswith("search"))
        print(f"{command:56}{seconds:7.1f} s  {scores}", flush=True)
print(f"{total:.0f} s and {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9:.1f} GB")
