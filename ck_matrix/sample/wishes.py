"""What history and review tell the sampler, as plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ck_matrix.model.targets import Cell, Scalar

__all__ = ["Change", "Priority"]


@dataclass(frozen=True, slots=True)
class Priority:
    """A target to run today, inside the budget. With no `params`, any target of the cell will do."""

    cell: Cell
    params: Mapping[str, Scalar] | None
    reason: str


@dataclass(frozen=True, slots=True)
class Change:
    """Why a cell needs testing again."""

    reason: str
    new_points: Sequence[int] = ()
    """The numbers of the points that were not valid before."""
