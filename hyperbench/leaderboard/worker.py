"""The process of one planned run. It leaves a file: the result, or the method's reason for refusing."""

import sys
from pathlib import Path

from hyperbench.errors import HyperbenchError

REFUSED = 3


def main(dataset: str, task: str, method: str, seed: str, tune: str, device: str, out: str) -> int:
    from hyperbench.api.load import load
    from hyperbench.api.train import train
    from hyperbench.methods.registry import get_method
    from hyperbench.training.distributed import find_device

    try:  # A mistake in the plan or the command says nothing about the method.
        get_method(method)
        find_device(device)
    except HyperbenchError as error:
        sys.exit(str(error))
    try:
        data = load(dataset, task)
        submission = train(data, method, seed=int(seed), device=device, tune=tune == "True")
    except (HyperbenchError, MemoryError) as error:
        Path(out).write_text(str(error) or "Out of memory.", encoding="utf-8")
        return REFUSED
    data.evaluate(submission).save(out)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
