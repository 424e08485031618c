"""Where the lines and labels of a trend's plot go, and the table of its values."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from datetime import date

from ck_matrix.model.trends import Trend

__all__ = ["Plot", "plot"]

# The drawing area, inside a view box of 480 by 180.
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 468, 12, 156
_MOST_LINES = 8
"""As many as the style sheet has patterns of dashes."""
_STYLE_OF_LINE = {"failed": "bad", "verified": "good"}
"""Red and green mean the same here as in the table, so no other line gets them."""

_Values = dict[date, float]


@dataclass(frozen=True, slots=True)
class PlotPoint:
    x: float
    y: float
    day: date
    text: str


@dataclass(frozen=True, slots=True)
class PlotLine:
    name: str
    style: str
    points: list[PlotPoint]


@dataclass(frozen=True, slots=True)
class Plot:
    trend: Trend
    lines: list[PlotLine]
    levels: list[tuple[float, str]]
    """The height and label of each grid line."""
    names: list[str]
    """Of all lines, drawn or not."""
    nights: list[tuple[date, list[str]]]
    """Each line's value by date, the latest first."""
    left: int = _LEFT
    right: int = _RIGHT


def plot(trend: Trend) -> Plot | None:
    """None where there is nothing to draw. The vertical axis includes zero."""
    values_of: dict[str, _Values] = {}
    for name, points in trend.lines.items():
        for iso_date, value in points:
            if math.isfinite(value):
                values_of.setdefault(name, {})[date.fromisoformat(iso_date[:10])] = value
    if not values_of:
        return None

    drawn = dict(itertools.islice(values_of.items(), _MOST_LINES))
    days = sorted(set(itertools.chain.from_iterable(values_of.values())))
    heights = [0.0]
    for values in drawn.values():
        heights += values.values()
    levels = _round_levels(min(heights), max(heights))

    def x(day: date) -> float:
        # A lone night stands at the right, where the latest always does.
        along = (day - days[0]) / (days[-1] - days[0]) if len(days) > 1 else 1
        return round(_LEFT + (_RIGHT - _LEFT) * along, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - levels[0]) / (levels[-1] - levels[0]), 1)

    lines = []
    for place, (name, values) in enumerate(drawn.items()):
        dots = []
        for day, value in values.items():
            dots.append(PlotPoint(x(day), y(value), day, _text(value, trend.unit)))
        lines.append(PlotLine(name, _STYLE_OF_LINE.get(name, f"line{place}"), dots))
    nights = []
    for day in reversed(days):
        texts = []
        for values in values_of.values():
            texts.append(_text(values[day], trend.unit) if day in values else "")
        nights.append((day, texts))
    grid = [(y(level), _text(level, trend.unit)) for level in levels]
    return Plot(trend, lines, grid, list(values_of), nights)


def _round_levels(low: float, high: float) -> list[float]:
    """About five round numbers that enclose the range."""
    high = high if high > low else 1  # all values are zero
    # The smallest round step of which four span the range.
    power = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10, 20) if power * factor * 4 >= high - low)
    return [step * steps for steps in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _text(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
    # Rounding must not turn "nearly all" into "all".
    if unit == "%" and 99.9 < value < 100:
        number = "99.9"
    return f"{number}%" if unit == "%" else f"{number} {unit}".strip()
