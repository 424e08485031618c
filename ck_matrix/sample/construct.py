"""Greedy cover for a cell with over 20 varying parameters: build each point, and pick among no candidates.

This is the AETG method. A point starts from a tuple that is still missing. Then, again and again, it takes
the value that adds most missing tuples together with the values that it has. Pairs that no valid point has
are avoided on the way, and whatever else the rules forbid is repaired at the end.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ck_matrix.resolve.points import Codes, Points, ValueTable, value_starts

__all__ = ["ConstructingCover", "affordable_strengths"]

_MOST_VALUES = {2: 4096, 3: 160}
"""By strength, the listed values up to which a table of all tuples is cheap enough for a daily plan."""


def affordable_strengths(points: Points) -> list[int]:
    """Which of pairs and triples a daily plan keeps track of in this cell."""
    return [strength for strength, most in _MOST_VALUES.items() if sum(points.sizes) <= most]


@functools.lru_cache(maxsize=4)
def _valid_table(points: Points, strength: int) -> ValueTable:
    return points.value_table(strength)


class ConstructingCover:
    """Keeps a table of the missing tuples of each strength, by value number. Lower strengths come first."""

    def __init__(self, points: Points, strengths: Sequence[int], random: np.random.RandomState) -> None:
        self._points = points
        self._random = random
        self._starts = value_starts(points.sizes)
        self._column_of = np.repeat(np.arange(len(points.sizes)), points.sizes)
        self._valid_pairs = _valid_table(points, 2)
        self._missing: dict[int, ValueTable] = {}
        self._demand: dict[int, Codes] = {}
        """For each value, how many missing tuples have it."""
        for strength in strengths:
            self.forget(strength)

    def forget(self, strength: int) -> None:
        """Count all tuples of this strength as missing."""
        missing = self._missing[strength] = _valid_table(self._points, strength).copy()
        is_constant = ~np.isin(self._column_of, list(self._points.varying))
        for axis in range(strength):
            missing.swapaxes(0, axis)[is_constant] = False
        self._demand[strength] = np.array(list(map(np.count_nonzero, missing)))

    def lacks(self, strength: int) -> bool:
        return bool(self._demand[strength].any())

    def add(self, codes: Codes) -> None:
        """Count the tuples of one point as covered."""
        values = codes + self._starts
        has_value = np.zeros(len(self._column_of), bool)
        has_value[values] = True
        for strength, missing in self._missing.items():
            has_rest = has_value if strength == 2 else has_value[:, None] & has_value
            for value in values[self._demand[strength][values] > 0].tolist():
                covered = missing[value] & has_rest
                missing[value] ^= covered
                self._demand[strength][value] -= np.count_nonzero(covered)

    def take_next(self) -> Codes | None:
        """Add and return a valid point with at least one missing tuple, or None where none is missing."""
        strength = min(filter(self.lacks, self._missing), default=None)
        if strength is None:
            return None
        # Between values that add as much, prefer the one that more missing tuples need. This is below 1.
        demand = self._demand[strength] * (1 + self._random.randint(64, size=len(self._column_of)) / 256)
        scores = demand / (demand.max() + 1)
        first_values = self._missing_tuple(strength, scores)

        columns = len(self._starts)
        pair_weight = columns**2 if 3 in self._missing else 1  # one pair outweighs any number of triples
        codes = np.zeros(columns, np.intp)
        costs = np.zeros(columns)
        chosen: list[int] = []
        while len(chosen) < columns:
            value = first_values[len(chosen)] if len(chosen) < strength else int(scores.argmax())
            if scores[value] == -np.inf:
                break  # no value goes with all those chosen, so the repair settles the remaining columns
            column = self._column_of[value]
            codes[column] = value - self._starts[column]
            costs[column] = int(scores[value]) + 1
            # Keep each value's score at what it would add. Two values of one parameter are no valid pair.
            if 2 in self._missing:
                scores += self._missing[2][value] * pair_weight
            if 3 in self._missing:
                scores += self._missing[3][value][chosen].sum(axis=0, dtype=np.uint16)
            scores[~self._valid_pairs[value]] = -np.inf
            chosen.append(value)

        keep = self._column_of[first_values].tolist()
        point: Codes = self._points.repair(codes[None], keep, costs[None])[0]
        self.add(point)
        return point

    def _missing_tuple(self, strength: int, scores: Codes) -> list[int]:
        """One that is made of values in high demand."""
        values = []
        table = self._missing[strength]
        can_follow = self._demand[strength] > 0
        for _ in range(strength):
            values.append(int(np.where(can_follow, scores, -1).argmax()))
            table = table[values[-1]]
            can_follow = table.any(axis=1) if table.ndim == 2 else table
        return values
