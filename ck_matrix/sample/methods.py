"""The ways in which a tier chooses points."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from ck_matrix.model.targets import Cell
from ck_matrix.resolve.points import Points
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.budget import allowances, by_device_and_op, op_weights
from ck_matrix.sample.covering import covering_points
from ck_matrix.sample.request import Change, Priority
from ck_matrix.sample.rotation import generator
from ck_matrix.sample.spread import Choice, spread

__all__ = ["Picks", "changed", "covering", "each_cell", "everything", "weighted"]

_STEPS_IN_ALL = 60_000
_FEWEST_STEPS = 500


@dataclass(slots=True)
class Picks:
    choices: dict[Cell, Choice] = field(default_factory=dict)
    first: dict[tuple[Cell, int], str] = field(default_factory=dict)
    """The points that lead the plan, each with its reason."""
    days_to_complete: int | None = None


def _groups(resolver: Resolver, cells: Iterable[Cell]) -> dict[str | None, dict[str, dict[Cell, int]]]:
    return by_device_and_op(
        {cell: resolver.points(cell).count for cell in cells}, resolver.matrix.device_axis
    )


def _spread_all(resolver: Resolver, picks: Picks, seed: int) -> Picks:
    groups = [list(cells) for ops in _groups(resolver, picks.choices).values() for cells in ops.values()]
    # Cells with the same points come together, so that they can share one pool of candidates.
    groups.sort(key=lambda cells: resolver.points(cells[0]).count)
    for cells in groups:
        spread([picks.choices[cell] for cell in cells], seed)
    return picks


def weighted(
    resolver: Resolver, cells: Sequence[Cell], budget: int, seed: int, wanted: Sequence[Priority]
) -> Picks:
    """A cell's even slots walk its rotation, which gives every point its turn. The odd ones add coverage."""
    weights, picks, days = op_weights(resolver.matrix), Picks(), 1
    selected, device_axis = set(cells), resolver.matrix.device_axis
    for device, ops in _groups(resolver, [cell for cell in cells if cell.op in weights]).items():
        choices = {}
        for cell, allowance in allowances(budget, weights, ops, seed).items():
            slots, points = allowance.slots, resolver.points(cell)
            choice = choices[cell] = Choice(cell, points, 0, position=(slots.start + 1) // 2)
            steps = points.count if len(slots) == points.count else (slots.stop + 1) // 2 - choice.position
            choice.taken = dict.fromkeys(
                choice.rotation.walk(range(choice.position, choice.position + steps))
            )
            choice.free = len(slots) - steps
            if allowance.mean < points.count:
                days = max(days, math.ceil(2 * points.count / allowance.mean))
        own = [wish for wish in wanted if wish.cell in selected and wish.cell.get(device_axis) == device]
        _grant(resolver, own, choices, budget, picks)
        picks.choices |= choices
    picks.days_to_complete = days
    return _spread_all(resolver, picks, seed)


def _grant(
    resolver: Resolver, wanted: Sequence[Priority], choices: dict[Cell, Choice], budget: int, picks: Picks
) -> None:
    """Priorities take free slots, never the rotation's, so its guarantee stands."""
    spare = budget - sum(len(choice.taken) + choice.free for choice in choices.values())
    for wish in wanted:
        points = resolver.points(wish.cell)
        if not points.count:
            continue
        choice = choices.get(wish.cell) or Choice(wish.cell, points, 0)
        number = next(iter(choice.taken), choice.rotation.at(choice.position + points.count // 2))
        if wish.params is not None:
            [number] = points.find(
                [resolver.matrix.spaces[resolver.backend, wish.cell.op].defaults | dict(wish.params)]
            )
        if number >= 0 and number not in choice.taken:
            giver = choice if choice.free else max(choices.values(), key=lambda other: other.free)
            if spare <= 0 and not giver.free:
                continue
            spare, giver.free = (spare - 1, giver.free) if spare > 0 else (spare, giver.free - 1)
            choices.setdefault(wish.cell, choice).taken[number] = None
        if number >= 0:
            picks.first.setdefault((wish.cell, number), wish.reason)


def each_cell(resolver: Resolver, cells: Sequence[Cell], seed: int) -> Picks:
    choices = {cell: Choice(cell, resolver.points(cell), 1, position=seed) for cell in cells}
    return _spread_all(resolver, Picks(choices), seed)


def everything(resolver: Resolver, cells: Sequence[Cell]) -> Picks:
    choices = {cell: Choice(cell, resolver.points(cell), 0) for cell in cells}
    for choice in choices.values():
        choice.taken = dict.fromkeys(choice.rotation.walk(range(choice.points.count)))
    return Picks(choices)


def covering(resolver: Resolver, cells: Sequence[Cell], strength: int, steps: int | None, seed: int) -> Picks:
    """Cells that have the same points share one search."""
    distinct: dict[Points, Cell] = {resolver.points(cell): cell for cell in sorted(cells, reverse=True)}
    if steps is None:
        steps = max(_FEWEST_STEPS, _STEPS_IN_ALL // len(distinct))
    found = {
        own: covering_points(own, strength, steps, generator(cell.id, seed)) for own, cell in distinct.items()
    }
    points = {cell: resolver.points(cell) for cell in cells}
    return Picks({cell: Choice(cell, own, 0, dict.fromkeys(found[own])) for cell, own in points.items()})


def changed(
    resolver: Resolver, cells: Sequence[Cell], changes: Mapping[Cell, Change], budget: int, seed: int
) -> Picks:
    """The changed cells share the budget equally, and each gets one target even where that exceeds it."""
    picks = Picks()
    for ops in _groups(resolver, cells).values():
        counts = {cell: count for own in ops.values() for cell, count in own.items()}
        equal = allowances(max(budget, len(counts)), {"": Fraction(1)}, {"": counts}, seed)
        for cell, allowance in equal.items():
            new, slots = changes[cell].new_points, len(allowance.slots)
            taken = []
            if new is not None:
                drawn = generator(cell.id, seed).permutation(len(new))[:slots]
                taken = resolver.points(cell).positions(new[drawn]).tolist()
            choice = Choice(cell, resolver.points(cell), slots - len(taken), dict.fromkeys(taken), seed)
            picks.choices[cell] = choice
            picks.first |= {(cell, number): f"new target; {changes[cell].reason}" for number in taken}
    return _spread_all(resolver, picks, seed)
