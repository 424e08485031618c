"""Shrink a covering array: drop a row, then edit the others until they cover everything again.

Each step picks one missing tuple and brings it into the row where that gains most and loses least. What an
edit loses are the tuples that only this row has. A tuple weighs one more for each step that it has been
missing, so those that are hard to cover come to be protected, which pushes the search out of dead ends.

A step touches few entries, so it is plain Python: NumPy's overhead would be most of its time. Rows hold
value numbers, and a set of rows is a bit mask, so the rows that have a tuple are the `and` of a few masks.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ck_matrix.resolve.points import Codes, Points, value_starts
from ck_matrix.sample.tuples import Tuples

__all__ = ["LocalSearch"]

Values = tuple[int, ...]
"""Value numbers in rising order."""

_TABU_STEPS = 2
"""An entry that was just edited rests for so long, or the next step would undo the last."""
_REPAIR_EVERY = 8
_MOST_REPAIRED = 24
_PATIENCE = 64
_LEAST_PATIENCE = 3000


class LocalSearch:
    """Starts from `codes`, which are valid points that cover every valid tuple."""

    def __init__(self, points: Points, strength: int, codes: Codes, random: np.random.RandomState) -> None:
        self._points = points
        self._strength = strength
        self._random = random
        self._starts = value_starts(points.sizes)
        self._column_of: list[int] = np.repeat(np.arange(len(points.sizes)), points.sizes).tolist()
        self._code_of: list[int] = (np.arange(len(self._column_of)) - self._starts[self._column_of]).tolist()
        self._step = 0

        # A row keeps its number when others are dropped.
        self._codes: dict[int, list[int]] = dict(enumerate(codes.tolist()))
        self._values: dict[int, dict[int, int]] = {}
        """For each row, the value in each varying column."""
        self._rows_with = [0] * len(self._column_of)
        for row, values in enumerate((codes + self._starts).tolist()):
            self._values[row] = {column: values[column] for column in points.varying}
            for value in self._values[row].values():
                self._rows_with[value] |= 1 << row
        self._last_edit = np.full(codes.shape, -_TABU_STEPS).tolist()

        self._missing: dict[Values, int] = {}
        """Each missing tuple's weight, less the step's number, so that it grows with no work."""
        self._weights: defaultdict[Values, dict[int, int]] = defaultdict(dict)
        """Those that are not 1, by any one value of the tuple under the rest."""
        self._loss, self.lower_bound = _initial_losses(points, strength, codes)
        """For each row and column, the weight of the tuples there that no other row has."""

    def run(self, steps: int, may_give_up: bool) -> Codes:
        """The smallest complete array found. It stops early at the lower bound."""
        best, found_at = list(map(tuple, self._codes.values())), 0
        while True:
            # Dropping a row that is not needed at all is free.
            while not self._missing:
                best, found_at = list(map(tuple, self._codes.values())), self._step
                if len(best) == self.lower_bound:
                    return np.array(best, np.intp)
                self._drop(min(self._codes, key=lambda row: sum(self._loss[row])))
            # Each row takes longer to save than the last. One that takes far longer is given up.
            is_stalled = self._step >= _LEAST_PATIENCE + _PATIENCE * found_at
            if self._step >= steps or (may_give_up and is_stalled):
                return np.array(best, np.intp)
            self._step += 1
            missing = list(self._missing)
            self._bring_in(missing[int(self._random.random_sample() * len(missing))])

    # Choosing an edit.

    def _bring_in(self, wanted: Values) -> None:
        is_blocked = False
        for _, _, row, value in sorted(self._single_edits(wanted)):
            column = self._column_of[value]
            edited = self._codes[row].copy()
            edited[column] = self._code_of[value]
            if self._points.accepts_edit(edited, column):
                # Single edits cannot get past some rules. So where one barred the best, sometimes repair.
                if is_blocked and self._step % _REPAIR_EVERY == 0:
                    break
                self._edit(row, [value])
                return
            is_blocked = True
        self._bring_in_by_repair(wanted)

    def _single_edits(self, wanted: Values) -> Iterator[tuple[int, int, int, int]]:
        """For each row that lacks just one of the values: the net loss, the entry's age, row and value."""
        for value in wanted:
            column = self._column_of[value]
            candidates = self._rows_with_rest(wanted, value)
            if not candidates:
                continue
            # The same edit may cover other missing tuples that have the value.
            gains = []
            for missing, weight in self._missing.items():
                if value in missing and (rows := self._rows_with_rest(missing, value) & candidates):
                    gains.append((rows, weight + self._step))
            while candidates:
                row = candidates.bit_length() - 1
                candidates ^= 1 << row
                last_edit = self._last_edit[row][column]
                if self._step - last_edit > _TABU_STEPS:
                    net_loss = self._loss[row][column]
                    for rows, weight in gains:
                        if rows >> row & 1:
                            net_loss -= weight
                    yield net_loss, last_edit, row, value

    def _rows_with_rest(self, values: Values, left_out: int) -> int:
        rows = -1
        for value in values:
            if value != left_out:
                rows &= self._rows_with[value]
        return rows

    def _bring_in_by_repair(self, wanted: Values) -> None:
        """Force the tuple into the rows where that costs least, make each valid again, and keep the best."""
        columns = [self._column_of[value] for value in wanted]

        def cost_of_forcing(row: int) -> tuple[bool, int]:
            is_resting, cost = False, 0
            for column, value in zip(columns, wanted, strict=True):
                if self._values[row][column] != value:
                    is_resting |= self._step - self._last_edit[row][column] <= _TABU_STEPS
                    cost += self._loss[row][column]
            return is_resting, cost

        ranked = sorted(zip(map(cost_of_forcing, self._codes), self._codes, strict=True))[:_MOST_REPAIRED]
        rows: list[int] = []
        for (is_resting, _), row in ranked:
            # Resting rows rank last, and one is used only where there is no other.
            if not is_resting or not rows:
                rows.append(row)
        before = np.array([self._codes[row] for row in rows])
        costs = np.array([self._loss[row] for row in rows]) + 1
        forced = before.copy()
        forced[:, columns] = [self._code_of[value] for value in wanted]
        repaired = self._points.repair(forced, columns, costs)

        # Score each result: the losses of its changed entries, less the missing tuples that it has.
        missing = np.array(list(self._missing))
        weights = np.array(list(self._missing.values())) + self._step
        has_value = np.zeros((len(rows), len(self._column_of)), bool)
        has_value[np.arange(len(rows))[:, None], repaired + self._starts] = True
        gains = has_value[:, missing].all(axis=2) @ weights
        best = int(((costs * (repaired != before)).sum(axis=1) - gains).argmin())
        self._edit(rows[best], (repaired[best] + self._starts)[repaired[best] != before[best]].tolist())

    # Making an edit, and keeping the losses and the missing tuples up to date.

    def _edit(self, row: int, new_values: Sequence[int]) -> None:
        # All the old values go before a new one comes, so that the row never has a tuple that is not valid.
        for value in new_values:
            self._remove(row, self._column_of[value])
        for value in new_values:
            column = self._column_of[value]
            self._account(row, value, list(self._values[row].values()), sign=1)
            self._rows_with[value] ^= 1 << row
            self._values[row][column] = value
            self._codes[row][column] = self._code_of[value]
            self._last_edit[row][column] = self._step

    def _drop(self, row: int) -> None:
        for column in self._points.varying:
            self._remove(row, column)
        del self._codes[row], self._values[row]

    def _remove(self, row: int, column: int) -> None:
        value = self._values[row].pop(column)
        self._rows_with[value] ^= 1 << row
        self._account(row, value, list(self._values[row].values()), sign=-1)

    def _account(self, row: int, value: int, others: Sequence[int], sign: int) -> None:
        """The row gains (`sign` 1) or loses (-1) each tuple of `value` with some of its `others`."""
        if self._strength == 2:
            self._account_for_stem(row, (value,), self._rows_with[value], others, sign)
            return
        # A triple is a stem of two values and a last one, so the loop for pairs serves here too.
        for place, second in enumerate(others, 1):
            stem = (value, second) if value < second else (second, value)
            self._account_for_stem(
                row, stem, self._rows_with[value] & self._rows_with[second], others[place:], sign
            )

    def _account_for_stem(
        self, row: int, stem: Values, stem_rows: int, lasts: Sequence[int], sign: int
    ) -> None:
        """The tuples made of `stem` and one of `lasts`. `stem_rows` are the other rows that have the stem."""
        rows_with, column_of, weights = self._rows_with, self._column_of, self._weights[stem]
        for last in lasts:
            holders = stem_rows & rows_with[last]
            if holders & (holders - 1):
                continue  # two other rows have the tuple, so nothing depends on this one
            if holders:
                # The one other row that has it stops, or starts, being the only one.
                loss, change = self._loss[holders.bit_length() - 1], -sign * weights.get(last, 1)
            elif sign > 0:
                # No other row has it, so it was missing until now, or else goes missing now.
                loss, change = self._loss[row], self._mark_covered(tuple(sorted((*stem, last))))
            else:
                loss, change = self._loss[row], -weights.get(last, 1)
                self._missing[tuple(sorted((*stem, last)))] = -change - self._step
            loss[column_of[last]] += change
            for value in stem:
                loss[column_of[value]] += change

    def _mark_covered(self, values: Values) -> int:
        """Fix the weight that the tuple has reached, and return it."""
        weight = self._missing.pop(values) + self._step
        for stem, last in zip(itertools.combinations(values, len(values) - 1), reversed(values), strict=True):
            self._weights[stem][last] = weight
        return weight


def _initial_losses(points: Points, strength: int, codes: Codes) -> tuple[list[list[int]], int]:
    """For each entry, its tuples that no other row has; and a size that no covering array can beat."""
    tuples = Tuples(points.sizes, points.varying, strength)
    times_covered = np.zeros(tuples.size, np.int32)
    for point in codes:
        times_covered[tuples.keys(point[None])[0]] += 1
    losses = []
    for point in codes:
        is_unique = times_covered[tuples.keys(point[None])[0]] == 1
        losses.append(np.bincount(tuples.groups[is_unique].ravel(), minlength=len(point)).tolist())
    # The valid tuples of one group of columns each need a row of their own.
    return losses, int(np.add.reduceat(times_covered > 0, tuples.starts[:-1], dtype=np.int32).max())
