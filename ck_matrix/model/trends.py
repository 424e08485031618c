"""Figures over time, as history gives them to the report page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

__all__ = ["Trend"]


@dataclass(frozen=True, slots=True)
class Trend:
    """One plot."""

    title: str
    unit: str
    lines: Mapping[str, Sequence[tuple[str, float]]]
    """For each line's name, (ISO date, value) pairs in order of date."""
    explanation: str = ""
    """What the lines measure, in a sentence or two for someone who has not read the docs."""
