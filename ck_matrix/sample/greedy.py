"""Choose the points that add the most pairs, and among those the most triples."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.resolve.points import Codes
from ck_matrix.sample.tuples import Tuples

__all__ = ["Cover", "Pool"]

_TAKEN = 2.0**40


class Pool:
    """Candidate rows, with the tuples of each row and the rows of each tuple."""

    def __init__(
        self, codes: Codes, sizes: Sequence[int], columns: Collection[int], strengths: Sequence[int]
    ) -> None:
        kinds = [
            Tuples(sizes, columns, own) for own in sorted({max(1, min(s, len(columns))) for s in strengths})
        ]
        starts = np.cumsum([0, *(kind.size for kind in kinds)])
        dtype: Any = np.uint16 if starts[-1] < 1 << 16 else np.int64
        keys = [
            kind.keys(codes).astype(dtype) + dtype(start) for kind, start in zip(kinds, starts, strict=False)
        ]
        self.tuples: NDArray[Any] = np.ascontiguousarray(np.concatenate(keys, axis=1))
        names = np.arange(starts[-1]) if dtype is np.uint16 else np.unique(self.tuples)
        if dtype is not np.uint16:
            self.tuples = names.searchsorted(self.tuples).astype(np.int32)
        # One more tuple of the first kind outweighs all the others that a row can have.
        self.weights = np.where(names < starts[1], len(kinds[-1].groups) + 1.0, 1.0)
        self._rows = (self.tuples.argsort(axis=None, kind="stable") // max(1, self.tuples.shape[1])).astype(
            np.int32
        )
        self._lengths = np.bincount(self.tuples.ravel(), minlength=len(names))
        self._ends = self._lengths.cumsum()

    def __len__(self) -> int:
        return len(self.tuples)

    def worth(self, tuples: NDArray[Any]) -> NDArray[Any]:
        """For each row, the weight of those of `tuples` that it has."""
        lengths = self._lengths[tuples]
        places = (self._ends[tuples] - lengths.cumsum()).repeat(lengths)
        places += np.arange(len(places))
        return np.bincount(self._rows[places], self.weights[tuples].repeat(lengths), len(self))


class Cover:
    """A growing choice of a pool's rows. It keeps up to date what each other row would add."""

    def __init__(self, pool: Pool, given: Sequence[int], random: np.random.RandomState) -> None:
        self._pool = pool
        self._times = np.bincount(pool.tuples[list(given)].ravel(), minlength=len(pool.weights))
        # All rows weigh the same, and few tuples are covered yet, so it is quicker to take those away.
        self._gains = pool.weights[pool.tuples[0]].sum() - pool.worth(np.flatnonzero(self._times))
        # The fractions break ties, differently each day. They have few bits, so sums stay exact.
        self._gains += random.randint(1024, size=len(pool)) / 1024
        self._gains[list(given)] -= _TAKEN

    def take_best(self, rows: range) -> int | None:
        """Take the best of `rows`, or nothing where none adds a tuple."""
        row = rows.start + int(self._gains[rows.start : rows.stop].argmax())
        if self._gains[row] < 1:
            return None
        own = self._pool.tuples[row]
        self._gains -= self._pool.worth(own[self._times[own] == 0])
        self._times[own] += 1
        self._gains[row] -= _TAKEN
        return row

    def give_back(self, row: int) -> None:
        own = self._pool.tuples[row]
        self._times[own] -= 1
        self._gains += self._pool.worth(own[self._times[own] == 0])
        self._gains[row] += _TAKEN
