"""Put what the history knows into a request for a plan, as plain data."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from ck_matrix.history.costs import budget_for
from ck_matrix.history.database import reading
from ck_matrix.history.names import Names
from ck_matrix.history.priorities import priorities
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.request import PlanRequest

__all__ = ["advised"]


def advised(
    path: Path, resolver: Resolver, request: PlanRequest, with_priorities: bool, seconds: float | None
) -> PlanRequest:
    """Beside `seconds`, a budget in the request is an upper limit."""
    cells = supported_cells(resolver.matrix, request.selection)
    budget = request.budget or request.tier.budget_for(resolver.backend)
    with reading(path) as database:
        names = Names(database, resolver.backend)
        if seconds is not None:
            affordable = budget_for(names, resolver, cells, seconds)
            budget = min(affordable, request.budget or affordable)
        day = request.date.toordinal() if request.seed is None else request.seed
        wishes = priorities(names, resolver, cells, budget, day) if with_priorities else []
    return dataclasses.replace(request, budget=budget, priorities=wishes)
