"""Pairs and triples of parameter values: numbering them, counting them, and finding points that have them.

A tuple is one value for each of a few parameters, and its strength is the number of those parameters.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.model.plan import Coverage, Share
from ck_matrix.resolve.points import Codes, Points, Positions, columns_that_meet, value_starts

__all__ = ["Tuples", "count_tuples", "coverage_of", "points_for_missing_tuples"]

_BLOCK = 1 << 21
"""Keys held at a time."""
_LARGEST_BITMAP = 1 << 24
_MOST_COLUMNS_BY_KEY = 32


class Tuples:
    """Gives a key to each combination of values of `strength` of the columns.

    Each group of columns owns a range of keys, within which a tuple's codes are the digits of its key.
    """

    def __init__(self, sizes: Sequence[int], columns: Iterable[int], strength: int) -> None:
        flat = itertools.chain.from_iterable(itertools.combinations(columns, strength))
        self.groups = np.fromiter(flat, np.intp).reshape(-1, strength)
        self.shapes = np.array(sizes, np.int64)[self.groups]
        self.starts = np.concatenate([[0], self.shapes.prod(axis=1).cumsum()])
        self.size = int(self.starts[-1])
        self._type: Any = np.uint16 if self.size < 1 << 16 else np.int64
        self._radices = self.shapes.astype(self._type).T[:, :, None]
        self._offsets = self.starts[:-1, None].astype(self._type)

    def keys(self, codes: Codes) -> NDArray[Any]:
        """A row for each point, with a key for each group of columns."""
        # Transposed, so that picking a column copies one stretch of memory.
        columns = np.ascontiguousarray(codes.T, self._type)
        keys = columns[self.groups[:, 0]]
        for digit in range(1, self.groups.shape[1]):
            keys *= self._radices[digit]
            keys += columns[self.groups[:, digit]]
        keys += self._offsets
        return keys.T

    def distinct(self, rows: int, codes: Callable[[slice], Codes]) -> NDArray[Any]:
        """The sorted keys of `rows` points, which `codes(slice)` gives a part at a time."""
        # Ticking keys off is quicker than sorting them, as long as there is room for a flag for each.
        is_seen = np.zeros(self.size if self.size <= _LARGEST_BITMAP else 0, bool)
        seen = np.zeros(0, np.int64)
        step = max(1, _BLOCK // max(1, len(self.groups)))
        for start in range(0, rows, step):
            keys = self.keys(codes(slice(start, start + step))).ravel("K")
            if len(is_seen):
                is_seen[keys] = True
            else:
                seen = np.union1d(seen, keys)
        return np.flatnonzero(is_seen) if len(is_seen) else seen


def coverage_of(points: Points, codes: Codes) -> Coverage:
    """What some distinct valid points cover of one cell."""
    valid_pairs, valid_triples = points.count_combinations(2), points.count_combinations(3)
    if len(codes) == points.count:
        pairs, triples = valid_pairs, valid_triples
    elif len(points.varying) > _MOST_COLUMNS_BY_KEY:
        pairs, triples = _count_by_flags(codes[:, list(points.varying)])
    else:
        pairs, triples = count_tuples(points, codes, 2), count_tuples(points, codes, 3)
    return Coverage(
        cells=Share(min(len(codes), 1), 1),
        targets=Share(len(codes), points.count),
        pairs=Share(pairs, valid_pairs),
        triples=Share(triples, valid_triples),
    )


def count_tuples(points: Points, codes: Codes, strength: int) -> int:
    """How many different tuples of the varying parameters these points have."""
    if not len(codes):
        return 0
    return len(Tuples(points.sizes, points.varying, strength).distinct(len(codes), codes.__getitem__))


def _count_by_flags(codes: Codes) -> tuple[int, int]:
    """The pairs and triples of rows so wide that each has too many triples to key them one by one."""
    # A flag for each row and value. Among the rows with some middle value, a value before it and a value
    # after it make a triple exactly where their columns of flags meet.
    sizes = (codes.max(axis=0, initial=0) + 1).tolist()
    starts = value_starts(sizes)
    flags = np.zeros((len(codes), sum(sizes)), bool)
    np.put_along_axis(flags, codes + starts, True, axis=1)
    pairs = triples = 0
    for column, start, size in zip(codes.T, starts, sizes, strict=True):
        for code in np.unique(column):
            rows = flags[column == code]
            present = np.flatnonzero(rows.any(axis=0))
            before = rows[:, present[present < start]]
            after = rows[:, present[present >= start + size]]
            pairs += before.shape[1]
            triples += int(np.count_nonzero(columns_that_meet(before, after)))
    return pairs, triples


def points_for_missing_tuples(
    points: Points, strength: int, have: Positions, random: np.random.RandomState
) -> Positions:
    """Points that between them have every valid tuple that the points `have` lack."""
    tuples = Tuples(points.sizes, points.varying, strength)
    seen = tuples.distinct(len(have), lambda part: points.nth(have[part]))
    found = [np.zeros(0, points.position_type)]
    if len(seen) == points.count_combinations(strength):
        return found[0]
    for group, columns in enumerate(tuples.groups.tolist()):
        # One point for each valid tuple of these columns. Keep those whose tuple is not seen yet.
        codes = points.complete(points.combinations(columns), random)
        keys = tuples.starts[group] + np.ravel_multi_index(tuple(codes[:, columns].T), tuples.shapes[group])
        found.append(points.positions(codes[~np.isin(keys, seen)]))
    return np.concatenate(found)
