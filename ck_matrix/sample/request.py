"""What to plan: the user's options, and what history and review know, as plain data."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ck_matrix.model.axes import EVERYTHING, Selector
from ck_matrix.model.matrix import Tier
from ck_matrix.model.targets import Cell, Scalar
from ck_matrix.resolve.points import Codes

__all__ = ["Change", "Focus", "PlanRequest", "Priority", "today"]


def today() -> datetime.date:
    return datetime.datetime.now(datetime.timezone.utc).date()


@dataclass(frozen=True, slots=True)
class Priority:
    """A target to run today, inside the budget. With no `params`, any target of the cell will do."""

    cell: Cell
    params: Mapping[str, Scalar] | None
    reason: str


@dataclass(frozen=True, slots=True)
class Focus:
    """Points of a cell that a changed file is known to matter to."""

    reason: str
    points: Codes


@dataclass(frozen=True, slots=True)
class Change:
    """Why a cell needs testing again."""

    reason: str
    new_points: Codes | None = None
    """Points of the cell that were not valid before, as `resolve.changes.added_points` gives them."""
    focuses: Sequence[Focus] = ()
    is_broad: bool = True
    """Whether some of it may matter to any target. With neither this nor a focus, one target will do."""


@dataclass(frozen=True, slots=True)
class PlanRequest:
    """What to plan. Whatever is None comes from the tier or the date."""

    tier: Tier
    selection: Selector = EVERYTHING
    date: datetime.date = field(default_factory=today)
    seed: int | None = None
    budget: int | None = None
    strength: int | None = None
    steps: int | None = None
    priorities: Sequence[Priority] = ()
    """Most urgent first."""
    changes: Mapping[Cell, Change] = field(default_factory=dict)
