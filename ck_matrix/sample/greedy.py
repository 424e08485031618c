"""Greedy set cover: again and again, take the candidate that adds most pairs, and among those most triples.

Scoring every candidate afresh for each pick would be slow. Instead each keeps a running gain. When a pick
covers a tuple for the first time, an index from tuples to candidates says whose gain goes down.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.resolve.points import Codes, Points
from ck_matrix.sample.tuples import Tuples, points_for_missing_tuples

__all__ = ["WHOLE_POOL", "CandidatePool", "GreedyCover", "PoolCover", "is_narrow", "whole_pool"]

WHOLE_POOL = 8192
"""A cell of up to this many points offers them all as candidates."""
_MOST_COLUMNS = 20

_TAKEN = 2.0**40
"""Subtracted from the gain of a row that is taken, so that it cannot win again."""


def is_narrow(points: Points) -> bool:
    """Whether a point has few enough triples to keep those of thousands of candidates."""
    return len(points.varying) <= _MOST_COLUMNS


class CandidatePool:
    """Candidate rows, with the tuples of each row and the rows of each tuple. It is never changed."""

    def __init__(
        self, codes: Codes, sizes: Sequence[int], columns: Collection[int], strengths: Sequence[int]
    ) -> None:
        # Number the tuples of all strengths in one series, the lowest strength first.
        kinds = []
        # With fewer columns than a strength, a whole row counts as the tuple.
        for strength in np.unique(np.clip(strengths, 1, max(1, len(columns)))).tolist():
            kinds.append(Tuples(sizes, columns, strength))
        total = sum(kind.size for kind in kinds)
        key_type: Any = np.uint16 if total < 1 << 16 else np.int64  # NumPy sorts 16 bits in linear time
        blocks, start = [], 0
        for kind in kinds:
            blocks.append(kind.keys(codes).astype(key_type) + key_type(start))
            start += kind.size
        self.tuples: NDArray[Any] = np.ascontiguousarray(np.concatenate(blocks, axis=1))
        """For each row, the numbers of its tuples."""

        if key_type is np.uint16:
            keys = np.arange(total)
        else:
            # Most possible tuples are in no row, so number only those that are.
            keys = np.unique(self.tuples)
            self.tuples = keys.searchsorted(self.tuples).astype(np.int32)
        # One more pair outweighs all the triples that a row can have.
        self.weights = np.where(keys < kinds[0].size, len(kinds[-1].groups) + 1.0, 1.0)

        # The index: the rows of tuple 0, then those of tuple 1, and so on, with where each list ends.
        tuples_in_a_row = max(1, self.tuples.shape[1])
        self._rows = (self.tuples.argsort(axis=None, kind="stable") // tuples_in_a_row).astype(np.int32)
        self._lengths = np.bincount(self.tuples.ravel(), minlength=len(keys))
        self._ends = self._lengths.cumsum()

        self._is_lowest_strength = keys < kinds[0].size
        self._lowest_strength = min(strengths)

    def tuples_of_strength(self, strength: int) -> NDArray[Any]:
        """Those that some row has."""
        has_strength = self._is_lowest_strength == (strength == self._lowest_strength)
        return np.flatnonzero(has_strength & (self._lengths > 0))

    def __len__(self) -> int:
        return len(self.tuples)

    def worth(self, tuples: NDArray[Any]) -> NDArray[Any]:
        """For each row, the weight of those of `tuples` that it has."""
        # Join the tuples' lists of rows without a loop: within each list, the places rise by one.
        lengths = self._lengths[tuples]
        places = (self._ends[tuples] - lengths.cumsum()).repeat(lengths)
        places += np.arange(len(places))
        return np.bincount(self._rows[places], self.weights[tuples].repeat(lengths), len(self))


@functools.lru_cache(maxsize=4)
def whole_pool(points: Points, strengths: tuple[int, ...]) -> CandidatePool:
    """All of a cell's points, in their order."""
    return CandidatePool(points.nth(np.arange(points.count)), points.sizes, points.varying, strengths)


class GreedyCover:
    """A growing choice of a pool's rows, starting from those `given`."""

    def __init__(self, pool: CandidatePool, given: Sequence[int], random: np.random.RandomState) -> None:
        self._pool = pool
        self._times_covered = np.bincount(pool.tuples[list(given)].ravel(), minlength=len(pool.weights))
        # All rows weigh the same, and few tuples are covered yet, so it is quicker to take those away.
        self._gains = pool.weights[pool.tuples[0]].sum() - pool.worth(np.flatnonzero(self._times_covered))
        # The fractions break ties, differently each day. They have few bits, so sums stay exact.
        self._gains += random.randint(1024, size=len(pool)) / 1024
        self._gains[list(given)] -= _TAKEN

    def take_best(self, rows: range) -> int | None:
        """Take the best of `rows`, or nothing where none adds a tuple."""
        row = rows.start + int(self._gains[rows.start : rows.stop].argmax())
        if self._gains[row] < 1:
            return None
        tuples = self._pool.tuples[row]
        self._gains -= self._pool.worth(tuples[self._times_covered[tuples] == 0])
        self._times_covered[tuples] += 1
        self._gains[row] -= _TAKEN
        return row

    def lacks(self, tuples: NDArray[Any]) -> bool:
        return not self._times_covered[tuples].all()

    def forget(self, tuples: NDArray[Any]) -> None:
        """Count these tuples as missing, and let the rows that were taken be taken again."""
        self._gains += self._pool.worth(tuples[self._times_covered[tuples] > 0])
        self._times_covered[tuples] = 0
        self._gains[self._gains < 0] += _TAKEN

    def give_back(self, row: int) -> None:
        tuples = self._pool.tuples[row]
        self._times_covered[tuples] -= 1
        self._gains += self._pool.worth(tuples[self._times_covered[tuples] == 0])
        self._gains[row] += _TAKEN


class PoolCover:
    """Covers all tuples of one cell from a pool of its points. It has the methods of `ConstructingCover`."""

    def __init__(self, points: Points, strengths: tuple[int, ...], random: np.random.RandomState) -> None:
        if points.count <= WHOLE_POOL:
            self._codes = points.nth(np.arange(points.count))
            self._pool = whole_pool(points, strengths)
        else:
            # A sample, and a point for each tuple that it missed, so that the pool can cover them all.
            sample = points.random_positions(WHOLE_POOL, random)
            rare = points_for_missing_tuples(points, max(strengths), sample, random)
            self._codes = points.nth(np.union1d(sample, rare))
            self._pool = CandidatePool(self._codes, points.sizes, points.varying, strengths)
        self._tuples = {strength: self._pool.tuples_of_strength(strength) for strength in strengths}
        self._cover = GreedyCover(self._pool, [], random)

    def forget(self, strength: int) -> None:
        self._cover.forget(self._tuples[strength])

    def lacks(self, strength: int) -> bool:
        return self._cover.lacks(self._tuples[strength])

    def take_next(self) -> Codes | None:
        row = self._cover.take_best(range(len(self._pool)))
        return None if row is None else self._codes[row]
