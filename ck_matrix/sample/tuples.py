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
from ck_matrix.resolve.points import Codes, Points, Positions

__all__ = ["Tuples", "coverage_of", "points_for_missing_tuples", "valid_tuples"]

_BLOCK = 1 << 21
"""Keys held at a time."""
_LARGEST_BITMAP = 1 << 24


class Tuples:
    """Gives a key to each combination of values of `strength` of the columns.

    Each group of columns owns a range of keys, within which a tuple's codes are the digits of its key.
    """

    def __init__(self, sizes: Sequence[int], columns: Iterable[int], strength: int) -> None:
        self.groups = np.array(list(itertools.combinations(columns, strength)), np.intp).reshape(-1, strength)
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

    def decode(self, key: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The columns of a key, and its codes in them."""
        group = int(self.starts.searchsorted(key, "right")) - 1
        return self.groups[group], np.array(np.unravel_index(key - self.starts[group], self.shapes[group]))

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


def valid_tuples(points: Points, strength: int) -> int:
    """How many combinations of `strength` varying parameters occur in a valid point."""
    return points.count_combinations(strength)


def coverage_of(points: Points, codes: Codes) -> Coverage:
    """What some distinct valid points cover of one cell."""
    shares = []
    for strength in (2, 3):
        valid = points.count_combinations(strength)
        covered = valid if len(codes) == points.count else 0
        if 0 < len(codes) < points.count:
            tuples = Tuples(points.sizes, points.varying, strength)
            covered = len(tuples.distinct(len(codes), codes.__getitem__))
        shares.append(Share(covered, valid))
    return Coverage(Share(min(len(codes), 1), 1), Share(len(codes), points.count), *shares)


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
