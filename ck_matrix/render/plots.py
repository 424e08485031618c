"""Where the lines and labels of a trend's plot go."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import date

from ck_matrix.model.trends import Trend

__all__ = ["Plot", "plot"]

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 468, 12, 156
_MOST_LINES = 8
"""As many as the style sheet has patterns of dashes."""


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    points: list[tuple[float, float]]
    latest: str


@dataclass(frozen=True, slots=True)
class Plot:
    trend: Trend
    lines: list[Line]
    left_out: int
    levels: list[tuple[float, str]]
    days: tuple[str, str]
    left: int = _LEFT
    right: int = _RIGHT


def plot(trend: Trend) -> Plot | None:
    """None where there is nothing to draw. The vertical axis includes zero."""
    finite = {
        name: [(date.fromisoformat(day[:10]), value) for day, value in points if math.isfinite(value)]
        for name, points in trend.lines.items()
    }
    filled = [(name, points) for name, points in finite.items() if points]
    if not filled:
        return None
    days, values = zip(*(point for _, points in filled[:_MOST_LINES] for point in points), strict=True)
    first, last = min(days), max(days)
    levels = _levels(min(0, *values), max(0, *values))

    def x(day: date) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * ((day - first) / (last - first) if last > first else 1), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - levels[0]) / (levels[-1] - levels[0]), 1)

    lines = [
        Line(name, [(x(day), y(value)) for day, value in points], _number(points[-1][1]))
        for name, points in filled[:_MOST_LINES]
    ]
    marks = [(y(level), _number(level)) for level in levels]
    return Plot(
        trend, lines, len(filled) - len(lines), marks, (str(first) if last > first else "", str(last))
    )


def _levels(low: float, high: float) -> list[float]:
    """A few round numbers that enclose the range."""
    high = high if high > low else 1
    power = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10, 20) if power * factor * 4 >= high - low)
    return [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.4g}"
