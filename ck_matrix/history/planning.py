"""What the history asks of tonight's plan, and how large a plan fits in a given time.

The sampler knows nothing of the history. It gets a list of priorities and a budget, as plain data.
"""

from __future__ import annotations

import bisect
import dataclasses
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ck_matrix.errors import InputError
from ck_matrix.history.failures import OpenFailure, live_targets, open_failures
from ck_matrix.history.store import HistoryStore
from ck_matrix.model.plan import Plan
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.known import known_points, quarantined
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.budget import by_device_and_op, fair_shares, op_weights
from ck_matrix.sample.request import PlanRequest, Priority
from ck_matrix.sample.rotation import generator

__all__ = ["SENTINEL", "remember_sentinels", "with_history"]

SENTINEL = "sentinel"
"""The reason that a plan gives for a target that runs every night, so that its speed can be followed."""

_SENTINEL_CANDIDATES = 64
_MOST_SEARCHED = 1 << 16
"""Points of a cell that are searched for a known failure."""
_BUDGET_PER_STALE_CELL = 8
_COST_DATES = 7
_LARGEST_BUDGET = 10**9

OpAndDevice = tuple[str, str | None]


def with_history(
    store: HistoryStore,
    resolver: Resolver,
    request: PlanRequest,
    with_priorities: bool,
    seconds: float | None,
) -> PlanRequest:
    """The request, with priorities and a budget that fits `seconds`. Its budget is then an upper limit."""
    cells = sorted(supported_cells(resolver.matrix, request.selection))
    cells = [cell for cell in cells if resolver.points(cell).count]
    budget = request.budget or request.tier.budget_for(resolver.backend)
    if seconds is not None:
        affordable = _budget_for(store, resolver, cells, seconds)
        budget = min(affordable, request.budget or affordable)
    day = request.date.toordinal() if request.seed is None else request.seed
    priorities = _priorities(store, resolver, cells, budget, day) if with_priorities else []
    return dataclasses.replace(request, budget=budget, priorities=priorities)


def _priorities(
    store: HistoryStore, resolver: Resolver, cells: Sequence[Cell], budget: int, day: int
) -> list[Priority]:
    """Most urgent first."""
    targets = _sentinels(store, resolver, cells) + _known_failures(store, resolver, cells, day)
    for failure in _taking_turns(open_failures(store, resolver, cells)):
        reason = f"fails since {failure.first_bad.date}"
        targets.append(Priority(failure.target.cell, failure.target.params, reason))
    device_axis = resolver.matrix.device_axis
    most_stale = max(1, budget // _BUDGET_PER_STALE_CELL)
    return _capped(targets, device_axis, budget) + _capped(
        _stale_cells(store, cells), device_axis, most_stale
    )


def _capped(priorities: Iterable[Priority], device_axis: str | None, most: int) -> list[Priority]:
    """The first `most` for each device, since each device has a budget to itself."""
    taken: Counter[str | None] = Counter()
    kept = []
    for priority in priorities:
        device = priority.cell.get(device_axis)
        taken[device] += 1
        if taken[device] <= most:
            kept.append(priority)
    return kept


def remember_sentinels(store: HistoryStore, plan: Plan) -> None:
    """So that they stay the same when their space grows."""
    for target in plan.targets:
        if plan.reasons.get(target.id) == SENTINEL:
            store.add_sentinel(target)


def _sentinels(store: HistoryStore, resolver: Resolver, cells: Sequence[Cell]) -> list[Priority]:
    """One target for each op and device. It serves until it is no longer valid, or is quarantined."""
    device_axis, selected = resolver.matrix.device_axis, set(cells)
    chosen: dict[OpAndDevice, Priority] = {}
    for cell, row in store.sentinels():
        key = cell.op, cell.get(device_axis)
        if key not in chosen and cell in selected:
            for target in live_targets(store, resolver, cell, [row]).values():
                chosen[key] = Priority(cell, target.params, SENTINEL)

    # A new sentinel depends on its cell alone, so machines with separate histories choose the same one.
    for cell in cells:
        key = cell.op, cell.get(device_axis)
        if key not in chosen:
            points, random = resolver.points(cell), generator(cell.id)
            candidates = points.sample(_SENTINEL_CANDIDATES, random)
            candidates = candidates[~quarantined(resolver, cell, candidates)]
            if len(candidates):
                [params] = points.decode(candidates[[random.randint(len(candidates))]])
                chosen[key] = Priority(cell, params, SENTINEL)
    return sorted(chosen.values(), key=lambda priority: priority.cell)


def _known_failures(
    store: HistoryStore, resolver: Resolver, cells: Sequence[Cell], day: int
) -> list[Priority]:
    """One target of each known failure, another every day, so that a fix does not go unnoticed."""
    if not resolver.matrix.known_failures:
        return []
    candidates: defaultdict[str, list[Priority]] = defaultdict(list)
    for cell in cells:
        points, random = resolver.points(cell), generator(cell.id, day)
        codes = points.sample(_MOST_SEARCHED, random)
        for name, is_covered in known_points(resolver, cell, codes).items():
            if is_covered.any():
                [params] = points.decode(codes[[random.choice(np.flatnonzero(is_covered))]])
                candidates[name].append(Priority(cell, params, f"known failure {name}"))

    # A cell that has only ever been built here could not show that a wrong result is fixed.
    has_run = store.last_seen("ran")
    priorities = []
    for name in sorted(candidates):
        best = [priority for priority in candidates[name] if priority.cell in has_run] or candidates[name]
        priorities.append(best[day % len(best)])
    return priorities


def _taking_turns(failures: Sequence[OpenFailure]) -> list[OpenFailure]:
    """One of each signature, op and night in turn, newest first, so that no flood crowds out the rest."""
    seen: Counter[tuple[str, str, str]] = Counter()
    rounds: defaultdict[int, list[OpenFailure]] = defaultdict(list)
    for failure in reversed(failures):
        kind = failure.signature, failure.target.cell.op, failure.first_bad.date
        rounds[seen[kind]].append(failure)
        seen[kind] += 1
    ordered = []
    for members in rounds.values():
        ordered += members
    return ordered


def _stale_cells(store: HistoryStore, cells: Sequence[Cell]) -> list[Priority]:
    """The cells that the last day left out, those that have waited longest first."""
    seen = store.last_seen("tried in a night")
    if not seen:
        return []
    last_night = max((sighting.run for sighting in seen.values()), key=lambda run: run.position)
    stale = []
    for cell in sorted(cells, key=lambda cell: seen[cell].run.position if cell in seen else -1):
        if cell not in seen:
            stale.append(Priority(cell, None, "never tried"))
        elif seen[cell].run.date != last_night.date:
            stale.append(Priority(cell, None, f"not tried since {seen[cell].run.date}"))
    return stale


def _budget_for(store: HistoryStore, resolver: Resolver, cells: Sequence[Cell], seconds: float) -> int:
    """The largest budget for each device whose plan should take at most `seconds` by the clock."""
    weights, device_axis = op_weights(resolver.matrix), resolver.matrix.device_axis
    costs = _target_costs(store, device_axis)
    usual_cost = statistics.fmean(costs.values())  # for an op that has not run lately

    cell_sizes = {cell: resolver.points(cell).count for cell in cells if cell.op in weights}
    op_sizes = {}
    for device, ops in by_device_and_op(cell_sizes, device_axis).items():
        op_sizes[device] = {op: sum(sizes.values()) for op, sizes in ops.items()}

    def duration(budget: int) -> float:
        total = 0.0
        for device, sizes in op_sizes.items():
            for op, share in fair_shares(budget, weights, sizes).items():
                total += float(share) * costs.get((op, device), usual_cost)
        return total

    # Small ops fill up and pass their share on, so duration is not linear in the budget. It does only grow.
    everything = max((sum(sizes.values()) for sizes in op_sizes.values()), default=1)
    budgets = range(1, min(everything, _LARGEST_BUDGET) + 1)
    if budget := bisect.bisect_right(budgets, seconds, key=duration):
        return budget
    raise InputError(f"--time-budget is too short: one target for each device takes {duration(1):.3g} s")


def _target_costs(store: HistoryStore, device_axis: str | None) -> dict[OpAndDevice, float]:
    """Seconds by the clock for one target."""
    nights = store.recent_nights(_COST_DATES)
    sums: defaultdict[OpAndDevice, np.ndarray] = defaultdict(lambda: np.zeros(4))
    for cell, cell_sums in store.costs_by_cell(nights).items():
        sums[cell.op, cell.get(device_axis)] += cell_sums
    if not sums:
        raise InputError(
            f"--time-budget needs measured costs, and the history has no night of {store.backend}; "
            "run one with --budget or --max-time first"
        )

    # Tonight's targets are unlikely to be in the cache, so a build is priced by those that were compiled.
    all_building, all_compiled, _, _ = np.sum(list(sums.values()), axis=0).tolist()
    usual_build = all_building / max(1, all_compiled)
    pace = statistics.median([night.pace for night in nights if night.pace] or [1])
    costs = {}
    for key, op_sums in sums.items():
        building, compiled, running, tried = op_sums.tolist()
        build = building / compiled if compiled else usual_build
        costs[key] = (build + running / tried) / pace
    return costs
