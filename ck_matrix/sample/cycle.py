"""A short cycle of points that has a cell's pairs and triples, for where the rotation would take too long.

A rotation that needs a century is no better than random picks. In its place, the same slots go round a fixed
list. The list is built greedily, in rounds. Each round covers every pair, and among equally good points it
takes those with triples that no earlier round had. So each day runs what the days before it lacked. The
list depends on the cell's points alone and the date gives the place in it, so nothing needs to be stored.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ck_matrix.resolve.points import Codes, Points
from ck_matrix.sample.construct import ConstructingCover, affordable_strengths
from ck_matrix.sample.greedy import WHOLE_POOL, PoolCover, is_narrow
from ck_matrix.sample.rotation import digest, generator
from ck_matrix.sample.tuples import Tuples

__all__ = ["CoverageCycle", "coverage_cycle"]

# The list is built again for every plan, so it must stay short.
_LONGEST = 1024
"""No round starts once the list has so many points, and no cell that needs more for one round gets a list."""


@dataclass(frozen=True, slots=True)
class CoverageCycle:
    positions: tuple[int, ...]
    steps_for_pairs: int
    """Any so many steps in a row have every valid pair."""
    steps_for_triples: int | None
    """The same for triples, or None where the list lacks some."""

    def walk(self, name: str, steps: Iterable[int]) -> list[int]:
        """Cells with the same points share a cycle, so each starts at a place of its own, by its `name`."""
        start = digest(name)
        return [self.positions[(start + step) % len(self.positions)] for step in steps]


@functools.lru_cache(maxsize=256)
def coverage_cycle(points: Points) -> CoverageCycle | None:
    """None where no short list can have all pairs."""
    value_counts = sorted(points.varying.values())
    if len(value_counts) < 3 or math.prod(value_counts[-2:]) > _LONGEST:
        return None
    # The seed is fixed, because the promise needs the same list on every day.
    cover: PoolCover | ConstructingCover
    if is_narrow(points) and points.count <= WHOLE_POOL:
        strengths = [2, 3]
        cover = PoolCover(points, (2, 3), generator("cycle"))
    elif strengths := affordable_strengths(points):
        cover = ConstructingCover(points, strengths, generator("cycle"))
    else:
        return None

    rows: list[Codes] = []
    while len(rows) < _LONGEST:
        while cover.lacks(2) and (point := cover.take_next()) is not None:
            rows.append(point)
        # Where triples are too many to keep track of, one round is all. The free slots meet them by chance.
        if 3 not in strengths or not cover.lacks(3):
            break
        cover.forget(2)  # the next round covers the pairs anew, but remembers the triples

    codes = np.array(rows)
    has_all_triples = 3 in strengths and not cover.lacks(3)
    positions = tuple(points.positions(codes).tolist())
    return CoverageCycle(positions, _longest_wait(points, codes), len(rows) if has_all_triples else None)


def _longest_wait(points: Points, codes: Codes) -> int:
    """The most steps from a point with some pair to the next one with it, going round and round."""
    pairs = Tuples(points.sizes, points.varying, 2)
    keys = np.ascontiguousarray(pairs.keys(codes))
    # Start from where each pair was last seen in the lap before.
    last_seen = np.zeros(pairs.size, np.int32)
    for step, row_keys in enumerate(keys):
        last_seen[row_keys] = step - len(codes)
    longest = 0
    for step, row_keys in enumerate(keys):
        longest = max(longest, step - int(last_seen[row_keys].min()))
        last_seen[row_keys] = step
    return longest
