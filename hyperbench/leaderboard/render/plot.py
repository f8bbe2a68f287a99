"""Geometry of the site's plots, in percent of the plotted area, so that they fit any width."""

import math
from dataclasses import dataclass

from hyperbench.leaderboard.ranking import Row, Standings

QUICKEST = 0.01
"""Seconds. A logarithmic axis needs a floor."""


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    logarithmic: bool = False

    def at(self, value: float) -> float:
        values = (max(value, self.ticks[0]), self.ticks[0], self.ticks[-1])
        position, low, high = map(math.log, values) if self.logarithmic else values
        return round(100 * (position - low) / (high - low), 2)


@dataclass(frozen=True)
class Point:
    row: Row
    x: float
    y: float
    labelled: bool


def ap_axis(table: Standings) -> Axis:
    """Covers every interval and the shortcut."""
    values = [end for row in table.rows for end in (row.ap, *row.ci95)]
    values += [table.shortcut.ap] if table.shortcut else []
    step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2) if max(values) - min(values) <= 6 * step)
    high = max(math.ceil(max(values) / step), 1)
    low = min(math.floor(min(values) / step), high - 1)
    return Axis([round(tick * step, 2) for tick in range(low, high + 1)])


def time_axis(table: Standings) -> Axis:
    powers = [math.log10(max(seconds, QUICKEST)) for _, seconds in _timed(table)] or [0]
    decades = range(math.floor(min(powers)), math.floor(max(powers)) + 2)
    return Axis([10.0**power for power in decades], logarithmic=True)


def points(table: Standings) -> list[Point]:
    """Those that no faster entry beats are labelled, best first, where the label has room."""
    across, up = time_axis(table), ap_axis(table)
    found: list[Point] = []
    for row, seconds in _timed(table):
        x, y = across.at(seconds), up.at(row.ap)
        crowded = any(other.labelled and other.y - y < 5 and other.x - x < 30 for other in found)
        found.append(Point(row, x, y, not crowded and all(x < other.x for other in found)))
    return found


def _timed(table: Standings) -> list[tuple[Row, float]]:
    return [(row, row.entry.seconds) for row in table.rows if row.entry.seconds is not None]
