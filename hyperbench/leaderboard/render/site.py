"""Publishing a board: its README, and a site of one page that needs no server and no other host."""

import json
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from hyperbench.errors import HyperbenchError
from hyperbench.leaderboard.board import Board
from hyperbench.leaderboard.entry import TRACKS
from hyperbench.leaderboard.ranking import PROTOCOL_ORDER, tables
from hyperbench.leaderboard.render import formats, plot
from hyperbench.names import TASKS
from hyperbench.support import files

MARK = "<!-- Written by `hyperbench leaderboard build`. Edits are lost. -->"


def readme(board: Board) -> str:
    return _render("README.md.j2", tables=formats.markdown(tables(board)))


def page(board: Board) -> str:
    everything = tables(board)
    places = {
        (track, table.protocol, row.entry.name): row.place
        for track in TRACKS
        for table in tables(board, track)
        for row in table.rows
    }
    return _render(
        "index.html.j2",
        board=board,
        datasets=[list(group) for _, group in groupby(everything, lambda table: table.dataset)],
        places=places,
        choices={"task": TASKS, "protocol": PROTOCOL_ORDER, "track": ("all", *TRACKS)},
        formats=formats,
        plot=plot,
    )


def build(board: Board, out: Path) -> list[Path]:
    """Write the board's README.md and `out`/index.html. Neither may replace a file that a person wrote."""
    board.require_sound()
    texts = {board.folder / "README.md": readme(board), out / "index.html": page(board)}
    for path in texts:
        if path.exists() and MARK.encode() not in path.read_bytes():
            raise HyperbenchError(
                f"{path} was not written by this command. Move it, or choose another folder."
            )
    for path, text in texts.items():
        files.write_text(path, text)
    return list(texts)


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=template.endswith(".html.j2"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["json"] = json.dumps
    return environment.get_template(template).render(mark=MARK, **values)
