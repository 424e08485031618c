"""Choose the targets whose results would settle a cause.

If a fault is a box, a target inside the hull of the failures fails. One outside passes if taking it into the
hull would take in a pass too. The rest are undecided, and a cause is settled when there is none.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ck_matrix.model.targets import Cell, Target
from ck_matrix.resolve.known import quarantined
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.rotation import generator
from ck_matrix.triage.features import Array, Box, Features, inside
from ck_matrix.triage.separate import Cause, outside

__all__ = ["MOST_CANDIDATES", "Candidates", "next_questions", "undecided"]

MOST_CANDIDATES = 2_000_000
"""A larger space is represented by a sample."""

_SCORED = 2048
_DOUBT = 2.0
"""A rival that costs one more is taken to be e to this power times less likely."""
_WORTH_OF_A_NEW_VALUE = 0.15
_AT_ONCE = 8


class Candidates:
    """The valid targets of some cells, without those that are quarantined."""

    def __init__(self, resolver: Resolver, features: Features, cells: Sequence[Cell]) -> None:
        self._resolver, self._cells = resolver, cells
        counts = [resolver.points(cell).count for cell in cells]
        self.is_whole = sum(counts) <= MOST_CANDIDATES
        most = MOST_CANDIDATES // (1 if self.is_whole else len(cells))
        numbers, rows = [np.zeros(0, np.int64)], [features.rows[:0]]
        for cell, count in zip(cells, counts, strict=True):
            own = (
                np.arange(count) if count <= most else np.unique(generator(cell.id).randint(count, size=most))
            )
            codes = resolver.points(cell).codes(own)
            is_free = ~quarantined(resolver, cell, codes)
            numbers.append(own[is_free])
            rows.append(features.rows_of_points(cell, codes)[is_free])
        self.rows = np.asfortranarray(np.concatenate(rows))
        self._numbers, self._starts = np.concatenate(numbers), np.cumsum(list(map(len, numbers)))

    def target(self, row: int) -> Target:
        cell = self._cells[int(self._starts.searchsorted(row, "right")) - 1]
        return self._resolver.targets(cell, [self._numbers[row]])[0]


def undecided(hull: Box, passes: Array, rows: Array, among: Array) -> Array:
    """Those of the row numbers `among` that the results so far leave open."""
    bits = outside(hull, passes)
    for column in hull:  # the passes that differ in one column decide most, and are quick to apply
        is_open = np.bincount(passes[bits == 1 << column, column], minlength=len(hull[column])) == 0
        if not is_open.all():
            among, kept = among[is_open.take(rows[:, column][among])], is_open.take(passes[:, column])
            passes, bits = passes[kept], bits[kept]
    among = among.compress(outside(hull, rows[among]) != 0)
    while len(bits) and len(among):
        least = bits.min()
        columns = [column for column in hull if least >> column & 1]
        keys = _keys(passes, columns)
        deciding = keys[bits == least]
        among, kept = among[~np.isin(_keys(rows[among], columns), deciding)], ~np.isin(keys, deciding)
        passes, bits = passes[kept], bits[kept]
    return among


def _keys(rows: Array, columns: Sequence[int]) -> Array:
    keys: Array = np.zeros(len(rows), np.uint64)
    for column in columns:
        keys = keys * np.uint64(1_000_003) + rows[:, column]
    return keys


def next_questions(cause: Cause, passes: Array, rows: Array, askable: Array) -> list[int]:
    """Row numbers, out of those in the mask `askable`. None is left when the cause is settled."""
    random = generator(len(passes), len(cause.failures))
    expected = np.zeros(len(rows), bool)
    for rival in range(len(cause.rivals)):
        expected[inside(cause.box(rival), rows)] = True
    expected[inside(cause.hull, rows)] = False
    if len(among := np.flatnonzero(expected & askable)):
        return [_most_telling(cause, rows, random.permutation(among)[:_SCORED])]
    among = undecided(cause.hull, passes, rows, np.flatnonzero(askable))
    return _near_misses(cause.hull, rows, random.permutation(among)[:_SCORED])


def _most_telling(cause: Cause, rows: Array, among: Array) -> int:
    """A target on which the rivals disagree, and which, should it fail, clears many values at once."""
    bits = outside(cause.hull, rows[among])
    weights = np.exp([_DOUBT * (cause.rivals[0][0] - cost) for cost, _ in cause.rivals])
    holds = np.array(
        [bits & sum(1 << column for column in columns) == 0 for _, columns in cause.rivals], bool
    )
    fails = np.clip(weights @ holds / weights.sum(), 1e-6, 1 - 1e-6)
    entropy = -fails * np.log2(fails) - (1 - fails) * np.log2(1 - fails)
    new_values = np.array([own.bit_count() for own in bits.tolist()])
    return int(among[np.argmax(entropy + _WORTH_OF_A_NEW_VALUE * fails * new_values)])


def _near_misses(hull: Box, rows: Array, among: Array) -> list[int]:
    """Targets just outside the hull, which should pass. None of them would decide another."""
    chosen: list[int] = []
    while len(among) and len(chosen) < _AT_ONCE:
        distances = [own.bit_count() for own in outside(hull, rows[among]).tolist()]
        chosen.append(int(among[np.argmin(distances)]))
        among = undecided(hull, rows[chosen[-1:]], rows, among)
    return chosen
