"""Markdown tables of statistics, from manifests.

`python -m hyperbench.exchange.statistics DATASHEET.md` renews the datasheet's, from every pinned dataset.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from hyperbench.archive.manifest import Manifest
from hyperbench.datasets import catalog
from hyperbench.datasets.api import download
from hyperbench.errors import HyperbenchError
from hyperbench.names import SPLITS
from hyperbench.support.files import write_text

START, END = "<!-- statistics: generated -->", "<!-- statistics: end -->"


def plain(text: object) -> str:
    """`text` on one line, with nothing that Markdown or HTML would act on."""
    return re.sub(r"([\\`*_\[\]<>|#&!~$])", r"\\\1", " ".join(str(text).split()))


def statistics(manifests: Sequence[Manifest]) -> str:
    sizes = _table(
        ("Dataset", "Nodes", "Hyperedges", "Incidences", "Classes", "Features", "Digest"),
        (
            (
                f"{manifest.name}@{manifest.version}",
                *(f"{count:,}" for count in catalog.counts_of(manifest).values()),
                f"{manifest.features.width:,}" if manifest.features else "none",
                manifest.digest[:12],
            )
            for manifest in manifests
        ),
    )
    pairs = _table(
        ("Dataset", "Task", "Protocol", "Train", "Valid", "Test", "Positives kept", "Best shortcut (AP)"),
        (
            (
                manifest.name,
                task,
                protocol,
                *(f"{sum(record.pairs[split]) / len(record.pairs[split]):,.0f}" for split in SPLITS),
                f"{record.positives_kept:.0%}",
                _best(record.shortcuts),
            )
            for manifest in manifests
            for task, task_record in manifest.tasks.items()
            for protocol, record in task_record.protocols.items()
        ),
    )
    notes = [
        f"- {plain(manifest.name)} {plain(remark)}"
        for manifest in manifests
        for remark in (
            *(f"has no {part}: {reason}" for part, reason in manifest.omitted.items()),
            *(f"dropped {count:,}: {reason}" for reason, count in manifest.recipe.dropped.items()),
        )
    ]
    return "\n\n".join(filter(None, [sizes, "Pairs, as means over the folds:", pairs, "\n".join(notes)]))


def renew_datasheet(path: Path) -> None:
    before, found, rest = path.read_text(encoding="utf-8").partition(START)
    if not found or END not in rest:
        raise HyperbenchError(f"{path} needs the lines {START} and {END}.")
    pinned = (listing for listing in catalog.listings() if listing.status == "pinned")
    manifests = [download(f"{listing.name}@{listing.version}").manifest for listing in pinned]
    write_text(path, f"{before}{START}\n{statistics(manifests)}\n{END}{rest.partition(END)[2]}")


def _best(shortcuts: dict[str, float]) -> str:
    return max(((ap, f"{name} {ap:.3f}") for name, ap in shortcuts.items()), default=(0, ""))[1]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(plain, line))} |" for line in lines)


if __name__ == "__main__":
    renew_datasheet(Path(sys.argv[1]))
