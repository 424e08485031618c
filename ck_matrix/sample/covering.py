"""Find few points that have every valid pair, or triple: a greedy pass, then a local search."""

from __future__ import annotations

import math

import numpy as np

from ck_matrix.errors import InputError
from ck_matrix.resolve.points import Points
from ck_matrix.sample.construct import ConstructingCover
from ck_matrix.sample.greedy import WHOLE_POOL, PoolCover, is_narrow
from ck_matrix.sample.local_search import LocalSearch

__all__ = ["MAX_TUPLES", "MAX_VALUES", "covering_points"]

MAX_TUPLES = 1_000_000
"""Valid combinations in a cell of few parameters, where they would need a great many targets."""
MAX_VALUES = {2: 4096, 3: 512}
"""By strength, the listed values of a cell of many parameters, which has a table of all their tuples."""

# The search is bounded by steps and never by the clock, so that a plan is the same on any machine.
_WORK = 25_000_000
"""Tuples that the searches of one plan may look at, by default."""
_STEP_OVERHEAD = 150
"""The rest of a step's work, in the same unit."""
_FEWEST_STEPS = 500


def covering_points(
    points: Points, strength: int, steps: int | None, searches: int, random: np.random.RandomState
) -> list[int]:
    """Positions of points. With no `steps`, the default effort is shared among so many `searches`."""
    if len(points.varying) <= strength:
        _check_tuples(points.count)
        return list(range(points.count))  # each point is a tuple of its own
    cover = _new_cover(points, strength, random)
    rows = []
    while (point := cover.take_next()) is not None:
        rows.append(point)

    search = LocalSearch(points, strength, np.array(rows), random)
    if steps is None:
        # An edit changes the tuples that its entry forms with the rest of the row.
        step_work = _STEP_OVERHEAD + math.comb(len(points.varying) - 1, strength - 1)
        smallest = search.run(max(_FEWEST_STEPS, _WORK // step_work // searches), may_give_up=True)
    else:
        smallest = search.run(steps, may_give_up=False)
    return list(dict.fromkeys(points.positions(smallest).tolist()))


def _new_cover(points: Points, strength: int, random: np.random.RandomState) -> PoolCover | ConstructingCover:
    values = sum(points.sizes)
    fits_table = values <= MAX_VALUES[strength]
    # A small cell offers all its points as candidates. A large one builds them, if its table of tuples fits.
    if is_narrow(points):
        _check_tuples(points.count_combinations(strength))
        if points.count <= WHOLE_POOL or not fits_table:
            return PoolCover(points, (strength,), random)
    elif not fits_table:
        raise InputError(
            f"a cell's parameters have {values:,} values in all, "
            f"past the limit of {MAX_VALUES[strength]:,} for strength {strength}"
        )
    return ConstructingCover(points, (strength,), random)


def _check_tuples(tuples: int) -> None:
    if tuples > MAX_TUPLES:
        raise InputError(f"a cell has {tuples:,} combinations to cover, past the limit of {MAX_TUPLES:,}")
