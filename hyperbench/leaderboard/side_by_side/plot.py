"""The table as a figure: a panel for each column, with each method's mean, interval and seeds."""

import math
import textwrap
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hyperbench.errors import HyperbenchError
from hyperbench.leaderboard.side_by_side import formats
from hyperbench.leaderboard.side_by_side.rows import Column
from hyperbench.leaderboard.side_by_side.table import Table
from hyperbench.support.files import atomic

SUFFIXES = (".pdf", ".svg", ".png")
_ACROSS = 4
_CREATOR = "hyperbench compare"
_STYLE = {"font.size": 8, "text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}
"""Names stay text, and publishers refuse matplotlib's usual Type 3 fonts."""
_FIRST, _OTHERS = "#0b62b8", "#444444"


def save_plot(table: Table, path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise HyperbenchError(f"Cannot save a plot as {path}. Name a {', '.join(SUFFIXES)} file.")
    if path.exists() and path.stat().st_size and not _is_ours(path):
        raise HyperbenchError(
            f"{path} exists, and `compare` did not draw it. Choose another name, or remove the file first."
        )
    across, down = min(len(table.columns), _ACROSS), math.ceil(len(table.columns) / _ACROSS)
    labels = [textwrap.fill(formats.label(table, method, formats.PLAIN), 30) for method in table.cells]
    width = 0.4 + 0.06 * min(max(map(len, labels)), 30) + 1.6 * max(across, 2)
    legend = f"Dots: means. Ticks: seeds. Bars: {formats.intervals(table)}"
    legend = textwrap.fill(" ".join([legend, *formats.footnotes(table, formats.PLAIN)]), int(width * 17))
    height = down * (0.8 + 0.14 * sum(label.count("\n") + 2 for label in labels)) + 0.14 * len(
        legend.split("\n")
    )
    with rc_context(_STYLE), atomic(path) as temporary:  # type: ignore[arg-type]
        figure = Figure(figsize=(width, height), layout="constrained")
        panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
        for panel, column in zip(panels, table.columns, strict=False):
            _draw(panel, table, column)
        for panel in panels[len(table.columns) :]:
            panel.remove()
        panels[0].set_yticks(range(len(labels)), labels)
        panels[0].set_ylim(len(labels) - 0.5, -0.5)
        figure.supxlabel(legend, fontsize=7)
        figure.savefig(temporary, dpi=200, metadata={"Creator": _CREATOR})


def _is_ours(path: Path) -> bool:
    """A paper that includes one of our figures may hold the figure's metadata too, but then also its own."""
    content = path.read_bytes()
    return _CREATOR.encode() in content and content.count(b"/Producer") <= 1 and b"/PTEX." not in content


def _draw(panel: Axes, table: Table, column: Column) -> None:
    for line, cells in enumerate(table.cells.values()):
        if cell := cells.get(column):
            colour = _OTHERS if line else _FIRST
            panel.plot(cell.ap.ci95, [line, line], color=colour, linewidth=1.2)
            panel.plot(cell.ap.value, line, "o", color=colour, markersize=4)
            if len(cell.runs) > 1:
                panel.plot(cell.aps, [line + 0.25] * len(cell.aps), "|", color=colour, markersize=4)
    panel.set_title(f"{textwrap.fill(table.heading(column), 26)}\n{column.task}", fontsize=8)
    panel.set_xlabel(f"{table.protocol} AP")
    panel.locator_params(axis="x", nbins=4)
    panel.grid(color="#e4e4e4", linewidth=0.6)
    panel.tick_params(axis="y", length=0)
    panel.spines[["top", "right", "left"]].set_visible(False)
