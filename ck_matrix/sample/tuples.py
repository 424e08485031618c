"""Pairs and triples of parameter values: numbering them, counting them, and finding points that have them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.model.plan import Coverage, Share
from ck_matrix.resolve.points import Codes, Points
from ck_matrix.resolve.product import Factor

__all__ = ["Tuples", "coverage_of", "valid_tuples", "witnesses"]

_BLOCK = 1 << 21
"""Keys held at a time."""
_LARGEST_BITMAP = 1 << 24


class Tuples:
    """Gives a key to each combination of values of `strength` of the columns."""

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
        columns = np.ascontiguousarray(codes.T, self._type)
        keys = columns[self.groups[:, 0]]
        for place in range(1, self.groups.shape[1]):
            keys *= self._radices[place]
            keys += columns[self.groups[:, place]]
        keys += self._offsets
        return keys.T

    def decode(self, key: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The columns of a key, and its codes in them."""
        group = int(self.starts.searchsorted(key, "right")) - 1
        return self.groups[group], np.array(np.unravel_index(key - self.starts[group], self.shapes[group]))

    def distinct(self, rows: int, codes: Any) -> NDArray[Any]:
        """The sorted keys of `rows` points, which `codes(slice)` gives a part at a time."""
        step = max(1, _BLOCK // max(1, len(self.groups)))
        parts = (self.keys(codes(slice(start, start + step))).ravel("K") for start in range(0, rows, step))
        if self.size > _LARGEST_BITMAP:
            return functools.reduce(np.union1d, parts, np.zeros(0, np.int64))
        seen = np.zeros(self.size, bool)
        for keys in parts:
            seen[keys] = True
        return np.flatnonzero(seen)


@functools.lru_cache(maxsize=512)
def _valid_in_factor(factor: Factor, strength: int) -> int:
    varying = [column for column, taken in enumerate(factor.taken) if taken > 1]
    if strength == len(varying):
        return len(factor.keys)
    return len(Tuples(factor.sizes, varying, strength).distinct(len(factor.keys), factor.codes))


def valid_tuples(points: Points, strength: int) -> int:
    """How many combinations of `strength` varying parameters occur in a valid point."""
    # A tuple takes some of its parameters from each factor, so the counts multiply as polynomials do.
    totals = np.zeros(strength + 1, np.int64)
    totals[0] = 1
    for factor in points.factors:
        own = [1, *(_valid_in_factor(factor, part) for part in range(1, strength + 1))]
        totals = np.convolve(totals, own)[: strength + 1]
    return int(totals[strength])


def coverage_of(points: Points, numbers: Sequence[int]) -> Coverage:
    """What the distinct points `numbers` cover of one cell."""
    shares = []
    for strength in (2, 3):
        valid = valid_tuples(points, strength)
        covered = valid if len(numbers) == points.count else 0
        if 0 < len(numbers) < points.count:
            tuples = Tuples(points.sizes, points.varying, strength)
            covered = len(tuples.distinct(len(numbers), lambda part: points.codes(numbers[part])))
        shares.append(Share(covered, valid))
    return Coverage(Share(min(len(numbers), 1), 1), Share(len(numbers), points.count), *shares)


def witnesses(
    points: Points, strength: int, have: NDArray[Any], random: np.random.RandomState
) -> NDArray[np.int64]:
    """Points that between them have every valid tuple that the points `have` lack."""
    tuples = Tuples(points.sizes, points.varying, strength)
    seen = tuples.distinct(len(have), lambda part: points.codes(have[part]))
    found = [np.zeros(0, np.int64)]
    if len(seen) == valid_tuples(points, strength):
        return found[0]
    for place, group in enumerate(tuples.groups.tolist()):
        parts = []
        for factor, columns in zip(points.factors, points.columns, strict=True):
            if own := tuple(columns.index(column) for column in group if column in columns):
                parts.append((columns, _one_row_each(factor, own)))
        picks = np.indices([len(rows) for _, rows in parts]).reshape(len(parts), -1)
        codes = points.codes(random.randint(points.count, size=picks.shape[1], dtype=np.int64))
        for (columns, rows), pick in zip(parts, picks, strict=True):
            codes[:, columns] = rows[pick]
        keys = tuples.starts[place] + np.ravel_multi_index(tuple(codes[:, group].T), tuples.shapes[place])
        found.append(points.numbers(codes[~np.isin(keys, seen)]))
    return np.concatenate(found)


@functools.lru_cache(maxsize=256)
def _one_row_each(factor: Factor, columns: tuple[int, ...]) -> Codes:
    key = np.zeros(len(factor.keys), np.int64)
    for column in columns:
        key = key * factor.sizes[column] + factor.column(column)
    return factor.codes(np.unique(key, return_index=True)[1])
