"""Make the plan of a tier."""

from __future__ import annotations

import datetime
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ck_matrix.errors import InputError
from ck_matrix.model.matrix import Tier
from ck_matrix.model.plan import Coverage, Plan
from ck_matrix.model.targets import Cell, Target
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample import methods
from ck_matrix.sample.budget import by_device_and_op, op_weights
from ck_matrix.sample.request import Change, PlanRequest
from ck_matrix.sample.tuples import coverage_of

__all__ = ["MAX_TARGETS", "make_plan"]

MAX_TARGETS = 2_000_000


def make_plan(resolver: Resolver, request: PlanRequest) -> Plan:
    """Raises `InputError` where nothing is selected, except that a change may well affect no cell."""
    matrix, tier = resolver.matrix, request.tier
    seed = (request.date - datetime.date(1970, 1, 1)).days if request.seed is None else request.seed
    budget = None
    if tier.method in ("weighted", "changed"):
        budget = request.budget or tier.budget_for(resolver.backend)

    selected = sorted(supported_cells(matrix, request.selection))
    counts = _count_targets(resolver, request, selected)
    _check_size(counts, tier, budget, matrix.device_axis)
    cells = [cell for cell, count in counts.items() if count]

    if tier.method == "weighted":
        # All selected cells, because a priority may name one whose op has no weight.
        picks = methods.weighted(resolver, selected, budget or 0, seed, request.priorities)
    elif tier.method == "changed":
        picks = methods.changed(resolver, cells, request.changes, budget or 0, seed)
    elif tier.method == "covering":
        picks = methods.covering(resolver, cells, request.strength or tier.strength, request.steps, seed)
    elif tier.method == "each-cell":
        picks = methods.each_cell(resolver, cells, seed)
    else:
        picks = methods.everything(resolver, cells)

    coverage = Coverage()
    targets = {}
    for cell, cell_picks in sorted(picks.cells.items()):
        codes = cell_picks.points.nth(list(cell_picks.taken))
        coverage += coverage_of(cell_picks.points, codes)
        targets[cell] = resolver.targets_at(cell, codes)
    leading, reasons = _reasons(picks, targets, request.changes)
    complete_by = _last_day(request.date, picks.promise.every_target)
    return Plan(
        backend=resolver.backend,
        tier=tier.name,
        date=request.date.isoformat(),
        seed=seed,
        axes=tuple(matrix.axes),
        device_axis=matrix.device_axis,
        targets=_in_fair_order(targets, leading, matrix.device_axis),
        budget=budget,
        coverage=coverage,
        complete_by=complete_by,
        pairs_by=None if complete_by else _last_day(request.date, picks.promise.every_pair),
        triples_by=None if complete_by else _last_day(request.date, picks.promise.every_triple),
        empty_cells=tuple(cell for cell, count in counts.items() if not count),
        reasons=reasons,
        config=resolver.config.text if resolver.config else None,
    )


def _count_targets(resolver: Resolver, request: PlanRequest, selected: Sequence[Cell]) -> dict[Cell, int]:
    """The valid targets of each selected cell that the tier is concerned with."""
    if not selected:
        raise InputError("no supported cell matches the selection")
    method = request.tier.method
    weights = op_weights(resolver.matrix)
    counts = {}
    for cell in selected:
        if method == "changed" and cell not in request.changes:
            continue
        if method == "weighted" and cell.op not in weights:
            continue
        if resolver.points(cell).count or not request.selection.params:  # one that a filter empties is no gap
            counts[cell] = resolver.points(cell).count
    if not counts and request.selection.params and method != "changed":
        raise InputError(f"no target of the tier {request.tier.name} has {request.selection}")
    if not any(counts.values()) and method != "changed":
        lack = "a valid target" if counts else f"a weight, so the tier {request.tier.name} is empty"
        message = f"none of the {len(selected)} selected cells has {lack}; `ck-matrix explain OP` says why"
        raise InputError(message)
    return counts


def _check_size(counts: Mapping[Cell, int], tier: Tier, budget: int | None, device_axis: str | None) -> None:
    size = sum(counts.values())
    if tier.method != "all":
        size = min(size, len(by_device_and_op(counts, device_axis)) * (budget or 0))
    if size > MAX_TARGETS:
        raise InputError(f"the plan would be past the limit of {MAX_TARGETS:,} targets; select fewer")


def _last_day(first: datetime.date, days: float) -> str | None:
    if days - 1 > (datetime.date.max - first).days:
        return None
    return (first + datetime.timedelta(days - 1)).isoformat()


def _reasons(
    picks: methods.Picks, targets: Mapping[Cell, Sequence[Target]], changes: Mapping[Cell, Change]
) -> tuple[set[str], dict[str, str]]:
    """The ids of the targets that lead the plan; and by id, why each target that was asked for is in."""
    leading: set[str] = set()
    reasons: dict[str, str] = {}
    if not picks.first and not changes:
        return leading, reasons
    for cell, cell_targets in targets.items():
        for position, target in zip(picks.cells[cell].taken, cell_targets, strict=True):
            if reason := picks.first.get((cell, position)):
                leading.add(target.id)
                reasons[target.id] = reason
            elif cell in changes:
                reasons[target.id] = changes[cell].reason
    return leading, reasons


def _in_fair_order(
    targets: Mapping[Cell, Sequence[Target]], leading: set[str], device_axis: str | None
) -> tuple[Target, ...]:
    """The leading targets, then the others, each so mixed that a run cut short is still a fair sample."""
    ordered = []
    for is_leading in (True, False):
        groups: defaultdict[object, list[list[Target]]] = defaultdict(list)
        for cell, cell_targets in targets.items():
            part = [target for target in cell_targets if (target.id in leading) == is_leading]
            groups[cell.op, cell.get(device_axis)].append(part)
        # First the cells of each op and device are mixed, and then those groups.
        ordered += _interleave(map(_interleave, groups.values()))
    return tuple(ordered)


def _interleave(lists: Iterable[list[Target]]) -> list[Target]:
    """Merge so that any prefix holds the same fraction of each list."""
    placed = []
    for targets in lists:
        for index, target in enumerate(targets):
            placed.append((index / len(targets), target))
    placed.sort(key=operator.itemgetter(0))
    return [target for _, target in placed]
