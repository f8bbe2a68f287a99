"""Time `embed` and `similar` on a file with a hyperedge a line: as commands, and in a warm process.

python benchmarks/embed.py hyperedges-walmart-trips.txt
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from commands import seconds

import hyperbench


def main(file: str) -> None:
    jobs = {
        "embed {} --out z.parquet": lambda: hyperbench.embed(file, "z.parquet"),
        "embed {} --out z.parquet --method propagate": lambda: hyperbench.embed(
            file, "z.parquet", method="propagate"
        ),
        "similar {} 5": lambda: hyperbench.similar(file, 5),
        "similar {} 5 --hyperedge": lambda: hyperbench.similar(file, 5, hyperedge=True),
    }
    for hyperedge in (False, True):  # Imports, and compiles the kernels if they are not cached.
        hyperbench.similar([[1, 2], [2, 3], [3, 4]], 1, hyperedge=hyperedge)
    for command, call in jobs.items():
        function, process = seconds(call), seconds(command.format(file))
        print(f"{command.format('FILE'):50} {process:5.1f} s, in Python {function:5.1f} s")


if __name__ == "__main__":
    paths = [str(Path(name).resolve()) for name in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for path in paths:
            print(Path(path).name)
            main(path)
