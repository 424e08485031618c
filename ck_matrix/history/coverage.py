"""How much of the space the runs of some days have covered."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.history.names import Names
from ck_matrix.history.schema import Rows, unpack
from ck_matrix.model.plan import Coverage, Share
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.points import Points
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.tuples import Tuples, valid_tuples

__all__ = ["DAYS", "coverage_of_days", "first_day"]

DAYS = 30

_FIRST_LOOK = 256


def first_day(last: datetime.date, days: int) -> str:
    return datetime.date.fromordinal(max(1, last.toordinal() - days + 1)).isoformat()


def coverage_of_days(
    names: Names, resolver: Resolver, cells: Sequence[Cell], last: datetime.date, days: int
) -> tuple[Coverage, Coverage]:
    """Of today's valid targets and pairs: those tried in the `days` up to `last`, and those that also ran."""
    batches: defaultdict[int, list[tuple[Rows, bool]]] = defaultdict(list)
    for number, place, packed in names.database.execute(
        "SELECT cell, place, outcomes FROM run JOIN batch ON run = run.id JOIN detail ON batch = batch.id "
        "WHERE backend = ? AND date BETWEEN ? AND ?",
        [names.backend, first_day(last, days), last.isoformat()],
    ):
        batches[number].append((unpack(packed)[:, 0], bool(place)))
    tried = ran = Coverage()
    for cell in cells:
        number, points = names.cell_numbers.get(cell, 0), resolver.points(cell)
        every = _distinct([targets for targets, _ in batches[number]])
        have_run = np.isin(every, _distinct([targets for targets, has_run in batches[number] if has_run]))
        numbers = names.points(resolver, number, every) if len(every) else every
        own = _coverage(points, numbers)
        tried, ran = tried + own, ran + (own if have_run.all() else _coverage(points, numbers[have_run]))
    return tried, ran


def _distinct(parts: list[Rows]) -> NDArray[Any]:
    return np.flatnonzero(np.bincount(np.concatenate([np.zeros(0, np.int32), *parts])))


def _coverage(points: Points, numbers: NDArray[Any]) -> Coverage:
    if not points.count:
        return Coverage()
    numbers, valid = np.unique(numbers[numbers >= 0]), valid_tuples(points, 2)
    # After a few days a small part of the targets has every pair, and then the rest need no look.
    covered = _pairs(points, numbers[:: len(numbers) // _FIRST_LOOK + 1])
    if covered < valid and len(numbers) >= _FIRST_LOOK:
        covered = _pairs(points, numbers)
    return Coverage(Share(min(len(numbers), 1), 1), Share(len(numbers), points.count), Share(covered, valid))


def _pairs(points: Points, numbers: NDArray[Any]) -> int:
    tuples = Tuples(points.sizes, points.varying, 2)
    return len(tuples.distinct(len(numbers), lambda part: points.codes(numbers[part])))
