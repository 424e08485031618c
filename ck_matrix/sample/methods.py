"""The ways in which a tier chooses points: one function for each `method` of a tier."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ck_matrix.model.targets import Cell
from ck_matrix.resolve.points import FREE, Points
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.budget import DailySlots, by_device_and_op, deal_slots, op_weights
from ck_matrix.sample.covering import covering_points
from ck_matrix.sample.cycle import CoverageCycle, coverage_cycle
from ck_matrix.sample.fill import CellPicks, fill_free_slots
from ck_matrix.sample.request import Change, Focus, Priority
from ck_matrix.sample.rotation import generator

__all__ = ["Picks", "changed", "covering", "each_cell", "everything", "weighted"]

_LONGEST_LAP = 10 * 365
"""Days. Where some cell's rotation takes longer, the plan's cells follow coverage cycles instead."""
_SHORT_LAP = 90
"""Days. A cell whose rotation is this quick keeps it in any case."""
_FOCUSED_PER_OTHER = 7
"""Where a change has a focus, so many of a cell's targets lie inside it for each that need not."""


class Promise(NamedTuple):
    """How many daily plans in a row are sure to hold each of these. Infinite where that is not promised."""

    every_target: float = math.inf
    every_pair: float = math.inf
    every_triple: float = math.inf


@dataclass(slots=True)
class Picks:
    """What a method chose."""

    cells: dict[Cell, CellPicks] = field(default_factory=dict)
    first: dict[tuple[Cell, int], str] = field(default_factory=dict)
    """The points that lead the plan, by cell and position, each with its reason."""
    promise: Promise = field(default_factory=Promise)


def weighted(
    resolver: Resolver, cells: Sequence[Cell], budget: int, seed: int, priorities: Sequence[Priority]
) -> Picks:
    """The daily sampler. `seed` is the number of the day, and each device has the whole `budget`.

    A cell's even slots are scheduled. They follow its rotation, which gives every target its turn; or where
    that would take too long, its coverage cycle, which gives every pair and triple theirs. Its odd slots are
    free: they go to `priorities` first, and then to the pairs and triples that today's plan lacks.
    """
    weights = op_weights(resolver.matrix)
    weighted_cells = [cell for cell in cells if cell.op in weights]
    slots_by_device = {}
    laps = {}
    for device, ops in _by_device_and_op(resolver, weighted_cells).items():
        slots_by_device[device] = deal_slots(budget, weights, ops, seed)
        for cell, slots in slots_by_device[device].items():
            laps[cell] = _days_for_a_lap(resolver.points(cell), slots)
    # One slow cell is enough to put the day by which every target has run out of reach.
    is_sweep_hopeless = max(laps.values(), default=0) > _LONGEST_LAP

    selected = set(cells)
    picks = Picks(promise=Promise(1, 1, 1))
    for device, dealt in slots_by_device.items():
        on_device = {}
        for cell, slots in dealt.items():
            points, lap = resolver.points(cell), laps[cell]
            if is_sweep_hopeless and lap > _SHORT_LAP and (cycle := coverage_cycle(points)):
                on_device[cell] = _take_cycle_steps(cell, points, slots, cycle)
                promise = _cycle_promise(cycle, slots)
            else:
                on_device[cell] = _take_rotation_steps(cell, points, slots)
                promise = Promise(lap, lap, lap)
            picks.promise = Promise(*map(max, picks.promise, promise))  # the slowest cell decides

        wanted = []
        for priority in priorities:
            if priority.cell in selected and priority.cell.get(resolver.matrix.device_axis) == device:
                wanted.append(priority)
        picks.first |= _take_priorities(resolver, wanted, on_device, budget)
        picks.cells |= on_device
    _fill(resolver, picks, seed)
    return picks


def _scheduled_steps(slots: DailySlots) -> range:
    """Slot 2n is step n of the rotation or the cycle, so today goes on exactly where yesterday stopped."""
    return range((slots.today.start + 1) // 2, (slots.today.stop + 1) // 2)


def _take_rotation_steps(cell: Cell, points: Points, slots: DailySlots) -> CellPicks:
    steps = _scheduled_steps(slots)
    if len(slots.today) == points.count:
        steps = range(steps.start, steps.start + points.count)  # the whole cell runs today
    cell_picks = CellPicks(cell, points, free=len(slots.today) - len(steps), step=steps.start)
    cell_picks.taken = dict.fromkeys(cell_picks.rotation.walk(steps))
    return cell_picks


def _take_cycle_steps(cell: Cell, points: Points, slots: DailySlots, cycle: CoverageCycle) -> CellPicks:
    # A point that comes twice in today's steps runs once, and leaves a free slot.
    taken = dict.fromkeys(cycle.walk(cell.id, _scheduled_steps(slots)))
    # Slots that are left at the end take rotation steps. Counted by slots, no two days share one.
    return CellPicks(cell, points, len(slots.today) - len(taken), taken, step=slots.today.start)


def _cycle_promise(cycle: CoverageCycle, slots: DailySlots) -> Promise:
    triple_days = _days_for(cycle.steps_for_triples, slots) if cycle.steps_for_triples else math.inf
    return Promise(every_pair=_days_for(cycle.steps_for_pairs, slots), every_triple=triple_days)


def _days_for(steps: int, slots: DailySlots) -> int:
    return math.ceil(2 * steps / slots.mean)  # every other slot is a step


def _days_for_a_lap(points: Points, slots: DailySlots) -> int:
    return 1 if slots.mean >= points.count else _days_for(points.count, slots)


def _take_priorities(
    resolver: Resolver, priorities: Sequence[Priority], on_device: dict[Cell, CellPicks], budget: int
) -> dict[tuple[Cell, int], str]:
    """Take as many as there is room for, and return the reason for each, by cell and position.

    A priority takes a free slot and never a scheduled one, so the plan's promise stands.
    """
    reasons: dict[tuple[Cell, int], str] = {}
    unused = budget - sum(cell_picks.slots for cell_picks in on_device.values())
    for priority in priorities:
        # A cell whose op has no weight has no slots of its own.
        cell_picks = on_device.get(priority.cell) or CellPicks(priority.cell, resolver.points(priority.cell))
        position = _position_of(resolver, priority, cell_picks)
        if position is None:
            continue
        if position not in cell_picks.taken:
            # Once the budget is used up, the slot comes from this cell, or from the one with most to spare.
            giver = cell_picks if cell_picks.free else max(on_device.values(), key=lambda other: other.free)
            if unused > 0:
                unused -= 1
            elif giver.free:
                giver.free -= 1
            else:
                continue
            cell_picks.taken[position] = None
            on_device[priority.cell] = cell_picks
        reasons.setdefault((priority.cell, position), priority.reason)
    return reasons


def _position_of(resolver: Resolver, priority: Priority, cell_picks: CellPicks) -> int | None:
    """The point that stands for a priority, or None where the matrix no longer has one."""
    points = cell_picks.points
    if not points.count:
        return None
    if priority.params is not None:
        defaults = resolver.matrix.spaces[resolver.backend, priority.cell.op].defaults
        codes = points.encode([defaults | dict(priority.params)])
        position = -1 if (codes == FREE).any() else int(points.positions(codes)[0])
        return position if position >= 0 else None
    # Any target of the cell will do, and one that is taken already costs no slot.
    if cell_picks.taken:
        return next(iter(cell_picks.taken))
    return cell_picks.rotation.at(cell_picks.step + points.count // 2)


def each_cell(resolver: Resolver, cells: Sequence[Cell], seed: int) -> Picks:
    """One free slot for each cell, so that an op's cells between them cover many pairs."""
    picks = Picks()
    for cell in cells:
        picks.cells[cell] = CellPicks(cell, resolver.points(cell), free=1, step=seed)
    _fill(resolver, picks, seed)
    return picks


def everything(resolver: Resolver, cells: Sequence[Cell]) -> Picks:
    """In the order of the rotation, so that a run that is cut short has still seen all parts of a cell."""
    picks = Picks()
    for cell in cells:
        cell_picks = picks.cells[cell] = CellPicks(cell, resolver.points(cell))
        cell_picks.taken = dict.fromkeys(cell_picks.rotation.walk(range(cell_picks.points.count)))
    return picks


def covering(resolver: Resolver, cells: Sequence[Cell], strength: int, steps: int | None, seed: int) -> Picks:
    """Every valid pair, or triple, of each cell. Cells that have the same points share one search."""
    first_cells: dict[Points, Cell] = {}
    for cell in sorted(cells):
        first_cells.setdefault(resolver.points(cell), cell)
    found = {}
    for points, cell in first_cells.items():
        found[points] = covering_points(points, strength, steps, len(first_cells), generator(cell.id, seed))
    picks = Picks()
    for cell in cells:
        points = resolver.points(cell)
        picks.cells[cell] = CellPicks(cell, points, taken=dict.fromkeys(found[points]))
    return picks


def changed(
    resolver: Resolver, cells: Sequence[Cell], changes: Mapping[Cell, Change], budget: int, seed: int
) -> Picks:
    """The changed cells share the budget equally, and each gets one target even where that exceeds it.

    A cell takes no more than its change can use, so the budget flows to the cells that have a focus.
    """
    picks = Picks()
    for ops in _by_device_and_op(resolver, cells).values():
        # Deal as if all the device's cells belonged to one op.
        counts: dict[Cell, int] = {}
        for op_counts in ops.values():
            for cell, count in op_counts.items():
                counts[cell] = min(count, _useful_slots(changes[cell], count))
        dealt = deal_slots(max(budget, len(counts)), {"": Fraction(1)}, {"": counts}, seed)
        for cell, slots in dealt.items():
            change, random = changes[cell], generator(cell.id, seed)
            cell_picks = CellPicks(cell, resolver.points(cell), free=len(slots.today), step=seed)
            picks.cells[cell] = cell_picks
            if change.new_points is not None:
                # Targets that have never been built are the likeliest to fail, so they come first.
                new = Focus(f"new target; {change.reason}", change.new_points)
                _take_from(picks, cell_picks, new, cell_picks.free, random)
            # Some slots stay outside every focus, in case what is known is not the whole truth.
            left = cell_picks.free - cell_picks.free // (2 if change.is_broad else _FOCUSED_PER_OTHER + 1)
            # The smallest goes first, so that the others get the slots that it cannot use.
            focuses = sorted(change.focuses, key=lambda focus: len(focus.points))
            for number, focus in enumerate(focuses):
                left -= _take_from(picks, cell_picks, focus, -(-left // (len(focuses) - number)), random)
    _fill(resolver, picks, seed)
    return picks


def _useful_slots(change: Change, count: int) -> int:
    if change.is_broad:
        return count
    focused = sum(len(focus.points) for focus in change.focuses)
    return max(1, focused + focused // _FOCUSED_PER_OTHER)


def _take_from(
    picks: Picks, cell_picks: CellPicks, focus: Focus, most: int, random: np.random.RandomState
) -> int:
    """Give free slots to some of the focus's points, and return how many."""
    drawn = random.permutation(len(focus.points))[: most + len(cell_picks.taken)]
    positions = cell_picks.points.positions(focus.points[drawn]).tolist()
    fresh = [position for position in positions if position not in cell_picks.taken][:most]
    for position in fresh:
        cell_picks.taken[position] = None
        picks.first[cell_picks.cell, position] = focus.reason
    cell_picks.free -= len(fresh)
    return len(fresh)


def _by_device_and_op(
    resolver: Resolver, cells: Iterable[Cell]
) -> dict[str | None, dict[str, dict[Cell, int]]]:
    counts = {cell: resolver.points(cell).count for cell in cells}
    return by_device_and_op(counts, resolver.matrix.device_axis)


def _fill(resolver: Resolver, picks: Picks, seed: int) -> None:
    groups = []
    for ops in _by_device_and_op(resolver, picks.cells).values():
        for cells in ops.values():
            groups.append([picks.cells[cell] for cell in cells])
    # Cells with the same points come together, so that they can share one pool of candidates.
    groups.sort(key=lambda group: group[0].points.count)
    for group in groups:
        fill_free_slots(group, seed)
