"""Make the plan of a tier."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from ck_matrix.errors import InputError
from ck_matrix.model.plan import Coverage, Plan
from ck_matrix.model.targets import Cell, Target
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample import methods
from ck_matrix.sample.budget import op_weights
from ck_matrix.sample.request import Change, PlanRequest
from ck_matrix.sample.tuples import coverage_of

__all__ = ["MAX_TARGETS", "make_plan"]

MAX_TARGETS = 2_000_000

T = TypeVar("T")


def make_plan(resolver: Resolver, request: PlanRequest) -> Plan:
    """Raises `InputError` where nothing is selected, except that a change may well affect no cell."""
    matrix, method = resolver.matrix, request.tier.method
    seed = (request.date - datetime.date(1970, 1, 1)).days if request.seed is None else request.seed
    selected = supported_cells(matrix, request.selection)
    if not selected:
        raise InputError("no supported cell matches the selection")
    weights = op_weights(matrix)
    cells = sorted(cell for cell in selected if method != "changed" or cell in request.changes)
    counts = {
        cell: resolver.points(cell).count for cell in cells if method != "weighted" or cell.op in weights
    }
    if not any(counts.values()) and method != "changed":
        lack = "a valid target" if counts else f"a weight, so the tier {request.tier.name} is empty"
        raise InputError(
            f"none of the {len(cells)} selected cells has {lack}; `ck-matrix explain OP` says why"
        )
    filled = [cell for cell, count in counts.items() if count]
    budget = (
        (request.budget or request.tier.budget_for(resolver.backend))
        if method in ("weighted", "changed")
        else None
    )
    most = (
        sum(counts.values())
        if method == "all"
        else len({cell.get(matrix.device_axis) for cell in filled}) * (budget or 0)
    )
    if min(most, sum(counts.values())) > MAX_TARGETS:
        raise InputError(f"the plan would be past the limit of {MAX_TARGETS:,} targets; select fewer")

    if method == "weighted":
        picks = methods.weighted(resolver, cells, budget or 0, seed, request.priorities)
    elif method == "changed":
        picks = methods.changed(resolver, filled, request.changes, budget or 0, seed)
    elif method == "covering":
        picks = methods.covering(
            resolver, filled, request.strength or request.tier.strength, request.steps, seed
        )
    elif method == "each-cell":
        picks = methods.each_cell(resolver, filled, seed)
    else:
        picks = methods.everything(resolver, filled)

    targets, reasons = _in_order(resolver, picks, request.changes)
    last_day = picks.days_to_complete and request.date.toordinal() + picks.days_to_complete - 1
    return Plan(
        backend=resolver.backend,
        tier=request.tier.name,
        date=request.date.isoformat(),
        seed=seed,
        axes=tuple(matrix.axes),
        device_axis=matrix.device_axis,
        targets=tuple(targets),
        budget=budget,
        coverage=sum(
            (coverage_of(own.points, list(own.taken)) for own in picks.choices.values()), Coverage()
        ),
        complete_by=_day(last_day),
        empty_cells=tuple(cell for cell, count in counts.items() if not count),
        reasons=reasons,
        config=resolver.config.text if resolver.config else None,
    )


def _day(ordinal: int | None) -> str | None:
    if not ordinal or ordinal > datetime.date.max.toordinal():
        return None
    return datetime.date.fromordinal(ordinal).isoformat()


def _in_order(
    resolver: Resolver, picks: methods.Picks, changes: Mapping[Cell, Change]
) -> tuple[list[Target], dict[str, str]]:
    reasons = {}
    rounds: list[defaultdict[object, list[list[Target]]]] = [defaultdict(list), defaultdict(list)]
    for cell, choice in sorted(picks.choices.items()):
        first: list[Target] = []
        rest: list[Target] = []
        for number, target in zip(choice.taken, resolver.targets(cell, list(choice.taken)), strict=True):
            reason = picks.first.get((cell, number)) if picks.first else None
            (first if reason else rest).append(target)
            if reason or cell in changes:
                reasons[target.id] = reason or changes[cell].reason
        for groups, own in zip(rounds, (first, rest), strict=True):
            groups[cell.op, cell.get(resolver.matrix.device_axis)].append(own)
    return [target for groups in rounds for target in _interleave(map(_interleave, groups.values()))], reasons


def _interleave(lists: Iterable[list[T]]) -> list[T]:
    """Merge so that any prefix holds the same fraction of each list."""
    placed = [(index / len(own), item) for own in lists for index, item in enumerate(own)]
    placed.sort(key=lambda entry: entry[0])
    return [item for _, item in placed]
