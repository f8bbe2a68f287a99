"""Sheets as Markdown and LaTeX. In both, a submitter's text stays text."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from hyperbench.leaderboard.render.sheets import Sheet

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)
FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def markdown(sheets: Sequence[Sheet]) -> str:
    blocks = []
    for sheet in sheets:
        blocks.append(f"## {sheet.title}")
        lines = [sheet.header, ["---:" if right else "---" for right in numeric(sheet)]]
        for number, row in enumerate(sheet.rows):
            cells = list(map(markdown_text, row))
            if link := sheet.links.get(number):
                column = sheet.header.index("Method")
                cells[column] = f"[{cells[column]}]({quote(link, safe=':/?#=&%@+,;')})"
            lines.append(cells)
        if sheet.rows:
            blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        if sheet.notes:
            blocks.append(markdown_text(" ".join(sheet.notes)))
    return "\n\n".join(blocks) + "\n"


def latex(sheets: Sequence[Sheet]) -> str:
    """Needs the booktabs and graphicx packages."""
    blocks = []
    for sheet in sheets:
        caption = latex_text(" ".join([f"{sheet.title}.", *sheet.notes]))
        if not sheet.rows:
            blocks.append(f"% {caption}")
            continue
        head, *body = (" & ".join(map(latex_text, line)) + r" \\" for line in (sheet.header, *sheet.rows))
        columns = "".join("r" if right else "l" for right in numeric(sheet))
        opening = [r"\begin{table}", r"\centering", f"\\caption{{{caption}}}", r"\setlength{\tabcolsep}{3pt}"]
        tabular = [rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", r"\toprule", head, r"\midrule", *body]
        closing = [r"\bottomrule", r"\end{tabular}}", r"\end{table}"]
        blocks.append("\n".join([*opening, FIT, *tabular, *closing]))
    return "\n\n".join(blocks) + "\n"


def numeric(sheet: Sheet) -> list[bool]:
    """For each column, whether it is set flush right."""
    return [all(re.match(r"\d|-$", cell) for cell in column) for column in zip(*sheet.rows, strict=True)]


def latex_text(text: str) -> str:
    return text.translate(_LATEX)


def markdown_text(text: str) -> str:
    """Escapes markup, and the two forms that GitHub turns into links by itself."""
    return re.sub(r"[\\`*_\[\]<>|~&#!$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", text)
