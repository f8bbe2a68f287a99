"""The table as text: plain, Markdown or LaTeX, to three decimals; and as records, with every digit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from hyperbench.leaderboard.comparison import Estimate
from hyperbench.leaderboard.render.formats import FIT, latex_text, markdown_text
from hyperbench.leaderboard.side_by_side.table import Cell, Table

COLUMNS = (
    *("method", "dataset", "digest", "task", "uncut", "synthetic", "protocol", "search_version"),
    *("ap", "seed_std", "seeds", "ci95_low", "ci95_high", "best", "supervised", "outside_data"),
    *("reference", "difference", "difference_low", "difference_high"),
)


@dataclass(frozen=True)
class Style:
    """How a format escapes text, and writes what is not text."""

    text: Callable[[str], str] = str
    bold: str = "{} *"
    best: str = "* the best"
    plus_minus: str = "±"
    minus: str = "-"
    absent: str = "-"
    outside: str = "†"
    supervised: str = "‡"


PLAIN = Style()
_MARKDOWN = Style(markdown_text, "**{}**", "the best in bold")
_LATEX = Style(
    latex_text, r"\textbf{{{}}}", "the best in bold", r"$\pm$", "$-$", "--", r"$^\dagger$", r"$^\ddagger$"
)


def header(table: Table, style: Style) -> list[str]:
    return ["Method", *(style.text(f"{table.heading(column)} {column.task}") for column in table.columns)]


def scores(table: Table, style: Style) -> list[list[str]]:
    def text(cell: Cell | None) -> str:
        if cell is None:
            return style.absent
        mean, spread = f"{cell.ap.value:.3f}", cell.seed_std
        shown = mean if spread is None else f"{mean} {style.plus_minus} {spread:.3f}"
        return style.bold.format(shown) if cell.best else shown

    return [
        [label(table, method, style), *(text(cells.get(column)) for column in table.columns)]
        for method, cells in table.cells.items()
    ]


def differences(table: Table, style: Style) -> list[list[str]]:
    def text(gap: Estimate | None) -> str:
        if gap is None:
            return style.absent
        return "{:+.3f} [{:+.3f}, {:+.3f}]".format(gap.value, *gap.ci95).replace("-", style.minus)

    lines, first = [], next(iter(table.cells))
    for method in table.against:
        gaps = [
            cell.difference if (cell := table.cells[method].get(each)) else None for each in table.columns
        ]
        if any(gaps):
            lines.append([f"{style.text(first)} {style.minus} {style.text(method)}", *map(text, gaps)])
    return lines


def label(table: Table, method: str, style: Style) -> str:
    runs = [run for cell in table.cells[method].values() for run in cell.runs]
    marks = style.outside * any(run.outside_data for run in runs)
    return style.text(method) + marks + style.supervised * any(run.supervised for run in runs)


def caption(table: Table, style: Style) -> str:
    by_count: dict[str, list[str]] = {}
    for method, cells in table.cells.items():
        if counts := sorted({len(cell.runs) for cell in cells.values()}):
            span = f"{counts[0]} to {counts[-1]}" if counts[1:] else str(counts[0])
            by_count.setdefault(span, []).append(style.text(method))
    seeds = "; ".join(
        f"{span} for {', '.join(methods)}" if len(by_count) > 1 else span
        for span, methods in by_count.items()
    )
    sentences = [
        f"Test AP under the {table.protocol} protocol: mean {style.plus_minus} standard deviation "
        f"over seeds, {style.best}. Seeds: {seeds}."
    ]
    if differences(table, style):
        sentences.append(style.text(f"Below: paired differences, with {intervals(table)}"))
    return " ".join([*sentences, *footnotes(table, style)])


def intervals(table: Table) -> str:
    """What the intervals count."""
    cells = [cell for cells in table.cells.values() for cell in cells.values()]
    several = {len(cell.runs) > 1 for cell in cells}
    runs = (run for cell in cells for run in cell.runs)
    if several == {False} and not any(run.table_spread.freedom for run in runs):
        return "95% intervals over the test set alone."
    pooled = " A single seed is given the spread of other methods on that task, if they have one."
    return "95% intervals over the test set and the seeds." + pooled * (False in several)


def footnotes(table: Table, style: Style) -> Iterator[str]:
    runs = [run for cells in table.cells.values() for cell in cells.values() for run in cell.runs]
    if sources := dict.fromkeys(run.outside_data.rstrip(".") for run in runs if run.outside_data):
        yield f"{style.outside} Outside data: {style.text('; '.join(sources))}."
    if any(run.supervised for run in runs):
        yield f"{style.supervised} Trained with labels."


def markdown(table: Table) -> str:
    lines = [header(table, _MARKDOWN), ["---", *["---:"] * len(table.columns)]]
    lines += scores(table, _MARKDOWN) + differences(table, _MARKDOWN)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{caption(table, _MARKDOWN)}\n"


def latex(table: Table, standalone: bool) -> str:
    """Needs the booktabs and graphicx packages, unless it is a `standalone` document."""
    datasets, rules, start = [""], [], 2
    for heading, same in groupby(map(table.heading, table.columns)):
        width = len(list(same))
        datasets.append(rf"\multicolumn{{{width}}}{{c}}{{{latex_text(heading)}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + width - 1}}}")
        start += width
    tasks = ["Method", *(latex_text(column.task.capitalize()) for column in table.columns)]
    lines = [r"\begin{table}", r"\centering", r"\setlength{\belowcaptionskip}{6pt}"]
    lines += [rf"\caption{{{caption(table, _LATEX)}}}", FIT]
    lines += [rf"\begin{{tabular}}{{@{{}}l{'c' * len(table.columns)}@{{}}}}", r"\toprule"]
    lines += [_latex_row(datasets), " ".join(rules), _latex_row(tasks)]
    for block in filter(None, (scores(table, _LATEX), differences(table, _LATEX))):
        lines += [r"\midrule", *map(_latex_row, block)]
    lines += [r"\bottomrule", r"\end{tabular}}", r"\end{table}"]
    if standalone:
        packages = [
            r"\usepackage[margin=2cm]{geometry}",
            r"\usepackage{booktabs,graphicx}",
            r"\pagestyle{empty}",
        ]
        lines = [r"\documentclass{article}", *packages, r"\begin{document}", *lines, r"\end{document}"]
    return "\n".join(lines) + "\n"


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def records(table: Table) -> list[dict[str, Any]]:
    """One for each cell that has a score, with the keys of `COLUMNS`."""
    found, first = [], next(iter(table.cells))
    for method, cells in table.cells.items():
        for column, cell in cells.items():
            gap, run = cell.difference, cell.runs[0]
            values = (
                *(method, column.dataset, column.digest, column.task, column.uncut, column.synthetic),
                *(
                    table.protocol,
                    column.version,
                    cell.ap.value,
                    cell.seed_std,
                    len(cell.runs),
                    *cell.ap.ci95,
                ),
                *(cell.best, run.supervised, run.outside_data),
                *((first, gap.value, *gap.ci95) if gap else [None] * 4),
            )
            found.append(dict(zip(COLUMNS, values, strict=True)))
    return found
