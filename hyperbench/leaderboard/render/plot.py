"""Geometry of the site's plot of AP against training time, in the units of its viewBox."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hyperbench.leaderboard.ranking import Row, Standings

LEFT, RIGHT, TOP, BOTTOM = 36, 332, 14, 236
RADIUS, LETTER, LINE = 4, 6, 12
"""Of a point; and the width and height of a label's letter."""
QUICKEST = 0.01
"""Seconds. A logarithmic axis needs a floor."""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


@dataclass(frozen=True)
class Point:
    row: Row
    x: float
    y: float
    label: Box | None


@dataclass(frozen=True)
class Plot:
    points: list[Point]
    across: dict[float, float]
    """Where each tick lies."""
    up: dict[float, float]
    floor: float | None


def plot(table: Standings) -> Plot | None:
    """Of the rows whose time is that of one training. Best first, each gets a label if one fits."""
    timed = [
        (row, math.log10(max(row.entry.seconds, QUICKEST)), row.ap or 0)
        for row in table.rows
        if row.entry.seconds is not None and row.entry.trained_once
    ]
    if len(timed) < 2:
        return None
    floor = table.floor and table.floor.ap
    aps = [ap for _, _, ap in timed] + ([floor] if floor else [])
    steps = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
    up = _ticks(aps, next(step for step in steps if max(aps) - min(aps) <= 5 * step))
    across = _ticks([power for _, power, _ in timed], 1)

    def x_of(power: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (power - across[0]) / (across[-1] - across[0]), 1)

    def y_of(ap: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (ap - up[0]) / (up[-1] - up[0]), 1)

    places = [(row, x_of(power), y_of(ap)) for row, power, ap in timed]
    taken = [(x - RADIUS - 1, y - RADIUS - 1, x + RADIUS + 1, y + RADIUS + 1) for _, x, y in places]
    taken += [(LEFT, y_of(floor) - 1, RIGHT, y_of(floor) + 1)] if floor else []
    points = []
    for row, x, y in places:
        label = _room(x, y, LETTER * len(row.entry.method), taken)
        taken += [label] if label else []
        points.append(Point(row, x, y, label))
    ticks = {10.0**power: x_of(power) for power in across}, {ap: y_of(ap) for ap in up}
    return Plot(points, *ticks, y_of(floor) if floor else None)


def _ticks(values: Sequence[float], step: float) -> list[float]:
    high = math.ceil(max(values) / step)
    return [round(tick * step, 3) for tick in range(min(math.floor(min(values) / step), high - 1), high + 1)]


def _room(x: float, y: float, width: float, taken: Sequence[Box]) -> Box | None:
    """Beside, above or below the point, where it covers nothing."""
    gap = RADIUS + 3
    corners = [(x + gap, y - LINE / 2), (x - gap - width, y - LINE / 2)]
    corners += [(x - width * share, top) for share in (0.5, 0, 1) for top in (y - gap - LINE, y + gap)]
    for left, top in corners:
        right, bottom = left + width, top + LINE
        clear = all(right <= a or left >= c or bottom <= b or top >= d for a, b, c, d in taken)
        if clear and left >= LEFT and right <= RIGHT and top >= 0 and bottom <= BOTTOM:
            return round(left, 1), round(top, 1), right, bottom
    return None
