"""The process of one planned run. It leaves a file: the result, or the method's reason for refusing."""

import sys
from pathlib import Path

from hyperbench.archive import layout
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.submission import Embeddings
from hyperbench.leaderboard.entry import only_head
from hyperbench.leaderboard.plan import PlannedRun
from hyperbench.tasks.spec import task_spec

REFUSED = 3


def main(planned: str, device: str, out: str) -> int:
    from hyperbench.api.load import load
    from hyperbench.api.train import train
    from hyperbench.evaluation.evaluator import require_protocols
    from hyperbench.methods.registry import get_method
    from hyperbench.training.distributed import find_device

    run = PlannedRun.model_validate_json(planned)
    try:  # A mistake in the plan or the command says nothing about the method.
        get_method(run.method).config.parse(run.settings)
        require_protocols(run.protocols)
        find_device(device)
        uncut = run.reproduction and task_spec(run.task).view != layout.CUT
        task = load(f"{run.dataset}@{run.version}", run.task, uncut=uncut, features=run.features)
    except HyperbenchError as error:
        sys.exit(str(error))
    options: dict = {"seed": run.seed, "device": device, "tune": run.tune, **run.settings}
    try:
        submission = train(task, run.method, **options)
    except (HyperbenchError, MemoryError) as error:
        Path(out).write_text(str(error) or "Out of memory.", encoding="utf-8")
        return REFUSED
    head = only_head(run.reproduction) if isinstance(submission, Embeddings) else None
    task.evaluate(submission, head=head, protocols=run.protocols).save(out)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
