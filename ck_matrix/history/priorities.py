"""What the history asks of tonight's plan."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ck_matrix.history.cells import last_seen
from ck_matrix.history.failures import Failure, open_failures
from ck_matrix.history.names import Names
from ck_matrix.history.sentinels import SENTINEL, choose_sentinels
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.known import known_points
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.request import Priority
from ck_matrix.sample.rotation import generator

__all__ = ["priorities"]

_MOST_SEARCHED = 1 << 16
"""Points of a cell that are searched for a known failure."""
_BUDGET_PER_STALE_CELL = 8

Wish = tuple[Cell, int | None, str]


def priorities(
    names: Names, resolver: Resolver, cells: Sequence[Cell], budget: int, day: int
) -> list[Priority]:
    """Most urgent first, and no more for a device than its `budget`."""
    cells = sorted(cell for cell in cells if resolver.points(cell).count)
    failures = open_failures(names, resolver, cells)
    wishes: list[Wish] = [
        *((cell, point, SENTINEL) for cell, point in choose_sentinels(names, resolver, cells)),
        *_known_failures(names, resolver, cells, day),
        *((own.cell, own.point, f"fails since {own.since.date}") for own in _mixed(failures)),
    ]
    stale = _capped(resolver, _stalest(names, cells), max(1, budget // _BUDGET_PER_STALE_CELL))
    return [
        Priority(cell, None if point is None else resolver.points(cell).values([point])[0], reason)
        for cell, point, reason in [*_capped(resolver, wishes, budget), *stale]
    ]


def _capped(resolver: Resolver, wishes: Sequence[Wish], most: int) -> Iterator[Wish]:
    taken: Counter[str | None] = Counter()
    for wish in wishes:
        device = wish[0].get(resolver.matrix.device_axis)
        taken[device] += 1
        if taken[device] <= most:
            yield wish


def _known_failures(names: Names, resolver: Resolver, cells: Sequence[Cell], day: int) -> Iterator[Wish]:
    """Another target of each one every day, from a cell that can run here if there is one."""
    runnable = last_seen(names, "place != ''")
    offers: defaultdict[str, list[tuple[Cell, int]]] = defaultdict(list)
    for cell in cells if resolver.matrix.known_failures else ():
        count, random = resolver.points(cell).count, generator(cell.id, day)
        numbers = np.arange(count) if count <= _MOST_SEARCHED else random.randint(count, size=_MOST_SEARCHED)
        for name, covered in known_points(resolver, cell, resolver.points(cell).codes(numbers)).items():
            if covered.any():
                offers[name].append((cell, int(random.choice(numbers[covered]))))
    for name, own in sorted(offers.items()):
        best = [offer for offer in own if offer[0] in runnable] or own
        yield *best[day % len(best)], f"known failure {name}"


def _mixed(failures: Sequence[Failure]) -> list[Failure]:
    """One of each signature, op and night in turn, newest first, so that no flood crowds out the rest."""
    turns: Counter[object] = Counter()
    placed = []
    for failure in reversed(failures):
        kind = failure.signature, failure.cell.op, failure.since.date
        turns[kind] += 1
        placed.append((turns[kind], failure))
    return [failure for _, failure in sorted(placed, key=lambda entry: entry[0])]


def _stalest(names: Names, cells: Sequence[Cell]) -> list[Wish]:
    """The cells that the last day left out."""
    seen = last_seen(names, "is_night")
    last_day = max((own.run.date for own in seen.values()), default="")
    stale = sorted((seen[cell].run.date if cell in seen else "", cell) for cell in cells)
    return [
        (cell, None, f"not tried since {date}" if date else "never tried")
        for date, cell in stale
        if date < last_day
    ]
